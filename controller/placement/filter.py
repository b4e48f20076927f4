"""Why a cluster cannot run a pod, if it cannot. How full it is now is a matter for ranking, never for this filter."""

from collections import Counter

from podgate.api.raw import Json, Labels
from podgate.controller.placement.fleet import Cluster, Node
from podgate.controller.placement.request import Request
from podgate.core import nodes, selectors, words
from podgate.core.frozen import Frozen
from podgate.core.quantity import Amounts

_MOST_CACHED = 1024


def objection(cluster: Cluster, request: Request, requests: Frozen[int], namespace_labels: Labels) -> str | None:
    selector = cluster.target.namespace_selector
    if selector and not selectors.matches(selector, namespace_labels):
        return "its namespaceSelector does not allow this namespace"
    key = (request, requests)
    if key not in cluster.objections:
        if len(cluster.objections) >= _MOST_CACHED:
            cluster.objections.clear()
        cluster.objections[key] = _at_cluster_level(cluster, request) or _at_node_level(cluster, request, requests)
    return cluster.objections[key]


def node_objection(node: Node, spec: Json, requests: Amounts) -> str | None:
    """Say why the scheduler would refuse this node even if it were empty."""
    if not nodes.selects(spec, node.name, node.labels):
        return "not selected"
    if taints := nodes.untolerated(node.taints, spec.get("tolerations") or ()):
        return f"with the taint {nodes.show_taint(taints[0])}"
    for resource, amount in requests.items():
        if amount > node.allocatable.get(resource, 0):
            return f"with too little {resource}"
    return None


def _at_cluster_level(cluster: Cluster, request: Request) -> str | None:
    target = cluster.target
    for source in request.resolved.sources:
        for key, value in (source.get("nodeSelector") or {}).items():
            if target.labels.get(key) != value:
                return f"it lacks the label {key}={value}"
        if not nodes.affinity_allows(source, target.name, target.labels):
            return "it does not match the required node affinity"
    if taints := nodes.untolerated(target.taints, request.tolerations):
        return f"its taint {nodes.show_taint(taints[0])} is not tolerated"
    return None


def _at_node_level(cluster: Cluster, request: Request, requests: Amounts) -> str | None:
    if not cluster.nodes:
        return "it has no nodes"
    reasons: Counter[str] = Counter()
    for node in cluster.nodes.values():
        reason = node_objection(node, request.node_level, requests)
        if reason is None:
            return None
        reasons[reason] += 1
    tally = [f"{number} {reason}" for reason, number in sorted(reasons.items())]
    return f"none of its nodes could take the pod ({words.some(tally, 3)})"
