"""What the status of the PodGate and of a TargetCluster should say, derived from the controller's state."""

import podgate
from podgate.api.cluster import TargetClusterStatus
from podgate.api.common import Condition
from podgate.api.gate import CertificateStatus, ClusterCounts, PodGateStatus
from podgate.api.raw import Json
from podgate.controller.admission import Health
from podgate.controller.placement.fleet import Cluster
from podgate.controller.state import State
from podgate.core import quantity, times, words


def cluster(state: State, cluster: Cluster) -> TargetClusterStatus:
    ready = sum(node.ready for node in cluster.nodes.values())
    if ready:
        condition = Condition.of("Ready", True, "NodesReady", f"{words.count(ready, 'node')} Ready")
    elif cluster.nodes:
        condition = Condition.of("Ready", False, "NoReadyNodes", "none of its nodes is Ready")
    else:
        condition = Condition.of("Ready", False, "NoNodes", "no node has the labels in spec.nodeSelector")
    return TargetClusterStatus(
        ready_nodes=f"{ready}/{len(cluster.nodes)}",
        allocatable=quantity.show_all(cluster.allocatable),
        requested=quantity.show_all(cluster.requested),
        placed_pods=state.fleet.placed[cluster.name],
        conditions=[condition],
    )


def install(state: State, body: Json, health: Health, leader: str, not_after: float | None) -> PodGateStatus:
    problem = health.problem
    settled = health.generation == body["metadata"]["generation"]
    clusters = state.fleet.clusters.values()
    return PodGateStatus(
        observed_generation=health.generation or 0,
        version=podgate.__version__,
        leader=leader,
        waiting_pods=len(state.queue),
        certificate=CertificateStatus(not_after=times.show(not_after)) if not_after else None,
        clusters=ClusterCounts(
            total=len(clusters), ready=sum(any(node.ready for node in each.nodes.values()) for each in clusters)
        ),
        conditions=[
            Condition.of("Available", False, "ProbeFailed", problem)
            if problem
            else Condition.of(
                "Available", True, "Probed", "the API server calls the webhook and enforces the policies"
            ),
            Condition.of("Progressing", not settled, "Settled" if settled else "ApplyingSpec"),
            Condition.of("Degraded", True, "ProbeFailed", problem)
            if problem
            else Condition.of("Degraded", False, "Healthy"),
        ],
    )
