"""Which copies of delegates' Events are written, in what order, and what is kept of them."""

import asyncio

import pytest

from podgate.api import names
from podgate.controller.cache.source_index import SourceIndex
from podgate.controller.remote.events import backlog
from podgate.controller.remote.pods import source_pods
from podgate.core import times
from tests.builders import pod


class Desk(backlog.Backlog):
    """Notes each copy in place of writing it."""

    def __init__(self):
        self.index, self.written = SourceIndex(), asyncio.Queue()
        super().__init__(None, self.index)

    async def _write(self, copy):
        self.written.put_nowait(copy)

    def report(self, uid, message, type="Normal", namespace="a", **fields):
        body = pod(uid, namespace=namespace, labels={names.CLUSTER_LABEL: "east"})
        body["metadata"] |= {"uid": uid, "resourceVersion": "1", "finalizers": [names.FINALIZER]}
        self.index.set_pod(uid, body)
        event = {"metadata": {"uid": message}, "reason": "Pulled", "message": message, "type": type}
        self.add(source_pods.read(body), event | fields)

    async def copies(self, count):
        async with asyncio.timeout(10):
            found = [await self.written.get() for _ in range(count)]
        assert not self._waiting and self.written.empty()
        return [(each["message"].removeprefix("east: "), each["count"]) for each in found]


@pytest.fixture
async def desk(monkeypatch):
    monkeypatch.setattr(backlog, "REST_SECONDS", 0)
    monkeypatch.setattr(backlog, "WORKERS", 1)
    desk = Desk()
    running = asyncio.create_task(desk.run())
    yield desk
    running.cancel()


async def test_namespaces_take_turns_warnings_go_first_and_a_repeat_replaces_what_waits(desk):
    desk.report("p", "first")
    desk.report("p", "warning", "Warning")
    desk.report("p", "first", series={"count": 3})
    desk.report("p", "bound", reason="Scheduled")
    desk.report("q", "other", namespace="b")
    assert await desk.copies(3) == [("warning", 1), ("other", 1), ("first", 3)]


async def test_the_oldest_is_dropped_when_too_many_wait(desk, monkeypatch):
    monkeypatch.setattr(backlog, "MOST_WAITING", 2)
    for uid in "pqr":
        desk.report(uid, uid)
    assert await desk.copies(2) == [("q", 1), ("r", 1)]


async def test_a_pod_gets_so_many_in_an_hour_and_nothing_is_kept_once_it_has_gone(desk, monkeypatch):
    monkeypatch.setattr(backlog, "MOST_PER_POD", 1)
    desk.report("p", "first")
    desk.report("p", "second")
    desk.report("p", "first", count=2)
    assert await desk.copies(1) == [("first", 2)]
    later = times.show(times.parse(times.now()) + 3601)
    monkeypatch.setattr(times, "now", lambda: later)
    desk.report("p", "third")
    assert await desk.copies(1) == [("third", 1)]
    desk.index.set_pod("p", None)
    assert not desk._copied
