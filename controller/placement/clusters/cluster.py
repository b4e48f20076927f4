"""One TargetCluster and its nodes, as placement sees them."""

from collections import Counter
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from podgate.api import names
from podgate.api.cluster import INHERITED_NODE_LABELS
from podgate.api.raw import Json, Labels, dig
from podgate.core import fields, nodes, quantity, selectors, times
from podgate.core.frozen import Frozen, freeze

NODE_NAME = ""
"""Stands for a node's name where a label key is expected."""


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    uid: str
    created: float
    labels: Labels
    taints: list[Json]
    allocatable: Frozen[int]
    ready: bool
    leaving: bool
    """Cordoned, or being deleted."""
    site: str = ""
    """The name of the remote cluster that the node is in. Empty for a local node."""
    features: frozenset[str] = frozenset()
    """Its `status.declaredFeatures`."""

    @property
    def key(self) -> str:
        return node_key(self.site, self.name)

    def label(self, key: str) -> str | None:
        return self.name if key == NODE_NAME else self.labels.get(key)


class ConnectionState(NamedTuple):
    """What the connection to a remote cluster has found."""

    ids: tuple[str, ...]
    problem: str | None
    version: str | None = None
    """Its Kubernetes version. None until its nodes have been read."""
    secret_version: str | None = None
    """The resourceVersion of the Secret whose kubeconfig last read them."""


@dataclass(frozen=True)
class Target:
    """A TargetCluster's metadata and spec, as placement reads them."""

    name: str
    uid: str
    labels: Labels
    node_selector: Labels | None
    namespace_selector: Json | None
    """The namespaces that may use the cluster. None allows no namespace."""
    taints: list[Json]
    tolerations: list[Json]
    inherits: tuple[str, ...]
    expected_id: str | None
    unschedulable: bool
    deleting: bool
    serverless: bool
    grows: bool
    remote: bool
    abandoned: bool
    waits_for_room: bool = False
    namespaces: Labels = field(default_factory=dict)
    """For a remote cluster, the namespace there for each one here that has another name."""
    spec_version: str | None = None
    """For a remote cluster, a text that changes with each edit of its spec."""

    @property
    def labels_of_new_nodes(self) -> Labels:
        """What is certain of a node that it adds: its nodeSelector, and the node labels that it states for itself."""
        stated = {key: self.labels[key] for key in self.inherits if key in self.labels}
        return {**stated, **(self.node_selector or {})}

    def includes(self, node: Node) -> bool:
        if self.remote or node.site:
            return self.remote and node.site == self.name
        return self.node_selector is not None and selectors.has_all(self.node_selector, node.labels)


class Pending(NamedTuple):
    """What a pod that was placed in a cluster has yet to take there."""

    requests: Frozen[int]
    """Empty once it has a node."""
    takes: Frozen[int]
    """The volumes and devices that its claims have yet to be given."""
    stuck_in: str | None
    """Its namespace, if it will get no node as things are."""

    def holds_back(self, namespace: str | None, requests: quantity.Amounts) -> bool:
        """One that is stuck may never take anything. It counts only against its like, which would be stuck too."""
        if self.stuck_in is None or self.stuck_in != namespace:
            return self.stuck_in is None
        # The requests of a waiting pod lack the extended resources that a DeviceClass backs.
        return requests.items() <= self.requests.items() if self.takes else requests == self.requests


@dataclass
class LoadChange:
    """What an overlay adds to the totals of one cluster. An amount may be negative."""

    requested: dict[str, int] = field(default_factory=dict)
    unbound: dict[str, int] = field(default_factory=dict)
    on_node: MutableMapping[str, dict[str, int]] = field(default_factory=dict)
    pending: Counter[Pending] = field(default_factory=Counter)


