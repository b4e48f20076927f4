"""What a quota caps and which pods it covers."""

import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from podgate.api.quota import CLAIM_OBJECTS
from podgate.api.raw import Json, dig
from podgate.controller.quota import judged
from podgate.core import quantity, selectors
from podgate.core.caps import Caps
from podgate.core.caps import Namespace as Namespace
from podgate.core.caps import QuotaKey as QuotaKey
from podgate.core.frozen import EMPTY, Frozen, freeze
from podgate.core.quantity import Amounts


class SharedClaim(NamedTuple):
    """A ResourceClaim that several pods name. A quota counts it once, while it covers a released one of them."""

    uid: str
    cost: Frozen[int]


class Claims(NamedTuple):
    """What a pod's ResourceClaims mean for quota, beyond the cost of those that are its alone."""

    shared: tuple[SharedClaim, ...] = ()
    missing: str | None = None
    """For a waiting pod, which claim is not there yet and what to do."""


class Charge(NamedTuple):
    """What one pod uses, with all that decides which quotas it counts against."""

    namespace: str
    cost: Frozen[int]
    scopes: Frozen[str] = EMPTY
    labels: Frozen[str] = EMPTY
    cluster: str | None = None
    is_parent: bool = False
    """Whether it is the controller of a pod that waits."""
    claims: Claims | None = None
    """None for a pod that has no ResourceClaims."""

    @property
    def shared_claims(self) -> tuple[SharedClaim, ...]:
        return self.claims.shared if self.claims else ()

    @property
    def alone(self) -> "Charge":
        """The charge as it would be if no other pod had any of its claims."""
        return (
            self._replace(cost=freeze(with_claims(self.cost, self.shared_claims)), claims=None) if self.claims else self
        )


def with_claims(cost: Amounts, claims: Collection[SharedClaim]) -> Amounts:
    if not claims:
        return cost
    total = dict(cost)
    for claim in claims:
        quantity.add(total, claim.cost)
    return total


def count_pods(pods: dict[SharedClaim, int], claims: Iterable[SharedClaim], times: int) -> list[SharedClaim]:
    """Change the number of each claim's pods. Return those that now have pods and had none, or the reverse."""
    turned = []
    for claim in claims:
        before = pods.pop(claim, 0)
        if before + times:
            pods[claim] = before + times
        if not (before and before + times):
            turned.append(claim)
    return turned


@dataclass(frozen=True)
class Quota(Caps):
    counts_claims: bool = False
    """Whether its ResourceQuota bounds the number of ResourceClaims, so that a pod's claim may be refused."""

    def covers(self, charge: Charge) -> bool:
        """Whether a pod in one of this quota's namespaces counts against it."""
        return self.applies_in(charge.cluster) and self.selects(charge)

    def covers_the_same(self, other: "Quota") -> bool:
        amounts = replace(self, hard=other.hard, surge=other.surge, guaranteed=other.guaranteed)
        return replace(amounts, weight=other.weight, preemption=other.preemption) == other

    @functools.cached_property
    def keys_read(self) -> set[str]:
        """The labels and scopes that it selects on. A release records them, so that no edit takes a pod out of it."""
        return selectors.keys(self.pod_selector) | judged.scope_keys(selectors.keys(self.scope_selector))


def read(body: Json) -> Quota:
    return replace(Quota.read(body), counts_claims=CLAIM_OBJECTS in (dig(body, "spec", "hard") or ()))
