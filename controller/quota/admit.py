"""Whether a pod fits in its quotas, and if not, by how much it misses."""

from collections.abc import Iterable
from dataclasses import dataclass

from podgate.controller.quota.ledger import Account
from podgate.controller.quota.quotas import QuotaKey
from podgate.core import quantity
from podgate.core.quantity import Amounts


@dataclass(frozen=True)
class Shortfall:
    quota: QuotaKey
    resource: str
    needed: int
    free: int
    hard: int

    @property
    def hopeless(self) -> bool:
        """Whether the pod would not fit even if the quota were empty."""
        return self.needed > self.hard

    @property
    def gist(self) -> object:
        return self.quota, self.resource, self.needed, self.hard

    def show(self) -> str:
        needed, free, hard = (quantity.show(amount, self.resource) for amount in (self.needed, self.free, self.hard))
        return f"{self.quota}: {self.resource} needed {needed}, free {free} of {hard}"


def shortfalls(cost: Amounts, accounts: Iterable[Account]) -> list[Shortfall]:
    """Return what is missing. A resource that the pod does not use never holds it, even in an overdrawn quota."""
    return [
        Shortfall(account.quota.key, resource, needed, max(free, 0), account.quota.hard[resource])
        for account in accounts
        for resource, needed in cost.items()
        if resource in account.quota.hard and needed > (free := account.free(resource))
    ]
