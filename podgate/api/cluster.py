"""TargetCluster: a place where pods can be sent."""

from typing import Literal

from pydantic import Field

from podgate.api.base import Model
from podgate.api.common import LabelKey, LabelMap, LabelSelector, LabelValue, Status


class Taint(Model):
    key: LabelKey
    """What a toleration must name."""
    value: LabelValue | None = None
    """What a toleration with the operator Equal must also name."""
    effect: Literal["NoSchedule", "NoExecute"]
    """NoSchedule and NoExecute keep out new pods that do not tolerate the taint."""


class TargetClusterSpec(Model):
    node_selector: LabelMap
    """The labels of this cluster's nodes. A pod placed here gets them in its own nodeSelector."""
    namespace_selector: LabelSelector | None = None
    """The namespaces that may place pods here. Absent means all."""
    taints: list[Taint] | None = Field(None, max_length=64)
    """Taints that a pod's cluster-level tolerations must tolerate."""


class TargetClusterStatus(Status):
    ready_nodes: str | None = None
    """Ready nodes out of all, for `kubectl get`."""
    allocatable: dict[str, str] | None = None
    """What the nodes offer together."""
    requested: dict[str, str] | None = None
    """What the pods on those nodes, or on their way there, request."""
    placed_pods: int | None = None
    """How many unfinished pods podgate has placed here."""
