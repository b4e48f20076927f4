"""What the status of a TargetCluster should say, wherever its nodes are."""

from podgate.api.cluster import TargetClusterStatus
from podgate.api.common import Condition
from podgate.api.raw import Json, dig
from podgate.controller.placement.clusters.cluster import Cluster
from podgate.controller.placement.clusters.fleet import Fleet
from podgate.controller.status.membership import Roster
from podgate.core import quantity, times, words


class Clusters:
    """Computes TargetClusters' status. It keeps a `Roster` of nodes for each, starting from the stored status."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._rosters: dict[str, Roster] = {}

    def describe(self, body: Json) -> TargetClusterStatus | None:
        """Return None for a remote cluster that has not been tried yet, whose status must stay as it is."""
        cluster = self._fleet.clusters[body["metadata"]["name"]]
        if cluster.has_unknown_nodes:
            return None
        if cluster.connection and cluster.connection.version is None and not cluster.mismatch:
            return self._unread(cluster, body)
        members = self._roster(cluster, body).members(cluster)
        reported = next(iter(cluster.ids), None)
        pinned = cluster.target.expected_id or (None if cluster.connection_problem else reported)
        return TargetClusterStatus(
            cluster_id=reported,
            pinned_cluster_id=None if dig(body, "spec", "clusterID") else pinned,
            version=cluster.connection.version if cluster.connection else None,
            kubeconfig_secret_version=cluster.connection.secret_version if cluster.connection else None,
            admission_status=members.admission_status,
            nodes=members.listed or None,
            node_counts=members.counts,
            nodes_known_until=times.show(members.known_until) if members.known_until else None,
            inherited_labels=dict(cluster.inherited) or None,
            ready_nodes=f"{members.ready}/{len(cluster.nodes)}",
            allocatable=quantity.show_all(cluster.allocatable),
            requested=quantity.show_all(cluster.requested),
            placed_pods=self._fleet.placed[cluster.name],
            conditions=_conditions(cluster, members.ready),
        )

    def _unread(self, cluster: Cluster, body: Json) -> TargetClusterStatus:
        """Return the status of a cluster whose nodes this leader never read, keeping what an earlier one stored."""
        known = TargetClusterStatus.model_validate(body.get("status") or {})
        membership = "Joined" if known.node_counts and known.node_counts.joined else "NotClustered"
        news = {
            "observed_generation": None,
            "admission_status": "Leaving" if cluster.leaving else membership,
            "placed_pods": self._fleet.placed[cluster.name],
            "conditions": _conditions(cluster, 0),
        }
        return known.model_copy(update=news)

    def _roster(self, cluster: Cluster, body: Json) -> Roster:
        if cluster.target.uid not in self._rosters:
            present = {each.target.uid for each in self._fleet.clusters.values()}
            self._rosters = {uid: roster for uid, roster in self._rosters.items() if uid in present}
            self._rosters[cluster.target.uid] = Roster(body.get("status") or {})
        return self._rosters[cluster.target.uid]


def is_ready(cluster: Cluster) -> bool:
    return _ready(cluster, any(node.ready for node in cluster.nodes.values())).status == "True"


def _conditions(cluster: Cluster, ready_nodes: int) -> list[Condition]:
    conditions = [_ready(cluster, ready_nodes), _identified(cluster)]
    if problem := cluster.connection_problem:
        conditions.append(Condition.of("Connected", False, "NotConnected", problem))
    elif cluster.target.remote:
        conditions.append(Condition.of("Connected", True, "Connected"))
    return conditions


def _ready(cluster: Cluster, ready_nodes: int) -> Condition:
    if cluster.mismatch:
        return Condition.of("Ready", False, "ClusterIDMismatch", cluster.mismatch)
    if problem := cluster.connection_problem:
        return Condition.of("Ready", False, "NotConnected", problem)
    if ready_nodes:
        return Condition.of("Ready", True, "NodesReady", f"{words.count(ready_nodes, 'node')} Ready")
    if cluster.target.serverless and not cluster.nodes:  # If it has a virtual node, that must be Ready.
        return Condition.of("Ready", True, "Serverless", "it makes room for each pod")
    if cluster.target.grows:
        return Condition.of("Ready", True, "GrowsFromZero", "it has no Ready node now, and adds them for pending pods")
    if cluster.nodes:
        return Condition.of("Ready", False, "NoReadyNodes", "none of its nodes is Ready")
    why = "it has no nodes" if cluster.target.remote else "no node has the labels in spec.nodeSelector"
    return Condition.of("Ready", False, "NoNodes", why)


def _identified(cluster: Cluster) -> Condition:
    if cluster.mismatch:
        return Condition.of("Identified", False, "ClusterIDMismatch", cluster.mismatch)
    if not cluster.ids:
        return Condition(type="Identified", status="Unknown", reason="NotReported", message="it has reported no ID yet")
    return Condition.of("Identified", True, "ClusterIDMatches")
