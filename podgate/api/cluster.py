"""TargetCluster: a place where pods can be sent."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from podgate.api.base import Model, rules
from podgate.api.common import LabelKey, LabelMap, LabelSelector, LabelValue, ObjectName, Status, Timestamp
from podgate.api.scheduling import Toleration

INHERITED_NODE_LABELS = (
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
    "kubernetes.io/arch",
    "kubernetes.io/os",
)
MOST_NODES_LISTED = 50

AdmissionStatus = Literal["NotClustered", "Joining", "Joined", "Leaving"]
Followed = Literal["Services", "NetworkPolicies", "Ingresses"]
ExposedType = Literal["NodePort", "LoadBalancer"]


class Taint(Model):
    key: LabelKey
    """What a toleration must name."""
    value: LabelValue | None = None
    """What a toleration with the operator Equal must also name, or the integer that Gt and Lt compare."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    """NoSchedule and NoExecute keep out new pods that do not tolerate the taint. PreferNoSchedule only lowers
    the cluster's score for them."""


class SecretKey(Model):
    name: ObjectName
    """A Secret in podgate-system."""
    key: str = Field("kubeconfig", max_length=253)
    """The key that holds the kubeconfig."""


NameMap = Annotated[dict[str, ObjectName], Field(max_length=1024)]


class TargetClusterSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "has(self.nodeSelector) || has(self.kubeconfigSecretRef) || self.serverless",
                "say which nodes are this cluster's, in spec.nodeSelector, or name a remote one in kubeconfigSecretRef",
            ),
            (
                "!has(self.nodeSelector) || !has(self.kubeconfigSecretRef)",
                "a cluster is local or remote; drop nodeSelector or kubeconfigSecretRef",
            ),
            (
                "has(self.kubeconfigSecretRef) == has(oldSelf.kubeconfigSecretRef)",
                "a cluster cannot change between local and remote; delete it and create it again",
            ),
        )
    )

    node_selector: LabelMap | None = None
    """The labels of a local cluster's nodes. A pod placed here gets them in its own nodeSelector. Only a serverless
    one may leave it out."""
    kubeconfig_secret_ref: SecretKey | None = None
    """How to reach a remote cluster."""
    namespace_selector: LabelSelector | None = None
    """The namespaces that may place pods here. Absent means all for a local cluster, and none for a remote one."""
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
    wait_for_room: bool = False
    """Take no pod while there is no room for it, so that it stays gated and goes to whichever cluster has room first.
    With growsFromZero, take one pod of each kind beyond the room, for the autoscaler to act on."""
    tolerations: list[Toleration] | None = Field(None, max_length=32)
    """Tolerations that a pod placed here gets, such as those for the taint of another tool's virtual node."""
    scheduling_timeout_seconds: int = Field(60, ge=1)
    """How long a remote cluster has to bind a pod before the next cluster is tried."""
    namespaces: NameMap | None = None
    """For a remote cluster, the namespace there for each namespace here. Any other keeps its name."""
    create_namespaces: bool = False
    """For a remote cluster, make a pod's namespace there if it is missing. podgate never deletes one."""
    service_accounts: NameMap | None = None
    """For a remote cluster, the service account there for each namespace/name here. Any other pod runs as default,
    with no token."""
    priority_classes: NameMap | None = None
    """For a remote cluster, the priority class there for each one here. Any other pod gets the target's default."""
    follow: list[Followed] | None = Field(None, max_length=3)
    """For a remote cluster, what is kept there under its own name: the Services and NetworkPolicies that select a pod
    which runs there, and the Ingresses that use such Services."""
    allowed_service_types: list[ExposedType] | None = Field(None, max_length=2)
    """The types beyond ClusterIP that a Service keeps when it follows. Any other becomes a ClusterIP Service there."""
    routable_pod_ips: bool = Field(False, alias="routablePodIPs")
    """The remote cluster's pod IPs can be reached from here, so pods show theirs and Services send traffic there."""
    failover_after_seconds: int | None = Field(None, ge=1)
    """Fail the pods of a remote cluster that has been unreachable for this long, so that their owners replace them.
    They may still be running there. Absent means never."""
    abandon: bool = False
    """Give a remote cluster up now: its pods fail, and deleting it no longer waits for it to answer."""


class NodeMembership(Model):
    name: str
    """The node's name."""
    admission_status: AdmissionStatus
    """Joining until it is first Ready, then Joined even if it fails. Leaving while it is cordoned or being deleted.
    NotClustered while the cluster reports the wrong ID."""
    never_ready: bool | None = None
    """True until podgate has seen the node Ready."""


class NodeCounts(Model):
    total: int
    """All the cluster's nodes."""
    not_clustered: int
    """Those that are NotClustered."""
    joining: int
    """Those that are Joining."""
    joined: int
    """Those that are Joined."""
    leaving: int
    """Those that are Leaving."""


class TargetClusterStatus(Status):
    cluster_id: str | None = Field(None, alias="clusterID")
    """What the cluster reports: its ClusterProperty if it has one, else the UID of kube-system."""
    pinned_cluster_id: str | None = Field(None, alias="pinnedClusterID")
    """The first ID seen, which the cluster must go on reporting while spec.clusterID is absent."""
    version: str | None = None
    """A remote cluster's version of Kubernetes."""
    kubeconfig_secret_version: str | None = None
    """The resourceVersion of the kubeconfig's Secret with which a remote cluster was last read. `podgate join --rotate`
    waits for it."""
    admission_status: AdmissionStatus | None = None
    """Membership, apart from health. NotClustered with no nodes or the wrong ID, Joining until a node has been Ready,
    then Joined. Leaving while it is cordoned or being deleted."""
    nodes: list[NodeMembership] | None = Field(None, max_length=MOST_NODES_LISTED)
    """Up to 50 of its nodes, those that are not Joined first."""
    node_counts: NodeCounts | None = None
    """How many nodes have each admissionStatus."""
    nodes_known_until: Timestamp | None = None
    """Every node created by this time has been Ready, unless nodes says otherwise. podgate reads it at a restart."""
    inherited_labels: dict[str, str] | None = None
    """The labels that the cluster has taken over from its nodes."""
    ready_nodes: str | None = None
    """Ready nodes out of all, for `kubectl get`."""
    allocatable: dict[str, str] | None = None
    """What the nodes offer together."""
    requested: dict[str, str] | None = None
    """What the pods on those nodes, or on their way there, request."""
    placed_pods: int | None = None
    """How many unfinished pods podgate has placed here."""
