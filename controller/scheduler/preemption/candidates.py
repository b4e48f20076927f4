"""Whom a waiter has the right to evict, and in what order they go.

The units are kept in order, so only as many are looked at as the waiter needs.
"""

import bisect
import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterator

from podgate.controller.cache.cache import Cache
from podgate.controller.cache.sharing import Sharing
from podgate.controller.quota.sharing.fill import Covered
from podgate.controller.quota.sharing.guarantee import Guarantee, Rank, Unit, by_rank
from podgate.controller.scheduler.preemption.trial import Limit, Trial
from podgate.core import quantity
from podgate.core.quantity import Amounts

_Share = float
_Entry = tuple[_Share, bool, int, float, int, Unit | Iterator[tuple[Unit, Amounts]]]


class Candidates:
    def __init__(self, cache: Cache, sharing: Sharing, trial: Trial, waiter: Unit) -> None:
        self._ledger = cache.ledger
        self._sharing = sharing
        self._trial = trial
        self._waiter = waiter
        self._covers = (waiter.cover, *waiter.cover.outer, None) if waiter.cover else (None,)
        """Those that a candidate may have. That a waiter never evicts from further in is what rules out loops."""

    def may_reclaim(self, unit: Unit) -> bool:
        """At any priority, a unit outside the waiter's cover gives back what that guarantees."""
        cover = self._waiter.cover
        if not cover or unit.cover not in self._covers or unit.namespace in self._ledger.accounts[cover.key].used_in:
            return False
        return any(map(self._is_guaranteed, self._trial.relieved_by(unit)))

    def may_outrank(self, unit: Unit) -> bool:
        waiter = self._waiter
        if unit.team is not waiter.team or unit.priority >= waiter.priority or unit.cover not in self._covers:
            return False
        return any(map(_allows_priority, self._trial.relieved_by(unit)))

    def of_other_teams(self) -> Iterator[Unit]:
        """The outermost cover first, then the team that holds most with that cover, its lowest priority and newest."""
        cover = self._waiter.cover
        if not cover or not any(map(self._is_guaranteed, self._trial.short)):
            return
        over = (
            each for each in self._ledger.accounts_in(self._waiter.namespace) if each.quota.key in self._ledger.sharing
        )
        outside = set().union(*(each.used_in for each in over)).difference(self._ledger.accounts[cover.key].used_in)
        for its_cover in reversed(self._covers[1:]):
            teams: defaultdict[Guarantee | None, list[Covered]] = defaultdict(list)
            for namespace in outside:
                if covered := self._sharing.fill.in_namespace(namespace).get(its_cover):
                    teams[self._sharing.fill.teams[namespace]].append(covered)
            yield from self._largest_first([_with_totals(each) for each in teams.values()])

    def of_own_team(self) -> Iterator[Unit]:
        """The lowest priority first, and the newest. Protected units come last, only to be named."""
        waiter, fill = self._waiter, self._sharing.fill
        if waiter.priority <= fill.lowest_priority(waiter.team):
            return
        accounts = (
            self._ledger.accounts[each.account.quota.key] for each in self._trial.short if _allows_priority(each)
        )
        namespaces = (
            name for name in set().union(*(each.used_in for each in accounts)) if fill.teams[name] is waiter.team
        )
        lists = [
            each.units
            for name in namespaces
            for cover, each in fill.in_namespace(name).items()
            if cover in self._covers
        ]
        lower = (_below(units, waiter.priority, is_preemptible) for units in lists for is_preemptible in (True, False))
        yield from filter(self.may_outrank, heapq.merge(*lower, key=by_rank, reverse=True))

    def _is_guaranteed(self, limit: Limit) -> bool:
        cover = self._waiter.cover
        assert cover
        return limit.resource in cover.amounts and self._sharing.teams.is_within(cover.key, limit.account.quota.key)

    def _largest_first(self, teams: list[Iterator[tuple[Unit, Amounts]]]) -> Iterator[Unit]:
        """A unit's share is by the caps that it relieves, so it is at most that of its team's total by all short caps.

        A team stays in the heap under that bound, and a unit comes out only once no unread one can be ahead of it.
        """
        numbers = itertools.count()
        heap: list[_Entry] = [(-float("inf"), False, 0, 0, next(numbers), team) for team in teams]
        while heap:
            item = heapq.heappop(heap)[-1]
            if isinstance(item, Unit):
                yield item
            elif following := next(item, None):
                unit, total = following
                if self.may_reclaim(unit):
                    share = _share(total, self._trial.relieved_by(unit))
                    heapq.heappush(heap, (-share, True, unit.priority, -unit.rank.since, next(numbers), unit))
                heapq.heappush(heap, (-_share(total, self._trial.short), False, 0, 0, next(numbers), item))


def _allows_priority(limit: Limit) -> bool:
    policy = limit.account.quota.preemption
    return policy is not None and policy.lower_priority


def _share(total: Amounts, limits: list[Limit]) -> float:
    return max(total.get(each.resource, 0) / (each.account.quota.hard[each.resource] or 1) for each in limits)


def _with_totals(lists: list[Covered]) -> Iterator[tuple[Unit, Amounts]]:
    """Yield a team's units from the last in the fill, each with the total up to it. That holds for one step."""
    total: dict[str, int] = {}
    for each in lists:
        quantity.add(total, each.cost)
    for unit in heapq.merge(*(reversed(each.units) for each in lists), key=by_rank, reverse=True):
        yield unit, total
        quantity.add(total, unit.whole_cost, -1)


def _below(units: list[Unit], priority: int, is_preemptible: bool) -> Iterator[Unit]:
    """Yield the units of a lower priority that are preemptible, or those that are not, from the last."""
    first, end = (bisect.bisect(units, Rank(is_preemptible, each), key=by_rank) for each in (-priority, 2**63))
    return map(units.__getitem__, range(end - 1, first - 1, -1))
