"""Each single write of a preemption. The patches go to pods/status, which takes annotations too."""

import logging

from prometheus_client import Counter

from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.controller import events
from podgate.controller.cache.pods import Pod
from podgate.controller.release import evictions, patches
from podgate.core import fields, times, words
from podgate.core.preemption import Notice, StoredPlan
from podgate.kube import errors
from podgate.kube.client import Client, Patch
from podgate.kube.resources import PODS

log = logging.getLogger(__name__)

NOTICE, WITHDRAWN, PREEMPTED = "PreemptionNotice", "PreemptionWithdrawn", "Preempted"
"""The reasons of a victim's Events."""

RECLAIM, PRIORITY = "Reclaim", "Priority"
"""The reasons of its condition."""

EVICTIONS = Counter("podgate_preemptions", "Pods evicted for another pod.", ["tenant", "reason"])

_EXACT_TRIES = 3


async def store_plan(client: Client, pod: Pod, plan: StoredPlan, message: str) -> None:
    """Commit to a plan, if the pod is still as it was judged."""
    patch = patches.explanation(pod, message)
    patch["metadata"]["annotations"][names.PLAN_ANNOTATION] = plan.dumps()
    await _patch(client, pod, patch)


async def remove_plan(client: Client, pod: Pod) -> None:
    await _patch(
        client, pod, {"metadata": {"resourceVersion": pod.version, "annotations": {names.PLAN_ANNOTATION: None}}}
    )


async def give_notice(client: Client, pod: Pod, notice: Notice, reason: str, message: str, now: float) -> Json | None:
    """Return the pod as it then is, or None if it has gone. Any version will do, so that no edit can dodge a notice."""
    annotations = {
        names.EVICT_AT_ANNOTATION: times.show_micro(notice.evict_at),
        names.EVICTING_ANNOTATION: str(notice.members) if notice.members else None,
    }
    condition = {
        "type": names.NOTICE_CONDITION,
        "status": "True",
        "reason": reason,
        "message": words.printable(message),
    }
    if pod.notice is None:
        condition["lastTransitionTime"] = times.show(now)
    patch = {"metadata": {"uid": pod.uid, "annotations": annotations}, "status": {"conditions": [condition]}}
    try:
        return await _patch(client, pod, patch)
    except errors.ApiError:
        if await _find(client, pod):
            raise
        return None


async def withdraw_notice(client: Client, pod: Pod) -> None:
    """It names the pod's version, as an eviction does. So of this and a late eviction only one can land."""
    annotations = dict.fromkeys((names.EVICT_AT_ANNOTATION, names.EVICTING_ANNOTATION))
    status = {"conditions": [{"type": names.NOTICE_CONDITION, "$patch": "delete"}]}
    await _patch(
        client, pod, {"metadata": {"resourceVersion": pod.version, "annotations": annotations}, "status": status}
    )
    await events.record(client, pod, WITHDRAWN, "it is not to be evicted after all")


async def evict(client: Client, pod: Pod, body: Json | None = None) -> bool:
    """Evict a pod unless it is going anyway. Return False if it has no notice. `body` is the pod as just seen."""
    for tries in range(1, _EXACT_TRIES + 2):
        body = body or await _find(client, pod)
        if body is None or fields.is_deleting(body) or fields.has_finished(body):
            return True
        if not dig(body, "metadata", "annotations", names.EVICT_AT_ANNOTATION):
            return False
        try:
            await evictions.evict(client, body, exact=tries <= _EXACT_TRIES)  # No stream of edits may keep a loan.
            break
        except errors.KubeError as error:
            if not errors.is_stale(error) or tries > _EXACT_TRIES:
                raise
            body = None
    notice = fields.condition(body or {}, names.NOTICE_CONDITION)
    message = f"evicted {notice.get('message', '').partition(', ')[2]}"
    EVICTIONS.labels(pod.namespace, RECLAIM if notice.get("reason") == RECLAIM else PRIORITY).inc()
    log.info("pod %s/%s: %r", pod.namespace, pod.name, message)
    await events.record(client, pod, PREEMPTED, message, warning=True)
    return True


async def _find(client: Client, pod: Pod) -> Json | None:
    body = await client.find(PODS, pod.name, pod.namespace)
    return body if body and body["metadata"]["uid"] == pod.uid else None


async def _patch(client: Client, pod: Pod, patch: Json) -> Json:
    """The client must not send it again by itself: the Lease may have ended during the wait."""
    return await client.patch(
        PODS, pod.name, patch, pod.namespace, kind=Patch.STRATEGIC, subresource="status", resend=False
    )
