"""The one way in which podgate evicts: a dry run, then the Eviction API, which sets the condition DisruptionTarget.

The Job controller counts a deleted pod as failed if it has the job-tracking finalizer, so that comes off first, as when
the Job controller itself stops a pod. But it never counts a pod without it as done either. So the same patch marks the
pod, and a marked pod that survives gets the finalizer back. Each write names the pod's version, so of a late eviction
and that repair only one can land.
"""

import contextlib
from collections.abc import Sequence

from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.controller.cache import pods as pod_records
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.pods import Pod
from podgate.core import fields, selectors, starting, words
from podgate.kube import errors, resources, tasks
from podgate.kube.client import Client, Patch
from podgate.kube.resources import PODS
from podgate.kube.workqueue import WorkQueue

JOB_TRACKING = "batch.kubernetes.io/job-tracking"
AT_A_TIME = 16
REFUSED = "EvictionRefused"
"""The reason of the Event."""
_REPAIR_DELAY = 30
"""An eviction that is under way has this long to land."""


class Refused(errors.KubeError):
    """A dry run shows that some pod would stay."""

    def __init__(self, message: str, pods: Sequence[Pod] = ()) -> None:
        super().__init__(message)
        self.pods = pods
        """Which, if that is known."""


async def dry_run(client: Client, pods: Sequence[Pod]) -> None:
    """Raise `Refused` unless all these pods of one namespace can be evicted. One that is gone is no obstacle."""

    async def check(pod: Pod) -> None:
        try:
            if pod.owner_kind == "Job":
                await _untrack(client, pod.namespace, pod.name, pod.uid, {}, dry_run=True)
            await _post(client, pod.namespace, pod.name, {"preconditions": {"uid": pod.uid}, "dryRun": ["All"]})
        except errors.KubeError as error:
            if errors.is_refusal(error):
                raise Refused(str(error) if len(pods) == 1 else f"pod {pod.name}: {error}", [pod]) from error
            if not errors.is_stale(error):
                raise

    await _check_budgets(client, [pod for pod in pods if pod.ready])
    for start in range(0, len(pods), AT_A_TIME):
        await tasks.together(*map(check, pods[start : start + AT_A_TIME]))


async def evict(client: Client, pod: Json, *, exact: bool = True) -> None:
    """Evict a pod if it is still as given, or without `exact` if it has that UID.

    No request is sent again, since the caller's checks may not hold by then.
    """
    metadata = pod["metadata"]
    namespace, name, uid, version = (metadata[key] for key in ("namespace", "name", "uid", "resourceVersion"))
    is_tracked = JOB_TRACKING in (metadata.get("finalizers") or ())
    is_a_jobs = is_tracked or pod_records.is_untracked(pod)  # An earlier try may have ended between its two writes.
    options: Json = {}
    if is_a_jobs and starting.has_run_nothing(pod) and not pod_records.is_source(pod):
        # There is nothing to stop. Given time, a kubelet would report exit code 137, which a podFailurePolicy reads.
        options["gracePeriodSeconds"] = 0
    try:
        if is_tracked:
            guard = {"resourceVersion": version} if exact else {"uid": uid}
            version = await _untrack(client, namespace, name, uid, guard) or version
        preconditions = {"uid": uid, "resourceVersion": version} if exact else {"uid": uid}
        await _post(client, namespace, name, options | {"preconditions": preconditions})
    except errors.KubeError:
        if is_tracked:
            with contextlib.suppress(errors.KubeError):  # `repair_survivors` tries again.
                await repair(client, namespace, name)
        raise


async def remove(client: Client, pod: Pod, version: str) -> None:
    """Delete a pod that has never run, if it is still at that version. That asks no budget, and its Job counts it."""
    await _post(client, pod.namespace, pod.name, {"preconditions": {"uid": pod.uid, "resourceVersion": version}})


