"""Whatever a quota can cap can be lent and taken back."""

import pytest

from podgate.core import fields
from podgate.kube import resources
from podgate.sandbox import kubelet
from tests import device_builders as dra
from tests.cluster import jobs
from tests.cluster.helpers import message, status_of
from tests.cluster.preemption import pools
from tests.cluster.test_devices import create
from tests.usage_rules import usage_rule


async def takes_back(pool, asks, *, unrelated=True):
    """The pool has room for two pods that ask for this."""
    await pool.borrow("older", "victim", **asks)
    if unrelated:  # It is the newest, and uses none of what is short.
        await pool.borrow("unrelated")
    await pool.owner.create("preemptor", **asks)
    await pool.owner.running("preemptor")
    await pool.evicted("victim")


async def test_gpus_pods_and_a_rules_units(client, make_pool):
    async def gpus():
        await takes_back(await (await make_pool()).lend(4, f"requests.{pools.GPU}"), dra.requesting(pools.GPU, 2))

    async def pods():
        await takes_back(await (await make_pool()).lend(2, "pods"), {}, unrelated=False)

    async def pod_objects():
        """A victim is Failed for a moment before it goes, and counts for that long. That costs no further victim."""
        pool = await (await make_pool()).lend(3, "count/pods")
        await pool.borrow("oldest", "older")
        await pool.borrow("newest", annotations={kubelet.SLOW_STOP_ANNOTATION: "true"})
        await pool.owner.create("first")
        await pool.borrower.until("newest", fields.has_finished)
        await pool.owner.create("second")
        await jobs.pods(pool.owner, 2, lambda pod: jobs.runs(pod) or message(pod))
        await pool.borrower.delete("newest")
        await jobs.pods(pool.owner, 2, jobs.runs)
        await pool.evicted("newest", "older")

    async def seats():
        key, labels = "requests.example.com/seats", {"app": "solver"}
        await client.create(resources.USAGE_RULES, usage_rule(podSelector={"matchLabels": labels}, charge={key: "3"}))
        await status_of(client, resources.USAGE_RULES, "rule", Ready="True")
        await takes_back(await (await make_pool()).lend(6, key), {"labels": labels})

    await pools.run_all([gpus, pods, pod_objects, seats])


@pytest.mark.kubernetes("1.34")
async def test_devices(client, make_pool):
    await create(client, dra.device_class("gpu"), dra.resource_slice("gpu.example.com", "node", 16))

    async def with_templates(amount):
        pool = await (await make_pool()).lend(amount, dra.key())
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
