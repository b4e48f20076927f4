"""What the status of a TargetCluster should say, wherever its nodes are."""

from podgate.api.cluster import TargetClusterStatus
from podgate.api.common import Condition
from podgate.api.raw import Json, dig
from podgate.controller.placement.cluster import Cluster
from podgate.controller.placement.fleet import Fleet
from podgate.controller.status.membership import Roster
from podgate.core import quantity, times, words


class Clusters:
    """Keeps a roster for each cluster, which starts from the status that an earlier leader left."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._rosters: dict[str, Roster] = {}

    def describe(self, body: Json) -> TargetClusterStatus:
        cluster = self._fleet.clusters[body["metadata"]["name"]]
        members = self._roster(cluster, body).members(cluster)
        reported = next(iter(cluster.ids), None)
        return TargetClusterStatus(
            cluster_id=reported,
            pinned_cluster_id=None if dig(body, "spec", "clusterID") else cluster.target.expected_id or reported,
            admission_status=members.admission_status,
            nodes=members.listed or None,
            node_counts=members.counts,
            nodes_known_until=times.show(members.known_until) if members.known_until else None,
            inherited_labels=dict(cluster.inherited) or None,
            ready_nodes=f"{members.ready}/{len(cluster.nodes)}",
            allocatable=quantity.show_all(cluster.allocatable),
            requested=quantity.show_all(cluster.requested),
            placed_pods=self._fleet.placed[cluster.name],
            conditions=[_ready(cluster, members.ready), _identified(cluster)],
        )

    def _roster(self, cluster: Cluster, body: Json) -> Roster:
        if cluster.target.uid not in self._rosters:
            present = {each.target.uid for each in self._fleet.clusters.values()}
            self._rosters = {uid: roster for uid, roster in self._rosters.items() if uid in present}
            self._rosters[cluster.target.uid] = Roster(body.get("status") or {})
        return self._rosters[cluster.target.uid]


def is_ready(cluster: Cluster) -> bool:
    return _ready(cluster, any(node.ready for node in cluster.nodes.values())).status == "True"


def _ready(cluster: Cluster, ready_nodes: int) -> Condition:
    if cluster.mismatch:
        return Condition.of("Ready", False, "ClusterIDMismatch", cluster.mismatch)
    if ready_nodes:
        return Condition.of("Ready", True, "NodesReady", f"{words.count(ready_nodes, 'node')} Ready")
    if cluster.target.serverless and not cluster.nodes:  # If it has a virtual node, that must be Ready.
        return Condition.of("Ready", True, "Serverless", "it makes room for each pod")
    if cluster.target.grows:
        return Condition.of("Ready", True, "GrowsFromZero", "it has no Ready node now, and adds them for pending pods")
    if cluster.nodes:
        return Condition.of("Ready", False, "NoReadyNodes", "none of its nodes is Ready")
    return Condition.of("Ready", False, "NoNodes", "no node has the labels in spec.nodeSelector")


def _identified(cluster: Cluster) -> Condition:
    if cluster.mismatch:
        return Condition.of("Identified", False, "ClusterIDMismatch", cluster.mismatch)
    if not cluster.ids:
        return Condition(type="Identified", status="Unknown", reason="NotReported", message="it has reported no ID yet")
    return Condition.of("Identified", True, "ClusterIDMatches")
