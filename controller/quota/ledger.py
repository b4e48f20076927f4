"""Who uses how much of which quota. Whatever the order of calls, each account equals a recount of the charges."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from podgate.controller.quota.quotas import Charge, Namespace, Quota, QuotaKey
from podgate.core import quantity, sets


class Ticket(NamedTuple):
    """A place in the queue, oldest first, for one pod or for a group that goes together."""

    created: float
    arrival: int
    uids: tuple[str, ...]


@dataclass(eq=False)
class Account:
    quota: Quota
    used: dict[str, int] = field(default_factory=dict)
    used_in: dict[str, dict[str, int]] = field(default_factory=dict)
    """By namespace, with an entry for each that the quota covers."""
    holds: dict[str, Ticket] = field(default_factory=dict)
    """The resources that are kept for a waiter, whoever else would fit."""

    @property
    def namespaces(self) -> set[str]:
        return set(self.used_in)

    def free(self, resource: str) -> int:
        return self.quota.hard[resource] - self.used.get(resource, 0)

    def share(self, namespace: str) -> float:
        """Return the namespace's dominant share: the largest part that it uses of any cap."""
        used = self.used_in.get(namespace, {})
        return max((used.get(resource, 0) / hard for resource, hard in self.quota.hard.items() if hard), default=0)

    def book(self, charge: Charge, times: int) -> None:
        quantity.add(self.used, charge.cost, times)
        quantity.add(self.used_in[charge.namespace], charge.cost, times)


class Ledger:
    """The setters for quotas and namespaces return the namespaces whose pods they affect."""

    def __init__(self) -> None:
        self.accounts: dict[QuotaKey, Account] = {}
        self.namespaces: dict[str, Namespace] = {}
        self.unreadable: defaultdict[str, set[str]] = defaultdict(set)
        """The released pods whose cost is unknown, by namespace."""
        self._shared: dict[QuotaKey, Account] = {}
        self._accounts_in: defaultdict[str, list[Account]] = defaultdict(list)
        self._charges_in: defaultdict[str, dict[str, Charge]] = defaultdict(dict)
        self._keys_read: dict[str, frozenset[str]] = {}

    def knows(self, namespace: str) -> bool:
        return namespace in self.namespaces or namespace in self._accounts_in

    def accounts_in(self, namespace: str) -> Iterable[Account]:
        return self._accounts_in.get(namespace, ())

    def charges_in(self, namespace: str) -> Mapping[str, Charge]:
        """By pod UID."""
        return self._charges_in.get(namespace, {})

    def covering(self, charge: Charge) -> list[Account]:
        return [account for account in self.accounts_in(charge.namespace) if account.quota.covers(charge)]

    def covered(self, account: Account) -> Iterator[tuple[str, Charge]]:
        for namespace in account.used_in:
            yield from (
                (uid, charge) for uid, charge in self.charges_in(namespace).items() if account.quota.covers(charge)
            )

    def keys_read(self, namespace: str) -> frozenset[str]:
        return self._keys_read.get(namespace, frozenset())

    def has_unreadable(self, account: Account) -> bool:
        """Whether the quota's use is unknown. It then has no room, or a pod could hide from its cap."""
        return any(namespace in account.used_in for namespace in self.unreadable)

    def set_unreadable(self, namespace: str, uid: str, unreadable: bool) -> bool:
        """Return whether that is a change."""
        if unreadable == (uid in self.unreadable.get(namespace, ())):
            return False
        if unreadable:
            self.unreadable[namespace].add(uid)
        else:
            sets.discard(self.unreadable, namespace, uid)
        return True

    def set_charge(self, namespace: str, uid: str, charge: Charge | None) -> bool:
        """Record what a pod uses now, and return whether that is a change."""
        charges = self._charges_in[namespace]
        previous = charges.pop(uid, None)
        if charge:
            charges[uid] = charge
        elif not charges:
            del self._charges_in[namespace]
        if previous == charge:
            return False
        for entry, times in ((previous, -1), (charge, 1)):
            if entry:
                for account in self.covering(entry):
                    account.book(entry, times)
        return True

    def set_quota(self, key: QuotaKey, quota: Quota | None) -> set[str]:
        previous = self.accounts.get(key)
        if (previous and previous.quota) == quota:
            return set()
        affected = previous.namespaces if previous else set()
        if previous:
            for namespace in affected:
                self._leave(previous, namespace)
            del self.accounts[key]
            self._shared.pop(key, None)
        if quota:
            account = self.accounts[key] = Account(quota)
            members = [key.namespace]
            if key.shared:
                self._shared[key] = account
                members = [name for name, namespace in self.namespaces.items() if quota.includes(name, namespace)]
            for namespace in members:
                self._join(account, namespace)
            affected.update(members)
        return affected

    def set_namespace(self, name: str, namespace: Namespace | None) -> set[str]:
        if self.namespaces.get(name) == namespace:
            return set()
        self.namespaces.pop(name, None)
        if namespace:
            self.namespaces[name] = namespace
        affected = {name}
        for account in self._shared.values():
            belongs = namespace is not None and account.quota.includes(name, namespace)
            if belongs and name not in account.used_in:
                self._join(account, name)
            elif not belongs and name in account.used_in:
                self._leave(account, name)
                affected |= account.namespaces  # They may use what this one no longer does.
        return affected

    def recount(self, account: Account) -> bool:
        """Add an account up afresh, and return whether it had drifted."""
        fresh = Account(account.quota, used_in={namespace: {} for namespace in account.used_in})
        for _, charge in self.covered(account):
            fresh.book(charge, 1)
        drifted = (account.used, account.used_in) != (fresh.used, fresh.used_in)
        account.used, account.used_in = fresh.used, fresh.used_in
        return drifted

    def _join(self, account: Account, namespace: str) -> None:
        account.used_in[namespace] = {}
        for charge in self.charges_in(namespace).values():
            if account.quota.covers(charge):
                account.book(charge, 1)
        self._set_accounts(namespace, [*self.accounts_in(namespace), account])

    def _leave(self, account: Account, namespace: str) -> None:
        quantity.add(account.used, account.used_in.pop(namespace), -1)
        self._set_accounts(namespace, [other for other in self.accounts_in(namespace) if other is not account])

    def _set_accounts(self, namespace: str, accounts: list[Account]) -> None:
        self._accounts_in[namespace] = sorted(accounts, key=lambda account: account.quota.key)
        self._keys_read[namespace] = frozenset().union(*(account.quota.keys_read for account in accounts))
        if not accounts:
            del self._accounts_in[namespace], self._keys_read[namespace]
