"""Who uses how much of which quota. Whatever the order of calls, each account equals a recount of the charges."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from podgate.controller.quota.quotas import Charge, Quota, QuotaKey
from podgate.core import quantity


@dataclass(eq=False)
class Account:
    quota: Quota
    used: dict[str, int] = field(default_factory=dict)

    def free(self, resource: str) -> int:
        return self.quota.hard[resource] - self.used.get(resource, 0)


class Ledger:
    def __init__(self) -> None:
        self.accounts: dict[QuotaKey, Account] = {}
        self._accounts_in: defaultdict[str, dict[QuotaKey, Account]] = defaultdict(dict)
        self._charges_in: defaultdict[str, dict[str, Charge]] = defaultdict(dict)

    def accounts_in(self, namespace: str) -> Iterable[Account]:
        return self._accounts_in.get(namespace, {}).values()

    def covering(self, charge: Charge) -> list[Account]:
        return [account for account in self.accounts_in(charge.namespace) if account.quota.covers(charge)]

    def charge_of(self, namespace: str, uid: str) -> Charge:
        return self._charges_in[namespace][uid]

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
                    quantity.add(account.used, entry.cost, times)
        return True

    def set_quota(self, key: QuotaKey, quota: Quota | None) -> None:
        if quota is None:
            self.accounts.pop(key, None)
            self._accounts_in[key.namespace].pop(key, None)
            return
        account = self.accounts[key] = self._accounts_in[key.namespace][key] = Account(quota)
        for charge in self._charges_in.get(key.namespace, {}).values():
            if quota.covers(charge):
                quantity.add(account.used, charge.cost)
