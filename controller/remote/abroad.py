"""What the hand-over writes in a target. Each write names the UID, and where it matters the version, that it means.

The client never sends a delegate's creation or a patch again by itself: the Lease may have ended during the wait.
"""

from podgate.api import names
from podgate.api.binding import Delegate
from podgate.api.raw import Json, dig
from podgate.controller.remote import delegate, edits
from podgate.controller.remote.link import Link
from podgate.controller.remote.source_pods import Source
from podgate.kube import errors
from podgate.kube.client import Patch
from podgate.kube.informer import Ref
from podgate.kube.resources import PODS


async def find(link: Link, source: Source, record: Delegate) -> Json | None:
    """Return the recorded delegate. Only the target itself is believed when it says that there is none."""
    key = record.namespace, record.name
    found = link.delegates.get(key) or await link.client.find(PODS, record.name, record.namespace)
    if found and record.uid:
        return found if found["metadata"]["uid"] == record.uid else None
    return found if found and source_uid(found) == source.uid and _origin(found) == link.origin else None


async def create(link: Link, source: Source, record: Delegate) -> Json:
    """Create the delegate behind its gate, or find that an earlier try has. Raises `Refused` if the target will not."""
    body = delegate.build(source.body, link.spec, link.origin, record.name, record.namespace)
    try:
        return await link.client.create(PODS, body, resend=False)
    except errors.ApiError as error:
        if isinstance(error, errors.Conflict) and (earlier := await find(link, source, record)):
            return earlier
        raise _refusal(error) from error


async def ungate(link: Link, pod: Json) -> None:
    try:
        await _patch(link, pod, {"spec": {"schedulingGates": [{"$patch": "delete", "name": names.DELEGATE_GATE}]}})
    except errors.ApiError as error:
        raise (error if errors.is_stale(error) else _refusal(error)) from None


async def withdraw(link: Link, pod: Json) -> None:
    """Delete a delegate that has no node, or raise if it may have got one.

    If the answer is lost, a pod that is simply gone might have run meanwhile. So a finalizer keeps it in sight, being
    deleted and unbound, until the binding records that.
    """
    if not is_being_withdrawn(pod):
        try:
            pod = await _patch(link, pod, {"metadata": {"finalizers": [names.WITHDRAWAL_FINALIZER]}})
        except errors.ApiError as error:
            if errors.is_stale(error) or not error.refused:  # A target that allows no edit must still be left.
                raise
    namespace, name, uid = Ref.of(pod)
    preconditions = {"uid": uid, "resourceVersion": pod["metadata"]["resourceVersion"]}
    await link.client.request("DELETE", PODS.path(namespace, name), {"preconditions": preconditions})


def is_being_withdrawn(pod: Json) -> bool:
    return names.WITHDRAWAL_FINALIZER in (pod["metadata"].get("finalizers") or ())


async def stop_withdrawing(link: Link, pod: Json) -> None:
    if is_being_withdrawn(pod):
        await _patch(link, pod, edits.without_finalizer(names.WITHDRAWAL_FINALIZER))


async def delete(link: Link, pod: Json, grace_seconds: int | None = None) -> None:
    """Delete a delegate, or shorten the grace period of one that is being deleted."""
    await stop_withdrawing(link, pod)
    granted = pod["metadata"].get("deletionGracePeriodSeconds")
    if granted is None or (grace_seconds is not None and grace_seconds < granted):
        namespace, name, uid = Ref.of(pod)
        await link.client.delete(PODS, name, namespace, uid=uid, grace_seconds=grace_seconds)


def source_uid(pod: Json) -> str:
    return dig(pod, "metadata", "labels", names.SOURCE_UID_LABEL) or ""


def _origin(pod: Json) -> str | None:
    origin: str | None = dig(pod, "metadata", "labels", names.ORIGIN_LABEL)
    return origin


async def _patch(link: Link, pod: Json, patch: Json) -> Json:
    namespace, name, _ = Ref.of(pod)
    guarded = edits.guarded(patch, pod["metadata"]["resourceVersion"])
    reply = await link.client.patch(PODS, name, guarded, namespace, kind=Patch.STRATEGIC, resend=False)
    return link.delegates.written((namespace, name), reply)


def _refusal(error: errors.ApiError) -> Exception:
    return delegate.Refused(f"it refused the pod: {error}") if error.refused else error
