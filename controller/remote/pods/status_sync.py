"""Copies a delegate's status to its source. Each function returns a strategic merge patch for `status`, or None.

Only listed fields are copied. The home API server would drop one that it does not know, and the patch would repeat for
ever.
"""

from typing import Any

from podgate.api.raw import Json, dig
from podgate.core import words
from podgate.core.fields import FINISHED_PHASES

_CONTAINER_LISTS = {"initContainerStatuses": "initContainers", "containerStatuses": "containers"}
_CONTAINER_FIELDS = ("name", "ready", "started", "restartCount", "image", "imageID", "containerID")
_STATES = {
    "waiting": ("reason", "message"),
    "running": ("startedAt",),
    "terminated": ("exitCode", "signal", "reason", "message", "startedAt", "finishedAt", "containerID"),
}
_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "ContainersReady")
_CONDITION_FIELDS = ("status", "reason", "message")
_KILLED = 137
_OBSERVED = "observedGeneration"
_ALWAYS_OBSERVED_SINCE = 35


def status(
    source: Json, delegate: Json, *, routable: bool, now: str, kubernetes_minor: int | None = None
) -> Json | None:
    """Copy the status of a delegate that has a node. `kubernetes_minor` is the home cluster's."""
    there = delegate.get("status") or {}
    fields = {field: there.get(field) for field in ("reason", "message", "startTime")}
    if there.get("phase") in ("Pending", "Running", *FINISHED_PHASES):
        fields["phase"] = there["phase"]
    for field in _CONTAINER_LISTS:
        fields[field] = _containers(source, field, there.get(field) or []) or None
    fields |= _addresses(source, there if routable else {})

    theirs = _conditions(delegate)
    conditions = {kind: theirs[kind] for kind in _CONDITIONS if kind in theirs}
    conditions |= {"PodScheduled": {"status": "True"}, "Ready": _readiness(source, theirs.get("Ready"))}
    # A Job's failure policy reads this. Before the pod has ended, the disruption controller would clear it again.
    if there.get("phase") in FINISHED_PHASES and dig(theirs, "DisruptionTarget", "status") == "True":
        conditions["DisruptionTarget"] = theirs["DisruptionTarget"]
    return _patch(source, fields, conditions, now, kubernetes_minor)


def unknown(source: Json, message: str, now: str) -> Json | None:
    """Set Ready to False while the pod's cluster does not answer. All else stays as last seen."""
    return _patch(source, {}, {"Ready": {"status": "False", "reason": "ClusterUnreachable", "message": message}}, now)


def disrupted(source: Json, reason: str, message: str, now: str) -> Json | None:
    """Say why a pod is about to be deleted, as whatever evicts does. A Job's failure policy reads it."""
    return _patch(source, {}, {"DisruptionTarget": {"status": "True", "reason": reason, "message": message}}, now)


def failed(source: Json, reason: str, message: str, now: str) -> Json | None:
    """End a pod whose delegate is lost, as a kubelet ends one whose containers it cannot find."""
    fields: Json = {"phase": "Failed", "reason": reason, "message": message}
    for field in _CONTAINER_LISTS:
        fields[field] = [_stopped(each, now) for each in dig(source, "status", field) or ()] or None
    down = {"status": "False", "reason": "PodFailed"}
    disrupted = {"status": "True", "reason": reason, "message": message}
    return _patch(source, fields, {"Ready": down, "ContainersReady": down, "DisruptionTarget": disrupted}, now)


def _patch(source: Json, fields: Json, conditions: dict[str, Json], now: str, minor: int | None = None) -> Json | None:
    current = source.get("status") or {}
    if current.get("phase") in FINISHED_PHASES:
        return None
    fields, conditions = _printable(fields), {kind: _printable(wanted) for kind, wanted in conditions.items()}
    patch = {field: value for field, value in fields.items() if current.get(field) != value}
    ours, changes = _conditions(source), {}
    for kind, wanted in conditions.items():
        old = ours.get(kind, {})
        # Conditions merge by type, so a reason stays unless a null removes it.
        if change := {field: wanted.get(field) for field in _CONDITION_FIELDS if wanted.get(field) != old.get(field)}:
            changes[kind] = change | ({"lastTransitionTime": now} if "status" in change else {})

    # An older server may drop observedGeneration. Until it is seen to keep it, send it only with other changes.
    is_kept = _OBSERVED in current or (minor or 0) >= _ALWAYS_OBSERVED_SINCE
    if (generation := dig(source, "metadata", "generation")) and (is_kept or patch or changes):
        if current.get(_OBSERVED) != generation:
            patch[_OBSERVED] = generation
        for kind in conditions:
            if dig(ours, kind, _OBSERVED) != generation:
                changes.setdefault(kind, {})[_OBSERVED] = generation
    if changes:
        patch["conditions"] = [
            {"type": kind, "status": conditions[kind]["status"], **changes[kind]} for kind in changes
        ]
    return patch or None


def _printable(fields: Json) -> Json:
    """Escape control characters in `message`, which may quote anything that the target or a policy there has said."""
    return fields | {"message": words.printable(fields["message"])} if fields.get("message") else fields


def _conditions(pod: Json) -> dict[str, Json]:
    return {condition["type"]: condition for condition in dig(pod, "status", "conditions") or ()}


def _readiness(source: Json, theirs: Json | None) -> Json:
    """Return the source's Ready condition: the delegate's, combined with the source's readiness gates.

    The controllers that answer those gates are at home, so the delegate has none.
    """
    if not theirs or theirs["status"] != "True":
        return theirs or {"status": "False"}
    ours = _conditions(source)
    gates = [gate["conditionType"] for gate in source["spec"].get("readinessGates") or ()]
    if unmet := [gate for gate in gates if dig(ours, gate, "status") != "True"]:
        return {"status": "False", "reason": "ReadinessGatesNotReady", "message": f"not True: {', '.join(unmet)}"}
    return theirs


def _addresses(source: Json, there: Json) -> Json:
    wanted, current = there.get("podIPs") or [], dig(source, "status", "podIPs") or []
    stale = [{**each, "$patch": "delete"} for each in current if each not in wanted]  # This list merges too.
    return {"podIP": there.get("podIP"), "podIPs": wanted + stale if wanted else None}


def _containers(source: Json, field: str, theirs: list[Json]) -> list[Json]:
    """Return the delegate's container statuses, with the source's own `resources`.

    Quota is charged by that field, so it stays as it was at the hand-over, whatever the target or a resize says.
    """
    resources = {each["name"]: each.get("resources") for each in source["spec"].get(_CONTAINER_LISTS[field]) or ()}
    resources |= {each["name"]: each.get("resources") for each in dig(source, "status", field) or ()}
    return [
        _pick(each, _CONTAINER_FIELDS)
        | {"state": _state(each.get("state")), "lastState": _state(each.get("lastState"))}
        | ({"resources": resources[each["name"]]} if resources[each["name"]] else {})
        for each in theirs
        if each["name"] in resources
    ]


def _state(state: Json | None) -> Json:
    return {kind: _pick(details, _STATES[kind]) for kind, details in (state or {}).items() if kind in _STATES}


def _stopped(container: Json, now: str) -> Json:
    if dig(container, "state", "terminated"):
        return container
    started = dig(container, "state", "running", "startedAt")
    ending = {"exitCode": _KILLED, "reason": "ContainerStatusUnknown", "startedAt": started, "finishedAt": now}
    return container | {"ready": False, "started": False, "state": {"terminated": ending}}


def _pick(holder: Json, fields: tuple[str, ...]) -> dict[str, Any]:
    return {field: holder[field] for field in fields if field in holder}
