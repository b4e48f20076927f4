"""Decide whether the pods of one ticket that can never fit are to be replaced, and evict them if so."""

import math
from collections.abc import Callable
from typing import NamedTuple

from podgate.api.names import Reason
from podgate.controller import events
from podgate.controller.cache.demand import Demand, Member
from podgate.controller.cache.pods import Pod
from podgate.controller.queue import demands
from podgate.controller.queue.lanes import ticket_of
from podgate.controller.quota.result import Wait
from podgate.controller.reconcilers.outdated.preview import LAG_SECONDS, Preview, Successor
from podgate.controller.reconcilers.outdated.templates import REVISION_LABEL
from podgate.controller.release import evictions
from podgate.controller.scheduler import never_fits
from podgate.controller.scheduler.evaluate import evaluate
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.core import groups
from podgate.core.owners import Workload
from podgate.kube import resources
from podgate.kube.client import Client

REASON = "Replaced"

_SETTLING_SECONDS = LAG_SECONDS + 1
"""How long a change must have stood. A successor is then clearly younger than it, and is not replaced in its turn."""
_ROLLOUT_SECONDS = 10
"""The same for a Deployment's older ReplicaSets, whose pods the rollout is likely to take first."""
_LAST_TRY_SECONDS = 30 + _SETTLING_SECONDS
"""The API server may go on applying a deleted LimitRange for 30 s. A successor that got it is replaced after that."""
RETRY_SECONDS = 1


class Ticket(NamedTuple):
    """One pod, or a whole group."""

    demand: Demand
    pods: list[Pod]


class _Change(NamedTuple):
    """The state of an owner and its LimitRanges that calls for new pods."""

    inputs: object
    seen_at: float


class Replacer:
    def __init__(self, client: Client, scheduler: Scheduler, may_write: Callable[[], bool]) -> None:
        self._client = client
        self._scheduler = scheduler
        self._cache = scheduler.cache
        self._may_write = may_write
        self._changes: dict[Workload, _Change] = {}

    def forget(self, workload: Workload) -> None:
        self._changes.pop(workload, None)

    async def replace(self, ticket: Ticket, preview: Preview) -> float | None:
        """Return the seconds until the ticket needs another look, or None if its pods have been written to."""
        if blockers := self._blocking_a_newer_group(ticket):
            await self._evict(ticket, blockers, "the newer pods of its group fit without it")
            return None
        members, successors = list(ticket.demand.members), list[tuple[Pod, Successor]]()
        for index, pod in enumerate(ticket.pods):
            if never_fits.is_replaceable(self._cache, pod) and (
                found := await preview.successor_of(pod, members[index])
            ):
                members[index] = found.member
                successors.append((pod, found))
        replaced = {pod.uid: found.pod for pod, found in successors}
        demand = ticket.demand._replace(protected=any(replaced.get(pod.uid, pod).protected for pod in ticket.pods))
        if not successors or not self._fits(demand, members[: max(_size(each.pod) for _, each in successors)]):
            return math.inf
        if (delay := max(self._delay(pod, found) for pod, found in successors)) > 0:
            return delay
        if counted := [pod for pod, found in successors if found.is_counted]:
            await self._uncount(counted)
            return None
        await self._evict(ticket, [pod for pod, _ in successors], "its owner would now make one that does")
        return None

    def _blocking_a_newer_group(self, ticket: Ticket) -> list[Pod]:
        """Return the pods of a Deployment's older ReplicaSets that keep a whole group of newer pods from starting.

        A group starts with its oldest pods, and the rollout keeps those until the newer ones run. Their successors will
        be the youngest.
        """
        cache, size = self._cache, len(ticket.pods)
        old = [pod for pod in ticket.pods if size > 1 and never_fits.is_superseded(cache, pod)]
        if not old or not all(never_fits.is_replaceable(cache, pod) for pod in old):
            return []
        waiting = cache.waiting_in_group_of(old[0])
        newer = sorted((pod for pod in waiting if not never_fits.is_superseded(cache, pod)), key=ticket_of)
        members = [demands.member_of(cache, pod, placed=ticket.demand.asks_for_placement) for pod in newer[:size]]
        demand = ticket.demand._replace(protected=any(pod.protected for pod in newer[:size]))
        if len(members) < size or not self._fits(demand, members):
            return []
        return [pod for pod in old if ticket_of(pod) < ticket_of(newer[size - 1])]

    def _fits(self, demand: Demand, members: list[Member]) -> bool:
        """Whether the pods would start, or at least wait for something that can come."""
        return not exceeds_quota(evaluate(self._cache.snapshot(), demand._replace(members=tuple(members))))

    def _delay(self, pod: Pod, found: Successor) -> float:
        """Return the seconds until the pod may be evicted.

        A change has two rounds, each for the pods that were there before it. So no surprise can make a loop.
        """
        workload, now = pod.workloads[-1], self._cache.clock()
        if not self._cache.owners.of(pod):
            return RETRY_SECONDS
        if (change := self._changes.get(workload)) is None or change.inputs != found.inputs:
            change = self._changes[workload] = _Change(found.inputs, now)
        first = _ROLLOUT_SECONDS if never_fits.is_superseded(self._cache, pod) else _SETTLING_SECONDS
        rounds = (change.seen_at + seconds for seconds in (first, _LAST_TRY_SECONDS))
        return next((moment for moment in rounds if demands.gated_of(pod).first_seen < moment), math.inf) - now

    async def _uncount(self, pods: list[Pod]) -> None:
        """Take the revision off pods, so that their StatefulSet no longer counts them as being at its old one."""
        for pod in (pod for pod in pods if REVISION_LABEL in pod.labels):
            patch = {"metadata": {"resourceVersion": pod.version, "labels": {REVISION_LABEL: None}}}
            await self._client.patch(resources.PODS, pod.name, patch, pod.namespace, metadata_only=True, resend=False)

    async def _evict(self, ticket: Ticket, pods: list[Pod], why: str) -> None:
        """The rest of a group waits for its first pod's successor, and so has another reason by its turn."""
        lane = self._scheduler.queue.lane_of(ticket.pods[0].uid)
        if not (lane and exceeds_quota(lane.result)):
            return
        for uid in (pod.uid for pod in pods):
            pod = self._cache.pods.get(uid)
            if pod and uid in self._cache.waiting.get(pod.namespace, ()) and self._may_write():
                await evictions.remove(self._client, pod, pod.version)
                await events.record(self._client, pod, REASON, f"evicted, since it can never fit its quota, and {why}")


def exceeds_quota(result: object) -> bool:
    return isinstance(result, Wait) and result.reason == Reason.EXCEEDS_QUOTA


def _size(pod: Pod) -> int:
    """Return the most pods that a new one would start with. Its template may have made its group smaller."""
    stated = demands.gated_of(pod).group_size
    return (stated.members if stated else groups.LARGEST) if pod.marker else 1
