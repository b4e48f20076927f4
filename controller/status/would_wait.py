"""In Observe mode, tell each pod that would have waited, once, in an Event."""

import asyncio
from collections.abc import Iterable

from podgate.controller import events
from podgate.controller.pods import Pod
from podgate.controller.state import State
from podgate.controller.verdict import Wait
from podgate.kube.client import Client
from podgate.kube.workqueue import WorkQueue

_REASON = "WouldWait"
_PER_SECOND = 10


class WouldWaitEvents:
    def __init__(self, client: Client, state: State) -> None:
        self._client = client
        self._state = state
        self._queue: WorkQueue[str] = WorkQueue("record an Event for pod", self._tell, workers=1)
        self._noted: set[str] = set()
        self._untold: dict[str, Wait] = {}

    def note(self, verdicts: Iterable[tuple[Pod, Wait]]) -> None:
        if len(self._noted) > 2 * len(self._state.pods):
            self._noted &= self._state.pods.keys()
        for pod, wait in verdicts:
            if pod.uid not in self._noted:
                self._noted.add(pod.uid)
                self._untold[pod.uid] = wait
                self._queue.add(pod.uid)

    async def run(self) -> None:
        await self._queue.run()

    async def _tell(self, uid: str) -> None:
        wait, pod = self._untold.pop(uid), self._state.pods.get(uid)
        if pod and self._state.settings.mode == "Observe":
            await events.record(self._client, pod, _REASON, wait.message)
            await asyncio.sleep(1 / _PER_SECOND)
