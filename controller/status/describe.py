"""What the status of the PodGate should say, derived from the controller's state."""

import heapq
from collections.abc import Mapping

import podgate
from podgate.api import names
from podgate.api.common import Condition
from podgate.api.gate import FORMAT_VERSION, CertificateStatus, ClusterCounts, PodGateStatus, UnplacedPod
from podgate.api.raw import Json
from podgate.controller.process.admission import Health
from podgate.controller.state import State
from podgate.controller.status import describe_clusters
from podgate.controller.status.trouble import Trouble
from podgate.core import times, words

_MOST_LISTED = 20
_MIGRATING = f"{{}} of an earlier release must still get the label {names.GUARDED_LABEL}; the log says if one cannot"


def install(
    state: State, body: Json, health: Health, troubles: Mapping[Trouble, str], leader: str, not_after: float | None
) -> PodGateStatus:
    problem = health.problem
    settled = health.generation == body["metadata"]["generation"]
    unlabelled = len(state.trust.unlabelled)
    clusters = state.fleet.clusters.values()
    return PodGateStatus(
        observed_generation=health.generation or 0,
        version=podgate.__version__,
        format_version=FORMAT_VERSION if state.trust.migrated or not unlabelled else None,
        leader=leader,
        waiting_pods=len(state.queue),
        unplaced_pods=_unplaced(state) or None,
        ungated_pods=len(state.bypasses.ungated),
        certificate=CertificateStatus(not_after=times.show(not_after)) if not_after else None,
        clusters=ClusterCounts(total=len(clusters), ready=sum(map(describe_clusters.is_ready, clusters))),
        conditions=[
            Condition.of("Available", False, "ProbeFailed", problem)
            if problem
            else Condition.of(
                "Available", True, "Probed", "the API server calls the webhook and enforces the policies"
            ),
            Condition.of("Progressing", True, "Migrating", _MIGRATING.format(words.count(unlabelled, "pod")))
            if unlabelled and not state.trust.migrated
            else Condition.of("Progressing", not settled, "Settled" if settled else "ApplyingSpec"),
            Condition.of("Degraded", True, next(iter(troubles)).value, "; also, ".join(troubles.values()))
            if troubles
            else Condition.of("Degraded", False, "Healthy"),
        ],
    )


def _unplaced(state: State) -> list[UnplacedPod]:
    lanes = state.queue.lanes([name for name in state.queue.namespaces if not state.enforces(name)])
    waiting = (
        (lane.demand.namespace, state.pods[uid].name, message)
        for lane in lanes
        if lane.demand.exempt and (message := lane.verdict and lane.verdict.message)
        for ticket in lane.tickets
        for uid in ticket.uids
    )
    return [
        UnplacedPod(namespace=namespace, name=name, message=message)
        for namespace, name, message in heapq.nsmallest(_MOST_LISTED, waiting)
    ]
