"""Find the pods that have not started in time, and have each evicted with its group. A namespace is one unit of work.

Every step follows from the pods and the stored back-offs, so a new leader goes on where the last one stopped.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from podgate.controller import events
from podgate.controller.cache.backoffs import Backoff
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.pods import Pod
from podgate.controller.release import backoff_store, evictions
from podgate.controller.release.timeout_evictor import TimeoutEvictor
from podgate.controller.workloads import timeouts
from podgate.kube import errors, tasks
from podgate.kube.client import Client
from podgate.kube.workqueue import WorkQueue

_TRIES_PER_TURN = 20
_REST_SECONDS = 0.2
_RETRY_SECONDS = 1
_LONGEST_PAUSE = 30


class _Refusal(NamedTuple):
    retry_at: float = 0
    message: str = ""
    """What the pod's Event said."""


class StartTimeout:
    def __init__(self, client: Client, cache: Cache, may_write: Callable[[], bool]) -> None:
        self._client = client
        self._cache = cache
        self._may_write = may_write
        self._evictor = TimeoutEvictor(client, cache, may_write)
        self._queue = WorkQueue("apply the start timeout in namespace", self._take_turn)
        self._began = 0.0
        self._refusals: dict[str, _Refusal] = {}

    async def run(self) -> None:
        cache, signals = self._cache, self._cache.signals
        self._began = cache.clock()
        with (
            signals.pod.listening(self._on_pod),
            signals.group.listening(lambda key: self._on_namespace(key[0])),
            tasks.listening(self._on_namespace, signals.namespace, cache.backoffs.changed),
        ):
            for namespace in cache.backoffs.namespaces:
                self._on_namespace(namespace)
            await tasks.together(self._queue.run(), tasks.for_each(cache.pods, self._on_pod))

    def _on_pod(self, uid: str) -> None:
        cache, pod = self._cache, self._cache.pods.get(uid)
        if pod is None or not pod.alive:
            self._refusals.pop(uid, None)
        if pod is None or pod.gated:
            return
        if pod.not_started and self._applies_in(pod.namespace):
            self._requeue(pod.namespace, self._due(pod))
        elif cache.backoffs.of(pod):
            self._queue.add(pod.namespace)

    def _on_namespace(self, name: str) -> None:
        if (name in self._cache.unstarted and self._applies_in(name)) or self._cache.backoffs.has_any(name):
            self._queue.add(name)

    def _applies_in(self, namespace: str) -> bool:
        return bool(self._cache.settings.start_timeout_seconds) and self._cache.enforces(namespace)

    def _requeue(self, namespace: str, moment: float) -> None:
        if moment < math.inf:
            self._queue.add(namespace, after=max(moment - self._cache.clock(), 0))

    @property
    def _pause(self) -> float:
        return min(self._cache.settings.start_timeout_seconds or 1, _LONGEST_PAUSE)

    def _due(self, pod: Pod) -> float:
        # A remote pod's status is not copied while nobody leads, so it may have started long ago.
        is_fresh_at = self._began + self._pause if pod.remote else 0
        return max(timeouts.deadline(self._cache, pod), is_fresh_at, self._refusal(pod).retry_at)

    def _refusal(self, pod: Pod) -> _Refusal:
        return self._refusals.get(pod.uid) or _Refusal()

    async def _take_turn(self, namespace: str) -> None:
        cache = self._cache
        if not self._may_write():
            self._queue.add(namespace, after=_RETRY_SECONDS)
            return
        with self._queue.resting_after(namespace, _REST_SECONDS):
            recovered, begun = timeouts.recovered(cache, namespace), timeouts.half_evicted(cache, namespace)
            overdue = self._overdue(namespace, begun)
        self._requeue(namespace, await backoff_store.prune(self._client, cache, namespace, recovered))
        if not self._applies_in(namespace):
            return
        for backoff in begun.values():
            self._queue.add(namespace, after=_RETRY_SECONDS)
            if rest := timeouts.left_behind(cache, backoff):
                await self._try(rest, backoff)
        for pod in overdue:
            if (latest := cache.pods.get(pod.uid)) and self._due(latest) <= cache.clock():
                await self._try(timeouts.victims(cache, latest), None)
        if overdue:
            self._queue.add(namespace)

    def _overdue(self, namespace: str, begun: dict[str, Backoff]) -> list[Pod]:
        """Return some pods to evict now, one for each group that goes whole. Ask for a turn when the next is due."""
        cache, now = self._cache, self._cache.clock()
        if not self._applies_in(namespace):
            return []
        due = {pod.uid: self._due(pod) for pod in timeouts.unstarted_in(cache, namespace)}
        self._requeue(namespace, min((moment for moment in due.values() if moment > now), default=math.inf))
        late = (cache.pods[uid] for uid in sorted(due, key=due.__getitem__) if due[uid] <= now)
        found = list[Pod]()
        for pods in timeouts.victims_of_each(cache, (pod for pod in late if pod.group not in begun)):
            if (retry_at := max(self._refusal(pod).retry_at for pod in pods)) > now:
                self._requeue(namespace, retry_at)
            elif not timeouts.why_it_stays(cache, pods[-1], pods):
                found.append(pods[-1])
                if len(found) == _TRIES_PER_TURN:
                    break
        return found

    async def _try(self, pods: list[Pod], begun: Backoff | None) -> None:
        last = pods[-1]
        if self._refusal(last).retry_at > self._cache.clock():
            return
        try:
            await self._evictor.evict(pods, begun)
        except errors.KubeError as error:
            if isinstance(error, evictions.Refused) or errors.is_refusal(error):
                await self._note_refusal(last, error)
            elif not errors.is_stale(error):
                self._put_off(last, _RETRY_SECONDS, self._refusal(last).message)
                raise

    async def _note_refusal(self, pod: Pod, error: errors.KubeError) -> None:
        message = f"it keeps its quota past the start timeout, since it cannot be evicted: {error}"
        is_news = message != self._refusal(pod).message
        self._put_off(pod, self._pause, message)
        if is_news:
            await events.record(self._client, pod, evictions.REFUSED, message, warning=True)

    def _put_off(self, pod: Pod, seconds: float, message: str) -> None:
        """Let the namespace's other pods go first."""
        if pod.uid in self._cache.pods:
            self._refusals[pod.uid] = _Refusal(self._cache.clock() + seconds, message)
