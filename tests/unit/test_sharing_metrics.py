"""The gauges of guarantees."""

from podgate.controller.status import metrics_page
from podgate.controller.status.unmet_guarantees import UnmetGuarantees
from podgate.core import times
from tests.monitoring import Scrape
from tests.unit.sharing import SharingWorld


class Scraped(SharingWorld):
    def __init__(self, preemption=()):
        super().__init__()
        self.teams(4, preemption, a=2, b=2)
        self.unmet = UnmetGuarantees(self.scheduler)

    async def scrape(self):
        self.decide()
        return Scrape((await metrics_page.page(self.scheduler, (), True, None, self.unmet)).decode())

    async def overdue(self, after=0):
        self.now += after
        samples = (each for each in (await self.scrape()).samples if each.name == "podgate_guarantee_overdue_seconds")
        return {(each.labels["quota"], each.labels["cause"]): each.value for each in samples}


async def test_a_quota_with_only_a_guarantee_has_use_and_no_cap():
    world = Scraped()
    world.running("p", "a", 3)
    scrape = await world.scrape()
    figures = ("used", "hard", "guaranteed", "borrowed")
    assert [scrape.value(f"podgate_quota_{each}", tenant="a", quota="a") for each in figures] == [3, None, 2, 3]
    assert [scrape.value(f"podgate_quota_{each}", tenant="", quota="pool") for each in figures] == [3, 4, None, 3]


async def test_a_budget_is_overdue_only_after_the_minimum_run_and_the_longest_notice():
    world = Scraped({"minRunSeconds": 100, "noticeSeconds": 10})
    world.share("patient", "a", preemption={"noticeSeconds": 50})
    world.budget("keep", "a", 0)
    world.running("loan", "a", 4, labels={"budget": "keep"})
    world.waiter("owed", "b")
    assert await world.overdue() == await world.overdue(150) == {("b", "DisruptionBudget"): 0}
    assert await world.overdue(7) == {("b", "DisruptionBudget"): 7}
    world.delete("loan")
    assert await world.overdue() == {}


async def test_the_wait_goes_on_through_a_plan_whose_victim_is_slow():
    world = Scraped()
    world.running("loan", "a", 4)
    world.waiter("owed", "b")
    assert await world.overdue() == {("b", "Other"): 0}
    body, ends = world.bodies["loan"], times.show(world.now + 3600)
    world.store(body | {"metadata": body["metadata"] | {"deletionTimestamp": ends, "deletionGracePeriodSeconds": 3600}})
    assert await world.overdue(400) == {("b", "GracePeriod"): 400}


async def test_a_wait_counts_from_when_the_guarantee_has_room_for_it():
    world = Scraped(None)
    world.running("own", "b", 1)
    world.running("loan", "a", 3)
    world.waiter("next", "b", 2)
    assert await world.overdue() == await world.overdue(1000) == {}
    world.delete("own")
    assert await world.overdue(1000) == {("b", "NoPreemption"): 0}
    assert await world.overdue(5) == {("b", "NoPreemption"): 5}


async def test_nothing_is_owed_to_a_team_that_has_its_guarantee_or_is_at_its_own_cap():
    world = Scraped()
    world.running("low", "b", 2)
    world.running("other", "c", 2)
    world.waiter("high", "b", 2, priority=9)
    world.share("none", "a", hard={"pods": 1})
    world.running("idle", "a", 0)
    world.waiter("capped", "a")
    assert await world.overdue() == {}
    assert all(world.scheduler.queue.lane_of(uid).cover for uid in ("high", "capped"))
