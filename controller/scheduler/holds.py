"""Holds: room that is kept for a waiter once it is `reserveAfterSeconds` old, so that smaller pods cannot starve it.

A hold belongs to its pod. It outlasts a move to another lane, a release that fails, and a change of leader.
"""

import contextlib
import itertools
import math
from collections import defaultdict
from collections.abc import Mapping

from podgate.controller.cache.cache import Cache
from podgate.controller.queue.lanes import Lane
from podgate.controller.queue.queue import Queue
from podgate.controller.quota.kept import Contender, KeptRoom
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.quota.result import Needs, Wait
from podgate.controller.scheduler import reported_holds
from podgate.core import sets
from podgate.core.quantity import Amounts

_PAUSE_SECONDS = 1
"""After a hold has run out, how long no other begins in its quotas. Else nobody could use the room that it gave up."""


class Holds:
    def __init__(self, cache: Cache, queue: Queue) -> None:
        self._cache = cache
        self._queue = queue
        self._numbers = itertools.count()
        self._holders: defaultdict[str, set[Lane]] = defaultdict(set)
        """The lanes that have a holder, by namespace."""
        self._between_lanes: defaultdict[str, set[str]] = defaultdict(set)
        """The holders that wait, and have yet to be put into a lane. By namespace."""
        self._suspended: dict[str, KeptRoom] = {}
        """The holds of pods that have a reservation. Each is in force again if that is cancelled."""
        self._resting: dict[str, float] = {}
        """The waiting pods whose hold has run out, each with when it may hold again."""
        self._unreviewed: set[str] = set()
        self._has_taken_over = False

    def follow(self, stack: contextlib.ExitStack) -> None:
        """Until the stack is closed, which ends all kept room. The queue must be following the cache already."""
        stack.callback(self._end_all)
        stack.enter_context(self._queue.lane_changed.listening(self._on_lane))
        stack.enter_context(self._cache.signals.pod.listening(self._on_pod))
        stack.enter_context(self._cache.signals.usage.listening(self._on_usage))

    @property
    def settled(self) -> bool:
        return not self._unreviewed

    def review(self) -> None:
        """Whom a hold binds follows from what its own namespace uses and holds. So check where that has changed."""
        if not self._has_taken_over:
            self._take_over()
        while self._unreviewed:
            for lane in list(self._holders.get(self._unreviewed.pop(), ())):
                if lane.result and lane.result.needs and (room := self._room_of(lane)):
                    can_help = self._others_can_help(room.contender, lane.result.needs[0])
                    self._set_room(room.holder, room._replace(binds_other_namespaces=can_help))

    def may_hold(self, lane: Lane) -> bool:
        """Whether a lane could begin a hold, once it is old enough."""
        return lane.holder is None and self._cache.clock() >= lane.may_hold_at

    def is_due(self, lane: Lane, wait: Wait) -> bool:
        """Whether room should be kept for a lane: it is old enough, and the first to lack one of its resources."""
        now, demand = self._cache.clock(), lane.demand
        is_old = demand.urgent or lane.tickets[0].created <= now - self._cache.settings.queue.reserve_after_seconds
        if not (is_old and wait.contended):
            return False
        if room := self._room_of(lane):
            return now < self._end_of(room.since)
        accounts = self._cache.ledger.accounts
        is_first = any(accounts[each.quota].may_keep(lane.contender, each.resource) for each in wait.contended)
        return is_first and self.may_hold(lane)

    def update(self, lane: Lane, wait: Wait) -> None:
        """Begin, change or end a lane's hold, after it has been told to wait."""
        earlier, now = self._room_of(lane), self._cache.clock()
        first, room = lane.tickets[0].uids[0], None
        lane.may_hold_at = self._resting.get(first, 0)
        if self.is_due(lane, wait):
            since = earlier.since if earlier else now
            number = earlier.contender.kept_number if earlier else next(self._numbers)
            contender = lane.contender._replace(kept_number=number)
            room = KeptRoom(
                holder=earlier.holder if earlier else first,
                contender=contender,
                amounts=_amounts(wait, earlier.amounts if earlier else {}),
                since=since,
                until=self._end_of(since),
                binds_other_namespaces=self._others_can_help(contender, wait.needs[0]),
            )
        elif earlier and now >= self._end_of(earlier.since):
            rest = max(self._cache.settings.queue.reserve_after_seconds, _PAUSE_SECONDS)
            lane.may_hold_at = self._resting[first] = now + rest
            for key in earlier.amounts:
                self._pause(key)
        self._give(lane, room)
        if earlier and not room:
            self._set_room(earlier.holder, None)

    def give_way(self, admitted: Lane) -> None:
        """End the holds that a pod of their own team has passed by its priority. Each begins again in its fair turn.

        Otherwise one old pod could keep room from other teams for as long as its team had pods to put into that.
        """
        accounts, cost = self._cache.ledger.accounts_in(admitted.demand.namespace), admitted.demand.cost
        for account in (each for each in accounts if each.kept):
            for room in list(account.kept.get(None, {}).values()):
                is_passed = room.contender.team == admitted.team and room.contender.priority < admitted.demand.priority
                lane = self._queue.lane_of(room.holder)
                if is_passed and lane and not cost.keys().isdisjoint(room.amounts[account.quota.key]):
                    self._give(lane, None)
                    self._set_room(room.holder, None)
                    self._queue.activate(lane)

    def _take_over(self) -> None:
        """Put the holds that the quotas' status shows in force, before anybody is evaluated."""
        self._has_taken_over = True
        for room in reported_holds.rooms(self._cache):
            self._resume(room._replace(contender=room.contender._replace(kept_number=next(self._numbers))))

    def _others_can_help(self, contender: Contender, needs: Needs) -> bool:
        """Whether the waiter would fit every quota if all pods of other namespaces ended."""
        accounts = self._cache.ledger.accounts
        return all(
            amount <= account.alone(contender.namespace).available(resource, contender)
            for key, resource, amount in needs
            if (account := accounts.get(key)) and resource in account.quota.hard  # It may just have been edited.
        )

    def _end_of(self, since: float) -> float:
        return since + (self._cache.settings.queue.max_hold_seconds or math.inf)

    def _pause(self, key: QuotaKey) -> None:
        if account := self._cache.ledger.accounts.get(key):
            account.holds_paused = True
            self._queue.deadlines.set((self._unpause, key), self._cache.clock() + _PAUSE_SECONDS)

    def _unpause(self, key: QuotaKey) -> None:
        if account := self._cache.ledger.accounts.get(key):
            account.holds_paused = False
            self._queue.note_room([key], freed=True)

    # Which pod and which lane a hold is with.

    def _room_of(self, lane: Lane) -> KeptRoom | None:
        return self._cache.ledger.kept[lane.holder.uids[0]] if lane.holder else None

    def _set_room(self, holder: str, room: KeptRoom | None) -> None:
        previous = self._cache.ledger.kept.get(holder)
        if previous != room and (either := room or previous):
            self._cache.ledger.keep(holder, room)
            if previous:
                self._queue.note_room(previous.amounts, freed=True)
            if room:
                self._queue.note_room(room.amounts, freed=False)
            self._on_usage(either.contender.namespace)
            self._queue.changed.send(either.contender.namespace)

    def _give(self, lane: Lane, room: KeptRoom | None) -> None:
        """Make a room the lane's. One that it had before stays in the ledger."""
        ends = room.until if room else lane.may_hold_at
        self._queue.deadlines.set((self._queue.activate, lane), ends if ends > self._cache.clock() else math.inf)
        lane.holder = self._queue.ticket_of(room.holder) if room else None
        if room:
            self._set_room(room.holder, room)
            self._holders[lane.demand.namespace].add(lane)
        else:
            sets.discard(self._holders, lane.demand.namespace, lane)

    def _resume(self, room: KeptRoom) -> None:
        self._set_room(room.holder, room)
        self._between_lanes[room.contender.namespace].add(room.holder)
        if lane := self._queue.lane_of(room.holder):
            self._on_lane(lane)

    def _on_lane(self, lane: Lane) -> None:
        namespace = lane.demand.namespace
        if lane.holder and self._queue.lane_of(lane.holder.uids[0]) is not lane:
            self._between_lanes[namespace].add(lane.holder.uids[0])
            self._give(lane, None)
            self._queue.activate(lane)
        for uid in [uid for uid in self._between_lanes.get(namespace, ()) if self._queue.lane_of(uid) is lane]:
            sets.discard(self._between_lanes, namespace, uid)
            # A lane has one holder. If two meet, the earlier hold stays.
            rooms = list(filter(None, (self._cache.ledger.kept[uid], self._room_of(lane))))
            room = min(rooms, key=lambda each: each.contender.kept_number)
            for each in rooms:
                self._set_room(each.holder, None)
            number, team, cover = room.contender.kept_number, room.contender.team, room.contender.cover
            contender = lane.demand.contender._replace(kept_number=number, team=team, cover=cover)
            self._give(lane, room._replace(holder=self._queue.ticket_of(room.holder).uids[0], contender=contender))
            self._queue.activate(lane)

    def _on_pod(self, uid: str) -> None:
        if uid in self._resting and not ((pod := self._cache.pods.get(uid)) and pod.gated):
            del self._resting[uid]
        room = self._cache.ledger.kept.get(uid) or self._suspended.pop(uid, None)
        if room is None:
            return
        if uid not in self._cache.waiting.get(room.contender.namespace, ()):
            sets.discard(self._between_lanes, room.contender.namespace, uid)
            self._set_room(uid, None)
            if uid in self._cache.reservations:
                self._suspended[uid] = room
        elif uid not in self._cache.ledger.kept:
            self._resume(room)

    def _on_usage(self, namespace: str) -> None:
        if namespace in self._holders:
            self._unreviewed.add(namespace)
            self._queue.has_work.send(None)

    def _end_all(self) -> None:
        for holder in list(self._cache.ledger.kept):
            self._cache.ledger.keep(holder, None)
        for account in self._cache.ledger.accounts.values():
            account.holds_paused = False


def _amounts(wait: Wait, earlier: Mapping[QuotaKey, Amounts]) -> dict[QuotaKey, dict[str, int]]:
    """Return all that it needs of each resource that it lacks, or has lacked. Else two could run short in turns."""
    lacking = {(each.quota, each.resource) for each in wait.contended}
    amounts: dict[QuotaKey, dict[str, int]] = {}
    for key, resource, amount in wait.needs[0]:
        if (key, resource) in lacking or resource in earlier.get(key, ()):
            amounts.setdefault(key, {})[resource] = amount
    return amounts
