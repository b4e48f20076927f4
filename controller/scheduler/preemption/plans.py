"""The plans in force. Each has its preemptor count as running, its victims as leaving, and the freed room kept."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from podgate.controller.cache.cache import Cache
from podgate.controller.cache.sharing import Nomination
from podgate.controller.placement.node_room import Seat
from podgate.controller.queue.queue import Queue
from podgate.controller.quota import fit
from podgate.controller.quota.kept import PREEMPTOR, Contender, KeptRoom, Stage
from podgate.controller.quota.ledger import Account
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.quota.result import Wait
from podgate.core.preemption import StoredPlan
from podgate.core.signal import Signal

_OFFERED_AT_A_TIME = 16
_MANY_VICTIMS = 100
_REST_PER_VICTIM = 0.002
_NUMBERS = itertools.count()
_BY_CLAIM = attrgetter("contender.stage", "contender.kept_number")


@dataclass(eq=False)
class Plan:
    namespace: str
    pods: tuple[str, ...]
    """The preemptor, or all of its group that start together."""
    record: StoredPlan
    """What belongs in the first pod's annotation. It also names the victims that have gone."""
    since: float
    seats: list[Seat] = field(default_factory=list)
    short: frozenset[tuple[QuotaKey, str]] = frozenset()
    reclaims: QuotaKey | None = None
    victims: dict[str, None] = field(default_factory=dict)
    """Those that are still charged, first to go first."""
    needs: dict[QuotaKey, dict[str, int]] = field(default_factory=dict)
    balance: dict[tuple[QuotaKey, str], int] = field(default_factory=dict)
    """For each cap, what its victims have yet to free, less what it needs."""
    wait: Wait | None = None
    """What its pods are told. None until it has been checked once."""
    reviews: int = 0
    is_evicting: bool = False
    """While this is set no victim is spared, since the first may have been evicted and the watch not show it yet."""
    number: int = field(default_factory=_NUMBERS.__next__)

    @property
    def uid(self) -> str:
        return self.pods[0]

    @property
    def stage(self) -> Stage:
        return Stage.VICTIMS_LEFT if self.victims else Stage.VICTIMS_GONE if self.record.victims else Stage.NO_VICTIMS

    def may_start_by(self, quota: QuotaKey) -> bool:
        """Whether more room in a quota can matter. It cannot while only others of the plan's quotas are short."""
        short = self.needs.keys() & {each.quota for each in self.wait.shortfalls} if self.wait else ()
        return not short or quota in short

    def counts_on(self, other: "Plan") -> bool:
        """Whether it lacks something that an earlier plan's victims free to spare."""
        lacking = (cap for cap, amount in self.balance.items() if amount < 0)
        return other.number < self.number and any(other.balance.get(cap, 0) > 0 for cap in lacking)


