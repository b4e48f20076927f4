"""What a pod weighs on a cluster. Pods that are alike share these values, which keeps memory small."""

from podgate.api.raw import Json
from podgate.controller.placement import cluster, terms
from podgate.controller.placement.census import Resident
from podgate.controller.placement.fleet import Load
from podgate.core import fields, memo, usage
from podgate.core.constraints import Resolved
from podgate.core.frozen import Frozen, freeze


@memo.cache(4096)
def requests_of(cost: Frozen[int]) -> Frozen[int]:
    return freeze(usage.node_requests(cost))


@memo.cache(4096)
def resident(namespace: str, labels: Frozen[str], resolved: Resolved, terminating: bool = False) -> Resident:
    of_class = resolved.applied.cluster if resolved.applied else None
    return Resident(namespace, labels, terms.read(resolved.sources, namespace, labels, of_class), terminating)


def in_remote_cluster(site: str, pod: Json) -> Load | None:
    node = pod["spec"].get("nodeName")
    if not node or fields.has_finished(pod):
        return None
    return Load(requests_of(freeze(usage.cost(pod))), cluster.node_key(site, node), None)
