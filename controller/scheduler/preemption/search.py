"""One search for a waiter's victims, in each cluster that could have it."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from podgate.api.names import Reason
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.demand import Demand
from podgate.controller.cache.sharing import Sharing
from podgate.controller.placement.clusters.cluster import Cluster
from podgate.controller.placement.node_room import Home, Seat
from podgate.controller.placement.nodes.check import Checks
from podgate.controller.quota.cause import Cause
from podgate.controller.quota.kept import Contender
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.quota.result import Wait
from podgate.controller.quota.sharing.guarantee import Unit
from podgate.controller.scheduler import evaluate
from podgate.controller.scheduler.preemption import victims
from podgate.controller.scheduler.preemption.candidates import Candidates
from podgate.controller.scheduler.preemption.nodes import Nodes
from podgate.controller.scheduler.preemption.shields import Shields, Spared
from podgate.controller.scheduler.preemption.sweeps import Sweeps
from podgate.controller.scheduler.preemption.trial import Trial
from podgate.core import words

_NODE_RETRY_SECONDS = 5
"""Room on nodes comes and goes with pods that no quota covers."""
_EFFORT, _EFFORT_PER_POD = 15_000, 1_600
"""In nodes looked at. With that spent for lack of a node, victims are sought node by node."""
_MOST_PARTNERS = 256
_NO_QUOTA_IS_SHORT = (
    "a guarantee covers it, but pods are evicted only for lack of quota; "
    "an admin can lower the shared quota's spec.hard to what the nodes hold"
)


class Choice(NamedTuple):
    victims: list[Unit]
    """Empty if the pods that are leaving anyway free enough."""
    cluster: str | None
    seats: list[Seat]
    short: frozenset[tuple[QuotaKey, str]]
    reclaims: QuotaKey | None
    """The guarantee that it takes back, unless all victims are of its own team."""


class NoChoice(NamedTuple):
    why: str = ""
    """What is in the way of a waiter that has a claim. Empty for one that has none."""
    retry_at: float = math.inf
    cause: Cause = Cause.OTHER


class Waiter(NamedTuple):
    pods: Sequence[str]
    demand: Demand
    contender: Contender
    since: float = math.inf


class Search:
    def __init__(self, cache: Cache, sharing: Sharing, spared: Mapping[str, Spared]) -> None:
        self._cache = cache
        self._sharing = sharing
        self._spared = spared
        self._snapshot = cache.snapshot()
        self._home = Home(cache.fleet)
        self._sweeps = Sweeps(cache)

    def find(self, waiter: Waiter) -> Choice | NoChoice:
        """Return the choice in the best cluster that has one, or else what is in the way in the best."""
        unit, failures = self._sharing.as_unit(waiter.demand), []
        if waiter.demand.namespace in self._sharing.teams.no_evictions:
            return NoChoice("nothing is evicted here, since guarantees overlap; their quotas' status names them")
        for cluster in self._clusters(waiter):
            if isinstance(outcome := self._in_cluster(waiter, unit, cluster, None), Choice):
                return outcome
            failures.append(outcome)
        first = next((each for each in failures if each.why), None) or self._refused(waiter.demand)
        return first._replace(retry_at=min((each.retry_at for each in failures), default=math.inf))

    def confirm(self, waiter: Waiter, cluster: str | None, chosen: Sequence[str]) -> Choice | None:
        """Return those of a plan's victims that are still needed, or None if the plan no longer holds."""
        unit, units = self._sharing.as_unit(waiter.demand, waiter.since), list(map(self._sharing.unit_of, chosen))
        if waiter.demand.namespace in self._sharing.teams.no_evictions:
            return None
        planned, has_begun = list(dict.fromkeys(filter(None, units))), None in units
        if self._awaits_its_claims(waiter.demand):
            return Choice(planned, cluster, [], frozenset(), None)
        for each in self._clusters(waiter):
            if (each.name if each else None) == cluster:
                if has_begun and planned and (rest := self._only_for_a_node(waiter, unit, each, planned)):
                    return rest
                outcome = self._in_cluster(waiter, unit, each, planned)
                return outcome if isinstance(outcome, Choice) else None
        return None

    def could_evict(self, waiter: Waiter, cluster: str | None) -> bool:
        """Whether it would have victims if no pod were leaving."""
        unit = self._sharing.as_unit(waiter.demand)
        trial = self._trial(waiter, self._cache.fleet.clusters[cluster] if cluster else None)
        trial.forgo_leaving()
        return bool(self._choose(waiter, unit, trial, self._shields(waiter, True), (), True))

    def _refused(self, demand: Demand) -> NoChoice:
        """A waiter that lacks quota is not told of clusters, so say here that a remote one has refused it."""
        backoffs = (each for placement in demand.placements for each in placement.backoffs)
        first = next((each for each in backoffs if each.message), None)
        if first is None or not self._cache.may_evict_in(demand.namespace):
            return NoChoice()
        return NoChoice(f"it evicts nobody for cluster {first.cluster}: {first.message}")

    def _clusters(self, waiter: Waiter) -> Iterator[Cluster | None]:
        """Yield those in which room is all that it lacks. For a pod that is not placed, that is None."""
        for cluster, result in evaluate.prospects(self._snapshot, waiter.demand, waiter.contender):
            is_short = isinstance(result, Wait) and result.reason == Reason.WAITING_FOR_QUOTA and bool(result.contended)
            if not isinstance(result, Wait) or (is_short and not any(each.unknown for each in result.contended)):
                yield cluster

    def _in_cluster(
        self, waiter: Waiter, unit: Unit, cluster: Cluster | None, only: list[Unit] | None
    ) -> Choice | NoChoice:
        trial = self._trial(waiter, cluster)
        if not trial.short:
            if only is None and cluster and self._is_refused(waiter, cluster) and not trial.nodes.has_room():
                is_owed = unit.cover and self._cache.may_evict_in(unit.namespace)
                return NoChoice(_NO_QUOTA_IS_SHORT if is_owed else "")
            return _choice(trial, unit, cluster, [])
        if lacking := [each.account.quota.key for each in trial.short if not each.account.quota.preemption]:
            is_owed = unit.cover and not self._sharing.teams.is_within(lacking[0], unit.cover.key)
            return NoChoice(f"a guarantee covers it, but {lacking[0]} has no spec.preemption" if is_owed else "")

        shields = self._shields(waiter, only is None)
        if objection := trial.nodes.objection:
            return self._failure(waiter, unit, shields, objection)
        if (chosen := self._choose(waiter, unit, trial, shields, only or (), only is None)) is not None:
            return _choice(trial, unit, cluster, chosen)
        if only is None and trial.lack and trial.nodes.effort > _effort_for(waiter):
            return self._by_node(waiter, unit, cluster, shields, trial.lack)
        return self._failure(waiter, unit, shields, trial.lack)

    def _only_for_a_node(self, waiter: Waiter, unit: Unit, cluster: Cluster | None, rest: list[Unit]) -> Choice | None:
        """The first victims may free enough quota. If the rest were then spared, those would have gone in vain."""
        trial = self._trial(waiter, cluster)
        if trial.short or trial.nodes.has_room():
            return None
        for each in rest:
            trial.evict(each)
        return _choice(trial, unit, cluster, rest) if trial.nodes.has_room() else None

    def _choose(
        self, waiter: Waiter, unit: Unit, trial: Trial, shields: Shields, first: Sequence[Unit], with_rest: bool
    ) -> list[Unit] | None:
        """Choose among the candidates that are given `first`, and then among the rest in their order."""
        candidates, given = Candidates(self._cache, self._sharing, trial, unit), set(first)

        def read(has_right: Callable[[Unit], bool], rest: Iterator[Unit], effort: int) -> Iterator[Unit]:
            yield from filter(has_right, first)
            for each in _partners_last(trial.nodes, rest) if with_rest else ():
                if trial.lacks_only_a_node and trial.nodes.effort > effort:
                    return
                if each not in given:
                    yield each

        # Other teams' units may have been tried twice before the first of its own is.
        others = read(candidates.may_reclaim, candidates.of_other_teams(), _effort_for(waiter))
        own = read(candidates.may_outrank, candidates.of_own_team(), 3 * _effort_for(waiter))
        others, own = self._evictable(waiter, others, shields), self._evictable(waiter, own, shields, is_own=True)
        return victims.choose(trial, unit, others, own, again=not with_rest)

    def _by_node(
        self, waiter: Waiter, unit: Unit, cluster: Cluster | None, shields: Shields, lack: str
    ) -> Choice | NoChoice:
        trial = self._trial(waiter, cluster)
        candidates = Candidates(self._cache, self._sharing, trial, unit)

        def evictable(units: list[Unit]) -> Iterator[Unit]:
            its_shields = self._shields(waiter, True)
            units = [each for each in units if not trial.nodes.has_partner_in(each)]
            yield from self._evictable(waiter, filter(candidates.may_reclaim, units), its_shields)
            yield from self._evictable(waiter, filter(candidates.may_outrank, units), its_shields, is_own=True)
            shields.retry_at = min(shields.retry_at, its_shields.retry_at)

        sweep = self._sweeps.of(waiter.pods, trial.nodes.cluster.name)
        if first := sweep.go_on(trial.nodes, evictable):
            trial = self._trial(waiter, cluster)
            if (chosen := self._choose(waiter, unit, trial, self._shields(waiter, True), first, True)) is not None:
                return _choice(trial, unit, cluster, chosen)
            sweep.start_over()
        failure, next_at = self._failure(waiter, unit, shields, lack), self._cache.clock() + self._sweeps.pause
        if sweep.is_under_way:
            return NoChoice(
                "it evicts no pod yet, since podgate is still looking for a node that it could clear", next_at
            )
        return failure._replace(retry_at=max(failure.retry_at, next_at))

    def _failure(self, waiter: Waiter, unit: Unit, shields: Shields, lack: str | None) -> NoChoice:
        if not (unit.cover or unit.priority > self._sharing.lowest_evictable(unit.namespace)):
            return NoChoice()
        if waiter.demand.never_evicts:
            return NoChoice("it evicts no pod, since its preemptionPolicy is Never")
        met = words.some(list(shields.met), 3, "; ")
        if lack:
            retry_at = min(shields.retry_at, self._cache.clock() + _NODE_RETRY_SECONDS)
            why = f"{lack} ({met})" if met else lack
            return NoChoice(f"it evicts no pod, since no node could then take it: {why}", retry_at, shields.cause)
        return NoChoice(met and f"it cannot evict enough: {met}", shields.retry_at, shields.cause)

    def _evictable(
        self, waiter: Waiter, units: Iterator[Unit], shields: Shields, *, is_own: bool = False
    ) -> Iterator[Unit]:
        """A preemptor counts as running. It gives way, but to its own team only if nobody was chosen to go for it."""
        nominees = self._sharing.nominees
        if waiter.demand.never_evicts and not nominees:
            return
        for unit in units:
            nomination = next(filter(None, map(nominees.get, unit.pods)), None) if nominees else None
            may_go = not (is_own and nomination.evicts) if nomination else not waiter.demand.never_evicts
            if may_go and shields.allows(unit):
                yield unit

    def _shields(self, waiter: Waiter, with_budgets: bool) -> Shields:
        """A plan that is made has had its budgets' consent. The evictions themselves ask them again."""
        first, group = self._cache.pods[waiter.pods[0]], self._sharing.joined_by(waiter.demand)
        needed = {first.owner or "", *(group.pods[:1] if group else ())}
        return Shields(self._cache, self._sharing, first.namespace, needed, self._spared, with_budgets=with_budgets)

    def _trial(self, waiter: Waiter, cluster: Cluster | None) -> Trial:
        nodes = Nodes(self._cache, self._sharing, self._home, waiter.demand, cluster)
        return Trial(
            self._cache, self._sharing, waiter.demand, waiter.contender, cluster.name if cluster else None, nodes
        )

    def _is_refused(self, waiter: Waiter, cluster: Cluster) -> bool:
        """Whether a cluster that would have it keeps it waiting for room."""
        placements = waiter.demand.placements
        check = Checks(self._cache.fleet, placements).in_cluster(cluster)
        return cluster.target.waits_for_room or bool(check and check.objection)

    def _awaits_its_claims(self, demand: Demand) -> bool:
        """Whether volumes or devices that it needs have yet to be read, as just after a restart."""
        fleet, placements = self._cache.fleet, (each.placement or each.at_home for each in demand.members)
        is_unread = fleet.volumes.problem or fleet.slices.problem or fleet.slices.store.problem
        return bool(is_unread) and any(need.pending for each in placements if each for need in each.needs)


def _choice(trial: Trial, unit: Unit, cluster: Cluster | None, chosen: list[Unit]) -> Choice:
    short = frozenset((each.account.quota.key, each.resource) for each in trial.short)
    reclaims = unit.cover.key if unit.cover and any(each.team is not unit.team for each in chosen) else None
    return Choice(chosen, cluster.name if cluster else None, trial.nodes.seats(), short, reclaims)


def _effort_for(waiter: Waiter) -> int:
    return _EFFORT + _EFFORT_PER_POD * len(waiter.pods)


def _partners_last(nodes: Nodes, units: Iterator[Unit]) -> Iterator[Unit]:
    """Without the pods that its required affinity asks for, no further victim would give a waiter a node."""
    partners = deque[Unit]()
    for unit in units:
        if not nodes.has_partner_in(unit):
            yield unit
            continue
        partners.append(unit)
        if len(partners) > _MOST_PARTNERS:
            yield partners.popleft()
    yield from partners
