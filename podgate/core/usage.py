"""What a pod costs, equal to what a native ResourceQuota charges for it."""

import functools
from collections.abc import Mapping
from typing import Literal

from podgate.api.raw import Json, dig
from podgate.core import fields, quantity
from podgate.core.quantity import ONE, Amounts

_Side = Literal["requests", "limits"]
_STANDARD = ("cpu", "memory", "ephemeral-storage")

FINISHED_COST: Amounts = {"count/pods": ONE}
"""A pod that has finished, or outstayed its deletion, is still an object."""


def canonical(key: str) -> str:
    """Return the one name under which costs are kept: `cpu` is short for `requests.cpu`."""
    return f"requests.{key}" if key in _STANDARD or key.startswith("hugepages-") else key


def cost(pod: Json) -> dict[str, int]:
    """Return the cost of an unfinished pod, under canonical names and without zeros."""
    amounts = {"pods": ONE, "count/pods": ONE}
    for name, amount in total(pod, "requests").items():
        if amount:
            amounts[f"requests.{name}"] = amount
    for name, amount in total(pod, "limits").items():
        if amount and name in _STANDARD:
            amounts[f"limits.{name}"] = amount
    return amounts


def unstated(spec: Json) -> frozenset[str]:
    """Return the requests and limits of CPU and memory that some container leaves open, and the pod does not close."""
    containers = (*spec["containers"], *(spec.get("initContainers") or ()))
    return _shared(
        frozenset(
            f"{side}.{name}"
            for side in ("requests", "limits")
            for name in ("cpu", "memory")
            if dig(spec, "resources", side, name) is None
            and any(dig(container, "resources", side, name) is None for container in containers)
        )
    )


@functools.cache
def _shared(names: frozenset[str]) -> frozenset[str]:
    return names


def node_requests(cost: Amounts) -> dict[str, int]:
    """Return what a pod of that cost takes from a node's allocatable."""
    requests = {key.removeprefix("requests."): amount for key, amount in cost.items() if key.startswith("requests.")}
    return {"pods": ONE, **requests}


def total(pod: Json, side: _Side) -> dict[str, int]:
    spec = pod["spec"]
    statuses = _resizable_statuses(pod)
    infeasible = bool(statuses) and _resize_is_infeasible(pod)

    def size(container: Json) -> dict[str, int]:
        wanted = quantity.parse_all(dig(container, "resources", side))
        if (status := statuses.get(container["name"])) is None:
            return wanted
        # During a resize, growth counts at once and shrinkage only when the kubelet has made it.
        allocated = status.get("allocatedResources") if side == "requests" else None
        actual = (quantity.parse_all(status["resources"].get(side)), quantity.parse_all(allocated))
        return quantity.largest(*actual) if infeasible else quantity.largest(wanted, *actual)

    running: dict[str, int] = {}
    peak: dict[str, int] = {}
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            quantity.add(running, size(container))
        else:  # It runs beside the sidecars listed before it.
            step = quantity.parse_all(dig(container, "resources", side))
            quantity.add(step, running)
            peak = quantity.largest(peak, step)
    for container in spec["containers"]:
        quantity.add(running, size(container))

    amounts = quantity.largest(running, peak) if peak else running
    amounts.update(quantity.parse_all(dig(spec, "resources", side)))
    for name, amount in quantity.parse_all(spec.get("overhead")).items():
        if side == "requests" or amounts.get(name):  # No limit stays no limit.
            amounts[name] = amounts.get(name, 0) + amount
    return amounts


def _resizable_statuses(pod: Json) -> Mapping[str, Json]:
    status = pod.get("status") or {}
    statuses = (*(status.get("containerStatuses") or ()), *(status.get("initContainerStatuses") or ()))
    return {entry["name"]: entry for entry in statuses if entry.get("resources") is not None}


def _resize_is_infeasible(pod: Json) -> bool:
    return fields.condition(pod, "PodResizePending").get("reason") == "Infeasible"
