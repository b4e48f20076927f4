"""`kill -9` at each step of the protocol. Each pool is stopped at its own write, and then one kill serves them all."""

import asyncio
from typing import NamedTuple

from podgate.core import times
from podgate.sandbox.waiting import eventually
from tests.cluster import jobs
from tests.cluster.helpers import our_gates
from tests.cluster.preemption import pools

KINDS = ("Deployment", "Job", "gang")
SIZE = 2


class Stop(NamedTuple):
    """The writes that land are those before the first of this step, and `landed` of this step."""

    step: str
    landed: int
    notice: int = 0
    kinds: tuple[str, ...] = KINDS
    deletes_preemptor: bool = False


STOPS = {
    "before the commit": Stop("commit", 0),
    "after the commit": Stop("commit", 1),
    "between the notices": Stop("notice", 1, notice=1),
    "during the notice": Stop("notice", SIZE, notice=8),
    "between a group's marks": Stop("mark", 1, notice=1, kinds=("gang",)),
    "with the Job's finalizer off": Stop("untrack", 1, kinds=("Job", "gang")),
    "between the evictions": Stop("eviction", 1),
    "between the evictions, and the preemptor goes": Stop("eviction", 1, kinds=("gang",), deletes_preemptor=True),
    "before the release": Stop("release", 0),
}


class Scenario:
    def __init__(self, stop, kind, killed):
        self.stop, self.kind = stop, kind
        self._killed = killed
        self._landed = 0
        self._one_at_a_time = asyncio.Lock()
        self._is_frozen = False

    async def arrange(self, make_pool):
        """`older` would be the next victim, and `eager` has waited for room since before the preemptor."""
        self.pool = pool = await (await make_pool()).lend(SIZE + 1, noticeSeconds=self.stop.notice)
        await pool.borrow("older")
        self.victims = await pool.start(self.kind, SIZE)
        await pool.borrower.create("eager", cpu="1", **pools.priority(-1))

    async def run_to_the_stop(self, traffic):
        async def has_stopped():
            return self._is_frozen

        traffic.intercept(self.pool.teams.values(), self._meddle)
        await self.pool.owner.create("preemptor", cpu=str(SIZE))
        await eventually(has_stopped)

    async def _meddle(self, step, pod, call):
        async with self._one_at_a_time:
            if not self._is_frozen and step == self.stop.step:
                if self._landed < self.stop.landed:  # A write that crosses with the node's is refused, and sent again.
                    self._landed += (await call.land()).ok
                self._is_frozen = self._landed == self.stop.landed
        if self._is_frozen:
            await self._killed.wait()
            call.drop()

    async def while_it_is_down(self):
        pool, stop = self.pool, self.stop
        if stop.step == "eviction":
            assert len(await pool.seen("evicted")) == 1
        if stop.deletes_preemptor:
            await pool.owner.delete("preemptor")

    async def check(self):
        pool, victims = self.pool, pools.names_of(self.victims)
        if not self.stop.deletes_preemptor:
            await pool.owner.running("preemptor")
            await jobs.pods(pool.borrower, SIZE, our_gates, but=self.victims, app="job")
            assert set(await pool.seen("released")) == {"older", *victims, "preemptor"}
        await pool.evicted(*victims)
        assert set(await pool.seen("told")) == victims
        assert min((await pool.seen("evicted")).values()) >= max(map(times.parse, pool.evict_at()))
        # The notice goes on. It begins again only for the sake of a victim that had not been told.
        assert len(pool.evict_at()) == 1 + (self.stop.step == "notice" and self.stop.landed < SIZE)

        await pool.borrower.delete("eager")
        await pool.owner.delete("preemptor")
        successors = await jobs.pods(pool.borrower, SIZE, jobs.runs, but=self.victims, app="job")
        if self.kind != "Deployment":
            await jobs.succeed(pool.borrower, successors)
            assert await jobs.ends(pool.borrower) == ("Complete", SIZE, 0)


async def test_a_kill_at_any_write_costs_no_victim_no_room_and_no_job(podgate, make_pool, traffic):
    killed = asyncio.Event()
    scenarios = {f"{kind} {when}": Scenario(stop, kind, killed) for when, stop in STOPS.items() for kind in stop.kinds}

    async def each(step):
        await pools.side_by_side(**{name: step(scenario) for name, scenario in scenarios.items()})

    await each(lambda it: it.arrange(make_pool))
    try:
        await each(lambda it: it.run_to_the_stop(traffic))
        await podgate.kill()
        await each(Scenario.while_it_is_down)
    finally:
        traffic.clear()
        killed.set()
        if not podgate.running:
            await podgate.start()
    await each(Scenario.check)
