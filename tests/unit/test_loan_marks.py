"""Which pods get their annotation podgate.dev/borrowed changed, and in what order."""

import contextlib

import pytest

from podgate.api import names
from podgate.controller.reconcilers import loan_marks
from podgate.kube import tasks
from podgate.sandbox.waiting import eventually
from tests.unit.sharing import SharingWorld

OWNER = {"apiVersion": "example.com/v1", "kind": "Thing", "name": "thing", "uid": "thing"}


class Marked(SharingWorld):
    """Its writes land in the cache at once."""

    def __init__(self):
        super().__init__()
        self.teams(100, a=2, b=2)
        self.writes = []

    def running(self, *arguments, **fields):
        super().running(*arguments, owner=OWNER, **fields)

    async def write(self, pod, value):
        self.writes.append((pod.uid, value))
        body = self.bodies[pod.uid]
        notes = {**body["metadata"]["annotations"], names.BORROWED_ANNOTATION: value}
        self.store(body | {"metadata": body["metadata"] | {"annotations": {k: v for k, v in notes.items() if v}}})

    async def until(self, *marked):
        async def check():
            assert {uid for uid, pod in self.cache.pods.items() if pod.marked_borrowed} == set(marked)
            return True

        await eventually(check)

    @contextlib.asynccontextmanager
    async def marking(self):
        self.decide()
        marks = loan_marks.LoanMarks(None, self.scheduler, lambda: True, lambda: False)
        marks._write = self.write
        async with tasks.background(marks.run()):
            yield


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr(loan_marks, "_DELAY", 0.01)
    monkeypatch.setattr(loan_marks, "_WRITES_PER_SECOND", 1000)


async def test_a_group_is_marked_whole_as_it_outgrows_its_guarantee_and_back():
    world = Marked()
    for uid in ("g0", "g1"):
        world.running(uid, "a", group=("gang", 2))
    world.running("first", "c")
    async with world.marking():
        await world.until("first")
        world.running("g2", "a", group=("gang", 2))
        await world.until("first", "g0", "g1", "g2")
        world.delete("g0")
        await world.until("first")
    assert len(world.writes) == 6


async def test_namespaces_take_turns_and_marks_go_with_the_last_guarantee():
    world, many = Marked(), [f"c{number}" for number in range(30)]
    for uid in many:
        world.running(uid, "c")
    world.running("lone", "d")
    async with world.marking():
        await world.until("lone", *many)
        assert world.writes.index(("lone", "true")) < 10
        for name in "ab":
            world.share(name, name, hard=9)
        await world.until()


async def test_a_victim_is_left_alone_until_it_is_spared_and_so_is_a_bystander():
    world = Marked()
    world.running("victim", "c", 98, age=10)
    world.running("loan", "c", 1, age=20)
    world.namespace("d", **{names.ENABLED_LABEL: "false"})
    world.pod("bystander", "d", gates=())
    world.waiter("owner", "b", 2)
    async with world.marking():
        assert world.plans() == {"owner": ["victim"]}
        await world.until("loan")
        world.delete("owner")
        world.decide()
        await world.until("loan", "victim")
