"""Whether another cluster could take the pod that an owner would make in place of an evicted one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from podgate.api import names
from podgate.api.raw import Json
from podgate.controller.cache import pods
from podgate.controller.placement import room, ties
from podgate.controller.placement.clusters.cluster import Cluster
from podgate.controller.placement.clusters.fleet import Load
from podgate.controller.queue import demands
from podgate.controller.quota.result import Wait
from podgate.controller.quota.sharing import protected
from podgate.controller.scheduler import evaluate
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.controller.workloads import successor
from podgate.core import classes, words
from podgate.core.frozen import EMPTY, freeze


class Destination(NamedTuple):
    cluster: Cluster
    pod: Json
    """The replacement, as its owner would make it."""


def obstacle(scheduler: Scheduler, body: Json) -> str | None:
    found = destination(scheduler, body)
    return found if isinstance(found, str) else None


def destination(scheduler: Scheduler, body: Json, refusals: Mapping[str, str] | None = None) -> Destination | str:
    """Return a cluster that could take the replacement, or why none could. `refusals` are remote clusters' own."""
    cache, sharing = scheduler.cache, scheduler.sharing()
    scheduler.preemptions.review()
    pod = cache.pods[body["metadata"]["uid"]]
    if not cache.enforces(pod.namespace):
        return "podgate does not place new pods in its namespace"
    present = cache.fleet.clusters.get(pod.cluster or "")
    try:
        chosen = cache.classes.choose(pod.labels, cache.labels_of(pod.namespace))
        new = successor.of(body, chosen, present.target.tolerations if present else [])
    except classes.Unusable as error:
        return str(error)
    demand = demands.demand_of(cache, replace(pods.read(new), ties=ties.of_replacement(body)))
    if demand.obstacle:
        return demand.obstacle.details
    if demand.protected and protected.pool_of(cache.ledger.accounts_in(pod.namespace), [demand.members[0].charge]):
        unit = sharing.unit_of(pod.uid)
        if not (unit and unit.team and unit.cover is unit.team and not unit.rank.is_preemptible):
            return f'with {names.PREEMPTIBLE_ANNOTATION}: "false" it may not borrow, and its guarantee may have no room'
    snapshot = cache.snapshot()
    for node, change in sharing.outlook.on_nodes.items():  # What preemptors count on, beyond what their victims have.
        if wanted := {resource: amount for resource, amount in change.items() if amount > 0}:
            snapshot.add(cache.charge_of(pod)._replace(cost=EMPTY, claims=None), Load(freeze(wanted), node, None))
    with_it = {each.cluster.name: each for each in evaluate.assess(snapshot, demand)}
    snapshot.remove(pod.namespace, pod.uid)
    reasons = []
    for each in evaluate.assess(snapshot, demand):
        if each.cluster.name == pod.cluster:
            continue
        if each.objection or not (each.has_room or each.cluster.target.grows):
            reasons.append(f"{each.cluster.name}: {each.objection or 'it has no room'}")
        elif room.is_full(with_it[each.cluster.name].objection) and scheduler.queue.room.is_wanted_in(
            each.cluster.name
        ):
            reasons.append(f"{each.cluster.name}: other pods wait for the room that the eviction would free")
        elif each.quota or _is_contested(scheduler, with_it[each.cluster.name].quota):
            reasons.append(f"{each.cluster.name}: its quota has no room")
        elif refusals and each.cluster.name in refusals:
            reasons.append(f"{each.cluster.name}: {refusals[each.cluster.name]}")
        else:
            return Destination(each.cluster, new)
    return words.some(reasons, 5, "; ") or "there is no other TargetCluster"


def _is_contested(scheduler: Scheduler, wait: Wait | None) -> bool:
    """Whether another waiting pod could take the quota that the eviction frees, which the replacement needs."""
    for shortfall in wait.contended if wait else ():
        account = scheduler.cache.ledger.accounts[shortfall.quota]
        if any(shortfall.resource in each.amounts[shortfall.quota] for each in account.preemptors.values()):
            return True  # A preemptor takes any room that is freed, to spare a victim.
        lanes = scheduler.queue.lanes(account.used_in)
        if any(other[:2] == shortfall[:2] for lane in lanes if lane.result for other in lane.result.contended):
            return True
    return False
