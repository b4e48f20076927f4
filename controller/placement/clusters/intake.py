"""Puts watched TargetClusters, Nodes and remote pods into the Fleet. None stands for an object that is gone."""

from collections.abc import Callable

from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.controller.placement.clusters import cluster, loads
from podgate.controller.placement.clusters.fleet import Fleet
from podgate.core.signal import Signal


class ClusterIntake:
    def __init__(self, fleet: Fleet, on_change: Callable[[], None]) -> None:
        self._fleet = fleet
        self._on_change = on_change
        """Called when a waiting pod may now get another result."""
        self.node_seen = Signal[str]()
        """A local node that has come, changed or gone."""

    def set_node(self, name: str, body: Json | None) -> None:
        is_virtual = names.VIRTUAL_NODE_LABEL in (dig(body, "metadata", "labels") or ())
        cordon_changed = self._fleet.set_cordon(name, is_virtual and bool(dig(body, "spec", "unschedulable")))
        if self._fleet.set_node(name, cluster.read_node(body) if body and not is_virtual else None) or cordon_changed:
            self._on_change()
        self.node_seen.send(name)

    def set_target(self, name: str, body: Json | None) -> None:
        if self._fleet.set_target(name, cluster.read_target(body) if body else None):
            self._on_change()
        if body:
            known, problem = self._fleet.clusters[name], cluster.reported_problem(body)
            if known.reported_problem != problem:
                known.reported_problem = problem
                self._on_change()
            if known.reported_labels != (labels := dig(body, "status", "inheritedLabels") or {}):
                known.reported_labels = labels
                if known.has_unknown_nodes:
                    known.changed()
                    self._on_change()

    def set_connection(self, name: str, connection: cluster.ConnectionState | None) -> None:
        if self._fleet.set_connection(name, connection):
            self._on_change()

    def set_remote_node(self, site: str, name: str, body: Json | None) -> None:
        if self._fleet.set_node(cluster.node_key(site, name), cluster.read_node(body, site) if body else None):
            self._on_change()

    def set_remote_pod(self, site: str, uid: str, body: Json | None) -> None:
        self._fleet.set_load(f"{site}/{uid}", loads.in_remote_cluster(site, body) if body else None)

    def set_local_ids(self, ids: tuple[str, ...]) -> None:
        if self._fleet.set_local_ids(ids):
            self._on_change()

    def set_kubernetes_minor(self, minor: int | None) -> None:
        if self._fleet.set_local_minor(minor):
            self._on_change()
