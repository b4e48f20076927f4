"""Deployments' rolling updates. Their new pods may exceed a quota by its `surge`, since the old pods are due to go."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from podgate.api.raw import Json
from podgate.controller.quota.ledger import Account
from podgate.controller.quota.quotas import Charge
from podgate.core import owners
from podgate.core.signal import Signal

_DEPLOYMENT = ("apps/v1", "Deployment")

UNAVAILABLE = "a maxUnavailable that lets one more old pod go"
"""No number is sure to do. The Deployment may lack pods already, as after a preemption."""


def deadlock(deployment: str, fix: str) -> str:
    return (
        f"the rolling update of Deployment {deployment} is in a deadlock if its old pods must stay until this one is "
        f"ready: {fix}"
    )


class ReplicaSet(NamedTuple):
    deployment_uid: str
    deployment: str
    revision: int


def read_replica_set(metadata: Json) -> ReplicaSet | None:
    owner = owners.controller_of(metadata)
    revision = (metadata.get("annotations") or {}).get("deployment.kubernetes.io/revision", "")
    if owner and (owner["apiVersion"], owner["kind"]) == _DEPLOYMENT and revision.isdecimal() and len(revision) < 20:
        return ReplicaSet(owner["uid"], owner["name"], int(revision))
    return None


class RollingUpdates:
    def __init__(self) -> None:
        self._replica_sets: dict[str, ReplicaSet] = {}
        self._revisions: defaultdict[str, dict[str, int]] = defaultdict(dict)
        """The revision of each ReplicaSet, by the Deployment's UID and then its own."""
        self._running: defaultdict[str, dict[str, dict[str, Charge]]] = defaultdict(dict)
        """The charges of running pods, by namespace, ReplicaSet UID and pod UID."""
        self.changed = Signal[str]()
        """The UID of a ReplicaSet for which `rolling` may give another answer."""
        self._totals: dict[tuple[Account, str], tuple[Counter[str], Counter[str], int]] = {}
        """The cached results of `_add_up`."""

    def set_replica_set(self, uid: str, replica_set: ReplicaSet | None) -> bool:
        """Record a ReplicaSet, or with None its deletion, and return whether that is a change."""
        previous = self._replica_sets.pop(uid, None)
        if previous:
            del self._revisions[previous.deployment_uid][uid]
            if not self._revisions[previous.deployment_uid]:
                del self._revisions[previous.deployment_uid]
        if replica_set:
            self._replica_sets[uid] = replica_set
            self._revisions[replica_set.deployment_uid][uid] = replica_set.revision
        if previous != replica_set:
            self.changed.send(uid)
            self._note_change(previous, replica_set)
        return previous != replica_set

    def set_pod(self, namespace: str, replica_set: str, uid: str, charge: Charge | None) -> None:
        sets = self._running[namespace]
        had_pods = replica_set in sets
        self.forget_totals()
        if charge:
            sets.setdefault(replica_set, {})[uid] = charge
        elif sets.get(replica_set, {}).pop(uid, None) and not sets[replica_set]:
            del sets[replica_set]
        if not sets:
            del self._running[namespace]
        if had_pods != (replica_set in sets):
            self._note_change(self._replica_sets.get(replica_set))

    def forget_totals(self) -> None:
        """Drop the cached totals. Call it when the set of pods that a quota covers changes."""
        self._totals.clear()

    def deployment_of(self, uid: str) -> str | None:
        return self._replica_sets[uid].deployment if uid in self._replica_sets else None

    def rolling(self, namespace: str, uid: str) -> str | None:
        """Return the name of the Deployment, if this ReplicaSet is its newest and an older one still has pods."""
        replica_set = self._replica_sets.get(uid)
        if replica_set is None or self._is_old(uid):
            return None
        return replica_set.deployment if self._rolls(namespace, replica_set.deployment_uid) else None

    def old_pods(self, namespace: str, uid: str) -> Iterator[str]:
        """Yield the UIDs of the pods that this ReplicaSet is to replace in a rolling update."""
        if self.rolling(namespace, uid):
            for each in filter(self._is_old, self._revisions[self._replica_sets[uid].deployment_uid]):
                yield from self._running[namespace].get(each, ())

    def allowance(self, uid: str, account: Account, resource: str) -> int:
        """Return how far a ReplicaSet's new pods may exceed the cap: the `surge`, but at most what old pods will free.

        That way use returns to the cap. Another Deployment's old pods make room for its own new ones, so they count
        only as far as those have started.
        """
        if not (surge := account.quota.surge.get(resource, 0)):
            return 0
        if (account, resource) not in self._totals:
            self._totals[account, resource] = self._add_up(account, resource)
        old, started, all_started = self._totals[account, resource]
        own = self._replica_sets[uid].deployment_uid
        return min(surge, old[own] + all_started - started[own])

    def _add_up(self, account: Account, resource: str) -> tuple[Counter[str], Counter[str], int]:
        """Return three totals for the Deployments that are rolling.

        They are what each one's old pods use, how much of that its new pods have already replaced, and the sum of the
        latter.
        """
        old, new = Counter[str](), Counter[str]()
        for namespace in account.used_in:
            for each, charges in self._running.get(namespace, {}).items():
                if (known := self._replica_sets.get(each)) and self._rolls(namespace, known.deployment_uid):
                    used = sum(
                        charge.cost.get(resource, 0) for charge in filter(account.quota.covers, charges.values())
                    )
                    (old if self._is_old(each) else new)[known.deployment_uid] += used
        started = old & new
        return old, started, started.total()

    def _note_change(self, *replica_sets: ReplicaSet | None) -> None:
        self.forget_totals()
        for each in filter(None, replica_sets):
            for sibling in self._revisions.get(each.deployment_uid, ()):
                self.changed.send(sibling)

    def _rolls(self, namespace: str, deployment_uid: str) -> bool:
        running = self._running.get(namespace, {})
        return any(uid in running and self._is_old(uid) for uid in self._revisions[deployment_uid])

    def _is_old(self, uid: str) -> bool:
        known = self._replica_sets.get(uid)
        return known is not None and known.revision < max(self._revisions[known.deployment_uid].values())