async def delete(client: Client, pod: Json) -> None:
    """Delete a pod if it is still as given. That asks no budget, and its Job does not count it."""
    namespace, name, uid, version = (pod["metadata"][key] for key in ("namespace", "name", "uid", "resourceVersion"))
    if JOB_TRACKING in (pod["metadata"].get("finalizers") or ()):
        version = await _untrack(client, namespace, name, uid, {"resourceVersion": version}) or version
    await client.delete(PODS, name, namespace, uid=uid, version=version)


async def repair(client: Client, namespace: str, name: str) -> None:
    """Give a marked pod its finalizer back, unless it is going. Its Job then counts it, even if it has ended."""
    pod = await client.find(PODS, name, namespace)
    if pod and pod_records.is_untracked(pod) and not fields.is_deleting(pod):
        changes = {"finalizers": [JOB_TRACKING], "annotations": {names.UNTRACKED_ANNOTATION: None}}
        patch = {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"], **changes}}
        await _patch(client, namespace, name, patch)


async def repair_survivors(client: Client, cache: Cache) -> None:
    """Repair the pods that an eviction has left marked, as when a leader died between its two writes."""

    def note(uid: str, delay: float = _REPAIR_DELAY) -> None:
        if (pod := cache.pods.get(uid)) and pod.untracked and pod.charged_until is None:
            queue.add(uid, after=delay)

    async def work(uid: str) -> None:
        if (pod := cache.pods.get(uid)) and pod.untracked:
            await repair(client, pod.namespace, pod.name)

    queue = WorkQueue("give the Job's finalizer back to the pod with UID", work)
    with cache.signals.pod.listening(note):
        await tasks.together(tasks.for_each(cache.pods, lambda uid: note(uid, 0)), queue.run())


def has_no_room(error: errors.ApiError) -> bool:
    """Whether a write failed because the pod's annotations would pass 256 KiB."""
    return any((cause.reason, cause.field) == ("FieldValueTooLong", "metadata.annotations") for cause in error.causes)


async def _check_budgets(client: Client, ready: Sequence[Pod]) -> None:
    """Dry runs use up no budget, so a budget that allows one disruption would pass each of several pods."""
    if len(ready) < 2:
        return
    try:
        budgets = await client.items(resources.DISRUPTION_BUDGETS, ready[0].namespace)
    except errors.Forbidden as error:
        raise Refused("podgate may not list poddisruptionbudgets; apply the manifests of its version") from error
    for budget in budgets:
        needed = sum(selectors.matches(dig(budget, "spec", "selector"), pod.labels) for pod in ready)
        if needed > (allowed := dig(budget, "status", "disruptionsAllowed") or 0):
            has = f"allows {words.count(allowed, 'disruption')}, and this needs {needed}"
            raise Refused(f"PodDisruptionBudget {budget['metadata']['name']} {has}")


async def _untrack(client: Client, namespace: str, name: str, uid: str, guard: Json, *, dry_run: bool = False) -> str:
    """Return the pod's new version. One with no room for the mark keeps its finalizer, and is evicted all the same."""
    changes = {"$deleteFromPrimitiveList/finalizers": [JOB_TRACKING], "annotations": {names.UNTRACKED_ANNOTATION: uid}}
    try:
        reply = await _patch(client, namespace, name, {"metadata": guard | changes}, dry_run=dry_run)
    except errors.ApiError as error:
        if has_no_room(error):
            return ""
        raise
    return str(reply["metadata"]["resourceVersion"])


async def _patch(client: Client, namespace: str, name: str, patch: Json, *, dry_run: bool = False) -> Json:
    return await client.patch(
        PODS, name, patch, namespace, kind=Patch.STRATEGIC, dry_run=dry_run, metadata_only=True, resend=False
    )


async def _post(client: Client, namespace: str, name: str, options: Json) -> None:
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": options}
    params = {"dryRun": "All"} if "dryRun" in options else None  # So that admission webhooks know it too.
    await client.request("POST", PODS.path(namespace, name, "eviction"), eviction, params=params, resend=False)
