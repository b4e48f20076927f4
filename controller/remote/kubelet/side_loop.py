"""An event loop in a thread of its own, for work that must not delay the main one.

A stream's TLS and parsing run in the loop's callbacks, where no task can limit them. On the main loop, every turn would
wait for every busy stream, and so would each release and each renewal of the Lease.
"""

import asyncio
import concurrent.futures
import selectors
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from podgate.kube import tasks

T = TypeVar("T")

CORE_SHARE = 0.25
"""How much of one core the thread may use. It shares the interpreter's lock, and the pod's CPU, with the main loop."""
_BURST_SECONDS = 0.1
_STOP_SECONDS = 2


class SideLoop:
    def __init__(self) -> None:
        self._main = asyncio.get_running_loop()

    async def run(self, work: Callable[[], Coroutine[Any, Any, object]]) -> None:
        """Run `work` in a new thread, until it ends or this call is cancelled."""
        stop: concurrent.futures.Future[None] = concurrent.futures.Future()

        async def stopped() -> None:
            await asyncio.shield(asyncio.wrap_future(stop))

        def body() -> None:
            with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(_PacedSelector())) as runner:
                runner.run(tasks.race(work(), stopped()))

        thread = concurrent.futures.ThreadPoolExecutor(1, "streams")
        ended = self._main.run_in_executor(thread, body)
        thread.shutdown(wait=False)
        try:
            await asyncio.shield(ended)
        finally:
            stop.set_result(None)
            await asyncio.wait([ended], timeout=_STOP_SECONDS)  # A DNS lookup under way cannot be cancelled.

    async def on_main(self, work: Coroutine[Any, Any, T]) -> T:
        """From the thread, run `work` on the main loop, which owns the caches and the clients."""
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._main))


class _PacedSelector(selectors.DefaultSelector):
    """Sleeps between the loop's turns, for as long as it takes to keep the thread within `CORE_SHARE`."""

    def __init__(self) -> None:
        super().__init__()
        self._used = time.thread_time()
        self._paid_until = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        used, now = time.thread_time(), time.monotonic()
        self._paid_until = max(self._paid_until, now - _BURST_SECONDS) + (used - self._used) / CORE_SHARE
        self._used = used
        if self._paid_until > now:
            time.sleep(self._paid_until - now)
            timeout = 0  # A timer may be due by now.
        return super().select(timeout)
