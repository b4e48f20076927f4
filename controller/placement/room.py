"""Whether a cluster has room for some pods now. That ranks it, and with `spec.waitForRoom` it is a condition.

For a rank an estimate will do. As a condition it must not count on room that a pod on its way may take, and must not
refuse for ever what the scheduler would accept.
"""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from podgate.controller.placement import fit, variety
from podgate.controller.placement.clusters.cluster import Cluster, Node
from podgate.controller.placement.clusters.overlay import FleetView
from podgate.controller.placement.fit import Fit
from podgate.controller.placement.nodes.check import Check, Checks
from podgate.controller.placement.nodes.rules import Used
from podgate.controller.placement.request import PlacementRequest, Request
from podgate.core import quantity
from podgate.core.frozen import EMPTY, Frozen
from podgate.core.quantity import Amounts

Sizes = Mapping[tuple[Request, Frozen[int]], int]

FULL = "it has waitForRoom, and no room"
"""How the objection to such a cluster starts."""
UNREAD = f"{FULL} is known, since its nodes have not been read"


def is_there(
    fleet: FleetView, cluster: Cluster, namespace: str, sizes: Sizes, fits: Sequence[Fit], check: Check | None
) -> bool:
    """`fits` has one for each of the `sizes`."""
    target, change = cluster.target, fleet.load_changes.get(cluster.name)
    if target.serverless or cluster.has_unknown_nodes:
        is_unknown = (check and check.is_doubtful) or (target.waits_for_room and cluster.has_unknown_nodes)
        return not (is_unknown or cluster.virtual_nodes_are_out)
    if not target.waits_for_room:
        return all(each.has_room(number, change) for each, number in zip(fits, sizes.values(), strict=True)) and (
            check is None or check.has_room(lambda requests: fit.unbound_in_pods(cluster, requests, change))
        )
    taken = functools.partial(_taken, fleet, cluster, namespace)
    for each, ((_, requests), number) in zip(fits, sizes.items(), strict=True):
        if not each.has_room(number, change, taken(requests)):
            return False
    if check and not check.has_room(taken):
        return False
    nodes = check.nodes() if check else (node for each in fits for node in each.match.nodes())
    return len(sizes) == 1 or _fit_together(fleet, cluster, namespace, sizes, nodes)


def objection(fleet: FleetView, cluster: Cluster, namespace: str, sizes: Sizes) -> str | None:
    """Say why a cluster that has no room for the pods does not take them, or None if it takes them all the same."""
    if not cluster.target.waits_for_room:
        return None
    if cluster.has_unknown_nodes:
        return UNREAD
    if cluster.target.grows:  # An autoscaler acts only on pods that the scheduler has tried.
        is_growing = any(_taken(fleet, cluster, namespace, requests) for _, requests in sizes)
        return f"{FULL} until it has grown for an earlier pod" if is_growing else None
    pods = sum(sizes.values())
    return f"{FULL} for the pod" if pods == 1 else f"{FULL} for the whole group of {pods}"


def is_full(objection: str | None) -> bool:
    """Whether a cluster with this objection is ruled out only until it has room."""
    return objection is not None and objection.startswith(FULL)


def is_lacking(fleet: FleetView, cluster: Cluster, placements: Sequence[PlacementRequest]) -> bool:
    """Whether a cluster whose nodes would do for these pods refuses them for lack of room. It ranks nothing."""
    sizes, namespace = (
        variety.sizes((each.request, each.requests) for each in placements),
        placements[0].pod_info.namespace,
    )
    fits = [fit.of(cluster, request, requests, fleet.requested_on) for request, requests in sizes]
    if any(each.objection for each in fits) or (cluster.target.remote and any(each.stays_home for each in placements)):
        return False
    check = Checks(fleet, placements).in_cluster(cluster)
    if (check and check.objection) or is_there(fleet, cluster, namespace, sizes, fits, check):
        return False
    return objection(fleet, cluster, namespace, sizes) is not None


def needs_selectors(fleet: FleetView, placements: Iterable[PlacementRequest]) -> bool:
    """Whether a test for these pods may have to run CEL selectors, which can be slow."""
    requests = (request for each in placements for need in each.needs for request in need.devices)
    return not all(fleet.slices.knows(way) for request in requests for way in request.alternatives)


def may_take(fleet: FleetView, cluster: Cluster, sample: PlacementRequest) -> bool:
    """A first test. If it fails, no pod of this size and these needs has room, nor has a group with one."""
    taken = _taken(fleet, cluster, None, sample.requests)
    if cluster.target.grows and not taken:
        return True
    if not fit.of(cluster, sample.request, sample.requests, fleet.requested_on).has_room(1, None, taken):
        return False
    if not sample.needs or needs_selectors(fleet, [sample]):
        return True
    anyone = sample._replace(pod_info=sample.pod_info._replace(namespace=""))
    check = Checks(fleet, [anyone], with_terms=False).in_cluster(cluster)
    return check is None or (not check.objection and check.has_room(lambda _: taken))


def _taken(fleet: FleetView, cluster: Cluster, namespace: str | None, requests: Amounts) -> int:
    """Return for how many pods of this size there may be no room once those on their way have nodes."""
    return sum(
        number * max(fit.in_pods(pending.requests, requests), 1)
        for pending, number in fleet.pending_in(cluster.name).items()
        if pending.requests and pending.holds_back(namespace, requests)
    )


def _fit_together(fleet: FleetView, cluster: Cluster, namespace: str, sizes: Sizes, nodes: Iterable[Node]) -> bool:
    pods, on_their_way = Counter[Frozen[int]](), dict[str, int]()
    for (_, requests), number in sizes.items():
        pods[requests] += number
    for pending, number in fleet.pending_in(cluster.name).items():
        if not pending.stuck_in:
            quantity.add(on_their_way, pending.requests, number)
    change, taken = fleet.load_changes.get(cluster.name), functools.partial(_taken, fleet, cluster, namespace)
    return may_pack(pods, nodes, lambda node: fit.used_on(node, fleet.requested_on, change), on_their_way, taken)


def may_pack(
    pods: Mapping[Frozen[int], int],
    nodes: Iterable[Node],
    used_on: Used,
    on_their_way: Amounts = EMPTY,
    taken: Callable[[Amounts], int] = lambda _: 0,
) -> bool:
    """Test a group of several sizes for what any packing needs. A search for one could miss it, and strand the group.

    The nodes must have the total free, and for each size a slot for each pod that is at least as large.
    """
    total, slots, seen = dict[str, int](), {requests: taken(requests) for requests in pods}, set[str]()
    for requests, number in pods.items():
        quantity.add(total, requests, number)
        for smaller in slots:
            slots[smaller] += number * all(requests.get(name, 0) >= amount for name, amount in smaller.items())
    quantity.add(total, {name: on_their_way.get(name, 0) for name in total})
    for node in (node for node in nodes if node.key not in seen):
        seen.add(node.key)
        used = used_on(node)
        total = {name: left - max(node.allocatable.get(name, 0) - used.get(name, 0), 0) for name, left in total.items()}
        slots = {requests: left - fit.slots(node, requests, used) for requests, left in slots.items() if left > 0}
        if max((*total.values(), *slots.values())) <= 0:
            return True
    return False
