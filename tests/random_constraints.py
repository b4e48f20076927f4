"""Random scheduling constraints over a few labels, so few that rules and pods often meet."""

from podgate.api import names

ZONE, RACK, DISK = "example.com/zone", "example.com/rack", "example.com/disk"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
APPS = ("web", "db")

PLACES = {
    "place-a": {ZONE: "east", RACK: "1", DISK: "ssd"},
    "place-b": {ZONE: "east", RACK: "2"},
    "place-c": {ZONE: "west", RACK: "2", DISK: "ssd"},
    "place-d": {ZONE: "north", DISK: "hdd"},
    "place-e": {RACK: "3", DISK: "ssd"},
}
TAINTS = {
    "place-b": [{"key": "spot", "effect": "PreferNoSchedule"}],
    "place-d": [{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}],
}

_TOPOLOGY_KEYS = (ZONE, RACK, names.CLUSTER_LABEL)
_SELECTORS = (
    *({"matchLabels": {"app": app}} for app in APPS),
    {"matchExpressions": [{"key": "app", "operator": "Exists"}]},
    {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["db"]}]},
)
_NODE_TERMS = (
    {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["east", "north"]}]},
    {"matchExpressions": [{"key": ZONE, "operator": "NotIn", "values": ["west"]}]},
    {"matchExpressions": [{"key": RACK, "operator": "Gt", "values": ["1"]}]},
    {"matchExpressions": [{"key": DISK, "operator": "Exists"}]},
    {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["place-c"]}]},
)
_TOLERATIONS = (
    {"operator": "Exists"},
    {"key": "dedicated", "value": "batch"},
    {"key": "dedicated", "value": "other"},
    {"key": "dedicated", "operator": "Exists", "effect": "NoExecute"},
)


def labels(rng):
    return {"app": rng.choice(APPS), **rng.choice([{}, {"rev": "1"}, {"rev": "2"}])}


def spreading(rng):
    """Spread, with the rules that say which domains count, and no pod affinity that would hide its verdict."""
    keys = rng.sample(_TOPOLOGY_KEYS, rng.choice([1, 1, 2]))
    found = {"affinity": {}, "topologySpreadConstraints": [_spread(rng, key) for key in keys]}
    if rng.random() < 0.2:
        found["nodeSelector"] = {DISK: "ssd"}
    if rng.random() < 0.4:
        terms = rng.sample(_NODE_TERMS, rng.randint(1, 2))
        found["affinity"]["nodeAffinity"] = {REQUIRED: {"nodeSelectorTerms": terms}}
    if rng.random() < 0.5:
        found["tolerations"] = [rng.choice(_TOLERATIONS)]
    return found


def constraints(rng, namespaces):
    found = spreading(rng) if rng.random() < 0.4 else {"affinity": {}}
    for kind in ("podAffinity", "podAntiAffinity"):
        if rng.random() < 0.45:
            found["affinity"][kind] = {REQUIRED: [term(rng, namespaces) for _ in range(rng.choice([1, 1, 2]))]}
        elif rng.random() < 0.2:
            found["affinity"][kind] = {PREFERRED: [{"weight": 50, "podAffinityTerm": term(rng, namespaces)}]}
    return found


def term(rng, namespaces):
    """The namespaces are expected to have the label team=red or team=blue."""
    scopes = [{}, {}, {"namespaces": [rng.choice(namespaces)]}, {"namespaceSelector": {}}]
    scopes += [{"namespaceSelector": {"matchLabels": {"team": "red"}}, **scope} for scope in scopes[1:3]]
    pods = _pods(rng, "matchLabelKeys", "mismatchLabelKeys")
    return {"topologyKey": rng.choice(_TOPOLOGY_KEYS), **pods, **rng.choice(scopes)}


def _spread(rng, key):
    found = {"topologyKey": key, "maxSkew": rng.choice([1, 1, 1, 2]), **_pods(rng, "matchLabelKeys")}
    for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
        found |= rng.choice([{}, {policy: "Honor"}, {policy: "Ignore"}])
    if rng.random() < 0.15:
        return found | {"whenUnsatisfiable": "ScheduleAnyway"}
    return found | {"whenUnsatisfiable": "DoNotSchedule"} | rng.choice([{}, {}, {"minDomains": rng.randint(2, 5)}])


def _pods(rng, *key_fields):
    if rng.random() < 0.05:
        return {}
    selector = {} if rng.random() < 0.1 else rng.choice(_SELECTORS)
    return {"labelSelector": selector, **({rng.choice(key_fields): ["rev"]} if rng.random() < 0.35 else {})}
