"""The two results of evaluating a gated pod: `Admit` and `Wait`. Waiting is a result, not an error."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from podgate.api.names import Reason
from podgate.controller.quota.cause import Cause
from podgate.controller.quota.fit import Shortfall
from podgate.controller.quota.quotas import QuotaKey
from podgate.core import unstated, words

Needs = tuple[tuple[QuotaKey, str, int], ...]
"""What a pod would take of its quotas, as (quota, resource, amount)."""


@dataclass(frozen=True)
class Admit:
    cluster: str | None = None
    surges: bool = False
    decision: str | None = None
    """Why that cluster was chosen, for the PodBinding's status."""


@dataclass(frozen=True)
class Wait:
    reason: Reason
    details: str = ""
    shortfalls: tuple[Shortfall, ...] = ()
    contended: tuple[Shortfall, ...] = ()
    """The shortfalls that freed room would fix, in the best cluster. A hold keeps room for these."""
    unstated_in: QuotaKey | None = None
    """The quota that caps a resource for which the pod states no amount, or devices whose number is not known yet."""
    needs: tuple[Needs, ...] = ()
    """What it would take of its quotas, in each cluster that could have it. Any one of them must fit."""
    ranked: bool = False
    """Whether clusters were looked at, so that a change to them may change the answer."""
    summary: str | None = None
    """Replaces `details` in `event_key` where they count progress, so that each step makes no new Event."""
    unstated: frozenset[str] = frozenset()
    """The resources that `unstated_in` caps, and that some container does not state."""
    retry_at: float = math.inf
    """When the answer may change with no event, as when a pod's minimum run ends."""
    cause: Cause = Cause.OTHER
    """For a pod that may evict, what is in its way."""

    @property
    def message(self) -> str:
        parts = [words.some([shortfall.show() for shortfall in self.shortfalls], 10, "; "), self.details]
        return words.printable(f"{self.reason}: {'; '.join(filter(None, parts))}")

    @property
    def dedup_key(self) -> object:
        """The message without the figures that change at every release.

        A pod's condition is written again only if this changes.
        """
        return self.reason, self.details, tuple(shortfall.dedup_key for shortfall in self.shortfalls)

    @property
    def event_key(self) -> object:
        """A pod gets another Event only if this changes."""
        return (self.reason, self.summary) if self.summary else self.dedup_key

    def blames(self, quota: QuotaKey) -> bool:
        return quota in self._blamed

    @cached_property
    def _blamed(self) -> frozenset[QuotaKey | None]:
        return frozenset((self.unstated_in, *(shortfall.quota for shortfall in self.shortfalls)))


def unstated_wait(quota: QuotaKey, resources: Iterable[str]) -> Wait:
    """A lane's pods may differ in their containers' names, so `scheduler.never_fits` adds those for each pod."""
    capped = frozenset(resources)
    details = unstated.message(quota, capped, ["a container of this pod"])
    return Wait(Reason.EXCEEDS_QUOTA, details, unstated_in=quota, unstated=capped)
