"""Rolling updates, whose replacement pods may use a quota's `surge` because those that they replace are due to go."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from podgate.api.raw import Json
from podgate.controller.quota.ledger import Account
from podgate.controller.quota.quotas import Charge
from podgate.core import owners


class ReplicaSet(NamedTuple):
    deployment_uid: str
    deployment: str
    revision: int


def read_replica_set(metadata: Json) -> ReplicaSet | None:
    owner = owners.controller_of(metadata)
    revision = (metadata.get("annotations") or {}).get("deployment.kubernetes.io/revision", "")
    if owner and owner["kind"] == "Deployment" and revision.isdecimal() and len(revision) < 20:
        return ReplicaSet(owner["uid"], owner["name"], int(revision))
    return None


class Rollouts:
    def __init__(self) -> None:
        self._replica_sets: dict[str, ReplicaSet] = {}
        self._revisions: defaultdict[str, dict[str, int]] = defaultdict(dict)
        """By Deployment, then ReplicaSet."""
        self._running: defaultdict[str, dict[str, dict[str, Charge]]] = defaultdict(dict)
        """By namespace, ReplicaSet and pod."""

    def set_replica_set(self, uid: str, replica_set: ReplicaSet | None) -> bool:
        """Return whether that is a change."""
        previous = self._replica_sets.pop(uid, None)
        if previous:
            del self._revisions[previous.deployment_uid][uid]
            if not self._revisions[previous.deployment_uid]:
                del self._revisions[previous.deployment_uid]
        if replica_set:
            self._replica_sets[uid] = replica_set
            self._revisions[replica_set.deployment_uid][uid] = replica_set.revision
        return previous != replica_set

    def set_pod(self, namespace: str, replica_set: str, uid: str, charge: Charge | None) -> None:
        sets = self._running[namespace]
        if charge:
            sets.setdefault(replica_set, {})[uid] = charge
        elif sets.get(replica_set, {}).pop(uid, None) and not sets[replica_set]:
            del sets[replica_set]
        if not sets:
            del self._running[namespace]

    def rolling(self, namespace: str, uid: str) -> str | None:
        """Return the name of the Deployment, if this ReplicaSet is its newest and an older one still has pods."""
        replica_set = self._replica_sets.get(uid)
        if replica_set is None or self._is_old(uid):
            return None
        siblings = self._revisions[replica_set.deployment_uid]
        running = self._running.get(namespace, {})
        return replica_set.deployment if any(other in running and self._is_old(other) for other in siblings) else None

    def allowance(self, account: Account, resource: str) -> int:
        """Return the surge, but no more than the outgoing pods will give back, so that use returns to the cap."""
        surge, outgoing = account.quota.surge.get(resource, 0), 0
        for charge in self._outgoing(account) if surge else ():
            outgoing += charge.cost.get(resource, 0)
            if outgoing >= surge:
                break
        return min(surge, outgoing)

    def _outgoing(self, account: Account) -> Iterator[Charge]:
        for namespace in account.used_in:
            for uid, charges in self._running.get(namespace, {}).items():
                if self._is_old(uid):
                    yield from filter(account.quota.covers, charges.values())

    def _is_old(self, uid: str) -> bool:
        known = self._replica_sets.get(uid)
        return known is not None and known.revision < max(self._revisions[known.deployment_uid].values())
