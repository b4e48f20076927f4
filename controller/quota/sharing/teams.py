"""The hierarchy of the quotas that have a guarantee or a weight. It is the nesting of their namespaces."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from podgate.controller.quota.ledger import Account, Ledger
from podgate.controller.quota.quotas import QuotaKey
from podgate.core import quantity
from podgate.core.quantity import Amounts


class Team(NamedTuple):
    """A party to the fair order."""

    quota: QuotaKey
    is_rest: bool = False
    """True for the namespaces of that quota which are in no team within it."""


Path = tuple[Team, ...]
"""A namespace's teams, from the outermost in. Empty where no shared quota has a team."""


def innermost_first(account: Account) -> tuple[int, bool, int, QuotaKey]:
    """A sort key. Of two quotas with the same namespaces, a PodQuota is the inner one, or else the smaller."""
    quota = account.quota
    return len(account.used_in), quota.key.shared, sum(quota.guaranteed.values()), quota.key


def own_guarantee(accounts: Iterable[Account]) -> Account | None:
    """Return the innermost guarantee among a namespace's quotas."""
    found = (each for each in accounts if each.quota.guaranteed and each.quota.is_team)
    return min(found, key=innermost_first, default=None)


class Teams:
    """It holds until a quota's spec or a namespace changes. Then make another."""

    def __init__(self, ledger: Ledger) -> None:
        self.is_empty = not ledger.sharing
        self.overlaps: defaultdict[QuotaKey, set[QuotaKey]] = defaultdict(set)
        """The quotas that are left out, each with those that it overlaps without nesting."""
        self.no_evictions: set[str] = set()
        """The namespaces of guarantees that overlap."""
        self.guarantees: dict[str, tuple[QuotaKey, ...]] = {}
        """For each namespace that is under a guarantee or a quota with `preemption`, its guarantees from the inside."""
        self.inside: defaultdict[QuotaKey, list[QuotaKey]] = defaultdict(list)
        """For each shared quota, all guarantees within it."""
        self.children: defaultdict[QuotaKey, list[QuotaKey]] = defaultdict(list)
        """For each team and each pool, the outermost teams within it."""
        self._ledger = ledger
        self._paths: dict[str, Path] = {}
        self._scales: dict[Team, Amounts] = {}
        self.is_within = functools.cache(self._is_within)
        """Whether all namespaces of the first quota are in the second."""

        chains = self._nest()
        for account in ledger.sharing.values():
            if account.quota.preemption:
                self.guarantees |= dict.fromkeys(account.used_in, ())
        for namespace, chain in chains.items():
            if guarantees := tuple(key for key in chain if ledger.accounts[key].quota.guaranteed):
                self.guarantees[namespace] = guarantees
        self._find_paths(chains, self._find_children(chains))

    def path_of(self, namespace: str) -> Path:
        return self._paths.get(namespace, ())

    def team_of(self, namespace: str) -> Team | None:
        return path[-1] if (path := self._paths.get(namespace)) else None

    def excess(self, team: Team, account_of: Callable[[QuotaKey], Account]) -> float:
        """Return a team's use above its guarantee, as the largest part of any cap around it, over its weight."""
        if team not in self._scales:
            return 0
        account = account_of(team.quota)
        above = dict(account.used)
        if team.is_rest:
            for child in self.children[team.quota]:
                quantity.add(above, account_of(child).used, -1)
        else:
            quantity.add(above, account.quota.guaranteed, -1)
        largest = max((above.get(resource, 0) / hard for resource, hard in self._scales[team].items()), default=0)
        return max(largest, 0) / (1 if team.is_rest else account.quota.weight or 1)

    def is_loan(self, namespace: str, cost: Amounts, cover: QuotaKey | None) -> bool:
        """Whether another team could take back the quota of pods that have this cost and cover."""
        if namespace in self.no_evictions or (cover and not self.inside.get(cover)):
            return False
        accounts = self._ledger.accounts
        return any(
            resource in cost and resource in pool.quota.hard
            for pool in self._ledger.accounts_in(namespace)
            if pool.quota.preemption
            for key in self.inside.get(pool.quota.key, ())
            if namespace not in accounts[key].used_in and (cover is None or self.is_within(key, cover))
            for resource in accounts[key].quota.guaranteed
        )

    def _is_within(self, inner: QuotaKey, outer: QuotaKey) -> bool:
        return self._ledger.accounts[inner].used_in.keys() <= self._ledger.accounts[outer].used_in.keys()

    def _nest(self) -> dict[str, tuple[QuotaKey, ...]]:
        """Return each namespace's teams, from the innermost out."""
        accounts, over = self._ledger.accounts, defaultdict[str, list[QuotaKey]](list)
        for account in sorted(self._ledger.sharing.values(), key=innermost_first):
            for namespace in account.used_in if account.quota.is_team else ():
                over[namespace].append(account.quota.key)
        pairs = {pair for chain in set(map(tuple, over.values())) for pair in itertools.combinations(chain, 2)}
        for pair in itertools.filterfalse(lambda pair: self.is_within(*pair), pairs):
            weights = [key for key in pair if not accounts[key].quota.guaranteed]
            for key in weights or pair:  # A mere weight does not spoil a guarantee.
                self.overlaps[key].update(other for other in pair if other != key)
                self.no_evictions.update(() if weights else accounts[key].used_in)
        chains = {name: tuple(key for key in chain if key not in self.overlaps) for name, chain in over.items()}
        return {namespace: chain for namespace, chain in chains.items() if chain}

    def _find_children(self, chains: Mapping[str, tuple[QuotaKey, ...]]) -> set[Account]:
        """Return the pools: the shared quotas that are no team, and have a team's namespace."""
        accounts, pools, seen = self._ledger.accounts, set[Account](), set[QuotaKey]()
        for namespace, chain in chains.items():
            shared = [each for each in self._ledger.accounts_in(namespace) if each.quota.key.shared]
            pools.update(each for each in shared if each.quota.hard and each.quota.key not in chain)
            for place, key in enumerate(chain):
                if key in seen:
                    break
                seen.add(key)
                parent = chain[place + 1] if place + 1 < len(chain) else None
                others = (each.quota.key for each in shared if each.quota.key not in chain[: place + 1])
                for outer in (each for each in others if self.is_within(key, each)):
                    if accounts[key].quota.guaranteed:
                        self.inside[outer].append(key)
                    if outer == parent or (outer not in chain and not (parent and self.is_within(parent, outer))):
                        self.children[outer].append(key)
        return pools

    def _find_paths(self, chains: Mapping[str, tuple[QuotaKey, ...]], pools: set[Account]) -> None:
        for pool in sorted(pools, key=innermost_first):
            self._paths |= dict.fromkeys(pool.used_in, (Team(pool.quota.key, is_rest=True),))
        for namespace, chain in chains.items():
            rest = [Team(chain[0], is_rest=True)] if self.children.get(chain[0]) else []
            self._paths[namespace] = (*map(Team, reversed(chain)), *rest)
        for namespace, path in self._paths.items():
            for team in path:
                if team not in self._scales:
                    self._scales[team] = self._scale(team, namespace)

    def _scale(self, team: Team, namespace: str) -> Amounts:
        """Return the largest cap around a team for each resource. That is the same for the teams beside it."""

        def is_around(key: QuotaKey) -> bool:
            return (
                key.shared and self.is_within(team.quota, key) and (team.is_rest or not self.is_within(key, team.quota))
            )

        caps = (each.quota.hard for each in self._ledger.accounts_in(namespace) if is_around(each.quota.key))
        return {resource: hard for resource, hard in quantity.largest({}, *caps).items() if hard}
