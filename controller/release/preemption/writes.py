"""Each single write of a preemption. The patches go to pods/status, which takes annotations too."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from prometheus_client import Counter

from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.controller import events
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.pods import Pod, is_waiting
from podgate.controller.placement.clusters.cluster import Cluster
from podgate.controller.release import evictions, patches
from podgate.controller.release import writes as releases
from podgate.controller.release.preemption import notices
from podgate.core import attempts, fields, times
from podgate.core.preemption import Notice, StoredPlan
from podgate.kube import errors
from podgate.kube.client import Client, Patch
from podgate.kube.resources import PODS

log = logging.getLogger(__name__)

Item = TypeVar("Item")
AskTarget = Callable[[str, Json, bool], Awaitable[str | None]]
"""`DelegateDryRun.refusal`: why a remote cluster would refuse a pod."""

EVICTIONS = Counter("podgate_preemptions", "Pods evicted for another pod.", ["tenant", "reason"])

_EXACT_TRIES = 3
"""How often an eviction names the pod's version. Then its UID will do, or a stream of edits could keep a loan."""
_WARNINGS = (notices.TOLD, notices.EVICTED, evictions.REFUSED)
_NO_NOTICE = dict.fromkeys((names.EVICT_AT_ANNOTATION, names.EVICTING_ANNOTATION))


