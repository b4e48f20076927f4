"""Keep the binding of each released pod true. It is off the release path, and yields to releases."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from podgate.controller.bindings.store import Binding, Bindings
from podgate.controller.pods import Pod
from podgate.controller.rollout.standings import Standings
from podgate.controller.state import State
from podgate.kube import errors, tasks
from podgate.kube.workqueue import WorkQueue

_ROUND_SECONDS = 0.1
_PATIENCE_SECONDS = 1  # A pod that gets its node sooner costs one write.
_BUSY_SECONDS = 0.5


class Keeper:
    def __init__(self, state: State, bindings: Bindings, standings: Standings, is_busy: Callable[[], bool]) -> None:
        self._state = state
        self._bindings = bindings
        self._standings = standings
        self._is_busy = is_busy
        self._queue = WorkQueue("write the binding of the pod with UID", self._write)

    async def run(self) -> None:
        await tasks.race(self._collect(), self._queue.run())

    async def _collect(self) -> None:
        while True:
            self._standings.refresh()
            changed, self._standings.changed = self._standings.changed, set()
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
                if not (errors.is_stale(error) or errors.is_namespace_terminating(error)):
                    raise

    def _change(self, uid: str) -> tuple[Pod, Binding] | None:
        pod = self._state.pods.get(uid)
        if pod is None or pod.charged_until or not (cluster := pod.placed_in):
            return None
        found = self._bindings.of(pod)
        wanted = found or Binding(uid, cluster)
        if not (found and found.cluster == cluster):
            wanted = replace(wanted, cluster=cluster, decision=self._state.decisions.get(uid), delegate=None)
        objection, known = self._standings.of(pod)
        objection = objection if known else wanted.objection
        wanted = replace(
            wanted,
            state="Unscheduled" if objection else "Bound" if pod.node else "Scheduled",
            objection=objection,
            policy_revision=pod.resolved.applied.revision if pod.resolved.applied else None,
            resource_revision=self._state.resource_revisions.get(uid, wanted.resource_revision),
        )
        return None if wanted == found else (pod, wanted)
