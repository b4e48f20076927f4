"""What a waiting pod asks for, reduced to what its answer depends on. Pods with equal demands share a lane."""

import math
from collections.abc import Container

from podgate.api import names
from podgate.api.names import Reason
from podgate.controller.cache import grouping
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.demand import Demand, Member
from podgate.controller.cache.pods import Gated, Pod
from podgate.controller.placement import request, ties
from podgate.controller.placement.clusters import loads
from podgate.controller.placement.ranking import Backoff, PlacementRequest
from podgate.controller.placement.request import Request
from podgate.controller.quota.result import Wait
from podgate.core import owners, words
from podgate.core.constraints import Resolved
from podgate.core.frozen import EMPTY, Frozen, freeze
from podgate.core.markers import By

# A pod can be seen a moment before the label or the mode that had it gated. Freeing it then would skip its quota.
_EXEMPTION_DELAY = 2
_POD_GROUP_STAYS_HOME = "the group stays in this cluster, since its scheduler reads a PodGroup that is only here"
_NO_CONSTRAINTS = Resolved()
AS_TOLD = "the controller, which reads its nodes, has ruled it out"


def demand_of(cache: Cache, pod: Pod, also_read: Container[str] = ()) -> Demand:
    """`also_read` are labels to keep for placement, beside those that some pod's terms select on now."""
    exempt = not cache.enforces(pod.namespace) and cache.clock() >= gated_of(pod).first_seen + _EXEMPTION_DELAY
    if obstacle := _obstacle(cache, pod, exempt):
        return Demand(pod.namespace, obstacle=obstacle, exempt=exempt)
    return Demand(
        pod.namespace,
        (member_of(cache, pod, placed=_is_placed(cache, pod), also_read=also_read),),
        pod.priority,
        exempt=exempt,
        replica_set=pod.owner if pod.creator in owners.REPLICA_SET_CONTROLLERS else None,
        has_parent=cache.has_parent(pod),
        workloads=frozenset(pod.replaceable_in(cache.groups.name_of(pod.uid))),
        protected=pod.protected,
        never_evicts=not pod.ties.preempts and cache.may_evict_in(pod.namespace),
    )


def demand_alone(cache: Cache, pod: Pod, group: list[Pod]) -> Demand:
    """Return what a pod demands when nothing holds it back. It needs a cluster if any of its group does."""
    placed = any(needs_cluster(cache, each) for each in (pod, *group))
    return Demand(pod.namespace, (member_of(cache, pod, placed=placed),), exempt=True)


def needs_cluster(cache: Cache, pod: Pod) -> bool:
    """Whether a waiting pod is to be placed, or a released one was."""
    return _is_placed(cache, pod) if pod.gated else bool(pod.cluster)


def valid_until(cache: Cache, pod: Pod) -> float:
    """Return when the pod's demand changes by time alone, or infinity."""
    gated, now = gated_of(pod), cache.clock()
    moments = [cache.backoffs.until(pod), *(each.retry_at for each in gated.attempts.refusals)]
    if refusal := cache.refusals.get(pod.uid):
        moments.append(refusal.retry_at)
    if not cache.enforces(pod.namespace):
        moments.append(gated.first_seen + _EXEMPTION_DELAY)
    if pod.marker and pod.marker.source:
        moments.append(grouping.search_ends(pod))
    return min((moment for moment in moments if moment > now), default=math.inf)


