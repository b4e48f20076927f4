"""The waiting pods. Those that would get the same answer share a lane, so the cost of a pass is not in their number."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from podgate.controller.placement.request import Request
from podgate.controller.quota.quotas import Charge
from podgate.controller.verdict import Wait


class Demand(NamedTuple):
    """All that the answer to a waiting pod depends on."""

    charge: Charge
    priority: int = 0
    placement: Request | None = None
    obstacle: Wait | None = None
    """What keeps the pod from competing at all."""


class Ticket(NamedTuple):
    """A pod's place in its lane: oldest first."""

    created: float
    arrival: int
    uid: str


@dataclass(eq=False)
class Lane:
    demand: Demand
    tickets: list[Ticket] = field(default_factory=list)
    verdict: Wait | None = None
    """Why its first pod, and so each of them, had to wait when it was last judged."""


class Queue:
    def __init__(self) -> None:
        self._lanes_in: defaultdict[str, dict[Demand, Lane]] = defaultdict(dict)
        self._places: dict[str, tuple[Lane, Ticket]] = {}

    def __len__(self) -> int:
        return len(self._places)

    @property
    def namespaces(self) -> Iterable[str]:
        return self._lanes_in.keys()

    def lanes(self, namespaces: Iterable[str]) -> Iterator[Lane]:
        for namespace in namespaces:
            yield from self._lanes_in.get(namespace, {}).values()

    def lane_of(self, uid: str) -> Lane | None:
        return self._places[uid][0] if uid in self._places else None

    def put(self, demand: Demand, ticket: Ticket) -> bool:
        """File a pod, and return whether that is a change."""
        if (place := self._places.get(ticket.uid)) and place[0].demand == demand:
            return False
        self.remove(ticket.uid)
        lanes = self._lanes_in[demand.charge.namespace]
        lane = lanes.get(demand) or lanes.setdefault(demand, Lane(demand))
        bisect.insort(lane.tickets, ticket)
        self._places[ticket.uid] = lane, ticket
        return True

    def remove(self, uid: str) -> bool:
        """Take a pod out, and return whether it was in."""
        if uid not in self._places:
            return False
        lane, ticket = self._places.pop(uid)
        del lane.tickets[bisect.bisect_left(lane.tickets, ticket)]
        if not lane.tickets:
            namespace = lane.demand.charge.namespace
            del self._lanes_in[namespace][lane.demand]
            if not self._lanes_in[namespace]:
                del self._lanes_in[namespace]
        return True
