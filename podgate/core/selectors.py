"""Label selectors, read as Kubernetes reads them."""

import re

from podgate.api.raw import Json, Labels

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


def matches(selector: Json | None, labels: Labels) -> bool:
    """Whether a LabelSelector selects `labels`. An empty selector selects everything, and a null one nothing."""
    if selector is None:
        return False
    return has_all(selector.get("matchLabels") or {}, labels) and all(
        meets(requirement, labels) for requirement in selector.get("matchExpressions") or ()
    )


def has_all(wanted: Labels, labels: Labels) -> bool:
    return wanted.items() <= labels.items()


def meets(requirement: Json, labels: Labels) -> bool:
    """Whether `labels` meet one requirement of a label selector or of a node selector term."""
    value = labels.get(requirement["key"])
    values: list[str] = requirement.get("values") or []
    match requirement["operator"]:
        case "In":
            return value in values
        case "NotIn":
            return value not in values
        case "Exists":
            return value is not None
        case "DoesNotExist":
            return value is None
        case "Gt" | "Lt" as operator if len(values) == 1:
            left, right = _int64(value), _int64(values[0])
            return left is not None and right is not None and (left > right if operator == "Gt" else left < right)
    return False


def requirements(selector: Json) -> list[Json]:
    """Return all that a LabelSelector asks for, with its matchLabels written as matchExpressions."""
    labels = selector.get("matchLabels") or {}
    equal = ({"key": key, "operator": "In", "values": [value]} for key, value in labels.items())
    return [*equal, *(selector.get("matchExpressions") or ())]


def keys(selector: Json | None) -> set[str]:
    """Return the label keys that a LabelSelector reads."""
    selector = selector or {}
    return {*(selector.get("matchLabels") or ()), *(entry["key"] for entry in selector.get("matchExpressions") or ())}


def _int64(text: str | None) -> int | None:
    if text is None or not _INTEGER.fullmatch(text):
        return None
    return int(text) if -(2**63) <= int(text) < 2**63 else None
