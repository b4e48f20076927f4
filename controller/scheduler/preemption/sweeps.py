"""A search for victims node by node, for when their own order would take too long to clear any one node.

In a large cluster that is full of small pods, thousands of the newest can go before eight of them share a node. A sweep
looks at some nodes in each search, and the next search goes on from there.
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from podgate.controller.cache.cache import Cache
from podgate.controller.placement.clusters.cluster import Node
from podgate.controller.quota.sharing.guarantee import Unit, by_rank
from podgate.controller.scheduler.preemption.nodes import Nodes

_EFFORT_AT_A_TIME = 15_000
_EFFORT_PER_UNIT = 10
_PAUSE_SECONDS = 1


class Sweep:
    def __init__(self, pods: int) -> None:
        self.is_under_way = False
        self._position = 0
        self._found = deque[str](maxlen=4 * pods + 16)
        """Nodes that could be cleared. A group may need more than one search to find enough."""

    def go_on(self, nodes: Nodes, evictable: Callable[[list[Unit]], Iterable[Unit]]) -> list[Unit] | None:
        """Return units without which the nodes have room, or None if they have not been found yet."""
        cluster, chosen = nodes.cluster, dict[Unit, None]()

        def clears(node: Node) -> bool:
            present = [each for each in nodes.units_on(node) if each not in chosen] if nodes.may_use(node) else []
            nodes.effort += 1 + _EFFORT_PER_UNIT * len(present)
            units = list(evictable(sorted(present, key=by_rank, reverse=True))) if present else []
            for unit in units:
                nodes.evict(unit)
            if units and nodes.has_room_on(node):
                chosen.update(dict.fromkeys(units))
                return True
            for unit in units:
                nodes.evict(unit, -1)
            return False

        earlier = list(filter(None, map(cluster.nodes.get, self._found)))
        self._found.clear()
        self._found.extend(node.key for node in earlier if clears(node))
        is_enough, end = bool(chosen) and nodes.has_room(), nodes.effort + _EFFORT_AT_A_TIME
        for node in itertools.islice(cluster.nodes.values(), self._position, None):
            if is_enough or nodes.effort > end:
                break
            self._position += 1
            if clears(node):
                self._found.append(node.key)
                is_enough = nodes.has_room()
        self.is_under_way = self._position < len(cluster.nodes)
        if not self.is_under_way:
            self._position = 0
        return list(chosen) if is_enough else None

    def start_over(self) -> None:
        """What it has found was of no use, so look elsewhere."""
        self._found.clear()


class Sweeps:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._all: dict[tuple[str, str], Sweep] = {}
        """By the waiter's UID and the cluster's name."""

    @property
    def pause(self) -> float:
        """The seconds between two searches for one waiter. So all together take a small part of the time."""
        return _PAUSE_SECONDS * len(self._all)

    def of(self, pods: Sequence[str], cluster: str) -> Sweep:
        """Forget those of pods that no longer wait."""
        known = self._cache.pods
        self._all = {key: each for key, each in self._all.items() if (pod := known.get(key[0])) and pod.gated}
        return self._all.setdefault((pods[0], cluster), Sweep(len(pods)))
