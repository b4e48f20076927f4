"""The queue follows the cache's signals, and hands the scheduler only those lanes whose answer may have changed.

It exists only while somebody schedules. A standby has none, and a new leader builds one from the waiting pods.
"""

import contextlib
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

from podgate.controller.cache.cache import Cache
from podgate.controller.cache.groups import GroupKey
from podgate.controller.cache.sharing import Sharing
from podgate.controller.placement import requeue
from podgate.controller.placement.topology import neighbours
from podgate.controller.queue import demands
from podgate.controller.queue.backlog import Backlog
from podgate.controller.queue.covers import Covers
from podgate.controller.queue.lanes import Lane, Lanes, Ticket
from podgate.controller.queue.line import Line
from podgate.controller.queue.room import RoomWaiters
from podgate.controller.queue.turns import SLICE_SECONDS, Turn, Turns
from podgate.controller.quota.kept import PREEMPTOR, Contender, Stage
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.quota.result import Wait
from podgate.core import sets
from podgate.core.deadlines import Deadlines
from podgate.core.signal import Signal

_REFRESH_DELAY = 0.25
_REFRESHED_AT_A_TIME = 250

# What a parked lane can wait for, beside room: one of these, a quota's key, a ReplicaSet's or a shared claim's UID, a
# workload, other pods' labels, or the lane itself for its `retry_at`.
_CLUSTERS, _NAMESPACES, _ROLLOUTS = object(), object(), object()


class _Spot(NamedTuple):
    """Where a lane is, and what it was put there as."""

    line: Line
    ticket: Ticket
    topics: frozenset[Hashable] = frozenset()


