"""Give each key that has work a task of its own.

A work queue would not do: its few workers could all be waiting for one namespace's slow admission webhook.
"""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from podgate.kube import errors, tasks

log = logging.getLogger(__name__)

Key = TypeVar("Key", bound=Hashable)

_AT_A_TIME = 8


class Runner(Generic[Key]):
    def __init__(
        self,
        job: str,
        work: Callable[[Key], Awaitable[float]],
        namespaces_of: Callable[[Key], Iterable[str]],
        *,
        delay: float = 0,
    ) -> None:
        """`work` returns the seconds until it is due again, or infinity. If it raises, it is tried again.

        Keys whose work writes to the same namespaces take turns, a few at a time. They wait for no others.
        `job` completes "cannot ..." in the log. `delay` comes before each call, so that changes can gather.
        """
        self._job = job
        self._work = work
        self._namespaces_of = namespaces_of
        self._delay = delay
        self._wakes: dict[Key, asyncio.Event] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._turns = WeakValueDictionary[frozenset[str], asyncio.Semaphore]()

    def wake(self, key: Key) -> None:
        """Have the key's work done now, or once more if it is under way. That cuts short no wait after a failure."""
        if key not in self._wakes:
            self._wakes[key] = asyncio.Event()
            self._tasks.add(task := asyncio.create_task(self._serve(key)))
            task.add_done_callback(self._tasks.discard)
        self._wakes[key].set()

    async def stop(self) -> None:
        await tasks.cancel(*self._tasks)
        self._wakes.clear()

    async def _serve(self, key: Key) -> None:
        wake = self._wakes[key]
        while (seconds := await self._work_until_it_succeeds(key)) < math.inf or wake.is_set():
            await tasks.pause(wake, seconds if seconds < math.inf else None)
        del self._wakes[key]

    async def _work_until_it_succeeds(self, key: Key) -> float:
        failures, namespaces = 0, frozenset[str]()
        while True:
            if self._delay:
                await asyncio.sleep(self._delay)
            try:
                namespaces = frozenset(self._namespaces_of(key))
                async with self._turns.setdefault(namespaces, asyncio.Semaphore(_AT_A_TIME)):
                    self._wakes[key].clear()
                    return await self._work(key)
            except Exception as error:  # One bad key must not stop the others.
                is_known = isinstance(error, errors.KubeError)
                is_stale = isinstance(error, errors.KubeError) and errors.is_stale(error)
                level, where = logging.DEBUG if failures or is_stale else logging.WARNING, ", ".join(sorted(namespaces))
                log.log(level, "cannot %s in %s: %r", self._job, where, str(error), exc_info=not is_known)
                failures += 1
                await asyncio.sleep(max(tasks.backoff(failures), errors.told_to_wait(error)))
