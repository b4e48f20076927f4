"""The clusters, their nodes and what runs on them, with totals kept current so that no decision has to add them up."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from podgate.api import names
from podgate.api.raw import Json, Labels, dig
from podgate.core import nodes, quantity, selectors
from podgate.core.frozen import Frozen, freeze


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: Labels
    taints: list[Json]
    allocatable: Frozen[int]
    ready: bool


@dataclass(frozen=True)
class Target:
    """What a TargetCluster's author wrote."""

    name: str
    labels: Labels
    node_selector: Labels
    namespace_selector: Json
    taints: list[Json]


class Load(NamedTuple):
    """What one pod takes, and where."""

    requests: Frozen[int]
    node: str | None
    cluster: str | None


@dataclass(eq=False)
class Cluster:
    target: Target
    nodes: dict[str, Node] = field(default_factory=dict)
    allocatable: dict[str, int] = field(default_factory=dict)
    requested: dict[str, int] = field(default_factory=dict)
    """By the pods on its nodes, and by those placed here that have no node yet."""
    objections: dict[object, str | None] = field(default_factory=dict)
    """The filter's answers so far. They hold until the target or one of its nodes changes."""

    @property
    def name(self) -> str:
        return self.target.name


def read_node(body: Json) -> Node:
    metadata, spec = body["metadata"], body.get("spec") or {}
    taints = list(spec.get("taints") or ())
    if spec.get("unschedulable") and not any(taint["key"] == nodes.CORDON["key"] for taint in taints):
        taints.append(nodes.CORDON)
    conditions = dig(body, "status", "conditions") or ()
    return Node(
        name=metadata["name"],
        labels=metadata.get("labels") or {},
        taints=taints,
        allocatable=freeze(quantity.parse_all(dig(body, "status", "allocatable"))),
        ready=any(entry["type"] == "Ready" and entry["status"] == "True" for entry in conditions),
    )


def read_target(body: Json) -> Target:
    metadata, spec = body["metadata"], body["spec"]
    return Target(
        name=metadata["name"],
        labels={**(metadata.get("labels") or {}), names.CLUSTER_LABEL: metadata["name"]},
        node_selector=spec["nodeSelector"],
        namespace_selector=spec.get("namespaceSelector") or {},
        taints=spec.get("taints") or [],
    )


class Fleet:
    """Each `set_` method takes None for what is gone, and returns whether a waiting pod's answer may have changed."""

    def __init__(self) -> None:
        self.clusters: dict[str, Cluster] = {}
        self.placed: Counter[str] = Counter()
        """Unfinished pods, by the cluster that they were placed in."""
        self.touched: set[str] = set()
        """Clusters whose status may be out of date."""
        self._nodes: dict[str, Node] = {}
        self._clusters_of: defaultdict[str, list[Cluster]] = defaultdict(list)
        self._loads: dict[str, Load] = {}
        self._on_node: defaultdict[str, dict[str, int]] = defaultdict(dict)
        self._unbound_in: defaultdict[str, dict[str, int]] = defaultdict(dict)

    def set_target(self, name: str, target: Target | None) -> bool:
        self.touched.add(name)
        previous = self.clusters.get(name)
        if (previous and previous.target) == target:
            return False
        if previous:
            for node in list(self.clusters.pop(name).nodes.values()):
                self._leave(previous, node)
        if target:
            cluster = self.clusters[name] = Cluster(target, requested=dict(self._unbound_in.get(name, {})))
            for node in self._nodes.values():
                self._join_if_selected(cluster, node)
        return True

    def set_node(self, name: str, node: Node | None) -> bool:
        previous = self._nodes.get(name)
        if previous == node:  # Most updates are heartbeats.
            return False
        if previous:
            for cluster in list(self._clusters_of[name]):
                self._leave(cluster, previous)
            del self._nodes[name], self._clusters_of[name]
        if node:
            self._nodes[name] = node
            for cluster in self.clusters.values():
                self._join_if_selected(cluster, node)
        return bool(self.clusters)

    def set_load(self, uid: str, load: Load | None) -> None:
        previous = self._loads.pop(uid, None)
        if load:
            self._loads[uid] = load
        if previous != load:
            for entry, times in ((previous, -1), (load, 1)):
                if entry:
                    self._book(entry, times)

    def _book(self, load: Load, times: int) -> None:
        clusters: list[Cluster] = []
        if load.node:
            _add(self._on_node, load.node, load.requests, times)
            clusters = self._clusters_of.get(load.node, [])
        elif load.cluster:
            _add(self._unbound_in, load.cluster, load.requests, times)
            clusters = [self.clusters[load.cluster]] if load.cluster in self.clusters else []
        for cluster in clusters:
            quantity.add(cluster.requested, load.requests, times)
            self.touched.add(cluster.name)
        if load.cluster:
            self.placed[load.cluster] += times
            self.touched.add(load.cluster)

    def _join_if_selected(self, cluster: Cluster, node: Node) -> None:
        if selectors.has_all(cluster.target.node_selector, node.labels):
            cluster.nodes[node.name] = node
            self._clusters_of[node.name].append(cluster)
            self._count(cluster, node, 1)

    def _leave(self, cluster: Cluster, node: Node) -> None:
        del cluster.nodes[node.name]
        self._clusters_of[node.name].remove(cluster)
        self._count(cluster, node, -1)

    def _count(self, cluster: Cluster, node: Node, times: int) -> None:
        quantity.add(cluster.allocatable, node.allocatable, times)
        quantity.add(cluster.requested, self._on_node.get(node.name, {}), times)
        cluster.objections.clear()
        self.touched.add(cluster.name)


def _add(totals: defaultdict[str, dict[str, int]], key: str, amounts: Frozen[int], times: int) -> None:
    quantity.add(totals[key], amounts, times)
    if not totals[key]:
        del totals[key]
