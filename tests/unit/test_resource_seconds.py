"""The counter of each namespace's use over time."""

import asyncio
import contextlib
import random
from collections import Counter

import pytest

from podgate.api import names
from podgate.controller.quota.quotas import Charge, Claims, QuotaKey, SharedClaim
from podgate.controller.status import metrics_page
from podgate.controller.status.resource_seconds import ResourceSeconds
from podgate.core.frozen import freeze
from podgate.kube import tasks
from tests.builders import container
from tests.monitoring import Scrape
from tests.unit.world import World

CPU, MEMORY, GPU = "requests.cpu", "requests.memory", "requests.example.com/gpu"


@contextlib.asynccontextmanager
async def counting(world):
    counter = ResourceSeconds(world.cache, lambda: world.now)
    async with tasks.background(counter.run()):
        for _ in range(len(world.cache.ledger.namespaces) + 2):  # It may yield after each.
            await asyncio.sleep(0)
        yield counter
    assert not totals(counter)


def totals(counter):
    return {(name, resource): total for name, resource, total in counter.totals()}


def asking(**requests):
    return {"containers": [container(resources={"requests": requests})]}


async def test_a_pod_counts_once_from_its_release_to_its_end_with_no_scrape_between():
    world = World("a")
    world.quota(hard={GPU: 2})
    world.quota("pool", "", hard={GPU: 8}, namespaceSelector={})
    world.pod("older", gates=(), cpu="1")
    world.now += 1000
    async with counting(world) as counter:
        for name in ("first", "second"):
            world.pod(name, **asking(**{"cpu": "500m", "memory": "1Ki", "example.com/gpu": "2", "mine.io/x": "1"}))
        world.now += 5
        world.release(*world.decide())
        world.now += 10
        world.store(world.bodies["first"] | {"status": {"phase": "Succeeded"}})
        world.now += 100
        assert totals(counter) == {("a", CPU): 115 + 5, ("a", MEMORY): 10240, ("a", GPU): 20}

        name = "podgate_namespace_resource_seconds_total"
        for leading, expected in ((True, 20), (False, None)):
            scrape = Scrape((await metrics_page.page(world.scheduler, (), leading, counter)).decode())
            assert scrape.value(name, tenant="a", resource=GPU) == expected


async def test_series_come_and_go_with_quotas_and_namespaces():
    world = World("a", "b", "c")
    world.pod("p", gates=(), **asking(**{"cpu": "1", "example.com/gpu": "3"}))
    async with counting(world) as counter:
        world.now += 10
        world.quota(guaranteed={GPU: 1})
        world.now += 10
        world.cache.set_namespace("b", None)
        world.namespace("c", **{names.ENABLED_LABEL: "false"})
        assert totals(counter) == {("a", CPU): 20, ("a", MEMORY): 0, ("a", GPU): 30}
        world.cache.set_quota(QuotaKey("a", "quota"), None)
        assert totals(counter) == {("a", CPU): 20, ("a", MEMORY): 0}


@pytest.mark.parametrize("seed", range(10))
async def test_the_totals_equal_a_quotas_use_added_up_second_by_second(seed):
    """With shared claims and pods in other clusters, while other quotas change what is counted."""
    world, rng, expected = World("a", "b"), random.Random(seed), Counter()
    world.quota("all", "", hard={GPU: 1}, namespaceSelector={})
    ledger = world.cache.ledger
    async with counting(world) as counter:
        for _ in range(200):
            name = rng.choice("ab")
            shared = rng.sample([SharedClaim(f"{name}{n}", freeze({GPU: n * 1000})) for n in (1, 2)], rng.randrange(3))
            cost = freeze({CPU: rng.randrange(1, 9) * 250, GPU: rng.randrange(1, 3) * 1000})
            charge = Charge(name, cost, cluster=rng.choice([None, "east"]), claims=Claims(tuple(shared)))
            ledger.set_charge(name, f"{name}{rng.randrange(4)}", rng.choice([charge, None]))
            if rng.random() < 0.1:
                world.quota("own", name, hard={rng.choice(["pods", "limits.cpu"]): 1})
            world.now += 1
            for each, used in ledger.accounts[QuotaKey("", "all")].used_in.items():
                expected.update({(each, resource): amount / 1000 for resource, amount in used.items()})
        assert {key: total for key, total in totals(counter).items() if total} == expected
