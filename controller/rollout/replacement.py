"""Whether another cluster could take the pod that an owner would make in place of an evicted one."""

from podgate.api import names
from podgate.api.raw import Json
from podgate.controller import filing, judge, pods
from podgate.controller.pods import Pod
from podgate.controller.quota.admit import Shortfall
from podgate.controller.state import State
from podgate.core import words


def obstacle(state: State, body: Json) -> str | None:
    pod = state.pods[body["metadata"]["uid"]]
    demand = filing.demand_of(state, pods.read(_as_new(body)))
    if demand.obstacle:
        return demand.obstacle.details
    reasons = []
    for each in judge.assess(state, demand):
        if each.cluster.name == pod.cluster:
            continue
        if each.objection or not (each.has_room or each.cluster.target.grows):
            reasons.append(f"{each.cluster.name}: {each.objection or 'it has no room'}")
        elif each.quota and not (each.quota.contended and all(_frees(state, pod, it) for it in each.quota.contended)):
            reasons.append(f"{each.cluster.name}: its quota has no room")
        else:
            return None
    return words.some(reasons, 5, "; ") or "there is no other TargetCluster"


def _frees(state: State, pod: Pod, shortfall: Shortfall) -> bool:
    """Whether what the pod gives back mends this shortfall, with no other waiter there to take it first."""
    account = state.ledger.accounts[shortfall.quota]
    rivals = (lane.verdict.contended for lane in state.queue.lanes(account.namespaces) if lane.verdict)
    contested = any(other[:2] == shortfall[:2] for contended in rivals for other in contended)
    return account.quota.covers(state.charge_of(pod)) and account.free(shortfall.resource) >= 0 and not contested


def _as_new(body: Json) -> Json:
    """Undo the pod's release."""
    metadata, spec = body["metadata"], body["spec"]
    annotations = metadata["annotations"]
    added = annotations.get(names.NARROWED_ANNOTATION, "").split(",")
    selector = {
        key: value
        for key, value in (spec.get("nodeSelector") or {}).items()
        if f"{key}={value}" not in added and key != names.VIRTUAL_NODE_LABEL
    }
    return {
        "metadata": metadata | {"finalizers": None, "annotations": annotations | {names.ATTEMPTS_ANNOTATION: None}},
        "spec": spec
        | {"nodeName": None, "nodeSelector": selector, "schedulingGates": [{"name": g} for g in names.GATES]},
    }
