"""PodBinding: where one pod was placed, and why. podgate writes it; everyone else reads it."""

from typing import Literal

from pydantic import Field

from podgate.api.base import Model
from podgate.api.common import Status, Timestamp

MOST_ATTEMPTS_LISTED = 10

BindingState = Literal["Scheduled", "Bound", "Unscheduled"]


class PodBindingSpec(Model):
    pod_uid: str = Field(alias="podUID")
    """The pod that this is about."""
    target_cluster: str
    """The cluster that was chosen for it."""
    state: BindingState
    """Scheduled once the cluster is chosen, Bound once the pod has a node there, and Unscheduled when it is no longer
    wanted there."""
    policy_revision: int | None = None
    """The revision of the pod's class that placed it."""
    resource_revision: int | None = None
    """The revision of the ConfigMaps and Secrets that it runs with, in a remote cluster."""


class Delegate(Model):
    attempt: int
    """Which of the pod's tries at a remote cluster this is, from 1."""
    namespace: str
    """Its namespace in the target."""
    name: str
    """Its name in the target."""
    since: Timestamp
    """When the attempt began."""
    uid: str | None = None
    """Its UID. It stays behind a gate until this is recorded, so without one it has never run."""
    cluster_id: str | None = Field(None, alias="clusterID")
    """The ID of the cluster that holds it."""
    withdrawn: str | None = None
    """Why the attempt was given up. It is set only once the delegate can never run."""


class Attempt(Model):
    cluster: str
    """The cluster that was tried."""
    message: str
    """Why it did not take the pod, in its own words."""
    time: Timestamp
    """When the attempt was given up."""


class PodBindingStatus(Status):
    decision: str | None = None
    """Why this cluster was chosen."""
    delegate: Delegate | None = None
    """The pod that runs in this one's place, in a remote cluster."""
    attempts: list[Attempt] | None = Field(None, max_length=MOST_ATTEMPTS_LISTED)
    """The last attempts that failed, oldest first."""
