"""The rest of a group of which one member has been evicted, and the records that no plan stands behind any more."""

from collections.abc import Callable

from podgate.api import names
from podgate.controller import events
from podgate.controller.cache.groups import GroupKey
from podgate.controller.cache.pods import Pod
from podgate.controller.release import evictions
from podgate.controller.release.preemption import writes
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.core import markers
from podgate.core.preemption import Notice
from podgate.kube import errors, tasks
from podgate.kube.client import Client
from podgate.kube.workqueue import WorkQueue

_WITHDRAWAL_DELAY = 0.3
"""Another plan may choose the same victim at once. Its notice then goes on."""
_RETRY_SECONDS = 1
_REFUSED_RETRY_SECONDS = 10


class Leftovers:
    def __init__(self, client: Client, scheduler: Scheduler, may_write: Callable[[], bool]) -> None:
        self._client = client
        self._scheduler = scheduler
        self._cache = scheduler.cache
        self._may_write = may_write
        self._queue = WorkQueue[str | GroupKey]("finish or withdraw the preemption of", self._reconcile)
        self._refused: set[str] = set()
        """The pods that have had an Event for a refused eviction."""

    async def run(self) -> None:
        scheduler, signals = self._scheduler, self._cache.signals
        with (
            tasks.listening(self._on_pod, signals.pod, scheduler.pod_spared),
            signals.group.listening(self._on_group),
            scheduler.plan_changed.listening(lambda plan: self._on_pod(plan.uid)),
        ):
            await tasks.together(self._queue.run(), tasks.for_each(self._cache.pods, self._on_pod))

    def _on_pod(self, uid: str) -> None:
        pod = self._cache.pods.get(uid)
        if pod is None:
            self._refused.discard(uid)
        elif pod.alive and (pod.gated.plan if pod.gated else pod.notice):
            key = (pod.namespace, pod.released_group) if pod.released_group else None
            self._queue.add(key or uid, after=_WITHDRAWAL_DELAY)
            if key:
                self._on_group(key)

    def _on_group(self, key: GroupKey) -> None:
        if (group := self._cache.groups.get(key)) and group.is_half_evicted:
            self._queue.add(key)

    async def _reconcile(self, key: str | GroupKey) -> None:
        cache, preemptions = self._cache, self._scheduler.preemptions
        if not (self._may_write() and preemptions.has_taken_over):
            self._queue.add(key, after=_RETRY_SECONDS)
            return
        group = None if isinstance(key, str) else cache.groups.get(key)
        uids = [key] if isinstance(key, str) else group.members if group else ()
        pods = sorted((pod for pod in map(cache.pods.get, uids) if pod and pod.alive), key=lambda pod: pod.name)
        if not (pods and (cache.selects(pods[0].namespace) or names.GUARDED_LABEL in pods[0].labels)):
            return
        try:
            if group and group.is_half_evicted:
                await self._finish(key, [pod for pod in pods if not pod.gated])
            else:
                await self._withdraw(pods, of_group=group is not None)
        except errors.KubeError as error:
            if not errors.is_stale(error):
                raise
            self._queue.add(key, after=_WITHDRAWAL_DELAY)

    async def _withdraw(self, pods: list[Pod], *, of_group: bool) -> None:
        """A group goes in the order of its evictions. Once the first is spared, none of the others is evicted."""
        for pod in pods:
            plans, is_reserved = self._scheduler.preemptions.plans, pod.uid in self._cache.reservations
            if not self._may_write():
                raise errors.Unreachable("this replica may no longer lead")
            if pod.gated and pod.gated.plan and not (of_group or pod.uid in plans or is_reserved):
                await writes.remove_plan(self._client, pod)
            elif pod.notice and not pod.gated and pod.uid not in self._scheduler.queue.sharing.victims:
                await writes.withdraw_notice(self._client, pod)

    async def _finish(self, key: str | GroupKey, pods: list[Pod]) -> None:
        """That goes on whatever has become of the preemptor, since the rest can do nothing without the first."""
        counted = [[pod] for pod in pods if self._cache.budgets.of(pod)]  # Each eviction writes to its budget.
        others = [pod for pod in pods if not self._cache.budgets.of(pod)]
        batches = (others[start : start + evictions.AT_A_TIME] for start in range(0, len(others), evictions.AT_A_TIME))
        for batch in (*counted, *batches):
            await tasks.together(*(self._evict(key, pod) for pod in batch))

    async def _evict(self, key: str | GroupKey, pod: Pod) -> None:
        cache, cluster = self._cache, self._cache.fleet.clusters.get(pod.cluster or "")
        if not self._may_write() or (pod.remote and (cluster is None or cluster.is_out_of_sight)):
            self._queue.add(key, after=_RETRY_SECONDS)
            return
        try:
            if not await writes.evict(self._client, pod):  # It joined the group after the others were told.
                why = f"it will be evicted now, with the rest of group {markers.shown(pod.released_group or '')}"
                body = await writes.give_notice(
                    self._client, pod, Notice(now := cache.clock()), writes.RECLAIM, why, now
                )
                await writes.evict(self._client, pod, body)
        except errors.KubeError as error:
            if not errors.is_refusal(error):
                raise
            self._queue.add(key, after=_REFUSED_RETRY_SECONDS)
            if pod.uid not in self._refused:
                self._refused.add(pod.uid)
                message = f"the rest of its group has been preempted, and it cannot be evicted: {error}"
                await events.record(self._client, pod, evictions.REFUSED, message, warning=True)