class Queue(Lanes):
    def __init__(self, cache: Cache, stopwatch: Callable[[], float] = lambda: 0) -> None:
        super().__init__()
        self.changed = Signal[str]()
        """A namespace whose waiting pods, their results or the room that is kept for them have changed."""
        self.has_work = Signal[None]()
        self.deadlines = Deadlines[tuple[Callable[[Any], None], Any]]()
        """What to call, and with which argument."""
        self._cache = cache
        self._stopwatch = stopwatch
        self._snapshot = cache.snapshot()
        self.sharing = Sharing(cache)
        self.covers = Covers(cache, self.sharing)
        self.turns = Turns(self._snapshot, self._head_of, self._wanted_by, stopwatch, lambda: self.sharing.teams)
        self._backlogs: dict[str, Backlog] = {}
        self._namespace_of: dict[str, str] = {}
        self._spots: dict[Lane, _Spot] = {}
        self._parked_on: defaultdict[Hashable, set[Lane]] = defaultdict(set)
        self.room = RoomWaiters(cache.fleet, lambda: self.has_work.send(None))
        self._freed: set[QuotaKey] = set()
        self._used: set[QuotaKey] = set()
        """The quotas whose room has changed either way since their waiters' messages were checked."""
        self._unchecked: dict[str, None] = {}
        """Their namespaces, once that check has begun."""
        self._keys_read = cache.fleet.pod_index.keys_read
        self._also_read = set(self._keys_read)
        """The labels that placed pods' terms have selected on of late. Waiting pods' demands include them all."""
        self.lane_changed.subscribe(self._on_lane)

    def follow(self, stack: contextlib.ExitStack) -> None:
        """Take in the pods that wait now, and every change until the stack is closed."""
        cache, signals = self._cache, self._cache.signals
        subscriptions: list[tuple[Signal[Any], Callable[[Any], None]]] = [
            (signals.pod, self._on_pod),
            (signals.group, self._on_group),
            (signals.owner, self.wake),
            (signals.usage, self._on_usage),
            (signals.freed, lambda namespace: self.note_room(self._quotas_in(namespace), freed=True)),
            (signals.quota, lambda key: self.note_room([key], freed=True)),
            (signals.namespace, self._on_namespace),
            (signals.classes, self._on_classes),
            (signals.clusters, lambda _: self.wake(_CLUSTERS)),
            (cache.fleet.neighbours, self.wake),
            (cache.ledger.claim_changed, self.wake),
            (cache.fleet.room_freed, self.room.note_freed),
            (cache.rolling_updates.changed, self._on_rollout),
            (cache.budgets.changed, self._on_usage),
            (self.sharing.left, lambda namespace: self.note_room(self._quotas_in(namespace), freed=True)),
            (self.sharing.displaced, lambda key: self.note_room([key], freed=True)),
            (self.sharing.rearranged, self._on_namespace),
            (self.sharing.has_work, self.has_work.send),
        ]
        self.sharing.follow(stack)
        for signal, subscriber in subscriptions:
            stack.enter_context(signal.listening(subscriber))
        for uid in itertools.chain.from_iterable(cache.waiting.values()):
            self._on_pod(uid)

    # What the scheduler calls.

    @property
    def settled(self) -> bool:
        """Whether every pod that could be released has been. Some messages may still be out of date."""
        is_idle = self.turns.idle and self.room.settled and not self.sharing.behind
        return is_idle and not self._freed and self._keys_read is self._cache.fleet.pod_index.keys_read

    @property
    def needs_refresh(self) -> bool:
        return bool(self._used or self._unchecked)

    def next_turn(self) -> Turn | None:
        if self._keys_read is not self._cache.fleet.pod_index.keys_read:
            self._follow_keys_read()
        if self._freed:
            for namespace in self._namespaces_under(self._freed):
                self.turns.wake(namespace)
        for namespace in self.room.review():
            self.turns.wake(namespace)
        return self.turns.next()

    def enqueue_some(self, namespace: str) -> None:
        if uid := self._backlogs[namespace].enqueue_some(self._look_again):
            self.deadlines.set((self._on_pod, uid), demands.valid_until(self._cache, self._cache.pods[uid]))

    def contender_of(self, lane: Lane) -> Contender:
        plan = lane.demand.preemptor and self._cache.ledger.kept.get(PREEMPTOR + lane.demand.preemptor)
        contender, replaces = (
            plan.contender._replace(cover=lane.cover) if plan else self._line_of(lane),
            self._replaces(lane),
        )
        return contender._replace(replaces=replaces) if replaces else contender

    def activate(self, lane: Lane) -> None:
        """Have a lane evaluated again, in its turn."""
        if lane.tickets:
            self._move(lane).activate(lane)
            self._note_work(lane.demand.namespace)

    def park(self, lane: Lane, wait: Wait, *, may_hold: bool) -> None:
        """Leave a lane alone until something happens that could change this answer."""
        topics = self._topics(lane, wait)
        self._move(lane, topics).park(lane, wait.needs, may_hold=may_hold and not self._replaces(lane))
        for topic in topics:
            self._parked_on[topic].add(lane)
        if wait.ranked:
            self.room.park(lane)
        if wait.retry_at < math.inf:
            self.deadlines.set((self.wake, lane), wait.retry_at)
        self.covers.park(lane, wait)
        lane.result = wait
        self.lane_changed.send(lane)

    def wake(self, topic: Hashable) -> None:
        """Have the lanes that are parked on a topic evaluated again."""
        for lane in self._parked_on.pop(topic, ()):
            self._backlogs[lane.demand.namespace].woken_lanes[lane] = None
            self._note_work(lane.demand.namespace)

    def note_room(self, quotas: Iterable[QuotaKey], *, freed: bool) -> None:
        """Note that there is less room in these quotas, or with `freed` that there may be more."""
        if not self._backlogs:
            return
        for key in quotas:
            self._used.add(key)
            self.wake(key)
            if freed:
                self._freed.add(key)
        if freed:
            self.has_work.send(None)
        self._plan_refresh()

    def refresh(self, _: None = None) -> None:
        """Activate some of the lanes whose message is out of date. No release waits for that, so it goes slowly."""
        if not self._unchecked:
            self._unchecked = dict.fromkeys(self._namespaces_under(self._used))
        allowance, end = _REFRESHED_AT_A_TIME, self._stopwatch() + SLICE_SECONDS
        for namespace in list(itertools.islice(self._unchecked, allowance)):
            if self._stopwatch() > end:
                break
            del self._unchecked[namespace]
            backlog = self._backlogs.get(namespace)
            if backlog and (backlog.has_changes or allowance <= 0):
                self._unchecked[namespace] = None
            elif backlog:
                self._reconsider(namespace)
                outdated = itertools.chain.from_iterable(line.outdated() for line in backlog.lines.values())
                for lane in list(itertools.islice(outdated, allowance)):
                    self.activate(lane)
                    allowance -= 1
                if allowance <= 0:
                    self._used.update(self._quotas_in(namespace))
        self._plan_refresh()

    # What the cache signals.

    def _on_pod(self, uid: str) -> None:
        pod = self._cache.pods.get(uid)
        if pod and uid in self._cache.waiting.get(pod.namespace, ()):
            namespace = self._namespace_of[uid] = pod.namespace
            if namespace not in self._backlogs:
                self._backlogs[namespace] = Backlog(self._cache, self, namespace, self._also_read)
            self._backlogs[namespace].add(pod)
            self._note_work(namespace)
        elif namespace := self._namespace_of.pop(uid, ""):
            self._backlogs[namespace].remove(uid)
            self.deadlines.set((self._on_pod, uid), math.inf)
            if not self._backlogs[namespace]:
                del self._backlogs[namespace]
                self.covers.forget(namespace)
            self._note_work(namespace)
        elif self._keys_read is not self._cache.fleet.pod_index.keys_read:
            self.has_work.send(None)

    def _on_group(self, key: GroupKey) -> None:
        namespace, name = key
        if (backlog := self._backlogs.get(namespace)) and name in backlog.groups:
            backlog.changed_groups[name] = None
            self._note_work(namespace)

    def _on_usage(self, namespace: str) -> None:
        self.note_room(self._quotas_in(namespace), freed=False)

    def _on_namespace(self, namespace: str) -> None:
        if backlog := self._backlogs.get(namespace):
            backlog.rules_changed = True
            self._note_work(namespace)
        self.wake(_NAMESPACES)

    def _on_classes(self, _: None) -> None:
        for namespace, backlog in self._backlogs.items():
            backlog.add_all_again()
            self._note_work(namespace)

    def _on_rollout(self, replica_set: str) -> None:
        self.wake(replica_set)
        self.wake(_ROLLOUTS)

    def _on_lane(self, lane: Lane) -> None:
        if not lane.tickets:
            self._take_out(lane)
        elif lane not in self._spots or self._spots[lane].ticket != lane.tickets[0] or lane.result is None:
            self.activate(lane)
        self.changed.send(lane.demand.namespace)

    def _follow_keys_read(self) -> None:
        """A placed pod's terms may select on a label by which the lanes are not told apart yet."""
        self._keys_read = keys = self._cache.fleet.pod_index.keys_read
        if added := keys - self._also_read:
            if len(self._also_read) > 2 * len(keys) + 64:
                self._also_read.clear()
            self._also_read.update(keys)
            for pod in map(self._cache.pods.__getitem__, self._namespace_of):
                is_read = (pod.gated and pod.gated.placement) or self._cache.may_evict_in(pod.namespace)
                if is_read and not added.isdisjoint(pod.labels):
                    self._on_pod(pod.uid)

    # Where the lanes are.

    def _head_of(self, namespace: str) -> Turn | None:
        backlog = self._backlogs.get(namespace)
        lane, next_hold = None, math.inf
        if backlog and backlog.has_changes:
            return Turn(namespace, None)
        if backlog and namespace in self._cache.ledger.namespaces:  # A pod can be seen before its namespace is.
            lane, next_hold = backlog.head()
            lane = self.room.head(namespace, lane)
            if misplaced := self.covers.misplaced(namespace, lane):
                backlog.woken_lanes[misplaced] = None
                return Turn(namespace, None)
        self.deadlines.set((self.turns.wake, namespace), next_hold)
        return Turn(namespace, lane) if lane else None

    def _wanted_by(self, namespace: str) -> dict[str, int]:
        return self._backlogs[namespace].wanted if namespace in self._backlogs else {}

    def _line_of(self, lane: Lane) -> Contender:
        """Room for replacements is left out, or each workload would need a line of its own."""
        if lane.demand.preemptor:
            return lane.contender._replace(stage=Stage.NO_VICTIMS)
        if lane.holder:
            return lane.contender._replace(
                kept_number=self._cache.ledger.kept[lane.holder.uids[0]].contender.kept_number
            )
        return lane.contender

    def _look_again(self, lane: Lane) -> None:
        self.covers.update(lane)
        self.activate(lane)

    def _reconsider(self, namespace: str) -> None:
        """Wake the lanes whose cover or plan may have changed with the pods around them, unless it is too soon."""
        if (due := self.covers.next_look(namespace)) > self._cache.clock():
            self.deadlines.set((self._reconsider, namespace), due)
        elif lanes := self.covers.to_reconsider(namespace):
            self._backlogs[namespace].woken_lanes |= dict.fromkeys(lanes)
            self._note_work(namespace)

    def _replaces(self, lane: Lane) -> frozenset[str]:
        if not ((kept := self._cache.ledger.kept) and lane.demand.workloads):
            return frozenset()
        holders = (each.holder for each in self._cache.owners.with_parents(lane.demand.workloads))
        return frozenset(filter(kept.__contains__, holders))

    def _move(self, lane: Lane, topics: frozenset[Hashable] = frozenset()) -> Line:
        """Return the line that a lane belongs in now. The caller must add it to that."""
        self._take_out(lane)
        contender, lines = self._line_of(lane), self._backlogs[lane.demand.namespace].lines
        line = lines.get(contender) or lines.setdefault(contender, Line(contender, self._snapshot))
        self._spots[lane] = _Spot(line, lane.tickets[0], topics)
        self.covers.add(lane)
        return line

    def _take_out(self, lane: Lane) -> None:
        if spot := self._spots.pop(lane, None):
            backlog = self._backlogs[lane.demand.namespace]
            backlog.woken_lanes.pop(lane, None)
            spot.line.remove(lane)
            self.room.remove(lane)
            self.covers.remove(lane)
            if lane in spot.topics:
                self.deadlines.set((self.wake, lane), math.inf)
            if not spot.line:
                del backlog.lines[spot.line.contender]
            for topic in spot.topics:
                sets.discard(self._parked_on, topic, lane)

    def _topics(self, lane: Lane, wait: Wait) -> frozenset[Hashable]:
        demand, topics = lane.demand, set[Hashable]()
        topics.update(claim.uid for member in demand.members for claim in member.charge.shared_claims)
        if wait.retry_at < math.inf:
            topics.add(lane)
        if wait.ranked:
            infos = [each.pod_info for each in demand.placements]
            fleet = self._cache.fleet
            topics |= {_CLUSTERS, *neighbours.topics(infos), *requeue.topics(fleet, demand.placements)}
            if neighbours.concerns(fleet.pod_index, infos) or requeue.reads_namespaces(fleet, demand.placements):
                topics.add(_NAMESPACES)
        if wait.needs:
            topics.update(self._cache.owners.with_parents(demand.workloads))
        if self._replaces(lane):  # Its line does not know how much room it has.
            topics.update(key for needs in wait.needs for key, _, _ in needs)
        if demand.replica_set and (wait.needs or demand.protected):
            topics.add(demand.replica_set)
            if self._cache.rolling_updates.rolling(demand.namespace, demand.replica_set):
                # What it may take of a surge follows from all rollouts in the quota, so no amount says when it fits.
                quotas = {key for needs in wait.needs for key, _, _ in needs}
                # Nor does one say when a preemptor that its message tells of has started.
                if any(each.quota.surge or each.preemptors for each in map(self._snapshot.account, quotas)):
                    topics |= {_ROLLOUTS, *quotas}
        return frozenset(topics)

    def _note_work(self, namespace: str) -> None:
        self.turns.wake(namespace)
        self.has_work.send(None)

    def _plan_refresh(self) -> None:
        if self.needs_refresh and (self.refresh, None) not in self.deadlines:
            self.deadlines.set((self.refresh, None), self._cache.clock() + _REFRESH_DELAY)

    def _quotas_in(self, namespace: str) -> Iterable[QuotaKey]:
        return (account.quota.key for account in self._cache.ledger.accounts_in(namespace))

    def _namespaces_under(self, quotas: set[QuotaKey]) -> set[str]:
        """Empty a set of quotas, and return those of their namespaces in which pods wait."""
        accounts = list(filter(None, map(self._cache.ledger.accounts.get, quotas)))
        quotas.clear()
        return set().union(*(account.used_in.keys() & self._backlogs.keys() for account in accounts))
