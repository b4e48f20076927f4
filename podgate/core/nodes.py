"""The scheduler's rules for selectors, node affinity, taints and features. They read a cluster as they read a node."""

from collections.abc import Iterable, Sequence

from podgate.api.raw import Json, Labels, dig
from podgate.api.scheduling import comparable
from podgate.core import portable, selectors

CORDON: Json = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
HOST_NETWORK_USER_NAMESPACES = "UserNamespacesHostNetworkSupport"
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
        and _tolerates_value(toleration.get("operator") or "Equal", toleration.get("value"), taint.get("value"))
    )


def _tolerates_value(operator: str, own: str | None, taints: str | None) -> bool:
    match operator:
        case "Equal":
            return (own or "") == (taints or "")
        case "Gt" | "Lt":
            limit, value = comparable(own), comparable(taints)
            return limit is not None and value is not None and (value > limit if operator == "Gt" else value < limit)
    return operator == "Exists"


def needed_features(spec: Json) -> frozenset[str]:
    """Return what a node must list in `status.declaredFeatures` to be given a pod with this spec."""
    containers = portable.containers(spec)
    rules = (rule for each in containers for rule in each.get("restartPolicyRules") or ())
    mounts = (mount for each in containers for mount in each.get("volumeMounts") or ())
    uses = {
        "RestartAllContainersOnContainerExits": any(rule.get("action") == "RestartAllContainers" for rule in rules),
        HOST_NETWORK_USER_NAMESPACES: spec.get("hostNetwork") and spec.get("hostUsers") is False,
        "VolumeBindMountOptions": any(mount.get("bindMountOptions") for mount in mounts),
    }
    return frozenset(feature for feature, used in uses.items() if used)


def show_taint(taint: Json) -> str:
    value = f"={taint['value']}" if taint.get("value") else ""
    return f"{taint['key']}{value}:{taint['effect']}"


def is_health_toleration(toleration: Json) -> bool:
    """Whether Kubernetes gives every pod such a toleration. An API server flag sets its seconds, so any will do."""
    return dig(toleration, "key") in _HEALTH_TAINTS and toleration.get("effect") == "NoExecute"
