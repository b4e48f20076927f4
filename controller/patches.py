"""What the controller writes to a waiting pod, as strategic merge patches.

Each is guarded by the version that was judged: the pod may have been resized, released or replaced since.
"""

from podgate.api import names
from podgate.api.raw import Json
from podgate.controller.pods import Gated, Pod
from podgate.controller.state import Reservation


def release(reservation: Reservation) -> Json:
    """Narrow the pod to its cluster and remove our gates, in one write."""
    pod, gated = reservation.pod, reservation.pod.gated
    assert gated
    metadata: Json = {"resourceVersion": pod.version, "annotations": {names.ARRIVAL_ANNOTATION: None, **_mended(gated)}}
    spec: Json = {
        "schedulingGates": [{"$patch": "delete", "name": gate} for gate in names.GATES if gate in gated.gates]
    }
    if reservation.cluster:
        metadata["labels"] = {names.CLUSTER_LABEL: reservation.cluster.name}
        spec["nodeSelector"] = reservation.cluster.target.node_selector
    return {"metadata": metadata, "spec": spec}


def explanation(pod: Pod, message: str) -> Json:
    """Say why the pod waits, through pods/status. The same write keeps its place in the queue for a restart."""
    assert pod.gated
    patch = scheduled_message(pod.version, message)
    patch["metadata"]["annotations"] = {names.ARRIVAL_ANNOTATION: str(pod.gated.arrival), **_mended(pod.gated)}
    return patch


def scheduled_message(version: str, message: str) -> Json:
    condition = {"type": "PodScheduled", "status": "False", "reason": "SchedulingGated", "message": message}
    return {"metadata": {"resourceVersion": version}, "status": {"conditions": [condition]}}


def _mended(gated: Gated) -> Json:
    if gated.placement and (resolved := gated.placement.resolved.dumps()) != gated.resolved:
        return {names.RESOLVED_ANNOTATION: resolved}
    return {}
