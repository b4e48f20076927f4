"""The order in which a shared quota's views are written."""

import asyncio
from collections import Counter
from types import SimpleNamespace

import pytest

from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.status.describe.pod_quotas import Survey
from podgate.controller.status.view_status import ViewReporter
from podgate.kube import tasks


@pytest.mark.parametrize("view_exists", [True, False], ids=["view-first", "survey-first"])
async def test_own_use_goes_before_a_mode_or_a_blank_status_and_those_before_the_total(monkeypatch, view_exists):
    written = asyncio.Queue()

    async def report(self, key):
        written.put_nowait(key.namespace)

    async def take_turns():
        async with tasks.background(views.run()):
            return [await written.get() for _ in range(4)]

    monkeypatch.setattr(ViewReporter, "_report", report)
    views = ViewReporter(None, SimpleNamespace(cache=None), None, lambda: False)
    used_in = {"idle": {}, "blank": {}, "off": {}, "busy": {"pods": 1}}
    quota = SimpleNamespace(key=QuotaKey("", "wide"))
    account = SimpleNamespace(quota=quota, used_in=used_in, namespaces=list(used_in), kept_rooms=list)
    survey = Survey(None, Counter(), None, frozenset({("off", "Off")}))
    idle, blank, off, busy = (QuotaKey(name, "wide.shared") for name in used_in)

    if view_exists:
        views.add(blank, is_blank=True)
        views.add(off, is_blank=True)
        views.take_survey(account, survey)
    else:
        views.take_survey(account, survey)
        assert (await take_turns())[:2] == ["busy", "off"]
        for view in idle, blank, off, busy:
            views.add(view, is_blank=view != idle)
    assert await take_turns() == ["busy", "blank", "off", "idle"]
