"""Who uses how much of which quota. Whatever the order of calls, each account equals a recount of the charges."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field

from podgate.api.raw import Labels
from podgate.controller.quota.kept import Contender, KeptRoom
from podgate.controller.quota.preemptors import PreemptorsRoom
from podgate.controller.quota.quotas import Charge, Namespace, Quota, QuotaKey, SharedClaim, count_pods, with_claims
from podgate.core import quantity, sets
from podgate.core.quantity import Amounts
from podgate.core.signal import Signal

_SUMS = ("used", "used_in", "used_by_parents", "claims", "claims_of_parents")
"""The fields of an account that follow from its pods' charges."""


@dataclass(eq=False)
class Account:
    quota: Quota
    used: dict[str, int] = field(default_factory=dict)
    used_in: MutableMapping[str, dict[str, int]] = field(default_factory=dict)
    """The use by namespace, with an entry for each namespace that the quota covers."""
    kept: dict[str | None, dict[str, KeptRoom]] = field(default_factory=dict)
    """The holds, by the namespace that they bind (None for all), and then by holder."""
    replacements: dict[str, KeptRoom] = field(default_factory=dict)
    """The room that is kept for workloads' replacement pods, by holder. It binds all other pods."""
    kept_for_replacements: dict[str, int] = field(default_factory=dict)
    """The sum of that."""
    kept_under_cover: dict[str, int] = field(default_factory=dict)
    """The part of it that a guarantee would cover. The rest binds no pod that has a cover."""
    preemptors: dict[str, KeptRoom] = field(default_factory=dict)
    """The room that is kept for preemptors, by holder: what each needs beyond what its victims have yet to free."""
    kept_for_preemptors: dict[str, int] = field(default_factory=dict)
    among_preemptors: PreemptorsRoom | None = None
    used_by_parents: dict[str, int] = field(default_factory=dict)
    """The part of `used` that is for pods which are the controller of a waiting pod."""
    unreadable: int = 0
    """How many of its namespaces have a running pod whose cost is unknown."""
    holds_paused: bool = False
    """Whether a hold has just run out, so that no other may begin yet."""
    claims: dict[SharedClaim, int] = field(default_factory=dict)
    """The shared claims that `used` includes, each with the number of its pods."""
    claims_of_parents: dict[SharedClaim, int] = field(default_factory=dict)
    """The same for `used_by_parents`."""

    @property
    def namespaces(self) -> set[str]:
        return set(self.used_in)

    def kept_rooms(self, namespace: str | None = None) -> list[KeptRoom]:
        """Return the room that is kept from a namespace, or with None all kept room, in the order of its holders."""
        scopes = (None, namespace) if namespace else self.kept
        rooms = (room for scope in scopes for room in self.kept.get(scope, {}).values())
        holds = sorted(rooms, key=lambda room: room.contender.precedence)
        return [*self.preemptors.values(), *self.replacements.values(), *holds]

    def add_room(self, room: KeptRoom) -> None:
        if room.reason == "Replacement":
            self.replacements[room.holder] = room
            self._count_room(room, 1)
        elif room.reason == "Preemption":
            self.preemptors[room.holder] = room
            self._count_room(room, 1)
        else:
            self.kept.setdefault(_scope(room), {})[room.holder] = room

    def remove_room(self, room: KeptRoom) -> None:
        if self.replacements.pop(room.holder, None) or self.preemptors.pop(room.holder, None):
            self._count_room(room, -1)
        elif self.kept.get(_scope(room), {}).pop(room.holder, None) and not self.kept[_scope(room)]:
            del self.kept[_scope(room)]

    def _count_room(self, room: KeptRoom, times: int) -> None:
        amounts, is_replacement = room.amounts[self.quota.key], room.reason == "Replacement"
        quantity.add(self.kept_for_replacements if is_replacement else self.kept_for_preemptors, amounts, times)
        if is_replacement and room.contender.cover:
            quantity.add(self.kept_under_cover, amounts, times)
        if not is_replacement:
            self.among_preemptors = self.among_preemptors or PreemptorsRoom()
            self.among_preemptors.count(room.contender, amounts, times)

    def available(self, resource: str, contender: Contender | None = None, used: Amounts | None = None) -> int:
        """Return `hard` minus the use, minus the room that is kept from `contender`. It is negative above the cap.

        `used` replaces the real use, to ask what would be left if only some of the pods ran.
        """
        free = self.quota.hard[resource] - (self.used if used is None else used).get(resource, 0)
        # While a pod's cost is unknown nothing is free, or that pod could evade the cap.
        if free <= 0 or self.unreadable:
            return min(free, 0)
        if contender is None:
            return free
        left = free - self._kept_for_preemptors(contender, resource) if self.preemptors else free
        own = 0
        if contender.replaces:  # No hold takes from that, and a preemptor does only if it is a loan.
            own = min(self._kept_for(contender, resource), free if contender.cover else left)
        if self.replacements:
            left -= self.kept_for_others(contender, resource)
        for amount in self._kept_from(contender, resource) if self.kept else ():
            if (left := left - amount) <= 0:
                break
        return max(own, left, 0)

    def alone(self, namespace: str) -> "Account":
        """Return the account as it would be if no other namespace had any pod, running or waiting."""
        rooms = {
            room.holder: room
            for scope in (None, namespace)
            for room in self.kept.get(scope, {}).values()
            if room.contender.namespace == namespace
        }
        return Account(self.quota, self.used_in.get(namespace, {}), kept={namespace: rooms}, unreadable=self.unreadable)

    def may_keep(self, contender: Contender, resource: str) -> bool:
        """Whether `contender` may have some of the resource kept: no pod ahead of it has any kept.

        `has_parent` lets a pod use kept room, but is ignored here.
        """
        return not (self.holds_paused or (self.kept and self.is_held(contender._replace(has_parent=False), resource)))

    def is_held(self, contender: Contender, resource: str) -> bool:
        """Whether a hold keeps some of the resource from `contender`."""
        return any(self._kept_from(contender, resource))

    def awaits_preemptor(self, resource: str) -> bool:
        return any(resource in room.amounts[self.quota.key] for room in self.preemptors.values())

    def kept_for_others(self, contender: Contender, resource: str) -> int:
        """Return how much is kept from the contender for the replacements of other workloads."""
        if contender.cover:
            return self.kept_under_cover.get(resource, 0) - self._kept_for(contender, resource, only_covered=True)
        return self.kept_for_replacements.get(resource, 0) - self._kept_for(contender, resource)

    def _kept_for(self, contender: Contender, resource: str, *, only_covered: bool = False) -> int:
        rooms = filter(None, map(self.replacements.get, contender.replaces))
        counted = (room for room in rooms if room.contender.cover or not only_covered)
        return sum(room.amounts[self.quota.key].get(resource, 0) for room in counted)

    def _kept_for_preemptors(self, contender: Contender, resource: str) -> int:
        if contender.stage is None:
            return self.kept_for_preemptors.get(resource, 0)
        return self.among_preemptors.kept_from(contender, resource) if self.among_preemptors else 0

    def _kept_from(self, contender: Contender, resource: str) -> Iterator[int]:
        rooms = (room for scope in (None, contender.namespace) for room in self.kept.get(scope, {}).values())
        return (room.amounts[self.quota.key].get(resource, 0) for room in rooms if room.binds(contender))

    def share(self, namespace: str) -> float:
        """Return the namespace's dominant share: the largest part that it uses of any cap."""
        used = self.used_in.get(namespace, {})
        return max((used.get(resource, 0) / hard for resource, hard in self.quota.hard.items() if hard), default=0)

    def added_by(self, cost: Amounts, claims: Iterable[SharedClaim]) -> dict[str, int]:
        """Return how much more of each capped resource would be used with pods of this cost and these claims."""
        whole = with_claims(cost, [claim for claim in claims if claim not in self.claims])
        return {resource: amount for resource, amount in whole.items() if amount > 0 and resource in self.quota.hard}

    def book(self, charge: Charge, times: int) -> Sequence[SharedClaim]:
        """Add a pod, or with -1 take it off. Return the shared claims of which it is the first pod, or the last."""
        cost: Amounts = charge.cost
        turned: Sequence[SharedClaim] = ()
        if charge.claims:
            turned = count_pods(self.claims, charge.claims.shared, times)
            cost = with_claims(cost, turned)
        quantity.add(self.used, cost, times)
        quantity.add(self.used_in[charge.namespace], cost, times)
        if charge.is_parent:
            of_parents = count_pods(self.claims_of_parents, charge.shared_claims, times)
            quantity.add(self.used_by_parents, with_claims(charge.cost, of_parents), times)
        return turned


