"""Put each waiting pod in the lane for what it demands: alone, or on one ticket with its group."""

from podgate.api import names
from podgate.api.names import Reason
from podgate.controller.agenda import GroupKey
from podgate.controller.placement import loads, request
from podgate.controller.placement.census import Resident
from podgate.controller.placement.score import Applicant, Setback
from podgate.controller.pods import Gated, Pod
from podgate.controller.quota.ledger import Ticket
from podgate.controller.quota.queue import Demand, Member
from podgate.controller.state import State
from podgate.controller.verdict import Wait
from podgate.core import owners, words
from podgate.core.frozen import EMPTY, Frozen, freeze

# A pod can be seen a moment before the label or the mode that had it gated. Freeing it then would skip its quota.
_EXEMPTION_DELAY_SECONDS = 2


def file_changes(state: State) -> None:
    if state.neighbours_read is not state.fleet.census.keys_read:
        state.neighbours_read = state.fleet.census.keys_read
        lanes = (lane for lane in state.queue.lanes(state.queue.namespaces) if lane.demand.asks_for_placement)
        state.unfiled.update(uid for lane in lanes for ticket in lane.tickets for uid in ticket.uids)
    unfiled, groups = state.unfiled, state.unfiled_groups
    state.unfiled, state.unfiled_groups = set(), set()
    for pod in map(state.pods.__getitem__, unfiled):
        if pod.group:
            groups.add((pod.namespace, pod.group))
        else:
            _put(state, demand_of(state, pod), pod)
    for key in groups:
        _file_group(state, key)


def _put(state: State, demand: Demand, *pods: Pod) -> None:
    if state.queue.put(demand, Ticket(*_age(pods[0]), tuple(pod.uid for pod in pods))):
        state.stir([demand.namespace])


def _age(pod: Pod) -> tuple[float, int]:
    return pod.created, _gated(pod).arrival


def _gated(pod: Pod) -> Gated:
    assert pod.gated
    return pod.gated


def demand_of(state: State, pod: Pod) -> Demand:
    gated, exempt = _gated(pod), _is_exempt(state, pod)
    if obstacle := _obstacle(state, pod, exempt):
        return Demand(pod.namespace, obstacle=obstacle, exempt=exempt)
    return Demand(
        pod.namespace,
        (_member(state, pod, placed=_is_placed(state, pod)),),
        gated.priority,
        exempt=exempt,
        replica_set=pod.owner if pod.creator in owners.REPLICA_SET_CONTROLLERS else None,
    )


def demand_alone(state: State, pod: Pod, group: list[Pod]) -> Demand:
    """Return what a pod demands when nothing holds it back. It needs a cluster if any of its group does."""
    placed = any(_is_placed(state, each) if each.gated else each.cluster for each in (pod, *group))
    return Demand(pod.namespace, (_member(state, pod, placed=placed),), exempt=True)


def _is_placed(state: State, pod: Pod) -> bool:
    """The gate says what was asked at creation. Since then its class may have gained a `cluster`, or lost it."""
    gated, then, now = _gated(pod), pod.constraints.applied, state.classes.current(pod.constraints).applied
    if gated.placement and then and now and (then.cluster is None) != (now.cluster is None):
        return now.cluster is not None or gated.placement.by_choice
    return gated.asks_for_placement


def _member(state: State, pod: Pod, *, placed: bool, also_read: frozenset[str] = frozenset()) -> Member:
    # Labels that no selector reads must not split a lane.
    charge = state.charge_of(pod)._replace(labels=_only(pod.labels, state.ledger.keys_read(pod.namespace)))
    asked = _gated(pod).placement
    if not (placed and asked):
        return Member(charge, state.price_of(pod).unstated)
    resident = _resident(state, pod)
    keys = state.fleet.census.keys_read | resident.terms.keys_read | also_read
    resident = resident._replace(labels=_only(pod.labels, keys))
    asked = request.under(asked, state.classes.current(asked.resolved))
    applicant = Applicant(asked, loads.requests_of(pod.cost), resident, _gated(pod).stays_home, _setbacks(state, pod))
    return Member(charge, state.price_of(pod).unstated, applicant)


def _setbacks(state: State, pod: Pod) -> tuple[Setback, ...]:
    refusals, now = _gated(pod).attempts.refusals, state.clock()
    if resting := [each.retry_at for each in refusals if now < each.retry_at]:
        state.revisit_at(min(resting), pod.uid)
    return tuple(Setback(each.cluster, each.times, each.words if now < each.retry_at else None) for each in refusals)


def _resident(state: State, pod: Pod) -> Resident:
    return loads.resident(pod.namespace, pod.labels, state.classes.current(pod.constraints))


def _only(labels: Frozen[str], keys: frozenset[str]) -> Frozen[str]:
    return freeze({key: value for key, value in labels.items() if key in keys}) if keys else EMPTY


