"""Whatever a quota can cap can be lent and taken back."""

import pytest

from podgate.kube import resources
from tests import device_builders as dra
from tests.cluster.helpers import status_of
from tests.cluster.preemption import pools
from tests.cluster.test_devices import create
from tests.usage_rules import usage_rule


async def takes_back(pool, fields, *, unrelated=True):
    """The pool has room for two pods with these fields."""
    await pool.borrow("older", "victim", **fields)
    if unrelated:  # It is the newest, and uses none of what is short.
        await pool.borrow("unrelated")
    await pool.owner.create("preemptor", **fields)
    await pool.owner.running("preemptor")
    await pool.evicted("victim")


async def test_gpus_pods_and_a_rules_units(client, new_pool):
    async def gpus():
        await takes_back(await (await new_pool()).lend(4, f"requests.{pools.GPU}"), dra.requesting(pools.GPU, 2))

    async def pods():
        await takes_back(await (await new_pool()).lend(2, "pods"), {}, unrelated=False)

    async def pod_objects():
        await takes_back(await (await new_pool()).lend(2, "count/pods"), {}, unrelated=False)

    async def seats():
        key, labels = "requests.example.com/seats", {"app": "solver"}
        await client.create(resources.USAGE_RULES, usage_rule(podSelector={"matchLabels": labels}, charge={key: "3"}))
        await status_of(client, resources.USAGE_RULES, "rule", Ready="True")
        await takes_back(await (await new_pool()).lend(6, key), {"labels": labels})

    await pools.run_all([gpus, pods, pod_objects, seats])


@pytest.mark.kubernetes("1.34")
async def test_devices(client, new_pool):
    await create(client, dra.device_class("gpu"), dra.resource_slice("gpu.example.com", "node", 16))

    async def with_templates(amount):
        pool = await (await new_pool()).lend(amount, dra.key())
        await create(client, *(dra.template("gpu", namespace=team.namespace) for team in pool.teams.values()))
        return pool

    async def a_claim_for_each_pod():
        await takes_back(await with_templates(2), dra.from_template("gpu"))

    async def a_shared_claim_is_free_only_when_all_its_pods_have_gone():
        pool = await with_templates(1)
        await create(client, dra.claim("shared", namespace=pool.borrower.namespace))
        await pool.borrow("first", "second", **dra.named("shared"))
        await pool.borrow("unrelated")
        await pool.owner.create("preemptor", **dra.from_template("gpu"))
        await pool.owner.running("preemptor")
        await pool.evicted("first", "second")

    async def no_pod_goes_whose_claim_would_stay():
        pool = await with_templates(2)
        await create(client, dra.claim("shared", namespace=pool.borrower.namespace))
        await pool.borrow("first", **dra.named("shared"))
        await pool.borrow("alone", **dra.from_template("gpu"))
        await pool.borrow("newest", **dra.named("shared"))
        await pool.owner.create("preemptor", **dra.from_template("gpu"))
        await pool.owner.running("preemptor")
        await pool.evicted("alone")

    await pools.run_all(
        [
            a_claim_for_each_pod,
            a_shared_claim_is_free_only_when_all_its_pods_have_gone,
            no_pod_goes_whose_claim_would_stay,
        ]
    )
