"""Whether nodes would have room for a preemptor's pods once some other pods have gone."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from podgate.controller.placement import filters, fit, match, variety
from podgate.controller.placement.clusters.cluster import Cluster, Node, read_target
from podgate.controller.placement.clusters.fleet import Fleet
from podgate.controller.placement.match import Match
from podgate.controller.placement.request import PlacementRequest
from podgate.core import quantity
from podgate.core.quantity import Amounts


class Seat(NamedTuple):
    """What a pod takes of a node."""

    node: str
    requests: Amounts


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
        return self._cluster

    def may_add_nodes_for(self, placements: Sequence[PlacementRequest]) -> bool:
        """Whether a pool of this cluster could grow for the pods."""
        pools = [each for each in self._fleet.clusters.values() if _grows(each) and not each.target.remote]
        return all(
            any(filters.without_a_node(pool, request.node_level, {}) is None for pool in pools)
            for request in {each.request for each in placements}
        )


class _Size:
    """The pods with the same constraints and requests, and how many of them each node could take."""

    def __init__(self, its_match: Match, requests: Amounts, pods: int) -> None:
        self.match = its_match
        self.requests = requests
        self.pods = pods
        self.unseen: Iterator[Node] = its_match.nodes()
        self.slots: dict[str, int] = {}
        self.total = 0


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
    ) -> None:
        """`changes` is what will be added to each node's load anyway, or taken from it."""
        self._fleet = fleet
        self._cluster = cluster
        self._changes = ChainMap[str, dict[str, int]]({}, changes)
        self._sizes: list[_Size] = []
        if not (may_grow or _grows(cluster) or cluster.has_unknown_nodes):
            sizes = variety.sizes((each.request, each.requests) for each in placements)
            self._sizes = [_Size(match.of(cluster, key[0]), key[1], pods) for key, pods in sizes.items()]

    @property
    def objection(self) -> str | None:
        """Why no node could take some pod even if it were empty."""
        return next(filter(None, (each.match.objection(each.requests) for each in self._sizes)), None)

    def vacate(self, seat: Seat, times: int) -> None:
        """Suppose that a pod has left its node (1), or that it has not after all (-1)."""
        if node := self._cluster.nodes.get(seat.node):
            self._changes[seat.node] = dict(self._changes.get(seat.node, {}))
            quantity.add(self._changes[seat.node], seat.requests, -times)
            for size in self._sizes:
                if seat.node in size.slots or size.match.allows(node):
                    self._count(size, node)

    def has_room(self) -> bool:
        for size in self._sizes:
            while size.total < size.pods and (node := next(size.unseen, None)):
                self._count(size, node)
        return all(size.total >= size.pods for size in self._sizes)

    def seats(self) -> list[Seat]:
        """Return where the pods would go, as far as there is room."""
        self.has_room()
        found = []
        for size in self._sizes:
            left = size.pods
            for node, slots in size.slots.items():
                found += [Seat(node, size.requests)] * min(slots, left)
                left -= min(slots, left)
        return found

    def _count(self, size: _Size, node: Node) -> None:
        used = dict(self._fleet.requested_on(node.key))
        quantity.add(used, self._changes.get(node.key, {}))
        slots = fit.slots(node, size.requests, used)
        size.total += slots - size.slots.get(node.key, 0)
        size.slots[node.key] = slots


def _grows(cluster: Cluster) -> bool:
    return cluster.target.grows or cluster.target.serverless
