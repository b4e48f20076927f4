"""Who goes next: priority, then age, whatever fits. Pure, so `podgate why` gets the controller's own answer."""

import heapq
from collections import defaultdict

from podgate.api.names import Reason
from podgate.controller.placement import filter, score
from podgate.controller.quota import admit
from podgate.controller.quota.queue import Demand, Lane, Ticket
from podgate.controller.state import Reservation, State, requests_of
from podgate.controller.verdict import Admit, Wait
from podgate.core import words


def decide(state: State, most: int | None = None) -> list[Reservation]:
    """Judge the lanes that something has happened to, and reserve room for the pods that fit.

    After `most` reservations the rest stays undecided, so that the caller can let other work run.
    """
    # A pod can be seen before its namespace is. That event will bring it up again.
    namespaces = state.undecided & state.namespaces.keys()
    heap = [_entry(lane) for lane in state.queue.lanes(namespaces)]
    heapq.heapify(heap)
    reservations: list[Reservation] = []
    while heap and len(reservations) != most:
        _, ticket, lane = heapq.heappop(heap)
        verdict = judge(state, lane.demand)
        if isinstance(verdict, Wait):
            lane.verdict = verdict
            continue
        lane.verdict = None
        reservations.append(state.reserve(state.pods[ticket.uid], verdict.cluster))
        if lane.tickets:
            heapq.heappush(heap, _entry(lane))
    state.undecided = {lane.demand.charge.namespace for *_, lane in heap}
    return reservations


def judge(state: State, demand: Demand) -> Admit | Wait:
    if demand.obstacle:
        return demand.obstacle
    cluster = None
    if demand.placement:
        requests, labels = requests_of(demand.charge.cost), state.namespaces[demand.charge.namespace]
        objections = {
            cluster: filter.objection(cluster, demand.placement, requests, labels)
            for cluster in state.fleet.clusters.values()
        }
        passing = [cluster for cluster, objection in objections.items() if objection is None]
        if not passing:
            return _no_cluster({cluster.name: objection for cluster, objection in objections.items() if objection})
        cluster = score.rank(passing, requests)[0].name
    if missing := admit.shortfalls(demand.charge.cost, state.ledger.covering(demand.charge)):
        if hopeless := [shortfall for shortfall in missing if shortfall.hopeless]:
            return Wait(Reason.EXCEEDS_QUOTA, "it can never fit: ask for less, or raise the quota", tuple(hopeless))
        return Wait(Reason.WAITING_FOR_QUOTA, shortfalls=tuple(missing))
    return Admit(cluster)


def still_holds(state: State, reservation: Reservation) -> bool:
    """Whether a decision survives what changed since it was made, such as a lowered quota or an edited cluster."""
    pod, cluster = reservation.pod, reservation.cluster
    if cluster and state.fleet.clusters.get(cluster.name) is not cluster:
        return False
    charge = state.ledger.charge_of(pod.namespace, pod.uid)
    return not any(
        account.free(resource) < 0
        for account in state.ledger.covering(charge)
        for resource in charge.cost.keys() & account.quota.hard.keys()
    )


def _entry(lane: Lane) -> tuple[int, Ticket, Lane]:
    return -lane.demand.priority, lane.tickets[0], lane


def _no_cluster(objections: dict[str, str]) -> Wait:
    if not objections:
        return Wait(Reason.WAITING_FOR_CLUSTER, "there is no TargetCluster; an admin must create one")
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for name, objection in sorted(objections.items()):
        alike[objection].append(name)
    lines = [f"{words.some(names)}: {objection}" for objection, names in alike.items()]
    return Wait(Reason.WAITING_FOR_CLUSTER, words.some(lines, 10, "; "))
