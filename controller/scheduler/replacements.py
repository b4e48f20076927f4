"""Room that is kept for a workload which has lost a pod that it still wants, so that no waiter can stall its rollout.

It is kept from the moment that the old pod is no longer charged, and from every pod but that workload's own.
"""

import contextlib
import math
from collections import Counter, defaultdict

from podgate.controller.cache.cache import Cache
from podgate.controller.cache.pods import Pod
from podgate.controller.queue.queue import Queue
from podgate.controller.quota import fit
from podgate.controller.quota.kept import Contender, KeptRoom
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.quota.sharing.guarantee import Rank
from podgate.controller.quota.vacancies import Room, Vacancies
from podgate.core import entry, quantity, sets
from podgate.core.owners import GROUP, Workload


class Replacements:
    def __init__(self, cache: Cache, queue: Queue) -> None:
        self._cache = cache
        self._queue = queue
        self._vacancies: dict[Workload, Vacancies] = {}
        self._vacant_in: defaultdict[str, set[Workload]] = defaultdict(set)
        """Their keys by namespace, so that one tenant's rollouts do not slow another's pods."""
        self._leaving: dict[str, tuple[Workload, Room, int]] = {}
        """The lost pods that are still charged, with their priority."""
        self._lingering: dict[str, Workload] = {}
        """StatefulSets' pods that are no longer charged. No replacement can be made until they have gone."""
        self._blocked = Counter[Workload]()
        """How many of those each workload has. Its time does not run meanwhile."""
        self._taken: dict[str, dict[Workload, Room]] = {}
        """What each pod with a reservation has of its workloads' room. It goes back if the release fails."""
        self._takers: defaultdict[Workload, set[str]] = defaultdict(set)
        self._unreviewed: set[Workload] = set()
        self._has_taken_over = False

    def follow(self, stack: contextlib.ExitStack) -> None:
        signals = self._cache.signals
        stack.enter_context(signals.lost.listening(self._on_loss))
        stack.enter_context(signals.pod.listening(self._on_pod))
        stack.enter_context(signals.usage.listening(self._on_usage))
        stack.enter_context(signals.missing.listening(self._note))
        stack.enter_context(signals.group.listening(lambda key: self._note(Workload(key[0], GROUP, key[1]))))
        stack.enter_context(signals.settings.listening(lambda _: self._unreviewed.update(self._vacancies)))

    @property
    def settled(self) -> bool:
        return not self._unreviewed

    def review(self) -> None:
        """Bring the kept room up to date. No pod may be evaluated before that."""
        if not self._has_taken_over:
            self._take_over()
        while self._unreviewed:
            workload = self._unreviewed.pop()
            vacancies = self._vacancies[workload]
            seconds: float = self._cache.settings.queue.replacement_seconds
            seconds = math.inf if seconds and workload in self._blocked else seconds
            vacancies.expire(self._cache.clock() - seconds)
            room = vacancies.kept(self._missing(workload))
            self._keep(workload, room, vacancies, seconds)
            is_over = not (vacancies and room) and workload not in self._takers
            self._queue.deadlines.set((self._note, workload), math.inf if is_over else vacancies.oldest + seconds)
            if is_over:
                del self._vacancies[workload]
                sets.discard(self._vacant_in, workload.namespace, workload)

    def _missing(self, workload: Workload) -> int:
        if workload.kind != GROUP:
            return self._cache.owners.missing(workload)
        group = self._cache.groups.get((workload.namespace, workload.name))
        return group.lost()[0] if group else 0

    def _keep(self, workload: Workload, room: Room, vacancies: Vacancies, seconds: float) -> None:
        ledger, holder = self._cache.ledger, workload.holder
        previous, kept = ledger.kept.get(holder), None
        if room:
            amounts = {quota: {each: room[key, each] for key, each in room if key == quota} for quota, _ in room}
            contender = Contender(workload.namespace, cover=self._cover_of(workload, room, vacancies))
            until = vacancies.newest + seconds
            kept = KeptRoom(holder, contender, amounts, vacancies.oldest, until, reason="Replacement")
        if kept != previous:
            ledger.keep(holder, kept)
            self._queue.note_room({quota for each in (previous, kept) if each for quota in each.amounts}, freed=True)
            self._queue.changed.send(workload.namespace)
            if not (previous and kept):
                self._queue.wake(workload)

    def _cover_of(self, workload: Workload, room: Room, vacancies: Vacancies) -> tuple[QuotaKey, ...]:
        """Return the guarantees that would cover the replacements. Without one, their room is a loan."""
        cost = quantity.largest({}, *({resource: amount} for (_, resource), amount in room.items()))
        cover = self._queue.sharing.fill.cover_for(workload.namespace, Rank(True, -vacancies.priority), cost)
        return cover.keys if cover else ()

    def _on_usage(self, namespace: str) -> None:
        if self._queue.sharing.fill.teams.get(namespace):
            for workload in self._vacant_in.get(namespace, ()):
                self._note(workload)

    def _take_over(self) -> None:
        """Keep what the quotas' status shows as kept, so that a new leader and a command go on from there."""
        self._has_taken_over = True
        rooms: defaultdict[tuple[float, Workload], Room] = defaultdict(Counter)
        for quota, shown in self._cache.reported_holds.items():
            for each in shown:
                if workload := Workload.from_status(each.namespace, each.name):
                    rooms[each.until, workload][quota, each.resource] = each.amount
        now, seconds = self._cache.clock(), self._cache.settings.queue.replacement_seconds
        for (until, workload), room in sorted(rooms.items(), key=lambda each: each[0]):
            self._add(workload, room, min(until - seconds, now))

    def _on_loss(self, pod: Pod) -> None:
        cache = self._cache
        if not (cache.settings.queue.replacement_seconds and cache.enforces(pod.namespace)):
            return
        if cache.backoffs.until(pod) > cache.clock():
            return
        # A pod that is older than podgate has no record of its creator. Those that get its room must have one.
        workloads = pod.replaceable_in(pod.released_group, believed=pod.entry not in entry.JUDGED)
        known = (
            each for each in cache.owners.with_parents(workloads) if each.kind == GROUP or cache.owners.knows(each)
        )
        if (workload := next(known, None)) and (room := self._room_of(pod)):
            self._leaving[pod.uid] = workload, room, pod.priority

    def _on_pod(self, uid: str) -> None:
        cache = self._cache
        if uid in self._leaving and ((pod := cache.pods.get(uid)) is None or pod.is_over(cache.clock())):
            workload, room, priority = self._leaving.pop(uid)
            self._add(workload, room, cache.clock())
            self._vacancies[workload].priority = priority
            if pod and pod.owner_kind == "StatefulSet":
                self._lingering[uid] = workload
                self._blocked[workload] += 1
        elif uid in self._lingering and uid not in cache.pods:
            sets.tally(self._blocked, workload := self._lingering.pop(uid), -1)
            if workload in self._vacancies:
                self._vacancies[workload].renew(cache.clock())
                self._note(workload)
        elif uid in self._taken:
            if uid not in cache.reservations:
                self._settle(uid)
        elif self._vacancies and (reservation := cache.reservations.get(uid)) and reservation.demand:
            self._take(cache.pods[uid], reservation.demand.workloads)

    def _take(self, pod: Pod, workloads: frozenset[Workload]) -> None:
        if found := [each for each in self._cache.owners.with_parents(workloads) if each in self._vacancies]:
            needed, self._taken[pod.uid] = self._room_of(pod), {}
            for workload in dict.fromkeys(found):
                self._taken[pod.uid][workload] = taken = self._vacancies[workload].take(needed)
                needed -= taken
                self._takers[workload].add(pod.uid)
                self._note(workload)

    def _settle(self, uid: str) -> None:
        pod = self._cache.pods.get(uid)
        for workload, room in self._taken.pop(uid).items():
            if pod is None or pod.gated:
                self._vacancies[workload].give_back(room)
            sets.discard(self._takers, workload, uid)
            self._note(workload)

    def _room_of(self, pod: Pod) -> Room:
        needs = fit.needs([self._cache.charge_of(pod).alone], self._cache.ledger)
        return Room({(each.quota.key, name): amount for each in needs for name, amount in needs[each].items()})

    def _add(self, workload: Workload, room: Room, when: float) -> None:
        self._vacancies.setdefault(workload, Vacancies()).add(room, when)
        self._vacant_in[workload.namespace].add(workload)
        self._note(workload)

    def _note(self, workload: Workload) -> None:
        if workload in self._vacancies:
            self._unreviewed.add(workload)
            self._queue.has_work.send(None)
