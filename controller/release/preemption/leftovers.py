"""The rest of a group of which one member has been evicted, and the records that no plan stands behind any more."""

import asyncio
import math

from podgate.api import names
from podgate.controller.cache.groups import GroupKey
from podgate.controller.cache.pods import Pod
from podgate.controller.release import evictions
from podgate.controller.release.preemption import notices
from podgate.controller.release.preemption.runner import Runner
from podgate.controller.release.preemption.writes import Writer, in_batches
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.core.preemption import Notice
from podgate.kube import errors, tasks

_WITHDRAWAL_DELAY = 0.3
"""Another plan may choose the same victim at once. Its notice then goes on."""
_RETRY_SECONDS = 1
_REFUSED_RETRY_SECONDS = 10

_Key = str | GroupKey
"""A pod's UID, or a released group."""


class Leftovers:
    def __init__(self, writer: Writer, scheduler: Scheduler) -> None:
        self._writer = writer
        self._scheduler = scheduler
        self._cache = scheduler.cache
        self._finishing = Runner[GroupKey]("evict the rest of a group", self._finish, self._namespace_of)
        self._withdrawing = Runner("withdraw a preemption", self._withdraw, self._namespace_of, delay=_WITHDRAWAL_DELAY)
        self._evicted: set[str] = set()
        self._refused: dict[str, float] = {}
        """When each pod whose eviction was refused is tried again."""

    async def run(self) -> None:
        scheduler, signals = self._scheduler, self._cache.signals
        try:
            with (
                tasks.listening(self._on_pod, signals.pod, scheduler.pod_spared),
                signals.group.listening(self._on_group),
                scheduler.plan_changed.listening(lambda plan: self._on_pod(plan.uid)),
            ):
                await tasks.for_each(self._cache.pods, self._on_pod)
                await asyncio.Future()
        finally:
            await tasks.together(self._finishing.stop(), self._withdrawing.stop())

    def _on_pod(self, uid: str) -> None:
        pod = self._cache.pods.get(uid)
        if not (pod and pod.alive):
            self._evicted.discard(uid)
            self._refused.pop(uid, None)
        elif pod.notice or (pod.gated and pod.gated.plan):
            group = (pod.namespace, pod.released_group) if pod.released_group else None
            if group:
                self._on_group(group)
            if self._is_stray(pod):
                self._withdrawing.wake(group or uid)

    def _on_group(self, key: GroupKey) -> None:
        if self._is_half_evicted(key):
            self._finishing.wake(key)

    # The rest of a group.

    async def _finish(self, key: GroupKey) -> float:
        """That goes on whatever has become of the preemptor, since the rest can do nothing without the first."""
        if not self._writer.may_write():
            return _RETRY_SECONDS
        pods = self._pods_of(key) if self._is_half_evicted(key) else []
        rest = [pod for pod in pods if pod.uid not in self._evicted]
        for pod in filter(self._cache.budgets.of, rest):  # Each eviction writes to its budget, so these go one by one.
            await self._evict(pod)
        await in_batches(self._evict, [pod for pod in rest if not self._cache.budgets.of(pod)])
        return _RETRY_SECONDS if rest else math.inf

    async def _evict(self, pod: Pod) -> None:
        now, cluster = self._cache.clock(), self._cache.fleet.clusters.get(pod.cluster or "")
        if now < self._refused.get(pod.uid, now) or (pod.remote and (cluster is None or cluster.is_out_of_sight)):
            return
        try:
            is_evicted = await self._writer.evict(pod)
            if not is_evicted:  # It joined the group after the others were told.
                body = await self._writer.give_notice(pod, Notice(now), notices.with_its_group(pod))
                is_evicted = await self._writer.evict(pod, body)
        except errors.KubeError as error:
            if not errors.is_refusal(error):
                raise
            if pod.uid not in self._refused:
                message = f"the rest of its group has been preempted, and it cannot be evicted: {error}"
                await self._writer.record(pod, evictions.REFUSED, message)
            if self._is_alive(pod.uid):
                self._refused[pod.uid] = now + _REFUSED_RETRY_SECONDS
        else:
            if is_evicted and self._is_alive(pod.uid):  # The watch has yet to show it.
                self._evicted.add(pod.uid)

    # Withdrawals.

    async def _withdraw(self, key: _Key) -> float:
        """A group's first pod goes alone. It is the one that is evicted first, so once it is spared, all are."""
        if not (self._writer.may_write() and self._scheduler.preemptions.has_taken_over):
            return _RETRY_SECONDS

        async def withdraw(pod: Pod) -> None:
            if self._is_stray(pod) and not self._is_half_evicted(key):
                await (self._writer.withdraw_notice if self._has_stray_notice(pod) else self._writer.remove_plan)(pod)

        strays = list(filter(self._is_stray, self._pods_of(key)))
        for some in (strays[:1], strays[1:]):
            await in_batches(withdraw, some)
        return math.inf

    def _is_stray(self, pod: Pod) -> bool:
        """Whether it has a plan or a notice that the scheduler does not stand behind."""
        is_wanted = pod.uid in self._scheduler.preemptions.plans or pod.uid in self._cache.reservations
        return self._has_stray_notice(pod) or bool(pod.gated and pod.gated.plan and not is_wanted)

    def _has_stray_notice(self, pod: Pod) -> bool:
        """A pod that a remote cluster has sent back to the queue is no victim, even before its plan is reviewed."""
        is_waiting = pod.gated is not None and pod.uid not in self._cache.reservations
        return pod.notice is not None and (is_waiting or pod.uid not in self._scheduler.queue.sharing.victims)

    # What is known now.

    def _is_alive(self, uid: str) -> bool:
        return uid in self._cache.pods and self._cache.pods[uid].alive

    def _is_half_evicted(self, key: _Key) -> bool:
        return not isinstance(key, str) and key in self._cache.groups and self._cache.groups[key].is_half_evicted

    def _namespace_of(self, key: _Key) -> list[str]:
        if isinstance(key, str):
            return [self._cache.pods[key].namespace] if key in self._cache.pods else []
        return [key[0]]

    def _released_in(self, key: GroupKey) -> list[str]:
        """A pod that only has the group's label is no part of the unit, and may be one that is never evicted."""
        cache = self._cache
        members = cache.groups[key].members if key in cache.groups else ()
        return [uid for uid in members if uid in cache.pods and cache.pods[uid].released_group == key[1]]

    def _pods_of(self, key: _Key) -> list[Pod]:
        """Return those that are alive, by name. Where no guard holds, a pod's records are its tenant's own text."""
        cache = self._cache
        uids = [key] if isinstance(key, str) else self._released_in(key)
        pods = sorted((cache.pods[uid] for uid in uids if self._is_alive(uid)), key=lambda pod: pod.name)
        return pods if pods and (cache.selects(pods[0].namespace) or names.GUARDED_LABEL in pods[0].labels) else []
