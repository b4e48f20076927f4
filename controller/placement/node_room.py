"""Whether nodes would have room for a preemptor's pods once some other pods have gone."""

import itertools
from collections import ChainMap, Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from podgate.controller.placement import filters, fit, match, needs, room, variety
from podgate.controller.placement.clusters.cluster import NODE_NAME, Cluster, LoadChange, Node, read_target
from podgate.controller.placement.clusters.fleet import Fleet, Load
from podgate.controller.placement.clusters.overlay import FleetOverlay
from podgate.controller.placement.nodes import places
from podgate.controller.placement.nodes.check import Check, Checks, seen_in
from podgate.controller.placement.nodes.rules import Kind, Slots
from podgate.controller.placement.request import PlacementRequest
from podgate.controller.placement.topology import pod_affinity, terms
from podgate.controller.placement.topology.pod_index import PodInfo
from podgate.core import quantity
from podgate.core.devices import Allocation, DeviceID
from podgate.core.frozen import Frozen
from podgate.core.quantity import Amounts


class Seat(NamedTuple):
    """What a pod takes of a node."""

    node: str
    requests: Amounts
    """For a preemptor, also the devices and volumes that it has yet to be given, by `Way.stock`."""


class Home:
    """This cluster's own nodes as one cluster, for the pods that are not placed."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._cluster: Cluster | None = None
        self._node_changes = 0

    @property
    def cluster(self) -> Cluster:
        if self._cluster is None or self._node_changes != self._fleet.node_changes:
            self._cluster = Cluster(read_target({"metadata": {"name": ""}, "spec": {"nodeSelector": {}}}))
            self._cluster.nodes = {key: node for key, node in self._fleet.nodes.items() if not node.site}
            self._node_changes = self._fleet.node_changes
        self._cluster.kubernetes_minor = self._fleet.local_minor
        return self._cluster

    def may_add_nodes_for(self, placements: Sequence[PlacementRequest]) -> bool:
        """Whether the pools of this cluster could grow for the pods."""
        pools = [each for each in self._fleet.clusters.values() if _grows(each) and not each.target.remote]
        kinds = {(each.request, each.needs, each.pod_info.terms): each for each in placements} if pools else {}
        return bool(pools) and all(any(self._may_grow(pool, each) for pool in pools) for each in kinds.values())

    def _may_grow(self, pool: Cluster, pod: PlacementRequest) -> bool:
        if filters.without_a_node(pool, pod.request.node_level, {}):
            return False
        check = Checks(self._fleet, [pod]).in_cluster(pool)
        return not (check and check.objection)


class _Size:
    """The pods of one kind, and how many of them each node could take."""

    def __init__(self, cluster: Cluster, kind: Kind, pods: int, unseen: Iterator[Node]) -> None:
        self.kind = kind
        self.pods = pods
        self.match = match.of(cluster, kind.request)
        self.amounts = {**kind.requests, **needs.takes(kind.needs)}
        self.unseen = unseen
        self.seen: set[str] = set()
        self.slots: dict[str, tuple[int, int]] = {}
        """For each node that has any, its slots, and how many of them are free already."""
        self.total = self.free = 0

    def set(self, node: str, slots: int, free: int) -> None:
        before = self.slots.pop(node, (0, 0))
        self.total, self.free = self.total + slots - before[0], self.free + free - before[1]
        self.seen.add(node)
        if slots:
            self.slots[node] = slots, free

    def has_room(self, unbound: Amounts) -> bool:
        """Pods that are on their way get nodes before any victim has gone, so they take only slots that are free."""
        taken = min(-(-unbound.get(name, 0) // amount) for name, amount in self.amounts.items() if amount)
        return self.total - min(taken, self.free) >= self.pods


class NodeRoom:
    """Nodes are looked at only as an answer needs them, and those of the pods that go come first."""

    def __init__(
        self,
        fleet: Fleet,
        cluster: Cluster,
        placements: Sequence[PlacementRequest],
        changes: dict[str, dict[str, int]],
        *,
        may_grow: bool = False,
        is_outsider: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """`changes` is what will be added to each node's load anyway, or taken from it.

        `is_outsider` tells the pods that are no victims and not in `changes`. The scheduler may preempt those.
        """
        self.cluster = cluster
        self.effort = 0
        """About how many nodes have been looked at."""
        self._fleet = fleet
        self._is_outsider = is_outsider
        self._priority = min((each.priority for each in placements if each.priority is not None), default=None)
        # A rival of a lower priority is in the way too: it is podgate that must choose it, and give it notice.
        self._placements = [each._replace(priority=None) for each in placements if not may_grow]
        self._changes = ChainMap[str, dict[str, int]]({}, changes)
        self._unbound = fleet.unbound_near(cluster)
        self._freed = Counter[DeviceID]()
        self._view = FleetOverlay(fleet)
        self._view.slices = fleet.slices.without(self._freed)
        self._view.load_changes[cluster.name] = LoadChange(on_node=self._changes)
        self._infos = {seen_in(cluster.target, each) for each in {each.pod_info for each in self._placements}}
        self._own = {rule.pods for each in self._infos for rule in each.terms.rules}
        self._check: Check | None = None
        self._sizes: list[_Size] | None = None
        """None until the pods around have been read, and again after a change to those that matter."""
        self._touched: dict[str, None] = {}
        self._uncounted: dict[str, None] = {}
        self._cleared: set[str] = set()

    @property
    def reads_pods(self) -> bool:
        """Whether `count_pod` and `free` can make a difference."""
        has_own = bool(self._own) or any(each.needs for each in self._placements)
        return has_own or (self._fleet.repels and bool(pod_affinity.terms_near(self._fleet.node_index, self._infos)))

    @property
    def objection(self) -> str | None:
        """Why no node could take some pod, whoever left."""
        if not self._placements:
            return None
        for request, requests in variety.sizes((each.request, each.requests) for each in self._placements):
            if objection := match.of(self.cluster, request).objection(requests):
                return objection
        check = Checks(self._fleet, self._placements, with_terms=False, with_affinity=True).in_cluster(self.cluster)
        return check.objection if check else None

    @property
    def lack(self) -> str:
        """Say why `has_room` has just failed."""
        return (self._check and self._check.objection) or "none would have room for it"

    def vacate(self, seat: Seat, times: int) -> None:
        """Suppose that a pod has left its node (1), or that it has not after all (-1)."""
        if seat.node in self.cluster.nodes:
            self._changes[seat.node] = dict(self._changes.get(seat.node, {}))
            quantity.add(self._changes[seat.node], seat.requests, -times)
            self._touched[seat.node] = self._uncounted[seat.node] = None

    def recall(self, uid: str, times: int) -> None:
        """The same for a pod that may be on its way to a node."""
        quantity.add(self._unbound, self._fleet.unbound_of(uid, self.cluster), -times)

    def count_pod(self, load: Load, times: int) -> None:
        """Suppose that other pods' terms see one more pod (1), or one less (-1)."""
        if (entry := load.on_node(times)) and self._matters(entry.pod_info):
            self._view.node_index.count(*entry)
            self._sizes = None

    def free(self, allocation: Allocation, times: int) -> None:
        """Suppose that a claim has given its devices back (1), or not after all (-1)."""
        self._freed.update(dict.fromkeys(allocation.devices, times))
        labels = places.Places([places.read(allocation.node_selector)]).labels or ()
        if len(labels) != 1 or next(iter(labels))[0] not in (NODE_NAME, places.HOSTNAME):
            self._sizes = None  # More nodes reach them than the one that its pod has left.

    def is_partner(self, load: Load) -> bool:
        """Whether the pods' required affinity asks for such a pod."""
        index, info = self._fleet.node_index, load.remote_info or load.pod_info
        sources = (source for each in self._infos for source in each.terms.affinity)
        return info is not None and any(all(index.includes(term.pods, info) for term in each) for each in sources)

    def has_room(self) -> bool:
        sizes = self._current()
        if self._check and self._check.objection:
            return False
        for size in sizes:
            while not size.has_room(self._unbound):
                if not self._count_next(size):
                    return False
        if len(sizes) > 1 and not self._fit_together(sizes):
            return False
        return not (sizes and self._check) or self._check.holds(self._slots)

    def may_use(self, node: Node) -> bool:
        """Whether the selectors and the size of some pod allow a node."""
        sizes = self._current()
        return any(each.match.allows(node) and fit.slots(node, each.kind.requests, {}) for each in sizes)

    def has_room_on(self, node: Node) -> bool:
        """Whether a node whose pods have been taken away could take one of the pods."""
        return any(node.key in size.slots for size in self._current())

    def seats(self) -> list[Seat]:
        """Return where the pods would go, as far as there is room: the largest first, and into victims' room."""
        self.has_room()
        found, taken = list[Seat](), dict[str, dict[str, int]]()
        for size in sorted(self._current(), key=lambda each: sorted(each.amounts.items()), reverse=True):
            left, most = size.pods, 1 if self._keeps_apart(size.kind) else size.pods
            for key, (slots, _) in sorted(size.slots.items(), key=lambda each: each[1][0] == each[1][1]):
                used = dict(self._used_on(node := self.cluster.nodes[key]))
                quantity.add(used, taken.setdefault(key, {}))
                number = min(slots, left, most, fit.slots(node, size.kind.requests, used))
                quantity.add(taken[key], size.kind.requests, number)
                found += [Seat(key, size.amounts)] * number
                if not (left := left - number):
                    break
        return found

    def _current(self) -> list[_Size]:
        if self._sizes is None:
            self._sizes, self._uncounted = self._read(), dict(self._touched)
        while self._uncounted:
            node = self.cluster.nodes[self._uncounted.popitem()[0]]
            for size in self._sizes:
                if node.key in size.seen or size.match.allows(node):
                    self._count(size, node)
        return self._sizes

    def _read(self) -> list[_Size]:
        cluster = self.cluster
        self._check = check = Checks(self._view, self._placements).in_cluster(cluster) if self._placements else None
        self.effort += len(cluster.nodes) if check else 0
        if _grows(cluster) or cluster.has_unknown_nodes:
            return []
        if check:
            kinds = check.kinds
        else:
            sizes = variety.sizes((each.request, each.requests) for each in self._placements)
            kinds = Counter({Kind(*key, (), terms.NONE, frozenset(), None): pods for key, pods in sizes.items()})
        return [_Size(cluster, kind, pods, self._nodes_for(kind)) for kind, pods in kinds.items()]

    def _nodes_for(self, kind: Kind) -> Iterator[Node]:
        its_match = match.of(self.cluster, kind.request)
        leaving = filter(None, map(self.cluster.nodes.get, self._changes.maps[1]))
        yield from filter(its_match.allows, leaving)
        yield from self._check.candidates(kind) if self._check else its_match.nodes()

    def _count_next(self, size: _Size) -> Node | None:
        for node in size.unseen:
            if node.key not in size.seen:
                self._count(size, node)
                return node
        return None

    def _count(self, size: _Size, node: Node) -> None:
        self.effort += 1
        slots = self._slots_on(size.kind, node)
        if slots < size.pods and self._clear(node):
            slots = self._slots_on(size.kind, node)
        free = slots
        if slots and node.key in self._changes:
            free = 0 if self._check else fit.slots(node, size.kind.requests, self._fleet.requested_on(node.key))
        size.set(node.key, slots, min(free, slots))

    def _slots_on(self, kind: Kind, node: Node) -> int:
        if self._check:
            return 0 if self._check.objection else int(self._check.slots_on(kind, node, now=True))
        return fit.slots(node, kind.requests, self._used_on(node))

    def _clear(self, node: Node) -> bool:
        """Take the outsiders off a node that are terminating, or that the scheduler would preempt. Say if any were."""
        if node.site or node.key in self._cleared:
            return False
        self._cleared.add(node.key)
        priority, found = self._priority, False
        for uid, load in self._fleet.loads_on(node.key).items():
            is_outranked = priority is not None and load.priority < priority
            if (is_outranked or (load.pod_info and load.pod_info.terminating)) and self._is_outsider(uid):
                self.vacate(Seat(node.key, load.requests), 1)
                found = True
        return found

    def _slots(self, kinds: Collection[Kind]) -> Slots:
        """Yield the nodes that have room for such pods, and count further ones only when those are used up."""
        for size in (each for each in self._sizes or () if each.kind in kinds):
            known = map(self.cluster.nodes.__getitem__, list(size.slots))
            for node in itertools.chain(known, iter(partial(self._count_next, size), None)):
                self.effort += 1
                if node.key in size.slots:
                    yield node, size.slots[node.key][0]

    def _fit_together(self, sizes: Iterable[_Size]) -> bool:
        kinds = {each.kind: each.pods for each in sizes}
        pods = Counter[Frozen[int]]()
        for kind, number in kinds.items():
            pods[kind.requests] += number
        return room.may_pack(pods, (node for node, _ in self._slots(kinds)), self._used_on)

    def _used_on(self, node: Node) -> Amounts:
        return fit.used_on(node, self._fleet.requested_on, self._view.load_changes[self.cluster.name])

    def _matters(self, other: PodInfo) -> bool:
        includes = self._fleet.node_index.includes
        is_repelled = any(includes(term.pods, each) for term in other.terms.anti_affinity for each in self._infos)
        return is_repelled or any(includes(pods, other) for pods in self._own)

    @staticmethod
    def _keeps_apart(kind: Kind) -> bool:
        return any(term.pods in kind.selected_by for term in kind.terms.anti_affinity)


def _grows(cluster: Cluster) -> bool:
    return cluster.target.grows or cluster.target.serverless
