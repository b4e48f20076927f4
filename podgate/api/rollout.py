"""The parts of a PlacementClass that say how its changes reach running pods, and how far they have got."""

from typing import Annotated, Literal

from pydantic import Field, WithJsonSchema

from podgate.api.base import Model, rules
from podgate.api.common import ObjectName

MOST_PODS_LISTED = 20
MOST_LINES_LISTED = 200

LineState = Literal["Complete", "Progressing", "Halted", "Pinned", "UnknownRevision"]

Budget = Annotated[
    int | str,
    WithJsonSchema(
        {
            "x-kubernetes-int-or-string": True,
            **rules(
                (
                    "type(self) == int ? self >= 1 : self.matches('^(100|[1-9][0-9]?)%$')",
                    "write a number of pods from 1, or a share from 1% to 100%",
                )
            ),
        }
    ),
]


class ResourceRollout(Model):
    strategy: Literal["Immediate", "Staged"] = "Immediate"
    """Immediate gives all remote clusters a change at once. Staged gives it to one after another, for as long as the
    updated pods stay Ready."""
    order: list[ObjectName] | None = Field(None, max_length=256)
    """The clusters that go first in a staged rollout. The others follow by name."""
    soak_seconds: int = Field(120, ge=1)
    """How long a cluster's pods must stay Ready before the next cluster gets the change."""


class Rollout(Model):
    evict: bool = False
    """Evict running pods whose cluster is no longer allowed or is Leaving, so that their owners replace them."""
    max_unavailable: Budget = "25%"
    """How many of each workload's pods may be unavailable meanwhile. A share is rounded down, but is at least 1."""
    resources: ResourceRollout = ResourceRollout()
    """How changes to ConfigMaps and Secrets reach their copies in remote clusters."""


class UnscheduledPod(Model):
    namespace: str
    """The pod's namespace."""
    name: str
    """The pod's name."""
    cluster: str
    """Where it runs."""
    message: str
    """Why it is no longer wanted there."""
    stays: str | None = None
    """Why podgate will never evict it."""


class ClusterRevision(Model):
    name: str
    """A remote cluster."""
    revision: int
    """The resource revision that it is given."""


class ResourceLine(Model):
    namespace: str
    """Whose ConfigMaps and Secrets these are."""
    state: LineState
    """Complete and Pinned mean that every cluster has the latest revision, or the pinned one."""
    message: str
    """Where the rollout is, and what it waits for or what stopped it."""
    latest_revision: int | None = None
    """The revision that the live objects made last."""
    pinned_revision: int | None = None
    """The revision that spec.pinnedResourceRevisions asks for."""
    clusters: list[ClusterRevision] | None = None
    """The remote clusters that have pods which use these objects."""
