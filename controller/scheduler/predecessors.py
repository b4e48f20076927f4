"""A replacement takes over the release time of the pod that it replaces.

Otherwise each rollout would begin a new minimum run, and a workload could keep a loan for ever.
"""

import contextlib
from collections import defaultdict

from podgate.controller.cache.cache import Cache
from podgate.controller.cache.demand import Demand
from podgate.controller.cache.pods import Pod
from podgate.controller.queue.queue import Queue
from podgate.core.owners import Workload


class Predecessors:
    def __init__(self, cache: Cache, queue: Queue) -> None:
        self._cache = cache
        self._queue = queue
        self._lost: defaultdict[Workload, dict[str, float]] = defaultdict(dict)
        """The release times of each workload's lost pods that have no successor yet, by UID."""
        self._workload_of: dict[str, Workload] = {}
        self._succeeded: set[str] = set()
        """The pods that are still there, and have a successor."""
        self._inherited: dict[str, float] = {}
        """By the successor's UID, until it is released. So a release that fails loses nothing."""

    def follow(self, stack: contextlib.ExitStack) -> None:
        stack.enter_context(self._cache.signals.lost.listening(self._on_loss))
        stack.enter_context(self._cache.signals.pod.listening(self._on_pod))

    def inherit(self, uid: str, demand: Demand) -> float | None:
        """Return the release time that a pod with a reservation takes over, if any."""
        if uid not in self._inherited and (found := self._of_lost(demand) or self._of_old(demand)):
            predecessor, self._inherited[uid] = found
            if predecessor in self._cache.pods:
                self._succeeded.add(predecessor)
        return self._inherited.get(uid)

    def _of_lost(self, demand: Demand) -> tuple[str, float] | None:
        for workload in self._cache.owners.with_parents(demand.workloads) if self._lost else ():
            if workload in self._lost:
                found = next(iter(self._lost[workload].items()))
                self._forget(found[0])
                return found
        return None

    def _of_old(self, demand: Demand) -> tuple[str, float] | None:
        """In a rolling update the new pod starts before the old one goes."""
        old = self._cache.rolling_updates.old_pods(demand.namespace, demand.replica_set) if demand.replica_set else ()
        pods = (self._cache.pods[uid] for uid in old if uid not in self._succeeded)
        return next(((pod.uid, pod.running_since) for pod in pods if pod.alive and not pod.gated), None)

    def _on_loss(self, pod: Pod) -> None:
        if self._queue.sharing.applies_in(pod.namespace) and pod.uid not in self._succeeded:
            workloads = self._cache.owners.with_parents(pod.replaceable_in(pod.released_group, believed=True))
            if workload := next(workloads, None):
                self._workload_of[pod.uid], self._lost[workload][pod.uid] = workload, pod.running_since

    def _on_pod(self, uid: str) -> None:
        cache, pod = self._cache, self._cache.pods.get(uid)
        if pod is None:
            self._succeeded.discard(uid)
        if self._inherited and not (pod and pod.gated):
            self._inherited.pop(uid, None)
        if uid in self._workload_of and (pod is None or pod.is_over(cache.clock())):
            self._queue.deadlines.set((self._forget, uid), cache.clock() + cache.settings.queue.replacement_seconds)

    def _forget(self, uid: str) -> None:
        if workload := self._workload_of.pop(uid, None):
            del self._lost[workload][uid]
            if not self._lost[workload]:
                del self._lost[workload]
