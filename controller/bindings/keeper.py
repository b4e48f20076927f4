"""Keep the binding of each released pod true. It is off the release path, and yields to releases."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from podgate.api import names
from podgate.controller.bindings.store import Binding, Bindings
from podgate.controller.pods import Pod
from podgate.controller.state import State
from podgate.kube import errors, tasks
from podgate.kube.workqueue import WorkQueue

_ROUND_SECONDS = 0.1
_PATIENCE_SECONDS = 1  # A pod that gets its node sooner costs one write.
_BUSY_SECONDS = 0.5


class Keeper:
    def __init__(self, state: State, bindings: Bindings, is_busy: Callable[[], bool]) -> None:
        self._state = state
        self._bindings = bindings
        self._is_busy = is_busy
        self._queue = WorkQueue("write the binding of the pod with UID", self._write)

    async def run(self) -> None:
        self._state.placements.update(uid for uid, pod in self._state.pods.items() if pod.cluster)
        await tasks.race(self._collect(), self._queue.run())

    async def _collect(self) -> None:
        while True:
            changed, self._state.placements = self._state.placements, set()
            for pod in filter(None, map(self._state.pods.get, changed)):
                self._queue.add(pod.uid, after=0 if pod.node else _PATIENCE_SECONDS)
            await asyncio.sleep(_ROUND_SECONDS)

    async def _write(self, uid: str) -> None:
        if self._change(uid) and self._is_busy():
            await asyncio.sleep(_BUSY_SECONDS)
        if change := self._change(uid):
            try:
                await self._bindings.write(*change)
            except errors.KubeError as error:
                if not (errors.is_stale(error) or "being terminated" in str(error)):
                    raise

    def _change(self, uid: str) -> tuple[Pod, Binding] | None:
        pod = self._state.pods.get(uid)
        if pod is None or pod.charged_until or not (cluster := pod.record.get(names.CLUSTER_LABEL)):
            return None
        if pod.remote and not pod.node:  # Its binding is the hand-over's.
            return None
        found = self._bindings.of(pod)
        wanted = found or Binding(uid, cluster)
        if not (found and found.cluster == cluster):
            wanted = replace(wanted, cluster=cluster, decision=self._state.decisions.get(uid), delegate=None)
        if pod.node or not wanted.delegate:
            wanted = replace(wanted, state="Bound" if pod.node else "Scheduled")
        return None if wanted == found else (pod, wanted)
