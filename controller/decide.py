"""Who goes next. Pure, so `podgate why` and `podgate queue` get the controller's own answer."""

from podgate.api import names
from podgate.controller import filing
from podgate.controller.judge import judge
from podgate.controller.placement import topology
from podgate.controller.promises import Reservation
from podgate.controller.quota import admit, judged, queue
from podgate.controller.quota.ledger import Account, Ticket
from podgate.controller.quota.queue import Demand, Lane
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.state import State
from podgate.controller.verdict import Admit, Wait


def decide(state: State, most: int | None = None) -> list[Reservation]:
    """Judge, in fair order, the lanes that something has happened to, and reserve room for whatever fits.

    After `most` reservations the rest stays undecided, so that the caller can let other work run.
    """
    filing.file_changes(state)
    namespaces, accounts = _contenders(state)
    for account in accounts:
        account.holds.clear()
    state.neighbourly -= namespaces
    first_waiters: set[tuple[QuotaKey, str]] = set()
    reservations: list[Reservation] = []

    def share(namespace: str) -> float:
        shared = (account for account in state.ledger.accounts_in(namespace) if account.quota.key.shared)
        return max((account.share(namespace) for account in shared), default=0)

    def following(lane: Lane, _: Ticket) -> Ticket | None:
        return lane.tickets[0] if lane.tickets and lane.verdict is None else None

    for lane, ticket in queue.turns(state.queue.lanes(namespaces), share, following):
        # A reservation can bring in terms that read labels by which the lanes are not yet told apart.
        outdated = state.neighbours_read is not state.fleet.census.keys_read
        if outdated or (most is not None and len(reservations) >= most):
            state.undecided = namespaces | state.neighbourly
            return reservations
        verdict = judge(state, lane.demand)
        if isinstance(verdict, Admit):
            lane.verdict = None
            reservations += _reserve(state, lane.demand, ticket, verdict)
        else:
            lane.verdict = verdict
            if topology.concerns(state.fleet.census, [each.resident for each in lane.demand.applicants]):
                state.neighbourly.add(lane.demand.namespace)
            _hold(state, lane, ticket, verdict, first_waiters)
    state.touched |= namespaces
    state.undecided = set(state.neighbourly) if reservations else set()
    return reservations


def still_holds(state: State, reservation: Reservation) -> bool:
    """Whether a decision survives what changed since it was made, such as a lowered quota or an edited cluster."""
    cluster = reservation.cluster
    if cluster and (state.fleet.clusters.get(cluster.name) is not cluster or cluster.closed):
        return False
    if reservation.resolved and state.classes.current(reservation.resolved).applied != reservation.resolved.applied:
        return False
    if reservation.exempt:
        return True
    charge = state.charge_of(state.pods[reservation.pod.uid])
    return all(
        not state.ledger.has_unreadable(account)
        and (account.free(resource) >= 0 or -account.free(resource) <= _surge(state, reservation, account, resource))
        for account, needed in admit.needs([charge], state.ledger).items()
        for resource in needed
    )


def _surge(state: State, reservation: Reservation, account: Account, resource: str) -> int:
    """Return how far use may be above the cap for a decision to stand: by its own surge, or by that of later ones."""
    surge = account.quota.surge.get(resource, 0)
    if reservation.surges or not surge:
        return surge
    later = (state.charge_of(state.pods[uid]) for uid, number in state.surged.items() if number > reservation.number)
    return min(surge, admit.needs(later, state.ledger).get(account, {}).get(resource, 0))


def _contenders(state: State) -> tuple[set[str], set[Account]]:
    """Return the namespaces whose waiters may be affected, directly or through shared quotas, and their accounts."""
    namespaces, accounts = set(state.undecided), set()
    unvisited = list(namespaces)
    while unvisited:
        for account in state.ledger.accounts_in(unvisited.pop()):
            if account not in accounts:
                accounts.add(account)
                found = (account.used_in.keys() & state.queue.namespaces) - namespaces
                namespaces |= found
                unvisited += found
    # A pod can be seen before its namespace is. That event will bring it up again.
    return {name for name in namespaces if name in state.ledger.namespaces}, accounts


def _reserve(state: State, demand: Demand, ticket: Ticket, verdict: Admit) -> list[Reservation]:
    pods = [state.pods[uid] for uid in ticket.uids]
    cutoff = max(pod.created for pod in pods) if len(pods) > 1 else demand.group_cutoff
    cluster = state.fleet.clusters[verdict.cluster] if verdict.cluster else None
    batch = []
    for pod in pods:
        record = judged.make(state.keys_read(pod.namespace), pod.labels, pod.judged_scopes)
        if cluster:
            record[names.CLUSTER_LABEL] = cluster.name
            state.decisions[pod.uid] = verdict.decision
        resolved = state.classes.current(pod.constraints)
        batch.append(Reservation(pod, cluster, record, verdict.surges, demand.exempt, cutoff, resolved))
    for reservation in batch:
        reservation.unenforced = demand.exempt
        reservation.batch = batch if len(batch) > 1 else []
        state.reserve(reservation)
    return batch


def _hold(state: State, lane: Lane, ticket: Ticket, verdict: Wait, first_waiters: set[tuple[QuotaKey, str]]) -> None:
    """Keep what the first waiter lacks from all who come after it, once it has waited long enough."""
    due = ticket.created + state.settings.queue.reserve_after_seconds
    overdue = lane.demand.urgent or state.clock() >= due
    lane.holder = None
    for shortfall in verdict.contended:
        if (shortfall.quota, shortfall.resource) not in first_waiters:
            first_waiters.add((shortfall.quota, shortfall.resource))
            if overdue:
                state.ledger.accounts[shortfall.quota].holds[shortfall.resource] = lane.holder = ticket
            elif lane.alarm != (alarm := (due, ticket.uids[0])):
                lane.alarm = alarm
                state.revisit_at(*alarm)
