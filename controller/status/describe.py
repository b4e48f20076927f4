"""What the status of the PodGate should say, derived from the controller's state."""

import podgate
from podgate.api.common import Condition
from podgate.api.gate import CertificateStatus, ClusterCounts, PodGateStatus
from podgate.api.raw import Json
from podgate.controller.admission import Health
from podgate.controller.state import State
from podgate.controller.status import describe_clusters
from podgate.core import times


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
        clusters=ClusterCounts(total=len(clusters), ready=sum(map(describe_clusters.is_ready, clusters))),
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
