"""A waiter's quotas and nodes as they would be with it running, the leaving pods gone, and some units evicted."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from podgate.controller.cache.cache import Cache
from podgate.controller.cache.demand import Demand
from podgate.controller.cache.sharing import Sharing
from podgate.controller.quota.kept import Contender
from podgate.controller.quota.ledger import Account
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.quota.sharing.guarantee import Guarantee, Unit
from podgate.controller.scheduler.preemption.nodes import Nodes

_EFFORT_PER_FAILURE = 100
"""To read a further candidate, evict it and undo that takes about as long as to look at this many nodes."""


class Limit(NamedTuple):
    account: Account
    resource: str
    amount: int

    @property
    def is_kept(self) -> bool:
        return self.account.used.get(self.resource, 0) <= self.amount


class Trial:
    def __init__(
        self, cache: Cache, sharing: Sharing, demand: Demand, contender: Contender, cluster: str | None, nodes: Nodes
    ) -> None:
        self.nodes = nodes
        self.lack: str | None = None
        """Why the nodes would not do, when some set of victims was last enough for the quotas alone."""
        self.lacks_only_a_node = False
        """Whether that was so the last time that `is_enough` was asked."""
        self._cache = cache
        self._sharing = sharing
        self._accounts: dict[QuotaKey, Account] = {}
        self._limits: list[Limit] = []
        charges = [member.charge._replace(cluster=cluster) for member in demand.members]
        for real in cache.ledger.accounts_in(demand.namespace):
            account = self._accounts[real.quota.key] = sharing.outlook.of(real)
            before = dict(account.used)
            for charge in filter(account.quota.covers, charges):
                account.book(charge, 1)
            for resource, hard in account.quota.hard.items():
                if account.used.get(resource, 0) > before.get(resource, 0):
                    self._limits.append(Limit(account, resource, hard - real.kept_for_others(contender, resource)))
        self.short = [limit for limit in self._limits if not limit.is_kept]
        """The caps that the waiter does not fit under unless somebody is evicted."""

    def forgo_leaving(self) -> None:
        """Have the victims free all that the waiter lacks now, where it counts on leaving pods for that."""
        for index, limit in enumerate(self._limits):
            real, resource = self._cache.ledger.accounts[limit.account.quota.key], limit.resource
            taken = real.used.get(resource, 0) + real.kept_for_preemptors.get(resource, 0)
            to_be_freed = max(taken - self._sharing.outlook.of(real).used.get(resource, 0), 0)
            self._limits[index] = limit._replace(amount=limit.amount - to_be_freed)
        self.short = [limit for limit in self._limits if not limit.is_kept]

    def guarantee_limits(self, cover: Guarantee) -> list[Limit]:
        """Return what a waiter's cover must end within if it reclaims."""
        resources = {limit.resource for limit in self.short}.intersection(cover.amounts)
        return [Limit(self._accounts[cover.key], resource, cover.amounts[resource]) for resource in resources]

    def relieved_by(self, unit: Unit) -> list[Limit]:
        """Return the short caps that a unit counts against."""
        cost = unit.whole_cost
        return [limit for limit in self.short if limit.resource in cost and self._counts(unit, limit)]

    def evict(self, unit: Unit, times: int = 1) -> None:
        """With -1, undo that."""
        accounts = list(self._accounts_over(unit))
        for uid in unit.pods:
            charge = self._sharing.charge_of(uid)
            for account in accounts:
                if account.quota.covers(charge):
                    account.book(charge, -times)
        self.nodes.evict(unit, times)

    def is_enough(self, also: Iterable[Limit] = ()) -> bool:
        fits_quotas = all(limit.is_kept for limit in (*self.short, *also))
        self.lacks_only_a_node = fits_quotas and not self.nodes.has_room()
        if self.lacks_only_a_node:
            self.lack = self.nodes.lack
            self.nodes.effort += _EFFORT_PER_FAILURE
        return fits_quotas and not self.lacks_only_a_node

    def _counts(self, unit: Unit, limit: Limit) -> bool:
        quota = limit.account.quota
        if unit.namespace not in self._cache.ledger.accounts[quota.key].used_in:
            return False
        charges = map(self._sharing.charge_of, unit.pods)
        return quota.covers_all or any(quota.covers(each) and limit.resource in each.alone.cost for each in charges)

    def _accounts_over(self, unit: Unit) -> Iterator[Account]:
        keys = (each.quota.key for each in self._cache.ledger.accounts_in(unit.namespace))
        return filter(None, map(self._accounts.get, keys))
