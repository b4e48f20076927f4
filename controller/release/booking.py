"""Brings the books up to date for a reader that is in no hurry."""

from podgate.controller.scheduler.scheduler import Scheduler
from podgate.kube import tasks


async def catch_up(scheduler: Scheduler) -> None:
    """Do in slices what `Scheduler.sharing` would do in one step, which for a group of thousands takes a second."""
    breather = tasks.Breather()
    while scheduler.behind:
        scheduler.catch_up()
        await breather.breathe()
