"""The answer to one demand: a cluster that passes and quotas that have room, or why there is none."""

from collections import defaultdict

from podgate.api.names import Reason
from podgate.controller.placement import filter, score
from podgate.controller.placement.fleet import Cluster
from podgate.controller.quota import admit
from podgate.controller.quota.queue import Demand
from podgate.controller.state import State
from podgate.controller.verdict import Admit, Wait, unstated_wait
from podgate.core import quantity, words


def judge(state: State, demand: Demand) -> Admit | Wait:
    if demand.obstacle:
        return demand.obstacle
    if not demand.asks_for_placement:
        return _by_quota(state, demand, None)

    objections = cluster_objections(state, demand)
    passing = [cluster for cluster, objection in objections.items() if objection is None]
    if not passing:
        return _no_cluster({cluster.name: objection for cluster, objection in objections.items() if objection})
    requests: dict[str, int] = {}
    for member in demand.members:
        quantity.add(requests, member.requests)
    varies = any(account.quota.clusters for account in state.ledger.accounts_in(demand.namespace))
    waits = []
    for cluster in score.rank(passing, requests):
        verdict = _by_quota(state, demand, cluster.name)
        if isinstance(verdict, Admit) or not varies:
            return verdict
        waits.append(verdict)
    return _full_everywhere(waits)


def cluster_objections(state: State, demand: Demand) -> dict[Cluster, str | None]:
    labels = state.ledger.namespaces[demand.namespace].labels
    asks = {(member.placement, member.requests): None for member in demand.members if member.placement}

    def objection(cluster: Cluster) -> str | None:
        if demand.cluster not in (None, cluster.name):
            return f"the pod's group is in {demand.cluster}"
        for request, requests in asks:
            if found := filter.objection(cluster, request, requests, labels):
                return found
        return None

    return {cluster: objection(cluster) for cluster in state.fleet.clusters.values()}


def _by_quota(state: State, demand: Demand, cluster: str | None) -> Admit | Wait:
    if demand.exempt:
        return Admit(cluster)
    charges = [member.charge._replace(cluster=cluster) if cluster else member.charge for member in demand.members]
    for member, charge in zip(demand.members, charges, strict=True):
        for account in state.ledger.covering(charge):
            if unstated := member.unstated.intersection(account.quota.hard):
                return unstated_wait(account.quota.key, unstated)

    missing = admit.shortfalls(charges, state.ledger)
    if not missing:
        return Admit(cluster)
    if hopeless := [shortfall for shortfall in missing if shortfall.hopeless]:
        who = "it" if len(charges) == 1 else f"its group of {len(charges)}"
        return Wait(Reason.EXCEEDS_QUOTA, f"{who} can never fit: ask for less, or raise the quota", tuple(hopeless))
    details = "" if len(charges) == 1 else f"that is for its whole group of {len(charges)}"
    if demand.replica_set and (deployment := state.rollouts.rolling(demand.namespace, demand.replica_set)):
        if not admit.shortfalls(charges, state.ledger, state.rollouts.allowance):
            return Admit(cluster, surges=True)
        details = _deadlock(state, deployment, missing)
    return Wait(Reason.WAITING_FOR_QUOTA, details, tuple(missing), contended=tuple(missing))


def _deadlock(state: State, deployment: str, missing: list[admit.Shortfall]) -> str:
    if all(shortfall.resource in state.ledger.accounts[shortfall.quota].quota.surge for shortfall in missing):
        return f"the rolling update of Deployment {deployment} has used up the quota's surge, until an old pod goes"
    return (
        f"the rolling update of Deployment {deployment} is in a deadlock if its old pods must stay until this one is "
        "ready: give the quota a spec.surge, or the Deployment a maxUnavailable of 1 or more"
    )


def _full_everywhere(waits: list[Wait]) -> Wait:
    """Tell of every cluster in which the pod could fit, but contend only for the best of them."""
    waits = [wait for wait in waits if wait.reason == Reason.WAITING_FOR_QUOTA] or waits
    shortfalls = sorted({shortfall for wait in waits for shortfall in wait.shortfalls})
    return Wait(waits[0].reason, waits[0].details, tuple(shortfalls), waits[0].contended, waits[0].unstated_in)


def _no_cluster(objections: dict[str, str]) -> Wait:
    if not objections:
        return Wait(Reason.WAITING_FOR_CLUSTER, "there is no TargetCluster; an admin must create one")
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for name, objection in sorted(objections.items()):
        alike[objection].append(name)
    lines = [f"{words.some(names)}: {objection}" for objection, names in alike.items()]
    return Wait(Reason.WAITING_FOR_CLUSTER, words.some(lines, 10, "; "))
