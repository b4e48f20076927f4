"""Tell each waiting pod why it waits, in its condition and an Event, and take that back once it is released.

Explanations yield to releases.
"""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from podgate.api.raw import Json
from podgate.controller import events, patches
from podgate.controller.pods import Pod
from podgate.controller.quota.queue import Lane
from podgate.controller.state import State
from podgate.controller.verdict import Wait
from podgate.kube import errors
from podgate.kube.client import Client, Patch
from podgate.kube.resources import PODS

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 1  # A pod that is released sooner costs one write.
_ROUND_SECONDS = 0.25
_PER_ROUND = 25
_RETRY_SECONDS = 10


@dataclass(slots=True)
class _Told:
    first_seen: float
    """Changes when a pod queues again after a remote cluster has turned it down."""
    not_before: float
    gist: object = None


class Explainer:
    def __init__(self, client: Client, state: State, is_busy: Callable[[], bool]) -> None:
        self._client = client
        self._state = state
        self._is_busy = is_busy
        self._told: dict[str, _Told] = {}
        self._gists: WeakKeyDictionary[Lane, object] = WeakKeyDictionary()

    async def run(self) -> None:
        while True:
            await asyncio.gather(self._round(), asyncio.sleep(_ROUND_SECONDS))

    async def _round(self) -> None:
        """Tell one pod at a time: a burst of writes would keep a release waiting behind it in the API server."""
        state = self._state
        if len(self._told) > 2 * len(state.queue):
            self._told = {uid: told for uid, told in self._told.items() if state.queue.lane_of(uid)}
        turns = itertools.zip_longest(*map(self._untold, state.queue.namespaces))
        due = filter(None, itertools.chain.from_iterable(turns))
        for pod, verdict, told in list(itertools.islice(due, _PER_ROUND)):
            lane = state.queue.lane_of(pod.uid)
            is_current = state.pods.get(pod.uid) is pod
            if is_current and lane and lane.verdict and lane.verdict.gist == verdict.gist:
                await self._tell(pod, lane.verdict, told)
                if self._is_busy():
                    return
        await self._retract()

    async def _retract(self) -> None:
        """Replace what released pods still say. Most need no write, since a scheduler gets to them first."""
        state = self._state
        for uid, since in list(itertools.islice(state.stale_messages.items(), _PER_ROUND)):
            if self._is_busy() or state.clock() < since + _PATIENCE_SECONDS:
                return
            if state.stale_messages.pop(uid, None) and (message := (pod := state.pods[uid]).stale_message):
                try:
                    await self._write(pod, patches.scheduled_message(pod.version, message))
                except errors.KubeError as error:
                    if not errors.is_refusal(error) and state.pods.get(uid) is pod:
                        state.stale_messages[uid] = state.clock()

    def _untold(self, namespace: str) -> Iterator[tuple[Pod, Wait, _Told]]:
        for lane in self._state.queue.lanes([namespace]):
            if lane.verdict is None:
                continue
            gist, message = lane.verdict.gist, lane.verdict.message
            if self._gists.get(lane) != gist:
                self._gists[lane] = gist
                lane.untold = {uid: None for ticket in lane.tickets for uid in ticket.uids}
            for uid in list(lane.untold):
                pod = self._state.pods[uid]
                assert pod.gated
                told = self._record(uid, pod.gated.first_seen, pod.created)
                if told.gist == gist or pod.gated.message == message:
                    told.gist = gist
                    del lane.untold[uid]
                elif told.not_before <= time.monotonic():
                    yield pod, lane.verdict, told

    def _record(self, uid: str, first_seen: float, created: float) -> _Told:
        if uid not in self._told or self._told[uid].first_seen != first_seen:
            waited = min(max(self._state.clock() - created - 1, 0), _PATIENCE_SECONDS)
            self._told[uid] = _Told(first_seen, time.monotonic() + _PATIENCE_SECONDS - waited)
        return self._told[uid]

    async def _tell(self, pod: Pod, verdict: Wait, told: _Told) -> None:
        try:
            await self._set_message(pod, verdict.message)
        except errors.KubeError as error:
            if errors.is_stale(error):
                return
            log.warning("cannot tell pod %s/%s why it waits: %r", pod.namespace, pod.name, str(error))
            if not errors.is_refusal(error):
                told.not_before = time.monotonic() + _RETRY_SECONDS
                return
        told.gist = verdict.gist  # If no write to the pod is accepted, the Event alone says it.
        await events.record(self._client, pod, verdict.reason, verdict.message)

    async def _set_message(self, pod: Pod, message: str) -> None:
        lane = self._state.queue.lane_of(pod.uid)
        try:
            await self._write(pod, patches.explanation(pod, message, unenforced=bool(lane and lane.demand.exempt)))
        except errors.KubeError as error:
            if not errors.is_refusal(error):
                raise
            # The annotations that go with the message may be what is refused, as on a pod that has no room for them.
            await self._write(pod, patches.scheduled_message(pod.version, message))

    async def _write(self, pod: Pod, patch: Json) -> None:
        await self._client.patch(
            PODS, pod.name, patch, pod.namespace, kind=Patch.STRATEGIC, subresource="status", metadata_only=True
        )