class Writer:
    """No write begins without the Lease, and the client sends none again by itself: the Lease may end as it waits."""

    def __init__(
        self, client: Client, cache: Cache, may_write: Callable[[], bool], ask_target: AskTarget | None = None
    ) -> None:
        self._ask_target = ask_target
        self.may_write = may_write
        self._client = client
        self._cache = cache

    # The preemptor.

    async def store_plan(self, pod: Pod, plan: StoredPlan, message: str) -> None:
        """Commit to a plan, if the pod is still as it was judged."""
        patch = patches.explanation(pod, message)
        patch["metadata"]["annotations"][names.PLAN_ANNOTATION] = plan.dumps()
        await self._patch(pod, patch)

    async def remove_plan(self, pod: Pod) -> None:
        metadata = {"resourceVersion": pod.version, "annotations": {names.PLAN_ANNOTATION: None}}
        await self._patch(pod, {"metadata": metadata})

    async def try_release(self, pod: Pod) -> None:
        await releases.try_release(self._client, self._cache, pod)

    async def is_refused_by(self, cluster: Cluster, pod: Pod) -> bool:
        """Dry-run a pod's delegate in a remote cluster.

        A refusal is recorded as a hand-over records it, so the pod says why it waits, and that cluster is left alone.
        """
        body = await self._find(pod)
        if not (body and self._ask_target):
            return False
        now, spec = self._cache.clock(), cluster.target.spec_version
        earlier = attempts.read(dig(body, "metadata", "annotations", names.ATTEMPTS_ANNOTATION))
        if any((each.cluster, each.spec) == (cluster.name, spec) and each.retry_at > now for each in earlier.refusals):
            return True
        if why := await self._ask_target(cluster.name, body, True):
            record = earlier._replace(spec=spec).refused(cluster.name, why, now)
            annotations = {names.ATTEMPTS_ANNOTATION: record.dumps()}
            version = body["metadata"]["resourceVersion"]
            await self._patch(pod, {"metadata": {"resourceVersion": version, "annotations": annotations}})
        return bool(why)

    # The victims.

    async def give_notice(self, pod: Pod, notice: Notice, cause: notices.Cause) -> Json | None:
        """Return the pod as it then is, or None if it has gone.

        Nothing that a tenant does dodges it: any version will do, and the condition alone if the annotations are full.
        """
        annotations = {
            names.EVICT_AT_ANNOTATION: times.show_micro(notice.evict_at),
            names.EVICTING_ANNOTATION: str(notice.members) if notice.members else None,
        }
        condition = {"type": names.NOTICE_CONDITION, "status": "True", "reason": cause.reason}
        condition["message"] = notices.message(notice, cause)
        if pod.notice is None:
            condition["lastTransitionTime"] = times.show(self._cache.clock())

        async def write(annotations: Json) -> Json:
            metadata = {"uid": pod.uid, "annotations": annotations}
            return await self._patch(pod, {"metadata": metadata, "status": {"conditions": [condition]}}, in_full=True)

        try:
            return await write(annotations)
        except errors.ApiError as error:
            if evictions.has_no_room(error):
                return await write(_NO_NOTICE)
            if await self._find(pod):
                raise
            return None

    async def withdraw_notice(self, pod: Pod) -> None:
        """It names the pod's version, as an eviction does. So of this and a late eviction only one can land."""
        metadata = {"resourceVersion": pod.version, "annotations": _NO_NOTICE}
        status = {"conditions": [{"type": names.NOTICE_CONDITION, "$patch": "delete"}]}
        await self._patch(pod, {"metadata": metadata, "status": status})
        await self.record(pod, notices.WITHDRAWN, "it is not to be evicted after all")

    async def try_evictions(self, pods: Sequence[Pod]) -> None:
        """Raise `evictions.Refused`, with the pods at fault, unless dry runs show that all can be evicted."""
        by_namespace = defaultdict[str, list[Pod]](list)
        for pod in pods:
            by_namespace[pod.namespace].append(pod)

        async def dry_run(its_pods: list[Pod]) -> None:
            try:
                await evictions.dry_run(self._client, its_pods)
            except evictions.Refused as error:
                raise evictions.Refused(str(error), error.pods or its_pods) from None

        await in_batches(dry_run, list(by_namespace.values()))

    async def evict(self, pod: Pod, body: Json | None = None) -> bool:
        """Evict a pod unless it is going anyway. `body` is the pod as just seen.

        Return False if it has no notice, or if a remote cluster has sent it back to the queue, where it uses no quota.
        """
        for is_exact in (*[True] * _EXACT_TRIES, False):
            body = body or await self._find(pod)
            if body is None or fields.is_deleting(body) or fields.has_finished(body):
                break
            if is_waiting(body) or not _has_notice(body):
                return False
            try:
                self._check_lease()
                await evictions.evict(self._client, body, exact=is_exact)
            except errors.KubeError as error:
                if not (is_exact and errors.is_stale(error)):
                    raise
                body = None
            else:
                await self._report_eviction(pod, notices.cause_on(body))
                break
        return True

    async def record(self, pod: Pod, reason: str, message: str) -> None:
        await events.record(self._client, pod, reason, message, warning=reason in _WARNINGS)

    async def _report_eviction(self, pod: Pod, cause: notices.Cause) -> None:
        EVICTIONS.labels(pod.namespace, cause.reason).inc()
        log.info("pod %s/%s: %r", pod.namespace, pod.name, message := f"evicted {cause.why}")
        await self.record(pod, notices.EVICTED, message)

    async def _find(self, pod: Pod) -> Json | None:
        body = await self._client.find(PODS, pod.name, pod.namespace)
        return body if body and body["metadata"]["uid"] == pod.uid else None

    async def _patch(self, pod: Pod, patch: Json, *, in_full: bool = False) -> Json:
        self._check_lease()
        return await self._client.patch(
            PODS,
            pod.name,
            patch,
            pod.namespace,
            kind=Patch.STRATEGIC,
            subresource="status",
            metadata_only=not in_full,
            resend=False,
        )

    def _check_lease(self) -> None:
        if not self.may_write():
            raise errors.Unreachable("this replica may no longer lead")


async def side_by_side(*steps: Awaitable[object]) -> None:
    """Let each step end before the first failure is raised, so that no write is left in doubt by being cancelled."""
    for outcome in await asyncio.gather(*steps, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


async def in_batches(step: Callable[[Item], Awaitable[object]], items: Sequence[Item]) -> None:
    for start in range(0, len(items), evictions.AT_A_TIME):
        await side_by_side(*map(step, items[start : start + evictions.AT_A_TIME]))


def _has_notice(body: Json) -> bool:
    annotation = dig(body, "metadata", "annotations", names.EVICT_AT_ANNOTATION)
    return bool(annotation or fields.condition_holds(body, names.NOTICE_CONDITION))
