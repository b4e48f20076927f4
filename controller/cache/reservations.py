"""Writes that the controller has decided on, and whose outcome it has not seen. A restart can forget them all."""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

from podgate.controller.cache.demand import Demand
from podgate.controller.cache.pods import Pod
from podgate.controller.placement.clusters.cluster import Cluster
from podgate.core.constraints import Resolved
from podgate.core.frozen import Frozen
from podgate.core.groups import Run

DOUBT_SECONDS = 65
"""How long a write that got no answer may still land: the API server gives a request up after a minute."""

_NUMBERS = itertools.count()


@dataclass(eq=False)
class Reservation:
    """Quota that is taken for a pod, from the decision to release it until the watch shows what came of that.

    The release is guarded by the version of the pod that was judged. So once any other version is seen, the release
    has either happened or never can, and the reservation ends.
    """

    pod: Pod
    cluster: Cluster | None = None
    record: dict[str, str | None] = field(default_factory=dict)
    """What the pod was judged by."""
    surges: bool = False
    exempt: bool = False
    group_cutoff: float | None = None
    resolved: Resolved | None = None
    """The constraints that it was judged by, with its class as that was then."""
    batch: list["Reservation"] = field(default_factory=list)
    """Its whole group, until a dry run has shown that all can go. Till then, if one ends they all do."""
    in_doubt_until: float = 0
    """Until then a patch that was sent, and not turned down, may yet land."""
    unenforced: bool = False
    """Whether the webhook is not called in its namespace, so that it may have gated itself."""
    decided: float = 0
    """When. It goes on the pod as the time of its release."""
    decision: str | None = None
    """Why the pod gets that cluster."""
    demand: Demand | None = None
    """What it, or its group, asked for."""
    queued: bool = False
    """Whether it waits for its first try. Until then, a new version of the pod need not end it."""
    running_since: float | None = None
    """The release time that it takes over from the pod that it replaces."""
    borrowed: bool = False
    """Whether it starts on a loan."""
    number: int = field(default_factory=_NUMBERS.__next__, init=False)
    """Tells which of two was decided first."""

    @property
    def is_remote(self) -> bool:
        return self.cluster is not None and self.cluster.target.remote

    @property
    def run(self) -> Run | None:
        return self.demand.run if self.demand else None

    @property
    def protected(self) -> bool:
        """Each member of a group is, if one is."""
        return self.pod.protected or bool(self.demand and self.demand.protected)

    def outlives(self, previous: Pod, successor: Pod) -> bool:
        """Whether it stays when a pod's record is replaced.

        One that was never sent outlives an edit that leaves the cost and the group alone, or a pod that is edited
        often would never start. Whoever sends it must first check the rest of the edit.
        """
        if previous.version == successor.version:
            return True
        if not ((self.queued or self.batch) and previous.gated and successor.gated and successor.alive):
            return False
        return (previous.cost, previous.marker) == (successor.cost, successor.marker)


class RefusedRelease(NamedTuple):
    """The API server turned a pod's release down."""

    message: str
    times: int
    retry_at: float


class Growth(NamedTuple):
    """A resize that was allowed. The API server stores it only on top of `from_version`, or else asks again."""

    cost: Frozen[int]
    from_version: int
    expires: float
