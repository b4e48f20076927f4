"""Work on keys, a few at a time, and try again when that fails.

A key says what to look at, never what happened. So it is queued once however often it is added, and one that is added
while it is worked on gets one more turn afterwards, never a second worker.
"""

import asyncio
import heapq
import itertools
import logging
import math
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from podgate.kube import errors, tasks

log = logging.getLogger(__name__)

Key = TypeVar("Key", bound=Hashable)


class WorkQueue(Generic[Key]):
    def __init__(self, job: str, work: Callable[[Key], Awaitable[None]], *, workers: int = 4) -> None:
        """`job` completes "cannot ... <key>" in the log. Whatever `work` raises earns its key a later turn."""
        self._job = job
        self._work = work
        self._workers = workers
        self._due: dict[Key, float] = {}
        self._line: list[tuple[float, int, Key]] = []  # A heap. An entry that differs from `_due` is out of date.
        self._order = itertools.count()
        self._active: set[Key] = set()
        self._failures: dict[Key, int] = {}
        self._resting: dict[Key, float] = {}
        self._prune_at = 0
        self._wake = asyncio.Event()

    @property
    def backed_up(self) -> bool:
        """Whether a key is due and has no worker yet."""
        return self._next_due() <= time.monotonic()

    def add(self, key: Key, *, after: float = 0) -> None:
        """Give a key a turn in `after` seconds, or at the end of its rest. Of two times, the sooner one stands."""
        self._schedule(key, max(time.monotonic() + after, self._resting.get(key, 0)))

    def add_first(self, key: Key) -> None:
        """Give a key a turn ahead of those that were added plainly, even if it rests."""
        self._schedule(key, -math.inf)

    def rest(self, key: Key, seconds: float) -> None:
        """Make later calls of `add` wait this long, which bounds how often a busy key is worked on."""
        now = time.monotonic()
        if len(self._resting) >= self._prune_at:
            self._resting = {other: until for other, until in self._resting.items() if until > now}
            self._prune_at = 2 * len(self._resting) + 64
        self._resting[key] = now + seconds

    async def run(self) -> None:
        await tasks.race(*(self._serve() for _ in range(self._workers)))

    def _schedule(self, key: Key, due: float) -> None:
        if due < self._due.get(key, math.inf):
            self._due[key] = due
            if key not in self._active:
                heapq.heappush(self._line, (due, next(self._order), key))
                self._wake.set()

    def _next_due(self) -> float:
        while self._line:
            due, _, key = self._line[0]
            if self._due.get(key) == due and key not in self._active:
                return due
            heapq.heappop(self._line)
        return math.inf

    async def _serve(self) -> None:
        while True:
            delay = self._next_due() - time.monotonic()
            if delay > 0:
                await tasks.pause(self._wake, None if delay == math.inf else delay)
            else:
                await self._take_turn(heapq.heappop(self._line)[2])
                await asyncio.sleep(0)  # Work that finds nothing to do never yields by itself.

    async def _take_turn(self, key: Key) -> None:
        del self._due[key]
        failures = self._failures.pop(key, 0)
        self._active.add(key)
        try:
            await self._work(key)
        except Exception as error:  # One bad object must not stop the others.
            wait = errors.told_to_wait(error)
            if wait:
                self._due.pop(key, None)
                self.rest(key, wait)
            level = logging.DEBUG if failures or wait else logging.WARNING
            log.log(
                level, "cannot %s %r: %r", self._job, key, str(error), exc_info=not isinstance(error, errors.KubeError)
            )
            self._failures[key] = failures + 1
            self.add(key, after=tasks.backoff(failures + 1))
        finally:
            self._active.remove(key)
        if key in self._due:
            self._schedule(key, self._due.pop(key))
