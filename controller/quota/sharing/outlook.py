"""How the quotas' use will change: leaving pods will go, and preemptors will start."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from podgate.controller.quota.ledger import Account, Ledger
from podgate.controller.quota.quotas import Charge, QuotaKey, SharedClaim, count_pods
from podgate.core import quantity, sets
from podgate.core.quantity import Amounts


class _Change(NamedTuple):
    charge: Charge
    times: int
    quotas: tuple[QuotaKey, ...]
    seats: Sequence[tuple[str, Amounts]]


class Outlook:
    def __init__(self, ledger: Ledger) -> None:
        self.changes: dict[str, _Change] = {}
        """By the pod's UID."""
        self.on_nodes: dict[str, dict[str, int]] = {}
        """How the requests on each node will change."""
        self._ledger = ledger
        self._costs: defaultdict[QuotaKey, dict[str, int]] = defaultdict(dict)
        self._claims: defaultdict[QuotaKey, Counter[SharedClaim]] = defaultdict(Counter)

    def set(self, uid: str, charge: Charge | None, times: int = 0, seats: Sequence[tuple[str, Amounts]] = ()) -> None:
        """Record that a pod will come (1) or go (-1). Call it again when the quotas that cover the pod change."""
        if previous := self.changes.pop(uid, None):
            self._count(previous, -previous.times)
        if charge and times:
            quotas = tuple(account.quota.key for account in self._ledger.covering(charge))
            self._count(self.changes.setdefault(uid, _Change(charge, times, quotas, seats)), times)

    def of(self, account: Account) -> Account:
        """Return an account as it will be. It is a copy, in which further pods can be booked."""
        key = account.quota.key
        future = Account(account.quota, dict(account.used), defaultdict(dict), claims=dict(account.claims))
        quantity.add(future.used, self._costs.get(key, {}))
        for claim, pods in self._claims.get(key, Counter()).items():
            if count_pods(future.claims, [claim], pods):
                quantity.add(future.used, claim.cost, 1 if pods > 0 else -1)
        return future

    def _count(self, change: _Change, times: int) -> None:
        for node, requests in change.seats:
            quantity.add(self.on_nodes.setdefault(node, {}), requests, times)
            if not self.on_nodes[node]:
                del self.on_nodes[node]
        for key in change.quotas:
            quantity.add(self._costs[key], change.charge.cost, times)
            if not self._costs[key]:
                del self._costs[key]
            for claim in change.charge.shared_claims:
                sets.tally_in(self._claims, key, claim, times)