class Ledger:
    """An `Account` for each quota, and the charge of each released pod.

    `set_quota` and `set_namespace` return the namespaces whose pods they affect.
    """

    def __init__(self) -> None:
        self.accounts: dict[QuotaKey, Account] = {}
        self.namespaces: dict[str, Namespace] = {}
        self.unreadable: defaultdict[str, set[str]] = defaultdict(set)
        """The released pods whose cost is unknown, by namespace."""
        self.kept: dict[str, KeptRoom] = {}
        """The kept room, by holder."""
        self.sharing: dict[QuotaKey, Account] = {}
        """The accounts of the quotas that have a guarantee, a weight or `preemption`."""
        self.claim_changed = Signal[str]()
        """The UID of a shared claim that some account has begun or ceased to count. Its waiters' needs change."""
        self.booked = Signal[tuple[Charge, int]]()
        """A pod's charge that has been added, with 1, or taken off, with -1."""
        self._shared: dict[QuotaKey, Account] = {}
        self._accounts_in: defaultdict[str, list[Account]] = defaultdict(list)
        self._charges_in: defaultdict[str, dict[str, Charge]] = defaultdict(dict)
        self._keys_read: dict[str, frozenset[str]] = {}
        self._shares: dict[str, float] = {}
        """Each namespace's dominant share.

        It is cached until its use or its quotas change, since a namespace can be under hundreds of quotas.
        """

    def labels_of(self, namespace: str) -> Labels:
        known = self.namespaces.get(namespace)
        return known.labels if known else {}

    def accounts_in(self, namespace: str) -> Iterable[Account]:
        return self._accounts_in.get(namespace, ())

    def charges_in(self, namespace: str) -> Mapping[str, Charge]:
        """Return the charges of a namespace's pods, by UID."""
        return self._charges_in.get(namespace, {})

    def covering(self, charge: Charge) -> list[Account]:
        return [account for account in self.accounts_in(charge.namespace) if account.quota.covers(charge)]

    def covered(self, account: Account) -> Iterator[tuple[str, Charge]]:
        for namespace in account.used_in:
            yield from (
                (uid, charge) for uid, charge in self.charges_in(namespace).items() if account.quota.covers(charge)
            )

    def share(self, namespace: str) -> float:
        if namespace in self._charges_in and namespace not in self._shares:
            self._shares[namespace] = dominant_share(self.accounts_in(namespace), namespace)
        return self._shares.get(namespace, 0)

    def keys_read(self, namespace: str) -> frozenset[str]:
        return self._keys_read.get(namespace, frozenset())

    def set_unreadable(self, namespace: str, uid: str, unreadable: bool) -> bool:
        """Record whether a released pod's cost is unknown, and return whether that is a change."""
        if unreadable == (uid in self.unreadable.get(namespace, ())):
            return False
        before = namespace in self.unreadable
        if unreadable:
            self.unreadable[namespace].add(uid)
        else:
            sets.discard(self.unreadable, namespace, uid)
        for account in self.accounts_in(namespace):
            account.unreadable += (namespace in self.unreadable) - before
        return True

    def keep(self, holder: str, room: KeptRoom | None) -> None:
        """Replace the room that is kept for a holder."""
        if previous := self.kept.pop(holder, None):
            for account in filter(None, map(self.accounts.get, previous.amounts)):
                account.remove_room(previous)
        if room:
            self.kept[holder] = room
            for account in filter(None, map(self.accounts.get, room.amounts)):
                account.add_room(room)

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
        self._shares.pop(namespace, None)
        for entry, times in ((previous, -1), (charge, 1)):
            if entry:
                self.booked.send((entry, times))
                for account in self.covering(entry):
                    for claim in account.book(entry, times):
                        self.claim_changed.send(claim.uid)
        return True

    def set_quota(self, key: QuotaKey, quota: Quota | None) -> set[str]:
        previous = self.accounts.get(key)
        if (previous and previous.quota) == quota:
            return set()
        affected = previous.namespaces if previous else set()
        self.sharing.pop(key, None)
        if previous and quota and previous.quota.covers_the_same(quota):
            previous.quota = quota  # Its pods need not be added up again.
            self._note_sharing(previous)
            for namespace in affected:
                self._shares.pop(namespace, None)
            return affected
        if previous:
            for namespace in affected:
                self._leave(previous, namespace)
            del self.accounts[key]
            self._shared.pop(key, None)
        if quota:
            account = self.accounts[key] = Account(quota)
            self._note_sharing(account)
            for room in self.kept.values():
                if key in room.amounts:
                    account.add_room(room)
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
                affected |= account.namespaces  # The other namespaces can use what this one has freed.
        return affected

    def recount(self, account: Account) -> bool:
        """Add an account up afresh, and return whether it had drifted."""
        fresh = Account(account.quota, used_in={namespace: {} for namespace in account.used_in})
        for _, charge in self.covered(account):
            fresh.book(charge, 1)
        if drifted := any(getattr(account, name) != getattr(fresh, name) for name in _SUMS):
            for name in _SUMS:
                setattr(account, name, getattr(fresh, name))
            self._shares.clear()
        return drifted

    def _note_sharing(self, account: Account) -> None:
        if account.quota.is_team or account.quota.preemption:
            self.sharing[account.quota.key] = account

    def _join(self, account: Account, namespace: str) -> None:
        account.used_in[namespace] = {}
        self._count_namespace(account, namespace, 1)
        bisect.insort(self._accounts_in[namespace], account, key=lambda each: each.quota.key)
        if account.quota.keys_read:
            self._keys_read[namespace] = self.keys_read(namespace) | account.quota.keys_read

    def _leave(self, account: Account, namespace: str) -> None:
        self._count_namespace(account, namespace, -1)
        quantity.add(account.used, account.used_in.pop(namespace), -1)  # Nothing, unless it had drifted.
        others = self._accounts_in[namespace]
        others.remove(account)
        if account.quota.keys_read:
            self._keys_read[namespace] = frozenset().union(*(each.quota.keys_read for each in others))
        if not others:
            del self._accounts_in[namespace]
            self._keys_read.pop(namespace, None)

    def _count_namespace(self, account: Account, namespace: str, times: int) -> None:
        self._shares.pop(namespace, None)
        account.unreadable += times * (namespace in self.unreadable)
        for charge in self.charges_in(namespace).values():
            if account.quota.covers(charge):
                account.book(charge, times)


def dominant_share(accounts: Iterable[Account], namespace: str) -> float:
    """Return the largest part that a namespace uses of any cap of the shared quotas among these."""
    return max((each.share(namespace) for each in accounts if each.quota.key.shared), default=0)


def _scope(room: KeptRoom) -> str | None:
    return None if room.binds_other_namespaces else room.contender.namespace