def member_of(cache: Cache, pod: Pod, *, placed: bool, also_read: Container[str] = ()) -> Member:
    # Labels that no selector reads must not split a lane.
    charge = cache.charge_of(pod)._replace(labels=only(pod.labels, cache.ledger.keys_read(pod.namespace)))
    gated, unstated = gated_of(pod), cache.price_of(pod).unstated
    if not (placed and gated.placement):
        if not (gated.request and cache.may_evict_in(pod.namespace)):
            return Member(charge, unstated)
        return Member(charge, unstated, at_home=_of_nodes(cache, pod, gated.request, _NO_CONSTRAINTS, also_read))
    backoffs = tuple(
        Backoff(each.cluster, each.times, each.words if cache.clock() < each.retry_at else None, each.spec)
        for each in gated.attempts.refusals
    )
    if cache.is_replayed and gated.message.startswith(f"{Reason.WAITING_FOR_CLUSTER}: "):
        unread = (cluster.name for cluster in cache.fleet.clusters.values() if cluster.needs_reading)
        backoffs += tuple(Backoff(name, 0, AS_TOLD) for name in unread)
    asked = _of_nodes(cache, pod, gated.placement, cache.classes.current(gated.placement.resolved), also_read)
    has_pod_group = pod.marker and pod.marker.by is By.OTHER_SCHEDULER and pod.marker.source
    stays_home = _POD_GROUP_STAYS_HOME if has_pod_group and cache.groups.name_of(pod.uid) else gated.stays_home
    return Member(charge, unstated, asked._replace(stays_home=stays_home, backoffs=backoffs))


def only(labels: Frozen[str], *keys: Container[str]) -> Frozen[str]:
    """Return the labels that are among any of the `keys`."""
    kept = {key: value for some in keys if some for key, value in labels.items() if key in some}
    return freeze(kept) if kept else EMPTY


def gated_of(pod: Pod) -> Gated:
    assert pod.gated
    return pod.gated


def _of_nodes(
    cache: Cache, pod: Pod, asked: Request, resolved: Resolved, also_read: Container[str]
) -> PlacementRequest:
    info = loads.pod_info(pod.namespace, pod.labels, resolved, of_spec=pod.ties.terms)
    keys = cache.fleet.pod_index.keys_read, info.terms.keys_read, ties.REVISION_LABELS if pod.ties.terms else ()
    info = info._replace(labels=only(pod.labels, *keys, also_read))
    requests, needs = cache.claims.asked_by(pod)
    priority = pod.priority if pod.ties.preempts else None
    return PlacementRequest(request.under(asked, resolved), requests, info, needs=needs, priority=priority)


def _is_placed(cache: Cache, pod: Pod) -> bool:
    """The gate says what was asked at creation. Since then its class may have gained a `cluster`, or lost it."""
    gated, then, now = gated_of(pod), pod.constraints.applied, cache.classes.current(pod.constraints).applied
    if gated.placement and then and now and (then.cluster is None) != (now.cluster is None):
        return now.cluster is not None or gated.placement.by_choice
    return gated.asks_for_placement


def _obstacle(cache: Cache, pod: Pod, exempt: bool) -> Wait | None:
    gated = gated_of(pod)
    if pod.problem:
        return Wait(Reason.INVALID_CONSTRAINTS, f"podgate cannot read this pod ({pod.problem}); create it again")
    if gated.placement and (problem := gated.placement.resolved.problem):
        return Wait(Reason.INVALID_CONSTRAINTS, problem)
    check_class = cache.classes.unresolved if exempt else cache.classes.problem
    if problem := check_class(pod.constraints, pod.labels, cache.labels_of(pod.namespace)):
        return Wait(Reason.INVALID_CONSTRAINTS, problem)
    if (refusal := cache.refusals.get(pod.uid)) and cache.clock() < refusal.retry_at:
        return Wait(Reason.RELEASE_REFUSED, refusal.message)
    if exempt:
        return None
    if backing_off := cache.backoffs.obstacle(pod, cache.clock()):
        return backing_off
    if (applied := pod.constraints.applied) and applied.name in cache.classes.recording:
        return Wait(Reason.WAITING_FOR_CLUSTER, f"class {applied.name} has changed, and its revision is not stored yet")
    if gated.group_size and gated.group_size.problem:
        return Wait(Reason.INVALID_CONSTRAINTS, gated.group_size.problem)
    if unfound := grouping.unfound(pod, cache.owners, cache.clock()):
        return Wait(Reason.WAITING_FOR_GROUP, unfound)
    if others := [gate for gate in gated.gates if gate not in names.GATES and gate not in cache.settings.ignored_gates]:
        return Wait(Reason.WAITING_FOR_OTHER_GATES, f"it holds no quota until {words.some(others)} is removed")
    if pending := cache.price_of(pod).pending:
        return Wait(Reason.WAITING_FOR_QUOTA, pending)
    return None
