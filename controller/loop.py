"""The release loop: on every change, decide, reserve in memory, and only then write."""

import asyncio
from collections.abc import Callable

from podgate.controller import decide, release
from podgate.controller.outbox import Outbox
from podgate.controller.promises import Reservation
from podgate.controller.state import State
from podgate.kube import tasks
from podgate.kube.client import Client

_DECISIONS_AT_A_TIME = 256
_RETRY_SECONDS = 1


class ReleaseLoop:
    def __init__(self, client: Client, state: State, wake: asyncio.Event, may_release: Callable[[], bool]) -> None:
        self.outbox = Outbox()
        self._client = client
        self._state = state
        self._wake = wake
        self._may_release = may_release

    async def run(self) -> None:
        for reservation in self._state.reservations.values():  # Left from an earlier term, with the outcome unknown.
            self.outbox.put(reservation)
        async with asyncio.TaskGroup() as sending:
            while True:
                self._wake.clear()
                if not self._may_release():
                    await asyncio.sleep(0.05)
                    continue
                self._state.run_timers()
                for reservation in decide.decide(self._state, _DECISIONS_AT_A_TIME):
                    self.outbox.put(reservation)
                self._wake.clear()  # The reservations just made are no news.
                while next_one := self.outbox.take():
                    sending.create_task(self._send(next_one))
                if not self._state.settled:
                    await asyncio.sleep(0)
                else:
                    await tasks.pause(self._wake, self._state.seconds_to_next_timer)

    async def _send(self, reservation: Reservation) -> None:
        try:
            settled = await self._try(reservation)
        finally:
            self.outbox.done(reservation)
            if self.outbox.backed_up:
                self._wake.set()
        if not settled:
            await asyncio.sleep(_RETRY_SECONDS)
            self.outbox.put(reservation)
            self._wake.set()

    async def _try(self, reservation: Reservation) -> bool:
        state = self._state
        if not state.stands(reservation):
            return True
        if not self._may_release():
            return False
        if all(decide.still_holds(state, each) for each in reservation.batch or [reservation]):
            return (
                await self._rehearse(reservation.batch)
                if reservation.batch
                else await release.send(self._client, state, reservation)
            )
        if reservation.in_doubt_until > state.clock():
            return False
        # Take back all that is unsent, not only this one, so that what room is left goes to the first in line.
        for unsent in (reservation, *self.outbox.take_all()):
            if unsent.in_doubt_until > state.clock():
                self.outbox.put(unsent)
            else:
                state.cancel(unsent)
        return True

    async def _rehearse(self, batch: list[Reservation]) -> bool:
        settled = await release.rehearse(self._client, self._state, batch)
        if settled:
            for reservation in filter(self._state.stands, batch):
                self.outbox.put(reservation)
        return settled
