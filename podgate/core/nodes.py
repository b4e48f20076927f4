"""The scheduler's rules for selectors, node affinity and taints. They read a cluster just as they read a node."""

from collections.abc import Iterable, Sequence

from podgate.api.raw import Json, Labels, dig
from podgate.core import selectors

CORDON: Json = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
_HEALTH_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def selects(constraints: Json, name: str, labels: Labels) -> bool:
    """Whether the `nodeSelector` and the required node affinity in `constraints`, say a pod spec, allow a node."""
    return selectors.has_all(constraints.get("nodeSelector") or {}, labels) and affinity_allows(
        constraints, name, labels
    )


def affinity_allows(constraints: Json, name: str, labels: Labels) -> bool:
    required = dig(constraints, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    return required is None or any(term_matches(term, name, labels) for term in required.get("nodeSelectorTerms") or ())


def term_matches(term: Json, name: str, labels: Labels) -> bool:
    """Whether a node meets everything in a term. An empty term matches no node."""
    expressions, fields = term.get("matchExpressions") or (), term.get("matchFields") or ()
    return (
        bool(expressions or fields)
        and all(selectors.meets(expression, labels) for expression in expressions)
        and all(selectors.meets(field, {"metadata.name": name}) for field in fields)
    )


def untolerated(
    taints: Iterable[Json], tolerations: Sequence[Json], effects: Sequence[str] = ("NoSchedule", "NoExecute")
) -> list[Json]:
    return [
        taint
        for taint in taints
        if taint["effect"] in effects and not any(tolerates(toleration, taint) for toleration in tolerations)
    ]


def tolerates(toleration: Json, taint: Json) -> bool:
    return (
        toleration.get("effect") in (None, "", taint["effect"])
        and toleration.get("key") in (None, "", taint["key"])
        and (toleration.get("operator") == "Exists" or (toleration.get("value") or "") == (taint.get("value") or ""))
    )


def show_taint(taint: Json) -> str:
    value = f"={taint['value']}" if taint.get("value") else ""
    return f"{taint['key']}{value}:{taint['effect']}"


def is_health_toleration(toleration: Json) -> bool:
    """Whether Kubernetes gives every pod such a toleration. An API server flag sets its seconds, so any will do."""
    return dig(toleration, "key") in _HEALTH_TAINTS and toleration.get("effect") == "NoExecute"
