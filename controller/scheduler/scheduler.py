"""The scheduling cycle: who is released next. It decides in memory, and the release loop does the writing."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

from podgate.api.names import Reason
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.reservations import Reservation
from podgate.controller.cache.sharing import Sharing
from podgate.controller.queue.lanes import Lane
from podgate.controller.queue.queue import Queue
from podgate.controller.quota.quotas import with_claims
from podgate.controller.quota.result import Admit, Wait
from podgate.controller.quota.sharing.guarantee import Unit
from podgate.controller.scheduler import assume
from podgate.controller.scheduler.evaluate import evaluate
from podgate.controller.scheduler.holds import Holds
from podgate.controller.scheduler.predecessors import Predecessors
from podgate.controller.scheduler.preemption.plans import Plan
from podgate.controller.scheduler.preemption.preemptions import Preemptions
from podgate.controller.scheduler.replacements import Replacements
from podgate.core import faults
from podgate.core.signal import Signal


class Scheduler:
    """The leader has one for each term. A command makes one over a cache of its own, and so gets the same answers."""

    def __init__(self, cache: Cache, stopwatch: Callable[[], float] = lambda: 0) -> None:
        """`stopwatch` measures the work, in seconds. Without one there is no budget, and the order is strict."""
        self.cache = cache
        self.changed = Signal[str]()
        """A namespace whose waiting pods, their results or the room that is kept for them have changed."""
        self.lane_changed = Signal[Lane]()
        self.has_work = Signal[Any]()
        """A cycle is called for, or a deadline has been set."""
        self.plan_changed = Signal[Plan]()
        self.pod_spared = Signal[str]()
        """The UID of a pod that is no longer a victim."""
        self.cover_changed = Signal[Unit]()
        self._stopwatch = stopwatch
        self._snapshot = cache.snapshot()
        self._subscriptions = contextlib.ExitStack()
        self.rebuild()

    def rebuild(self) -> None:
        """Make the queue afresh from the cache, as a new leader would."""
        self.close()
        self.queue = queue = Queue(self.cache, self._stopwatch)
        self._holds = Holds(self.cache, queue)
        self._replacements = Replacements(self.cache, queue)
        self._predecessors = Predecessors(self.cache, queue)
        self.preemptions = Preemptions(self.cache, queue)
        self.preemptions.plans.changed.subscribe(self.plan_changed.send)
        self.preemptions.plans.spared.subscribe(self.pod_spared.send)
        queue.sharing.fill.cover_changed.subscribe(self.cover_changed.send)
        queue.changed.subscribe(self.changed.send)
        queue.lane_changed.subscribe(self.lane_changed.send)
        for signal in (queue.has_work, queue.deadlines.changed, self.cache.deadlines.changed):
            self._subscriptions.enter_context(signal.listening(self.has_work.send))
        for part in (queue, self._holds, self._replacements, self._predecessors, self.preemptions):
            part.follow(self._subscriptions)

    def close(self) -> None:
        """Stop following the cache. Reservations stay, since their writes may still land."""
        self._subscriptions.close()

    def schedule(self, seconds: float = math.inf, most: float = math.inf) -> list[Reservation]:
        """Run one cycle, for about `seconds` or until `most` pods are reserved. `settled` says if work is left."""
        queue, reservations = self.queue, list[Reservation]()
        began = self._stopwatch()
        end = began + seconds

        # 1. Apply what has changed by time alone: ended grace periods, backoffs, waiters that are due a hold.
        self.expire()

        while began <= end and len(reservations) < most:
            # 2. Bring the books up to date: a large group, guarantees' fill, kept room, and whom each hold binds.
            if self.behind:
                self.catch_up()
                began = self._stopwatch()
                continue
            self.preemptions.review()
            self._replacements.review()
            self._holds.review()

            # 3. Find the next namespace in fair order, and its first lane that may get another answer than last time.
            if (turn := queue.next_turn()) is None:
                break
            namespace, lane = turn
            result: Admit | Wait | None = None

            if lane is None:
                # 4. A namespace whose pods have changed spends its turn on putting them into lanes.
                queue.enqueue_some(namespace)
            else:
                # 5. Evaluate the lane's demand on the snapshot. If it lacks room and may evict, plan whom.
                result = self._evaluate(lane)
                # 6. Apply the result: reserve room for its first ticket, or hold room for it and park the lane.
                reservations += self._apply(lane, result) if result else ()

            # 7. Charge the namespace for the CPU, so that it cannot use up the others' time.
            spent = self._stopwatch() - began
            queue.turns.spend(namespace, spent, released=isinstance(result, Admit))
            if isinstance(result, Wait):
                queue.covers.spend(namespace, spent)
            began += spent
        return reservations

    def settle(self) -> list[Reservation]:
        """Run cycles until every waiting pod has its reservation or an up-to-date reason."""
        reservations = self.schedule()
        while self.queue.needs_refresh or not self.settled:
            self.queue.refresh()
            reservations += self.schedule()
        return reservations

    def sharing(self) -> Sharing:
        """Return the guarantees' fill, brought up to date. It is for a look outside the cycle, with no `await`."""
        while self.behind:
            self.catch_up()
        return self.queue.sharing

    @property
    def behind(self) -> bool:
        """Whether some change has yet to reach the ledger or the guarantees' fill."""
        return bool(self.cache.behind) or self.queue.sharing.behind

    def catch_up(self) -> None:
        """Take in some of those changes."""
        (self.cache if self.cache.behind else self.queue.sharing).catch_up()

    def expire(self) -> None:
        self.cache.expire()
        for call, argument in self.queue.deadlines.take_due(self.cache.clock()):
            call(argument)

    @property
    def settled(self) -> bool:
        """Whether another cycle would release nobody."""
        parts = self.queue, self._holds, self._replacements, self.preemptions.plans
        return all(part.settled for part in parts) and not self.cache.behind

    @property
    def seconds_to_next_deadline(self) -> float | None:
        first = min(self.cache.deadlines.first, self.queue.deadlines.first)
        return first - self.cache.clock() if first < math.inf else None

    def _evaluate(self, lane: Lane) -> Admit | Wait | None:
        """Return None if the first ticket has got a plan or lost it, and so is in another lane now."""
        try:
            return self.preemptions.answer(lane, self._by_room(lane))
        except Exception as error:  # One bad pod must not stop the others.
            faults.report(f"a pod of namespace {lane.demand.namespace} cannot be evaluated")
            return Wait(Reason.INVALID_CONSTRAINTS, f"podgate failed on it: {error!r}") if lane.tickets else None

    def _by_room(self, lane: Lane) -> Admit | Wait:
        demand, contender = lane.demand, self.queue.contender_of(lane)
        # Quota is cheaper to check than clusters. But no room is kept for a pod that no cluster would take.
        result = evaluate(self._snapshot, demand, contender, clusters_first=bool(lane.result and lane.result.ranked))
        if (
            isinstance(result, Wait)
            and demand.asks_for_placement
            and not result.ranked
            and self._holds.is_due(lane, result)
        ):
            return evaluate(self._snapshot, demand, contender, clusters_first=True)
        return result

    def _apply(self, lane: Lane, result: Admit | Wait) -> list[Reservation]:
        if isinstance(result, Admit):
            lane.result = None
            return self._reserve(lane, result)
        was_holder = lane.holder is not None
        self._holds.update(lane, result)
        if was_holder and lane.holder is None:  # Later holds bind it from now on, so its answer may differ.
            self.queue.activate(lane)
        else:
            self.queue.park(lane, result, may_hold=self._holds.may_hold(lane))
        return []

    def _reserve(self, lane: Lane, result: Admit) -> list[Reservation]:
        demand, sharing, cover = lane.demand, self.queue.sharing, lane.cover[0] if lane.cover else None
        if lane.team:
            self._holds.give_way(lane)
        plan = self.preemptions.plans.get(demand.preemptor or "")
        if plan and plan.record.victims and demand.run and len(demand.members) == demand.run.size:
            demand = demand._replace(run=demand.run._replace(evicted=True))
        batch = assume.reserve(self.cache, demand, lane.tickets[0].uids, result)
        if sharing.applies_in(demand.namespace) and not demand.exempt:
            cost = with_claims(demand.cost, demand.shared_claims)
            borrowed = not demand.protected and sharing.teams.is_loan(demand.namespace, cost, cover)
            for reservation in batch:
                reservation.borrowed = borrowed
                reservation.running_since = self._predecessors.inherit(reservation.pod.uid, demand)
        return batch
