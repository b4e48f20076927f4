"""Whether another cluster could take the pod that an owner would make in place of an evicted one."""

from podgate.api.raw import Json
from podgate.controller import filing, judge, pods
from podgate.controller.pods import Pod
from podgate.controller.quota.admit import Shortfall
from podgate.controller.rollout import successor
from podgate.controller.state import State
from podgate.core import classes, words


def obstacle(state: State, body: Json) -> str | None:
    pod = state.pods[body["metadata"]["uid"]]
    if not state.enforces(pod.namespace):
        return "podgate does not place new pods in its namespace"
    present = state.fleet.clusters.get(pod.cluster or "")
    try:
        chosen = state.classes.choose(pod.labels, state.labels_of(pod.namespace))
        new = successor.of(body, chosen, present.target.tolerations if present else [])
    except classes.Unusable as error:
        return str(error)
    demand = filing.demand_of(state, pods.read(new))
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
