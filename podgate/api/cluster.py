"""TargetCluster: a place where pods can be sent."""

from typing import Literal

from pydantic import Field

from podgate.api.base import Model
from podgate.api.common import LabelKey, LabelMap, LabelSelector, LabelValue, Status
from podgate.api.scheduling import Toleration

INHERITED_NODE_LABELS = (
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
    "kubernetes.io/arch",
    "kubernetes.io/os",
)


class Taint(Model):
    key: LabelKey
    """What a toleration must name."""
    value: LabelValue | None = None
    """What a toleration with the operator Equal must also name."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    """NoSchedule and NoExecute keep out new pods that do not tolerate the taint. PreferNoSchedule only lowers
    the cluster's score for them."""


class TargetClusterSpec(Model):
    node_selector: LabelMap
    """The labels of this cluster's nodes. A pod placed here gets them in its own nodeSelector."""
    namespace_selector: LabelSelector | None = None
    """The namespaces that may place pods here. Absent means all."""
    taints: list[Taint] | None = Field(None, max_length=64)
    """Taints that a pod's cluster-level tolerations must tolerate."""
    unschedulable: bool = False
    """Cordon the cluster: it takes no new pods, and those that run there stay."""
    cluster_id: str | None = Field(None, alias="clusterID", max_length=253)
    """The ID that the cluster must report, or nothing is placed there. Absent means the first one seen."""
    inherited_node_labels: list[LabelKey] = Field(list(INHERITED_NODE_LABELS), max_length=32)
    """Node labels that become the cluster's own where all its nodes agree, unless metadata.labels sets them."""
    serverless: bool = False
    """The cluster makes room for each pod, so it has no nodes to check."""
    grows_from_zero: bool = False
    """An autoscaler adds nodes for pending pods, so the cluster is tried even if no present node could take one."""
    tolerations: list[Toleration] | None = Field(None, max_length=32)
    """Tolerations that a pod placed here gets, such as those for the taint of another tool's virtual node."""


class TargetClusterStatus(Status):
    ready_nodes: str | None = None
    """Ready nodes out of all, for `kubectl get`."""
    allocatable: dict[str, str] | None = None
    """What the nodes offer together."""
    requested: dict[str, str] | None = None
    """What the pods on those nodes, or on their way there, request."""
    placed_pods: int | None = None
    """How many unfinished pods podgate has placed here."""
