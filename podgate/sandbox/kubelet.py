"""What a simulated node reports about a pod. No container runs: annotations say how the pod behaves."""

from podgate.api.raw import Json, dig
from podgate.core import fields

EXIT_CODE_ANNOTATION = "sandbox.podgate.dev/exit-code"
"""The pod ends with this code. Anything but a number from 0 to 255 counts as 1."""
READY_ANNOTATION = "sandbox.podgate.dev/ready"
"""While this is "false", the pod runs but is not Ready."""
WAITING_ANNOTATION = "sandbox.podgate.dev/waiting"
"""While this is set, the pod stays Pending, and its containers wait with this reason, such as ImagePullBackOff."""
INITIALIZING_ANNOTATION = "sandbox.podgate.dev/initializing"
"""While this is "true", the pod stays Pending, and its init containers run."""
SLOW_STOP_ANNOTATION = "sandbox.podgate.dev/slow-stop"
"""While this is "true", a deleted pod stays, as Failed with exit code 137. A real kubelet reports that for a moment."""
IGNORE_STOP_ANNOTATION = "sandbox.podgate.dev/ignore-stop"
"""While this is "true", a deleted pod stays as it is, like one that uses its grace period to the full."""

_KILLED = 137


def next_status(pod: Json, now: str) -> Json | None:
    """Return a strategic merge patch for the pod's status, or None if that is as it should be."""
    current = pod.get("status", {})
    if fields.has_finished(pod):
        return None
    wanted = _status(pod, current.get("startTime") or now, now)
    return None if _essence(wanted) == _essence(current) else wanted


def stops_slowly(pod: Json) -> bool:
    return bool(dig(pod, "metadata", "annotations", SLOW_STOP_ANNOTATION) == "true")


def ignores_stop(pod: Json) -> bool:
    return bool(dig(pod, "metadata", "annotations", IGNORE_STOP_ANNOTATION) == "true")


def _status(pod: Json, started: str, now: str) -> Json:
    annotations = pod["metadata"].get("annotations") or {}
    exit_code = _KILLED if fields.is_deleting(pod) else _exit_code(annotations.get(EXIT_CODE_ANNOTATION))
    is_pending = exit_code is None and dig(pod, "status", "phase") != "Running"
    initializing = is_pending and annotations.get(INITIALIZING_ANNOTATION) == "true"
    waiting = "PodInitializing" if initializing else annotations.get(WAITING_ANNOTATION) if is_pending else None
    ready = exit_code is None and not waiting and annotations.get(READY_ANNOTATION) != "false"

    def container_status(container: Json, exit_code: int | None, ready: bool, waiting: str | None = None) -> Json:
        resources = container.get("resources", {})
        return {
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "restartCount": 0,
            "started": exit_code is None and not waiting,
            "ready": ready,
            "state": {"waiting": {"reason": waiting}} if waiting else _state(exit_code, started, now),
            "resources": resources,
            "allocatedResources": resources.get("requests", {}),
        }

    conditions = {"Initialized": not initializing, "ContainersReady": ready, "Ready": ready}
    return {
        "phase": "Pending" if waiting else "Running" if exit_code is None else "Failed" if exit_code else "Succeeded",
        "startTime": started,
        "conditions": [_condition(pod, kind, holds, now) for kind, holds in conditions.items()],
        "containerStatuses": [container_status(each, exit_code, ready, waiting) for each in pod["spec"]["containers"]],
        "initContainerStatuses": [
            container_status(container, exit_code, ready)
            if container.get("restartPolicy") == "Always" or initializing
            else container_status(container, 0, True)
            for container in pod["spec"].get("initContainers", [])
        ],
    }


def _exit_code(text: str | None) -> int | None:
    if text is None:
        return None
    return int(text) if len(text) <= 3 and text.isdecimal() and int(text) <= 255 else 1


def _state(exit_code: int | None, started: str, now: str) -> Json:
    if exit_code is None:
        return {"running": {"startedAt": started}}
    reason = "Error" if exit_code else "Completed"
    return {"terminated": {"exitCode": exit_code, "reason": reason, "startedAt": started, "finishedAt": now}}


def _condition(pod: Json, kind: str, holds: bool, now: str) -> Json:
    wanted = {"type": kind, "status": str(holds)}
    current = fields.condition(pod, kind)
    return dict(current) if wanted.items() <= current.items() else {**wanted, "lastTransitionTime": now}


def _essence(status: Json) -> object:
    containers = status.get("containerStatuses", []) + status.get("initContainerStatuses", [])
    return status.get("phase"), [
        (each["ready"], each.get("resources") or {}, dig(each, "state", "waiting", "reason")) for each in containers
    ]
