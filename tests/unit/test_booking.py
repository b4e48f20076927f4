"""A report that falls due while a large group is partly booked lets the event loop run between the steps."""

import asyncio
import itertools
from collections import Counter
from types import SimpleNamespace

import pytest

from benchmarks.in_process import decisions
from benchmarks.in_process.stage import Stage, namespace, quota
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.reconcilers.loan_marks import LoanMarks
from podgate.controller.release import booking
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.controller.status import metrics_page
from podgate.controller.status.quota_status import QuotaReporter
from podgate.kube import resources, tasks

KEY = QuotaKey("team", "team")
REPORTS = {
    "status": lambda quotas, marks, scheduler: quotas._report(KEY),
    "hierarchy": lambda quotas, marks, scheduler: quotas._add_rearranged(None),
    "view": lambda quotas, marks, scheduler: quotas._view_reporter._report(KEY),
    "order": lambda quotas, marks, scheduler: quotas._orders._order(KEY),
    "lenders": lambda quotas, marks, scheduler: marks._review_rules(None),
    "loans": lambda quotas, marks, scheduler: marks._take_turn("team"),
    "metrics": lambda quotas, marks, scheduler: metrics_page.page(scheduler, (), leading=True),
}


@pytest.mark.parametrize("report", REPORTS)
async def test_a_report_books_a_large_group_in_slices(monkeypatch, report):
    monkeypatch.setattr(tasks.Breather, "_SLICE_SECONDS", -1)
    async with Stage.open() as stage:
        team = quota("team", "team", pods=500)
        team["spec"]["guaranteed"] = {"pods": "500"}
        pods = [decisions._member(f"p{number}", 500) for number in range(500)]
        await stage.load(
            {resources.NAMESPACES: [namespace("team")], resources.POD_QUOTAS: [team], resources.PODS: pods}
        )
        scheduler = Scheduler(stage.cache, itertools.count(step=0.01).__next__)
        while not scheduler.schedule(0.02):
            pass
        assert len(stage.cache.behind) > 200

        steps, turn, catch_up = Counter(), 0, stage.cache.catch_up
        monkeypatch.setattr(stage.cache, "catch_up", lambda: steps.update([turn]) or catch_up())
        quotas = QuotaReporter(stage.recording, scheduler, stage.informers)
        marks = LoanMarks(stage.recording, scheduler, lambda: True, lambda: False)
        running = asyncio.create_task(REPORTS[report](quotas, marks, scheduler))
        while not running.done():
            turn += 1
            await asyncio.sleep(0)
        await running
        assert not stage.cache.behind and set(steps.values()) == {1}


async def test_a_loop_finds_the_books_up_to_date_though_they_fall_behind_between_its_turns():
    scheduler = SimpleNamespace(behind=3)
    scheduler.catch_up = lambda: setattr(scheduler, "behind", scheduler.behind - 1)
    seen = []
    async for item in booking.each(scheduler, "abc"):
        seen.append((item, scheduler.behind))
        scheduler.behind = 2
    assert seen == [("a", 0), ("b", 0), ("c", 0)]
