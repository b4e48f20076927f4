"""Whether pods fit in their quotas, and if not, how much they are short of."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, Protocol

from podgate.controller.quota.kept import Contender
from podgate.controller.quota.ledger import Account
from podgate.controller.quota.quotas import Charge, Claims, Quota, QuotaKey, SharedClaim
from podgate.core import devices, quantity
from podgate.core.device_store import DeviceStore
from podgate.core.quantity import Amounts

Allowance = Callable[[Account, str], int]
"""How far above its cap a resource of an account may go."""


class Accounts(Protocol):
    """A `Ledger`, or a `Snapshot` of one."""

    def covering(self, charge: Charge) -> list[Account]: ...


class Shortfall(NamedTuple):
    quota: QuotaKey
    resource: str
    needed: int
    free: int
    hard: int
    held: bool = False
    """Whether some of the resource is kept for an earlier pod."""
    unknown: bool = False
    """Whether nothing counts as free because a pod in the quota cannot be read."""
    replacing: bool = False
    """Whether the room that is kept for replacement pods is alone enough to keep it out."""

    @property
    def hopeless(self) -> bool:
        """Whether the pod would not fit even if the quota were empty."""
        return self.needed > self.hard

    @property
    def dedup_key(self) -> object:
        held = self.held and self.needed <= self.free
        return self.quota, self.resource, self.needed, self.hard, held, held and self.replacing, self.unknown

    def show(self) -> str:
        needed, free, hard = (quantity.show(amount, self.resource) for amount in (self.needed, self.free, self.hard))
        whom = "kept for a pod that replaces another" if self.replacing else "held for an earlier pod"
        held = f", but {whom}" if self.held and self.needed <= self.free else ""
        if self.unknown:
            held = ", since podgate cannot read one of its pods, which the PodGate's status names to an admin"
        return f"{self.quota}: {self.resource} needed {needed}, free {free} of {hard}{held}"


def needs(charges: Iterable[Charge], ledger: Accounts) -> dict[Account, dict[str, int]]:
    """Add up what pods would take of each capped resource in each quota that covers them.

    A shared claim is added once, and not at all where the quota counts it already.
    """
    totals: dict[Account, dict[str, int]] = {}
    claims: defaultdict[Account, set[SharedClaim]] = defaultdict(set)
    for charge, times in Counter(charges).items():
        for account in ledger.covering(charge):
            quantity.add(totals.setdefault(account, {}), account.added_by(charge.cost, ()), times)
            claims[account].update(charge.shared_claims)
    return {account: account.added_by(total, claims[account]) for account, total in totals.items()}


def unknown_devices(quota: Quota, cost: Amounts, claims: Claims | None, store: DeviceStore) -> str | None:
    """Return why a pod must wait until more is known of its devices, or of the devices that the quota's pods use."""
    if store.problem:
        caps = [key for key in quota.hard if store.is_cap(key)]
        # Without the classes, any extended resource may be a device of the class that a key names.
        is_open = not store.classes and any(map(devices.names_a_class, caps))
        may_be_devices = is_open and any(map(devices.extended_resource_of, cost))
        if caps and (claims or may_be_devices or any(key in cost for key in caps)):
            return f"{quota.key} caps devices, which cannot be counted: {store.problem}"
    elif claims and claims.missing:
        if any(map(store.is_cap, quota.hard)):
            return f"{quota.key} caps devices, and {claims.missing}"
        if quota.counts_claims:  # Or it could take the room of the waiting pod whose claim keeps its own out.
            return f"{quota.key} caps the number of claims, and {claims.missing}"
    return None


def missing(
    needed: Mapping[Account, Amounts], contender: Contender | None = None, allowance: Allowance | None = None
) -> list[Shortfall]:
    """Return a shortfall for each amount in `needed` that does not fit.

    Without a `contender`, room that is kept for waiting pods counts as free.
    """
    found = []
    for account, total in needed.items():
        for resource, amount in total.items():
            available, hard = account.available(resource, contender), account.quota.hard[resource]
            if amount <= available:
                continue
            unknown, free = account.unreadable > 0, account.available(resource)
            others = account.kept_for_others(contender, resource) if contender and free > 0 else 0
            # A surge would use up the free room first, and with it what is kept for replacements and preemptors.
            is_awaited = others or account.awaits_preemptor(resource)
            may_surge = not (unknown or is_awaited or amount > hard)
            if not (allowance and may_surge and amount <= available + allowance(account, resource)):
                held, replacing = available < free, amount <= free < amount + others
                key = account.quota.key
                found.append(Shortfall(key, resource, amount, max(free, 0), hard, held, unknown, held and replacing))
    return found