def _is_exempt(state: State, pod: Pod) -> bool:
    if state.enforces(pod.namespace):
        return False
    due = _gated(pod).first_seen + _EXEMPTION_DELAY_SECONDS
    if state.clock() < due:
        state.revisit_at(due, pod.uid)
    return state.clock() >= due


def _obstacle(state: State, pod: Pod, exempt: bool) -> Wait | None:
    gated = _gated(pod)
    if pod.problem:
        return Wait(Reason.INVALID_CONSTRAINTS, f"podgate cannot read this pod ({pod.problem}); create it again")
    if gated.placement and (problem := gated.placement.resolved.problem):
        return Wait(Reason.INVALID_CONSTRAINTS, problem)
    check_class = state.classes.unresolved if exempt else state.classes.problem
    if problem := check_class(pod.constraints, pod.labels, state.labels_of(pod.namespace)):
        return Wait(Reason.INVALID_CONSTRAINTS, problem)
    if (refusal := state.refusals.get(pod.uid)) and state.clock() < refusal.retry_at:
        return Wait(Reason.RELEASE_REFUSED, refusal.words)
    if exempt:
        return None
    if (applied := pod.constraints.applied) and applied.name in state.classes.recording:
        return Wait(Reason.WAITING_FOR_CLUSTER, f"class {applied.name} has changed, and its revision is not stored yet")
    if gated.group_size and gated.group_size.problem:
        return Wait(Reason.INVALID_CONSTRAINTS, gated.group_size.problem)
    if others := [gate for gate in gated.gates if gate not in names.GATES and gate not in state.settings.ignored_gates]:
        return Wait(Reason.WAITING_FOR_OTHER_GATES, f"it holds no quota until {words.some(others)} is removed")
    if pending := state.price_of(pod).pending:
        return Wait(Reason.WAITING_FOR_QUOTA, pending)
    return None


def _file_group(state: State, key: GroupKey) -> None:
    namespace, name = key
    members = [state.pods[uid] for uid in state.groups.get(key, ())]
    ready: dict[str, tuple[Pod, Demand]] = {}
    for pod in sorted((pod for pod in members if pod.uid in state.waiting.get(namespace, ())), key=_age):
        demand = demand_of(state, pod)
        if demand.obstacle or demand.exempt:
            _put(state, demand, pod)
        else:
            ready[pod.uid] = pod, demand
    if not ready:
        return

    waiters = [pod for pod, _ in ready.values()]
    sizes = sorted({stated.members for pod in waiters if (stated := _gated(pod).group_size)})
    size = sizes[-1]
    if started := _started(state, members, size):
        succeeded = sum(pod.phase == "Succeeded" for pod in members)
        short = sum(pod.alive for pod in started) + succeeded < size
        for pod, demand in ready.values():
            _put(state, _latecomer(state, pod, demand, started, short=short), pod)
        return

    why = f"it follows once the first {size} pods of group {name} have started"
    if len(sizes) > 1:
        listed = words.some([str(each) for each in sizes])
        why = f"the pods of group {name} disagree on {names.GROUP_SIZE_ANNOTATION} ({listed}); give all the same"
    elif any(pod.uid in state.reservations for pod in members):
        pass  # The first batch is on its way.
    elif len(waiters) < size:
        why = f"{len(waiters)} of the {size} pods of group {name} are ready; it holds no quota until all are"
    else:
        batch, waiters = waiters[:size], waiters[size:]
        placed = any(_is_placed(state, pod) for pod in batch)
        read = frozenset().union(*(_resident(state, pod).terms.keys_read for pod in batch))
        together = tuple(_member(state, pod, placed=placed, also_read=read) for pod in batch)
        _put(state, Demand(namespace, together, min(_gated(pod).priority for pod in batch)), *batch)
    for pod in waiters:
        _put(state, Demand(namespace, obstacle=Wait(Reason.WAITING_FOR_GROUP, why)), pod)


def _started(state: State, members: list[Pod], size: int) -> list[Pod]:
    """Return the members that show this run of the group to be under way: running ones, else part of a run done."""

    def is_running(pod: Pod) -> bool:
        reservation = state.reservations.get(pod.uid)
        return pod.alive and (not reservation.batch if reservation else not pod.gated)

    succeeded = [pod for pod in members if pod.phase == "Succeeded" and not pod.gated]
    return list(filter(is_running, members)) or (succeeded if len(succeeded) % size else [])


def _latecomer(state: State, pod: Pod, demand: Demand, started: list[Pod], *, short: bool) -> Demand:
    """A member of a group that has started goes alone, to its cluster, and first if the others cannot do without it."""
    newest = max(started, key=lambda each: (each.created, each.uid))
    cluster = state.charge_of(newest).cluster
    reservation = state.reservations.get(newest.uid)
    cutoff = reservation.group_cutoff if reservation else newest.group_cutoff
    return demand._replace(
        members=(_member(state, pod, placed=bool(cluster)),) if cluster else demand.members,
        cluster=cluster,
        urgent=short and cutoff is not None,
        group_cutoff=cutoff,
    )
