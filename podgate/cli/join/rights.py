"""The rights of podgate's account in a target, as RBAC rules. Beyond running pods, it gets what the admin grants."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from podgate.api.cluster import Followed
from podgate.api.raw import Json
from podgate.kube import identity


class Grants(NamedTuple):
    follow: Collection[Followed] = ()
    exec: bool = False
    create_namespaces: bool = False


def _rule(group: str, resources: list[str], verbs: list[str]) -> Json:
    return {"apiGroups": [group], "resources": resources, "verbs": verbs}


BASIC = Grants()

_KEEP = ["get", "list", "create", "update", "patch", "delete"]
_OBSERVE = [
    _rule("", ["nodes", "pods"], ["list", "watch"]),
    _rule("", ["namespaces"], ["get"]) | {"resourceNames": ["kube-system"]},
    _rule("about.k8s.io", ["clusterproperties"], ["get"]) | {"resourceNames": list(identity.ID_PROPERTIES)},
]
_RUN = [
    _rule("", ["pods"], ["get", "create", "patch", "delete"]),
    _rule("", ["pods/log"], ["get"]),
    _rule("", ["configmaps", "secrets"], _KEEP),
]
EVENTS = _rule("", ["events"], ["list", "watch"])
EXEC = _rule("", ["pods/exec", "pods/attach", "pods/portforward"], ["get", "create"])
CREATE_NAMESPACES = _rule("", ["namespaces"], ["create"])
FOLLOW: dict[Followed, Json] = {
    "Services": _rule("", ["services"], _KEEP),
    "NetworkPolicies": _rule("networking.k8s.io", ["networkpolicies"], _KEEP),
    "Ingresses": _rule("networking.k8s.io", ["ingresses"], _KEEP),
}


def everywhere(grants: Grants) -> list[Json]:
    return [*_OBSERVE, *([CREATE_NAMESPACES] if grants.create_namespaces else [])]


def in_namespaces(grants: Grants) -> list[Json]:
    """Return the rules for the namespaces in which pods may run."""
    followed = (rule for kind, rule in FOLLOW.items() if kind in grants.follow)
    return [*_RUN, EVENTS, *followed, *([EXEC] if grants.exec else [])]


class Account(NamedTuple):
    """What the account may do."""

    rules: list[Json]
    namespaces: tuple[str, ...] | None
    """Where it may write. None is everywhere."""

    @classmethod
    def of(cls, grants: Grants, namespaces: Sequence[str]) -> "Account":
        return cls([*everywhere(grants), *in_namespaces(grants)], tuple(namespaces) or None)


def listed(rules: Iterable[Json]) -> Iterator[tuple[str, str]]:
    """Yield each resource and verb that the rules allow, with the resource as kubectl writes it."""
    for rule in rules:
        groups, names = rule.get("apiGroups", ()), rule.get("resourceNames") or [""]
        resources = (f"{name}.{group}".rstrip(".") for group in groups for name in rule.get("resources", ()))
        objects = [f"{resource} {name}".rstrip() for resource in resources for name in names]
        yield from ((each, verb) for each in (*objects, *rule.get("nonResourceURLs", ())) for verb in rule["verbs"])
