"""One search for a waiter's victims, in each cluster that could have it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from podgate.api.names import Reason
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.demand import Demand
from podgate.controller.cache.sharing import Sharing
from podgate.controller.placement.clusters.cluster import Cluster
from podgate.controller.placement.node_room import Home, NodeRoom, Seat
from podgate.controller.quota.kept import Contender
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.quota.result import Wait
from podgate.controller.quota.sharing.guarantee import Unit
from podgate.controller.scheduler import evaluate
from podgate.controller.scheduler.preemption import victims
from podgate.controller.scheduler.preemption.candidates import Candidates
from podgate.controller.scheduler.preemption.shields import Shields, Spared
from podgate.controller.scheduler.preemption.trial import Trial
from podgate.core import words

_NODE_RETRY_SECONDS = 5
"""Room on nodes comes and goes with pods that no quota covers."""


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

    def find(self, waiter: Waiter) -> Choice | NoChoice:
        """Return the choice in the best cluster that has one, or else what is in the way in the best."""
        unit, failures = self._sharing.as_unit(waiter.demand), []
        if waiter.demand.namespace in self._sharing.teams.no_evictions:
            return NoChoice("nothing is evicted here, since guarantees overlap; their quotas' status names them")
        for cluster in self._clusters(waiter):
            if isinstance(outcome := self._in_cluster(waiter, unit, cluster, None), Choice):
                return outcome
            failures.append(outcome)
        why = next((each.why for each in failures if each.why), "")
        return NoChoice(why, min((each.retry_at for each in failures), default=math.inf))

    def confirm(self, waiter: Waiter, cluster: str | None, chosen: Sequence[str]) -> Choice | None:
        """Return those of a plan's victims that are still needed, or None if the plan no longer holds."""
        unit, units = self._sharing.as_unit(waiter.demand, waiter.since), map(self._sharing.unit_of, chosen)
        if waiter.demand.namespace in self._sharing.teams.no_evictions:
            return None
        for each in self._clusters(waiter):
            if (each.name if each else None) == cluster:
                outcome = self._in_cluster(waiter, unit, each, list(dict.fromkeys(filter(None, units))))
                return outcome if isinstance(outcome, Choice) else None
        return None

    def _clusters(self, waiter: Waiter) -> Iterator[Cluster | None]:
        """Yield those in which room is all that it lacks. For a pod that is not placed, that is None."""
        for cluster, result in evaluate.prospects(self._snapshot, waiter.demand, waiter.contender):
            is_short = isinstance(result, Wait) and result.reason == Reason.WAITING_FOR_QUOTA and bool(result.contended)
            if not isinstance(result, Wait) or (is_short and not any(each.unknown for each in result.contended)):
                yield cluster

    def _in_cluster(
        self, waiter: Waiter, unit: Unit, cluster: Cluster | None, only: list[Unit] | None
    ) -> Choice | NoChoice:
        name, nodes = cluster.name if cluster else None, self._nodes(waiter.demand, cluster)
        trial = Trial(self._cache, self._sharing, waiter.demand, waiter.contender, name, nodes)
        short = frozenset((each.account.quota.key, each.resource) for each in trial.short)
        if not short:
            return Choice([], name, nodes.seats(), short, None)
        if lacking := [each.account.quota.key for each in trial.short if not each.account.quota.preemption]:
            is_owed = unit.cover and not self._sharing.teams.is_within(lacking[0], unit.cover.key)
            return NoChoice(f"a guarantee covers it, but {lacking[0]} has no spec.preemption" if is_owed else "")

        candidates, shields = Candidates(self._cache, self._sharing, trial, unit), self._shields(waiter, only is None)
        others, own = candidates.of_other_teams(), candidates.of_own_team()
        if only is not None:
            others, own = filter(candidates.may_reclaim, only), filter(candidates.may_outrank, only)
        others, own = self._evictable(waiter, others, shields), self._evictable(waiter, own, shields, is_own=True)
        objection = nodes.objection
        if not objection and (chosen := victims.choose(trial, unit, others, own, again=only is not None)) is not None:
            reclaims = unit.cover and any(each.team is not unit.team for each in chosen)
            return Choice(chosen, name, nodes.seats(), short, unit.cover.key if unit.cover and reclaims else None)
        return self._failure(waiter, unit, trial, shields, objection)

    def _failure(self, waiter: Waiter, unit: Unit, trial: Trial, shields: Shields, objection: str | None) -> NoChoice:
        if not (unit.cover or unit.priority > self._sharing.lowest_evictable(unit.namespace)):
            return NoChoice()
        if waiter.demand.never_evicts:
            return NoChoice("it evicts no pod, since its preemptionPolicy is Never")
        if objection or trial.lacked_a_node:
            why = objection or "none would have room for it"
            retry_at = min(shields.retry_at, self._cache.clock() + _NODE_RETRY_SECONDS)
            return NoChoice(f"it evicts no pod, since no node could then take it: {why}", retry_at)
        met = words.some(list(shields.met), 3, "; ")
        return NoChoice(met and f"it cannot evict enough: {met}", shields.retry_at)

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

    def _nodes(self, demand: Demand, cluster: Cluster | None) -> NodeRoom:
        placements = [each for member in demand.members if (each := member.placement or member.at_home)]
        may_grow = cluster is None and self._home.may_add_nodes_for(placements)
        changes = self._sharing.outlook.on_nodes
        return NodeRoom(self._cache.fleet, cluster or self._home.cluster, placements, changes, may_grow=may_grow)
