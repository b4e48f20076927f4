"""Waiting for a condition, which is quicker than a sleep and does not fail on a slow machine."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


async def eventually(check: Callable[[], Awaitable[T | None]], timeout: float = 30) -> T:
    """Poll `check` until it returns something truthy without an AssertionError, and return that."""
    deadline = time.monotonic() + timeout
    delay = 0.02
    while True:
        failure = None
        try:
            if result := await check():
                return result
        except AssertionError as error:
            failure = error
        if time.monotonic() >= deadline:
            last = failure or f"{getattr(check, '__name__', 'the check')} returned {result!r}"
            raise AssertionError(f"still not so after {timeout:g} s: {last}") from failure
        await asyncio.sleep(delay)
        delay = min(delay * 1.5, 0.25)
