"""Brings the books up to date for a reader that is in no hurry."""

from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

from podgate.controller.scheduler.scheduler import Scheduler
from podgate.kube import tasks

Item = TypeVar("Item")


async def catch_up(scheduler: Scheduler) -> None:
    """Do in slices what `Scheduler.sharing` would do in one step, which for a group of thousands takes a second."""
    breather = tasks.Breather()
    while scheduler.behind:
        scheduler.catch_up()
        await breather.breathe()


async def each(scheduler: Scheduler, items: Iterable[Item]) -> AsyncIterator[Item]:
    """Yield the items that there are now, each with the books up to date, and let other tasks run between them."""
    breather = tasks.Breather()
    for item in list(items):
        await breather.breathe()
        await catch_up(scheduler)
        yield item
