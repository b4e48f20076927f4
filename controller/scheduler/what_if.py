"""Questions about a pod that the cycle has already answered, put to a snapshot again."""

import contextlib
from typing import NamedTuple

from podgate.controller.cache.cache import Cache
from podgate.controller.cache.demand import Demand
from podgate.controller.cache.pods import Pod
from podgate.controller.cache.sharing import Shielded
from podgate.controller.queue import demands
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.quota.sharing.guarantee import Unit
from podgate.controller.scheduler import evaluate
from podgate.controller.scheduler.evaluate import Assessment
from podgate.controller.scheduler.preemption.search import NoChoice, Search, Waiter
from podgate.controller.scheduler.preemption.shields import Shields
from podgate.controller.scheduler.scheduler import Scheduler


class Clusters(NamedTuple):
    demand: Demand
    clusters: list[Assessment]


class Standing(NamedTuple):
    """Where a pod, with its group, stands under the guarantees."""

    cover: QuotaKey | None
    is_on_loan: bool
    is_protected: bool
    since: float
    shield: Shielded | None = None
    """For a running pod, what would keep anybody from evicting it now."""


def clusters_for(scheduler: Scheduler, pod: Pod) -> Clusters | None:
    """Say how each cluster does for a gated pod, with its group if that is complete. None if it is not in the queue."""
    cache, snapshot, contender = scheduler.cache, scheduler.cache.snapshot(), None
    if (reservation := cache.reservations.get(pod.uid)) and reservation.demand:
        demand = reservation.demand
        # The cluster as it was at its turn: without itself, and without the pods that were admitted after it.
        first = min(each.number for each in reservation.batch or [reservation])
        for each in cache.reservations.values():
            if each.number >= first:
                snapshot.remove(each.pod.namespace, each.pod.uid)
    elif lane := scheduler.queue.lane_of(pod.uid):
        demand = demands.demand_of(cache, pod) if lane.demand.obstacle else lane.demand
        contender = None if lane.demand.obstacle else scheduler.queue.contender_of(lane)
    else:
        return None
    return Clusters(demand, evaluate.assess(snapshot, demand, contender))


def with_stored_plans(cache: Cache) -> Scheduler:
    """Return a scheduler that has taken over the preemptions under way, and has decided nothing."""
    scheduler = Scheduler(cache)
    scheduler.sharing()
    scheduler.preemptions.review()
    return scheduler


def standing_of_running(scheduler: Scheduler, pod: Pod) -> Standing | None:
    """A victim's is the one that it had when it was chosen. None if it is leaving, or no guarantee concerns it."""
    cache, sharing, plans = scheduler.cache, scheduler.sharing(), scheduler.preemptions.plans
    plan, shields = plans.get(sharing.victims.get(pod.uid, "")), list[Shielded]()
    with plans.lifted(plan) if plan else contextlib.nullcontext(), sharing.shielded.listening(shields.append):
        if (unit := sharing.unit_of(pod.uid)) is None:
            return None
        if plan is None and cache.may_evict_in(pod.namespace):
            Shields(cache, sharing, pod.namespace, (), {}).allows(unit)
        known = next((each for each in shields if not is_a_guess(cache, each)), None)
        return _standing(scheduler, unit)._replace(shield=known)


def standing_of_waiter(scheduler: Scheduler, pod: Pod) -> Standing | None:
    """Return the standing that it would have if it started now. None if it does not compete for room."""
    sharing, lane = scheduler.sharing(), scheduler.queue.lane_of(pod.uid)
    unit = sharing.unit_of(pod.uid)  # A preemptor counts as running, and so does a pod that has a reservation.
    if unit is None and lane and lane.demand.members and sharing.applies_in(pod.namespace):
        unit = sharing.as_unit(lane.demand)
    return _standing(scheduler, unit) if unit else None


def shielded_from(scheduler: Scheduler, pod: Pod) -> list[Shielded]:
    """Return the units that a waiter with no plan has the right to evict and must spare, in the order of victims."""
    sharing, queue, found = scheduler.sharing(), scheduler.queue, list[Shielded]()
    lane = queue.lane_of(pod.uid)
    if not (lane and lane.result and lane.demand.members and scheduler.cache.may_evict_in(pod.namespace)):
        return []
    waiter = Waiter(queue.ticket_of(pod.uid).uids, lane.demand, queue.contender_of(lane))
    with sharing.shielded.listening(found.append):
        outcome = Search(scheduler.cache, sharing, {}).find(waiter)
    is_the_cause = isinstance(outcome, NoChoice) and outcome.why and outcome.why in lane.result.details
    return list({each.unit: each for each in found}.values()) if is_the_cause else []


def is_a_guess(cache: Cache, shield: Shielded) -> bool:
    """Whether a unit is spared only for what a command cannot see: forbidden budgets, or a remote cluster."""
    if shield.until or not shield.unit.rank.is_preemptible:
        return False
    return shield.why == cache.budgets.problem or any(cache.pods[uid].remote for uid in shield.unit.pods)


def _standing(scheduler: Scheduler, unit: Unit) -> Standing:
    cover = unit.cover.key if unit.cover else None
    return Standing(cover, scheduler.sharing().is_on_loan(unit), not unit.rank.is_preemptible, unit.rank.since)
