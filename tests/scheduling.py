"""Short ways to write scheduling constraints in tests."""

from podgate.api import names

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
SELECTS_CLUSTERS = {names.SPEC_SELECTS_ANNOTATION: "clusters"}
NO_SCHEDULE = {"operator": "Exists", "effect": "NoSchedule"}
SPOT = {"key": "spot", "operator": "Exists"}
DEFAULT_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    for state in ("not-ready", "unreachable")
]
SPREAD = {"maxSkew": 1, "topologyKey": "region", "whenUnsatisfiable": "ScheduleAnyway"}


def asking(text):
    return {names.CONSTRAINTS_ANNOTATION: text}


def term(**labels):
    return {"matchExpressions": [{"key": key, "operator": "In", "values": [value]} for key, value in labels.items()]}


def named(node):
    return {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}


def required(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def preferred(**labels):
    return {"nodeAffinity": {PREFERRED: [{"weight": 10, "preference": term(**labels)}]}}


def gates(pod):
    return [gate["name"] for gate in pod["spec"].get("schedulingGates", [])]