@dataclass(eq=False)
class Cluster:
    """A TargetCluster with its nodes, and the sum of what pods request in it."""

    target: Target
    ids: tuple[str, ...] = ()
    """The cluster IDs that it reports: its ClusterProperty, if any, before the UID of kube-system."""
    connection: ConnectionState | None = None
    """For a remote cluster, once this process has tried to reach it. Until then its nodes are unknown."""
    reported_problem: str | None = None
    """The message of a false Connected condition in its status. It is used while `connection` is None."""
    cordoned: bool = False
    """Whether the virtual node of a remote cluster is cordoned."""
    nodes: dict[str, Node] = field(default_factory=dict)
    """By `Node.key`."""
    allocatable: dict[str, int] = field(default_factory=dict)
    requested: dict[str, int] = field(default_factory=dict)
    """The requests of the pods on its nodes, and of those placed here that have no node yet."""
    unbound: dict[str, int] = field(default_factory=dict)
    """The requests of the pods placed here that have no node yet."""
    fits: dict[object, Any] = field(default_factory=dict)
    """Cached `Fit`s, by constraints and requests. They are dropped when one of the nodes changes."""
    node_changes: int = 0
    """Counts the changes to its nodes."""
    tick: int = 0
    """Counts the changes to what is requested."""
    node_ticks: dict[str, int] = field(default_factory=dict)
    """For each node, the `tick` at which its pods' requests last changed. The most recent is last."""
    _votes: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many of its nodes have each label that it may inherit."""
    _labels: Labels | None = None
    kubernetes_minor: int | None = None
    matches: dict[object, Any] = field(default_factory=dict)
    """Cached `Match`es, by constraints. They are dropped with the `fits`."""
    node_tick: int = 0
    """The latest of `node_ticks`."""
    _virtual_nodes_are_out: bool | None = None
    _nodes_by: dict[str, dict[str, list[Node]]] = field(default_factory=dict)
    reported_labels: Labels = field(default_factory=dict)
    """The inherited labels in its status. They are used while its nodes are unknown."""

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def inherited(self) -> dict[str, str]:
        """The labels of `spec.inheritedNodeLabels` on which all its nodes agree, less those that it has itself."""
        agreed = [label for label, votes in self._votes.items() if votes and votes == len(self.nodes)]
        if self.has_unknown_nodes:
            agreed = [label for label in self.reported_labels.items() if label[0] in self.target.inherits]
        return {key: value for key, value in sorted(agreed) if key not in self.target.labels}

    @property
    def labels(self) -> Labels:
        if self._labels is None:
            self._labels = {**self.inherited, **self.target.labels}
        return self._labels

    @property
    def leaving(self) -> bool:
        return self.target.unschedulable or self.target.deleting or self.target.abandoned or self.cordoned

    @property
    def has_unknown_nodes(self) -> bool:
        return self.target.remote and self.connection is None

    @property
    def needs_reading(self) -> bool:
        """Whether its nodes are unknown, and it takes them to tell if a pod may go there."""
        return self.has_unknown_nodes and (self.target.waits_for_room or not self.target.serverless)

    @property
    def is_out_of_sight(self) -> bool:
        return self.target.remote and (self.connection is None or self.connection.problem is not None)

    @property
    def virtual_nodes_are_out(self) -> bool:
        """For a local serverless cluster, whether it has nodes and each is cordoned or not Ready."""
        if self._virtual_nodes_are_out is None:
            virtual = () if self.target.remote else self.nodes.values()
            self._virtual_nodes_are_out = bool(virtual) and all(node.leaving or not node.ready for node in virtual)
        return self._virtual_nodes_are_out

    @property
    def mismatch(self) -> str | None:
        return mismatch(self.target.expected_id, self.ids)

    @property
    def connection_problem(self) -> str | None:
        return self.connection.problem if self.connection else self.reported_problem

    @property
    def closed(self) -> str | None:
        """Why the cluster accepts no new pods at all, or None if it accepts them."""
        if self.target.deleting:
            return "it is being deleted"
        if self.leaving:
            return "it is abandoned" if self.target.abandoned else "it is cordoned"
        return self.mismatch or self.connection_problem

    def nodes_by(self, key: str) -> Mapping[str, Sequence[Node]]:
        """Return its nodes by the value of a label."""
        if key in self._nodes_by:
            return self._nodes_by[key]
        found: dict[str, list[Node]] = {}
        for node in self.nodes.values():
            if (value := node.label(key)) is not None:
                found.setdefault(value, []).append(node)
        if found:  # Tenants choose the keys, so only those that nodes have are kept.
            self._nodes_by[key] = found
        return found

    def count_node(self, node: Node, sign: int) -> None:
        """Add a node (1) or remove it (-1)."""
        if sign > 0:
            self.nodes[node.key] = node
        else:
            del self.nodes[node.key]
            self.node_ticks.pop(node.key, None)
        quantity.add(self.allocatable, node.allocatable, sign)
        for key in self.target.inherits:
            if key in node.labels:
                self._votes[key, node.labels[key]] += sign
        self.changed()

    def changed(self) -> None:
        """Drop everything that was cached from its nodes."""
        self._labels = self._virtual_nodes_are_out = None
        self.fits.clear()
        self.matches.clear()
        self._nodes_by.clear()
        self.node_changes += 1

    def count_load(self, node: str | None, requests: quantity.Amounts, sign: int) -> None:
        quantity.add(self.requested, requests, sign)
        self.tick += 1
        if node is None:
            quantity.add(self.unbound, requests, sign)
        else:
            self.node_ticks.pop(node, None)
            self.node_ticks[node] = self.node_tick = self.tick


def mismatch(expected: str | None, ids: tuple[str, ...]) -> str | None:
    if expected and ids and expected not in ids:
        return f"it reports the ID {ids[0]}, not {expected}; if that is right, put it in spec.clusterID"
    return None


def node_key(site: str, name: str) -> str:
    return f"{site}/{name}" if site else name


def read_node(body: Json, site: str = "") -> Node:
    metadata, spec = body["metadata"], body.get("spec") or {}
    taints = list(spec.get("taints") or ())
    if spec.get("unschedulable") and not any(taint["key"] == nodes.CORDON["key"] for taint in taints):
        taints.append(nodes.CORDON)
    return Node(
        name=metadata["name"],
        uid=metadata.get("uid", ""),
        created=times.parse(metadata["creationTimestamp"]) if metadata.get("creationTimestamp") else 0,
        labels=metadata.get("labels") or {},
        taints=taints,
        allocatable=freeze(quantity.parse_all(dig(body, "status", "allocatable"))),
        ready=fields.condition_holds(body, "Ready"),
        leaving=bool(spec.get("unschedulable") or metadata.get("deletionTimestamp")),
        site=site,
        features=frozenset(dig(body, "status", "declaredFeatures") or ()),
    )


def read_target(body: Json) -> Target:
    metadata, spec = body["metadata"], body["spec"]
    remote = "kubeconfigSecretRef" in spec
    return Target(
        name=metadata["name"],
        uid=metadata.get("uid", ""),
        labels={**(metadata.get("labels") or {}), names.CLUSTER_LABEL: metadata["name"]},
        node_selector=spec.get("nodeSelector"),
        namespace_selector=spec.get("namespaceSelector", None if remote else {}),
        taints=spec.get("taints") or [],
        tolerations=spec.get("tolerations") or [],
        inherits=tuple(dict.fromkeys(spec.get("inheritedNodeLabels", INHERITED_NODE_LABELS))),
        expected_id=spec.get("clusterID") or dig(body, "status", "pinnedClusterID"),
        unschedulable=spec.get("unschedulable", False),
        deleting=fields.is_deleting(body),
        serverless=spec.get("serverless", False),
        grows=spec.get("growsFromZero", False),
        remote=remote,
        abandoned=remote and spec.get("abandon", False),
        waits_for_room=spec.get("waitForRoom", False),
        namespaces=spec.get("namespaces") or {},
        spec_version=f"{metadata.get('uid', '')[:8]}.{metadata.get('generation')}" if remote else None,
    )


def reported_problem(body: Json) -> str | None:
    connected = fields.condition(body, "Connected")
    return connected["message"] if connected.get("status") == "False" else None