class Plans(dict[str, Plan]):
    """By the preemptor's UID. A plan stays while its pod has a reservation, and is in force again if that fails."""

    def __init__(self, cache: Cache, queue: Queue) -> None:
        super().__init__()
        self.changed = Signal[Plan]()
        """A plan that has begun, has been checked, or has ended."""
        self.spared = Signal[str]()
        """The UID of a pod that is no longer a victim."""
        self._cache = cache
        self._queue = queue
        self._sharing = queue.sharing
        self._in_force: set[Plan] = set()
        self._with_surplus: set[Plan] = set()
        """Those whose victims have yet to be evicted, and will free more than is needed. Later plans count on that."""
        self._unreviewed: set[str] = set()
        self._freed: set[QuotaKey] = set()
        self._with_new_rules: set[str] = set()
        """The namespaces whose quotas or labels have changed."""

    def follow(self, stack: contextlib.ExitStack) -> None:
        stack.enter_context(self._cache.signals.pod.listening(self._on_pod))
        stack.enter_context(self._cache.signals.freed.listening(self._on_freed))
        stack.enter_context(self._cache.signals.quota.listening(self._on_quota))
        stack.enter_context(self._cache.signals.namespace.listening(self._on_rules))

    @property
    def settled(self) -> bool:
        return not (self._unreviewed or self._freed or self._with_new_rules)

    def of(self, uid: str) -> Plan | None:
        """Return the plan that a pod is to start by."""
        nomination = self._sharing.nominees.get(uid)
        return self.get(nomination.preemptor if nomination else uid)

    def stands(self, plan: Plan) -> bool:
        return plan in self._in_force and plan.uid not in self._cache.reservations

    def ahead_of(self, plan: Plan) -> list[Plan]:
        """Return the plans that must have evicted first. If one were withdrawn later, this one would evict in vain."""
        return [each for each in self._with_surplus if plan.counts_on(each)]

    def begin(self, plan: Plan) -> None:
        self[plan.uid] = plan
        self._book(plan)
        self._update(plan)
        deadlines = (each.record.deadline + 1 for each in self.ahead_of(plan))
        plan.record = plan.record._replace(deadline=max([plan.record.deadline, *deadlines]))
        self._queue.set_preemptor(plan.uid, True)
        self.changed.send(plan)

    def end(self, plan: Plan) -> None:
        if self.get(plan.uid) is not plan:
            return
        self._suspend(plan)
        del self[plan.uid]
        self._queue.set_preemptor(plan.uid, False)
        self.changed.send(plan)

    def revise(self, plan: Plan, pods: tuple[str, ...], victims: list[str], seats: list[Seat]) -> None:
        """Give a plan other pods, or other victims in place of those that have not been evicted yet."""
        evicted = [uid for uid in plan.victims if not self._sharing.would_stay(uid)]
        after = dict.fromkeys([*evicted, *victims])
        if (pods, after.keys(), seats) == (plan.pods, plan.victims.keys(), plan.seats):
            return
        self._unbook(plan)
        spared = plan.victims.keys() - after.keys()
        named = dict.fromkeys([*(uid for uid in plan.record.victims if uid not in spared), *after])
        plan.pods, plan.victims, plan.seats, plan.record = (
            pods,
            after,
            seats,
            plan.record._replace(victims=tuple(named)),
        )
        self._book(plan)
        self._keep(plan, plan.stage)
        self._announce(plan, spared)

    @contextlib.contextmanager
    def lifted(self, plan: Plan) -> Iterator[None]:
        """Suppose for the length of a block that there is no such plan. Its room stays kept."""
        self._unbook(plan)
        try:
            yield
        finally:
            self._book(plan)

    def review(self) -> None:
        """Bring the kept room up to date. No pod may be evaluated before that."""
        if self._with_new_rules:
            self._follow_rules()
        while self._unreviewed:
            if plan := self.get(self._unreviewed.pop()):
                self._update(plan)
        while self._freed:
            if account := self._cache.ledger.accounts.get(self._freed.pop()):
                self._offer(account)

    def look_at(self, plan: Plan) -> None:
        """Have the plan checked in its namespace's next turn."""
        if lane := self._queue.lane_of(plan.uid):
            self._queue.activate(lane)

    def _follow_rules(self) -> None:
        """What a plan needs, what its victims free and its right to them all follow from their namespaces' quotas."""
        changed, self._with_new_rules = self._with_new_rules, set()
        for plan in self.values():
            victims = filter(None, map(self._cache.pods.get, plan.victims))
            if plan.namespace in changed or any(pod.namespace in changed for pod in victims):
                self._unreviewed.add(plan.uid)
                self.look_at(plan)

    def _update(self, plan: Plan) -> None:
        cache = self._cache
        if not ((pod := cache.pods.get(plan.uid)) and pod.gated and pod.alive):
            self.end(plan)
        elif plan.uid in cache.reservations:
            self._suspend(plan)
        else:
            left = {uid: None for uid in plan.victims if self._is_charged(uid)}
            if plan not in self._in_force:
                plan.victims = left
                self._book(plan)
                self.look_at(plan)
            elif gone := plan.victims.keys() - left.keys():  # The others stay as booked: a group may have thousands.
                plan.victims = left
                self._sharing.set_plan((), list(gone), None)
                self._look_soon(plan)
            elif not any(map(self._sharing.would_stay, left)):  # Their grace periods are known now.
                self._look_soon(plan)
            self._keep(plan, plan.stage)

    def _look_soon(self, plan: Plan) -> None:
        """A check takes time for each victim, so a large plan is not checked again for each one that goes."""
        if len(plan.victims) < _MANY_VICTIMS:
            self.look_at(plan)
        else:
            moment = self._cache.clock() + len(plan.victims) * _REST_PER_VICTIM
            self._queue.deadlines.advance((self.look_at, plan), moment)

    def _is_charged(self, uid: str) -> bool:
        pod = self._cache.pods.get(uid)
        return bool(
            pod and not pod.is_over(self._cache.clock()) and uid in self._cache.ledger.charges_in(pod.namespace)
        )

    def _suspend(self, plan: Plan) -> None:
        if plan in self._in_force:
            self._unbook(plan)
            spared, plan.victims = plan.victims, {}
            self._keep(plan, None)
            self._announce(plan, spared)

    def _announce(self, plan: Plan, spared: Iterable[str]) -> None:
        for uid in spared:
            self.spared.send(uid)
        self._queue.note_room(plan.needs, freed=True)

    def _book(self, plan: Plan) -> None:
        self._in_force.add(plan)
        nomination = Nomination(plan.uid, plan.record.cluster, plan.since, bool(plan.record.victims), plan.seats)
        self._sharing.set_plan(plan.pods, list(plan.victims), nomination)

    def _unbook(self, plan: Plan) -> None:
        if plan in self._in_force:
            self._in_force.remove(plan)
            self._sharing.set_plan(plan.pods, list(plan.victims), None)

    def _keep(self, plan: Plan, stage: Stage | None) -> None:
        """Keep what the preemptor needs beyond what its victims have yet to free. With None, keep nothing."""
        cache, room = self._cache, None
        previous = cache.ledger.kept.get(holder := PREEMPTOR + plan.uid)
        if stage is not None:
            pods = filter(None, map(cache.pods.get, plan.pods))
            needs = fit.needs(
                (cache.charge_of(pod)._replace(cluster=plan.record.cluster) for pod in pods), cache.ledger
            )
            victims = (cache.charge_of(cache.pods[uid])._replace(claims=None) for uid in plan.victims)
            to_come = fit.needs(victims, cache.ledger)
            plan.needs = {account.quota.key: total for account, total in needs.items()}
            plan.balance = {
                (account.quota.key, resource): to_come.get(account, {}).get(resource, 0) - amount
                for account, total in needs.items()
                for resource, amount in total.items()
            }
            amounts = {key: {each: max(-plan.balance[key, each], 0) for each in its} for key, its in plan.needs.items()}
            team = self._sharing.teams.team_of(plan.namespace)
            contender = Contender(plan.namespace, kept_number=plan.number, team=team, stage=stage)
            room = KeptRoom(holder, contender, amounts, plan.since, math.inf, reason="Preemption")
        self._note_surplus(plan)
        if room != previous:
            cache.ledger.keep(holder, room)
            quotas = {key for each in (previous, room) if each for key in each.amounts}
            self._queue.note_room(quotas, freed=previous is not None)
            self._queue.changed.send(plan.namespace)
            if room is None and plan.uid not in cache.reservations:
                self._freed |= quotas

    def _note_surplus(self, plan: Plan) -> None:
        if any(amount > 0 for amount in plan.balance.values()) and any(map(self._sharing.would_stay, plan.victims)):
            self._with_surplus.add(plan)
        elif plan in self._with_surplus:
            followers = [each for each in self.values() if each.victims and each.counts_on(plan)]
            self._with_surplus.remove(plan)
            for each in followers:
                self.changed.send(each)

    def _offer(self, account: Account) -> None:
        """Preemptors have the first claim to freed room: to start in it, or else to spare a victim."""
        key, evicting = account.quota.key, list[Plan]()
        left = {resource: account.available(resource) for resource in account.quota.hard}
        for room in sorted(account.preemptors.values(), key=_BY_CLAIM):
            if all(amount <= 0 for amount in left.values()):
                return
            plan = self[room.holder.removeprefix(PREEMPTOR)]
            if plan.victims:
                evicting.append(plan)
            elif plan.may_start_by(key) and all(need <= left.get(it, need) for it, need in plan.needs[key].items()):
                self.look_at(plan)
            for resource in left:
                left[resource] -= room.amounts[key].get(resource, 0)
        relieved = (each for each in evicting if any(quota == key and left.get(it, 0) > 0 for quota, it in each.short))
        for plan in itertools.islice(relieved, _OFFERED_AT_A_TIME):
            self.look_at(plan)

    def _on_pod(self, uid: str) -> None:
        """A preemptor that has just got its reservation may be the victim of another."""
        for plan in filter(None, (self.of(uid), self.get(self._sharing.victims.get(uid, "")))) if self else ():
            self._unreviewed.add(plan.uid)
            self._queue.has_work.send(None)

    def _on_freed(self, namespace: str) -> None:
        if self:
            self._freed.update(each.quota.key for each in self._cache.ledger.accounts_in(namespace) if each.preemptors)

    def _on_quota(self, key: QuotaKey) -> None:
        """A namespace that leaves a quota frees room in it."""
        if (account := self._cache.ledger.accounts.get(key)) and account.preemptors:
            self._freed.add(key)

    def _on_rules(self, namespace: str) -> None:
        if self:
            self._with_new_rules.add(namespace)
