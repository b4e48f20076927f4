"""The nodes of one cluster as a waiter would find them, with the leaving pods gone and the preemptors running."""

from collections import Counter
from collections.abc import Iterator

from podgate.api import names
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.demand import Demand
from podgate.controller.cache.sharing import Sharing
from podgate.controller.placement.clusters.cluster import Cluster, Node
from podgate.controller.placement.clusters.fleet import Load
from podgate.controller.placement.node_room import Home, NodeRoom
from podgate.controller.placement.nodes.check import seen_in
from podgate.controller.quota.sharing.guarantee import Unit
from podgate.core.frozen import EMPTY


class Nodes(NodeRoom):
    """A `NodeRoom` that is told of pods by their UIDs."""

    def __init__(self, cache: Cache, sharing: Sharing, home: Home, demand: Demand, cluster: Cluster | None) -> None:
        placements = [each for member in demand.members if (each := member.placement or member.at_home)]
        super().__init__(
            cache.fleet,
            cluster or home.cluster,
            placements,
            sharing.outlook.on_nodes,
            may_grow=cluster is None and home.may_add_nodes_for(placements),
            is_outsider=lambda uid: not sharing.applies_in(cache.pods[uid].namespace),
        )
        self._cache = cache
        self._sharing = sharing
        self._reads_pods = self.reads_pods
        self._users_gone = Counter[str]()
        """By the UID of a ResourceClaim. It gives its devices back when all have."""
        self._sources: dict[str, str] | None = None
        for uid, change in sharing.outlook.changes.items() if self._reads_pods else ():
            self._count_as_neighbour(uid, change.times)

    def evict(self, unit: Unit, times: int = 1) -> None:
        """With -1, undo that."""
        for uid in unit.pods:
            for seat in self._sharing.seats_of(uid):
                self.vacate(seat, times)
            self.recall(uid, times)
            if self._reads_pods:
                self._count_as_neighbour(uid, -times)

    def has_partner_in(self, unit: Unit) -> bool:
        return self._reads_pods and any(self.is_partner(load) for uid in unit.pods for load in self._loads_of(uid))

    def units_on(self, node: Node) -> list[Unit]:
        keys = self._cache.fleet.loads_on(node.key)
        if node.site and self._sources is None:
            sources = self._cache.fleet.loads_on(names.virtual_node(node.site))
            self._sources = {self._key_of(uid): uid for uid in sources}
        uids = map((self._sources or {}).get, keys, keys)
        return list(dict.fromkeys(filter(None, map(self._sharing.unit_of, uids))))

    def _count_as_neighbour(self, uid: str, times: int) -> None:
        for load in self._loads_of(uid):
            self.count_pod(load, times)
        if uid in self._sharing.nominees or (pod := self._cache.pods.get(uid)) is None:
            return
        for claim, users in self._cache.claims.allocated_to(pod):
            was_free = self._users_gone[claim.uid] >= users
            self._users_gone[claim.uid] -= times
            if claim.allocation and was_free != (self._users_gone[claim.uid] >= users):
                self.free(claim.allocation, -times)

    def _loads_of(self, uid: str) -> Iterator[Load]:
        """A preemptor stands for its whole group, on each node that it counts on."""
        if (pod := self._cache.pods.get(uid)) and uid in self._sharing.nominees:
            info, target = self._cache.info_of(pod), self.cluster.target
            for seat in self._sharing.seats_of(uid):
                yield Load(EMPTY, seat.node, None, info, remote_info=seen_in(target, info) if target.remote else None)
        elif pod and (load := self._cache.fleet.load_of(self._key_of(uid))):
            yield load

    def _key_of(self, uid: str) -> str:
        pod = self._cache.pods[uid]
        return f"{pod.cluster}/{pod.delegate_uid}" if pod.remote else uid
