"""The lanes that wait for room in a cluster with `spec.waitForRoom`.

They stay parked when room is freed. Each size of pod is tested once, and only while the room lasts are its lanes
offered to their namespaces' turns. So a pod that ends has one lane ranked, however many wait.
"""

import bisect
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from podgate.controller.placement import room
from podgate.controller.placement.clusters.fleet import Fleet
from podgate.controller.placement.needs import Need
from podgate.controller.placement.request import PlacementRequest
from podgate.controller.queue import order
from podgate.controller.queue.lanes import Lane
from podgate.core.frozen import Frozen

_TESTED_AT_A_TIME = 32


class _Size(NamedTuple):
    """Pods with the same requests, claims and constraints on nodes, in one cluster."""

    cluster: str
    match_key: bytes
    requests: Frozen[int]
    needs: tuple[Need, ...]


class _Entry(NamedTuple):
    rank: order.Rank
    number: int
    lane: Lane
    sample: PlacementRequest
    """One of its pods."""


class RoomWaiters:
    def __init__(self, fleet: Fleet, on_work: Callable[[], None]) -> None:
        self._on_work = on_work
        self._fleet = fleet
        self._numbers = itertools.count()
        self._parked: dict[Lane, tuple[_Entry, list[_Size]]] = {}
        self._lines: dict[str, dict[_Size, dict[str, list[_Entry]]]] = {}
        """By cluster, size and namespace, the first in front."""
        self._freed: set[str] = set()
        self._due: dict[str, dict[_Size, list[_Entry]]] = {}
        """By namespace, those that have yet to be offered the freed room, the first at the end."""

    @property
    def settled(self) -> bool:
        return not self._freed

    def is_wanted_in(self, cluster: str) -> bool:
        return cluster in self._lines

    def park(self, lane: Lane) -> None:
        """Note a lane that was just ranked, if it lacks room anywhere."""
        placements = lane.demand.placements
        sizes = [
            _Size(name, placements[0].request.match_key, placements[0].requests, placements[0].needs)
            for name, cluster in self._fleet.clusters.items()
            if cluster.target.waits_for_room and room.is_lacking(self._fleet, cluster, placements)
        ]
        if sizes:
            entry = _Entry(order.of_lane(lane), next(self._numbers), lane, placements[0])
            self._parked[lane] = entry, sizes
            for size in sizes:
                lines = self._lines.setdefault(size.cluster, {}).setdefault(size, {})
                bisect.insort(lines.setdefault(lane.demand.namespace, []), entry)

    def remove(self, lane: Lane) -> None:
        if lane not in self._parked:
            return
        (entry, sizes), namespace = self._parked.pop(lane), lane.demand.namespace
        for size in sizes:
            lines = self._lines[size.cluster][size]
            del lines[namespace][bisect.bisect_left(lines[namespace], entry)]
            if not lines[namespace]:
                del lines[namespace]
                self._drop_due(namespace, size)
            if not lines:
                del self._lines[size.cluster][size]
            if not self._lines[size.cluster]:
                del self._lines[size.cluster]

    def note_freed(self, cluster: str) -> None:
        if cluster in self._lines:
            self._freed.add(cluster)
            self._on_work()

    def review(self) -> Iterator[str]:
        """Yield the namespaces with a lane that the freed room may be enough for."""
        while self._freed:
            for size, lines in self._lines.get(self._freed.pop(), {}).items():
                if self._may_take(size, next(iter(lines.values()))[0]):
                    for namespace, line in lines.items():
                        self._due.setdefault(namespace, {})[size] = line[::-1]
                        yield namespace

    def head(self, namespace: str, other: Lane | None) -> Lane | None:
        """Return the namespace's first lane for which there is room now, or `other` if that goes before it."""
        if namespace not in self._due:
            return other
        lanes = [other, *(self._first(namespace, size) for size in list(self._due[namespace]))]
        return min(filter(None, lanes), key=order.of_lane, default=None)

    def _first(self, namespace: str, size: _Size) -> Lane | None:
        """Leave slow or many tests to evaluations, whose time is charged to the namespace."""
        due, tested = self._due[namespace][size], 0
        may_take = self._may_take(size, due[-1])
        while due and may_take:
            entry = due[-1]
            if entry.lane in self._parked and self._parked[entry.lane][0] is entry:
                tested += 1
                cluster, placements = self._fleet.clusters[size.cluster], entry.lane.demand.placements
                is_slow = tested > _TESTED_AT_A_TIME or room.needs_selectors(self._fleet, placements)
                if is_slow or not room.is_lacking(self._fleet, cluster, placements):
                    return entry.lane
            due.pop()
        self._drop_due(namespace, size)
        return None

    def _may_take(self, size: _Size, entry: _Entry) -> bool:
        cluster = self._fleet.clusters.get(size.cluster)
        return cluster is not None and room.may_take(self._fleet, cluster, entry.sample)

    def _drop_due(self, namespace: str, size: _Size) -> None:
        if (due := self._due.get(namespace)) and due.pop(size, None) is not None and not due:
            del self._due[namespace]
