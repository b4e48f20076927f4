"""Lanes: the waiting pods with equal demands, oldest first. One answer serves a whole lane."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, KeysView
from dataclasses import dataclass, field
from typing import NamedTuple

from podgate.controller.cache.demand import Demand
from podgate.controller.cache.pods import Pod
from podgate.controller.queue.demands import gated_of
from podgate.controller.quota.kept import Contender
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.quota.result import Wait
from podgate.controller.quota.sharing.teams import Team
from podgate.core.signal import Signal


class Ticket(NamedTuple):
    """A place in a lane, for one pod or for a group that goes together. The older sorts first."""

    created: float
    arrival: int
    uids: tuple[str, ...]


def ticket_of(pod: Pod) -> Ticket:
    return Ticket(pod.created, gated_of(pod).arrival, (pod.uid,))


@dataclass(eq=False)
class Lane:
    demand: Demand
    tickets: list[Ticket] = field(default_factory=list)
    size: int = 0
    """How many pods the tickets stand for."""
    unreported: dict[str, None] = field(default_factory=dict)
    """The pods that have joined it since the writer of pods' conditions last looked."""
    result: Wait | None = None
    """Why its first ticket, and so each of them, had to wait when it was last evaluated."""
    holder: Ticket | None = None
    """The ticket for which room is kept."""
    may_hold_at: float = 0
    """After a hold has reached `maxHoldSeconds`, when the next may begin."""
    team: Team | None = None
    cover: tuple[QuotaKey, ...] = ()
    """The guarantee that would cover its first ticket and those around that one, as of the last look."""

    @property
    def contender(self) -> Contender:
        contender = self.demand.contender
        return contender._replace(team=self.team, cover=self.cover) if self.team else contender


class Lanes:
    def __init__(self) -> None:
        self.lane_changed = Signal[Lane]()
        """A lane whose tickets, demand or result have changed. With no ticket left, it is gone."""
        self.preemptors: set[str] = set()
        """The pods that have a plan. Each gets a lane of its own, with its group."""
        self._lanes_in: defaultdict[str, dict[Demand, Lane]] = defaultdict(dict)
        self._places: dict[str, tuple[Lane, Ticket]] = {}

    def __len__(self) -> int:
        return len(self._places)

    @property
    def namespaces(self) -> KeysView[str]:
        return self._lanes_in.keys()

    def lanes(self, namespaces: Iterable[str]) -> Iterator[Lane]:
        for namespace in namespaces:
            yield from self._lanes_in.get(namespace, {}).values()

    def lane_of(self, uid: str) -> Lane | None:
        return self._places[uid][0] if uid in self._places else None

    def ticket_of(self, uid: str) -> Ticket:
        return self._places[uid][1]

    def put(self, demand: Demand, ticket: Ticket) -> bool:
        """Enqueue a ticket in place of any that its pods had, and return whether that is a change."""
        is_preemptor = ticket.uids[0] in self.preemptors and not (demand.obstacle or demand.exempt)
        if is_preemptor or demand.preemptor:
            demand = demand._replace(preemptor=ticket.uids[0] if is_preemptor else None)
        if (place := self._places.get(ticket.uids[0])) and place[1] == ticket and place[0].demand == demand:
            return False
        for uid in ticket.uids:
            self.remove(uid)
        lanes = self._lanes_in[demand.namespace]
        lane = lanes.get(demand) or lanes.setdefault(demand, Lane(demand))
        bisect.insort(lane.tickets, ticket)
        lane.size += len(ticket.uids)
        lane.unreported.update(dict.fromkeys(ticket.uids))
        self._places.update(dict.fromkeys(ticket.uids, (lane, ticket)))
        self.lane_changed.send(lane)
        return True

    def set_preemptor(self, uid: str, has_plan: bool) -> None:
        self.preemptors.discard(uid)
        if has_plan:
            self.preemptors.add(uid)
        if place := self._places.get(uid):
            self.put(place[0].demand, place[1])

    def remove(self, uid: str) -> bool:
        """Take out the ticket that a pod is on, and return whether there was one."""
        if uid not in self._places:
            return False
        lane, ticket = self._places[uid]
        for each in ticket.uids:
            del self._places[each]
            lane.unreported.pop(each, None)
        del lane.tickets[bisect.bisect_left(lane.tickets, ticket)]
        lane.size -= len(ticket.uids)
        if not lane.tickets:
            namespace = lane.demand.namespace
            del self._lanes_in[namespace][lane.demand]
            if not self._lanes_in[namespace]:
                del self._lanes_in[namespace]
        self.lane_changed.send(lane)
        return True

    def replace_demand(self, old: Demand, new: Demand) -> None:
        """Give a whole lane, if there is one, another demand. No other lane may have that."""
        if old != new and (lane := self._lanes_in.get(old.namespace, {}).pop(old, None)):
            lane.demand, lane.result = new, None
            self._lanes_in[old.namespace][new] = lane
            self.lane_changed.send(lane)
