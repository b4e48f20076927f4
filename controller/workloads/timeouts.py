"""The rules of the start timeout: which pods go and when, and how long their workload then waits."""

import math
from collections.abc import Iterable, Iterator, Sequence

from podgate.controller.cache import backoffs
from podgate.controller.cache.backoffs import Backoff, Key
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.pods import Pod
from podgate.controller.workloads import members
from podgate.core.entry import Entry
from podgate.core.starting import Cause

LONGEST_BACKOFF = 3600
_EXCUSES = {
    Cause.INITIALIZING: "time does not count while an init container runs",
    Cause.HANDING_OVER: "its TargetCluster's schedulingTimeoutSeconds applies until it has a node",
    Cause.CLUSTER_UNREACHABLE: "it may be running in a cluster that cannot be reached",
}


def unstarted_in(cache: Cache, namespace: str) -> list[Pod]:
    return [cache.pods[uid] for uid in cache.unstarted.get(namespace, ())]


def holders_in(cache: Cache, namespace: str) -> Iterator[Pod]:
    """Yield the pods that have not started, and hold quota or a cluster's room."""
    if cache.selects(namespace) or cache.ledger.accounts_in(namespace):
        yield from (pod for pod in unstarted_in(cache, namespace) if _holds_anything(cache, pod))


def deadline(cache: Cache, pod: Pod) -> float:
    """Return when a pod is overdue, or infinity."""
    timeout = cache.settings.start_timeout_seconds
    if not (timeout and pod.not_started) or pod.not_started.cause in _EXCUSES:
        return math.inf
    return max(pod.released or 0, pod.not_started.progressed) + 1 + timeout  # Both are rounded down to the second.


def peers(cache: Cache, pod: Pod) -> list[Pod]:
    """Return the other pods of a released pod's group."""
    group = _group_of(pod)
    return [each for each in _members(cache, pod.namespace, group) if each.uid != pod.uid] if group else []


def victims(cache: Cache, pod: Pod) -> list[Pod]:
    """Return the pods that go if this one is overdue. It comes last, so that a restart half way finds it again.

    It goes alone if its group runs at its full size without it, as after a scale-up or a rollout's surge.
    """
    others = [each for each in peers(cache, pod) if each.alive and not each.gated]
    is_extra = pod.run and sum(not each.not_started for each in others) >= pod.run.size
    return [pod] if is_extra else [*_in_order(others), pod]


def victims_of_each(cache: Cache, pods: Iterable[Pod]) -> Iterator[list[Pod]]:
    """Yield the `victims` of each pod, with one pass over each group. A group that goes whole comes once."""
    goes_whole: dict[str | None, bool] = {None: False}
    for pod in pods:
        if (group := _group_of(pod)) not in goes_whole:
            found = victims(cache, pod)
            goes_whole[group] = len(found) > 1
            yield found
        elif not goes_whole[group]:
            yield [pod]


def why_it_stays(cache: Cache, pod: Pod, pods: Sequence[Pod]) -> str | None:
    """Say why a pod that has not started is only reported. `pods` are its `victims`."""
    if not cache.settings.start_timeout_seconds:
        return "the PodGate has no spec.startTimeoutSeconds"
    if not cache.enforces(pod.namespace):
        return "podgate does not enforce quotas in its namespace"
    if pod.not_started and pod.not_started.cause in _EXCUSES:
        return _EXCUSES[pod.not_started.cause]
    for each in reversed(pods):
        if why := _never_evicted(each):
            return f"it {why}" if each is pod else f"pod {each.name} of its group {why}"
    if not any(_holds_anything(cache, each) for each in pods):
        return "no quota covers it, so that would free nothing"
    return None


def left_behind(cache: Cache, backoff: Backoff) -> list[Pod]:
    """Return the rest of a group whose eviction has begun. It would hold its quota for the whole wait."""
    if not backoff.group or backoff.until <= cache.clock():
        return []
    present = _present(cache, backoff.namespace, backoff.group, backoff.since)
    rest = _in_order(pod for pod in present if pod.alive) if len(present) < backoff.members else []
    return [] if any(map(_never_evicted, rest)) else rest


def half_evicted(cache: Cache, namespace: str) -> dict[str, Backoff]:
    """Return each group that has pods `left_behind`, with its latest back-off."""
    stored = sorted(cache.backoffs.in_namespace(namespace), key=lambda each: each.since)
    latest = {each.group: each for each in stored if each.group}
    return {group: each for group, each in latest.items() if left_behind(cache, each)}


def recovered(cache: Cache, namespace: str) -> set[Key]:
    """Return the workloads that have started since their back-off, which can then be forgotten.

    No pod of the workload or of its group may still have to start: in a group that is too large, most members do start.
    """
    stored = {each.key: each for each in cache.backoffs.in_namespace(namespace)}
    pods = list(members.released_in(cache, [namespace])) if stored else []
    signs = [pod for pod in pods if (backoff := stored.get(backoffs.key_of(pod))) and _is_sign_of_start(backoff, pod)]
    if not signs:
        return set()
    starting = [pod for pod in pods if pod.not_started or pod.uid in cache.reservations]
    groups, begun = {cache.groups.name_of(pod.uid) for pod in starting} - {None}, half_evicted(cache, namespace)
    keys = {backoffs.key_of(pod) for pod in signs if _group_of(pod) not in groups}
    return {key for key in keys.difference(map(backoffs.key_of, starting)) if stored[key].group not in begun}


def backoffs_for(cache: Cache, cause: Pod, pods: Sequence[Pod]) -> list[Backoff]:
    """Return the back-offs to store before `pods` are evicted: one for each of their workloads, unless it has it."""
    now, timeout = cache.clock(), cache.settings.start_timeout_seconds or 0
    group = cause.group if len(pods) > 1 else None
    released: dict[Key, float] = {}
    for pod in pods:
        key = backoffs.key_of(pod)
        released[key] = max(released.get(key, 0), pod.released or 0)
    stored = {key: cache.backoffs.get(cause.namespace, key) for key in released}
    # A pod that was released before the last eviction is part of the same failure.
    rounds = max(old.rounds + (released[key] > old.since) if old else 1 for key, old in stored.items())
    due = Backoff(
        namespace=cause.namespace,
        key=backoffs.key_of(cause),
        rounds=rounds,
        since=now,
        until=math.ceil(now + wait(timeout, rounds)),
        cause=cause.uid,
        message=failure(cache, cause),
        group=group,
        members=len(_present(cache, cause.namespace, group, now)) if group else 0,
    )

    def will_do(old: Backoff | None) -> bool:
        if old is None or old.halfway <= now:
            return False
        return (old.rounds, old.group, old.members) == (rounds, group, due.members)

    return [due.model_copy(update={"key": key}) for key, old in stored.items() if not will_do(old)]


def renewed(cache: Cache, backoff: Backoff) -> Backoff:
    """Return a back-off whose wait begins again, for a group that takes long to evict."""
    now, timeout = cache.clock(), cache.settings.start_timeout_seconds or 0
    return backoff.model_copy(update={"since": now, "until": math.ceil(now + wait(timeout, backoff.rounds))})


def failure(cache: Cache, pod: Pod) -> str:
    return f"pod {pod.name} did not start within {cache.settings.start_timeout_seconds} s ({pod.not_started})"


def wait(timeout: int, rounds: int) -> int:
    return min(timeout << min(rounds - 1, LONGEST_BACKOFF.bit_length()), LONGEST_BACKOFF)


def _is_sign_of_start(backoff: Backoff, pod: Pod) -> bool:
    """Whether a pod of the workload has started that was released after the eviction, or that was to be evicted."""
    has_started = pod.phase == "Succeeded" or (pod.phase == "Running" and pod.alive)
    return has_started and (pod.uid == backoff.cause or (pod.released or 0) > backoff.since)


def _group_of(pod: Pod) -> str | None:
    return pod.group if pod.run and pod.run.size > 1 else None


def _members(cache: Cache, namespace: str, group: str) -> list[Pod]:
    record = cache.groups.get((namespace, group))
    return [cache.pods[uid] for uid in record.members] if record else []


def _in_order(pods: Iterable[Pod]) -> list[Pod]:
    """Put first those that a disruption budget may refuse: unready ones while it is still intact, then ready ones."""
    return sorted(pods, key=lambda pod: (pod.phase == "Pending", pod.ready, pod.name))


def _present(cache: Cache, namespace: str, group: str, moment: float) -> list[Pod]:
    """Return the members that had been released at that moment, and have not been deleted since."""
    found = (pod for pod in _members(cache, namespace, group) if pod.charged_until is None)
    return [pod for pod in found if pod.released is not None and pod.released <= moment]


def _never_evicted(pod: Pod) -> str | None:
    if pod.notice:  # Its workload has not failed, so it must not back off.
        return "is being preempted"
    if pod.problem:
        return "cannot be read"
    if pod.never_gated or pod.owner_kind in ("DaemonSet", "Node"):
        return "belongs to its node"
    if pod.owner is None:
        return "has no owner to replace it"
    if pod.entry is Entry.OVERRIDE:
        return "was freed by an admin"
    return None


def _holds_anything(cache: Cache, pod: Pod) -> bool:
    charge = cache.ledger.charges_in(pod.namespace).get(pod.uid)
    return bool(pod.cluster or (charge and cache.ledger.covering(charge)))
