"""The real scheduler finds a node for each preemptor once its victims have gone. The scenarios run side by side."""

import asyncio

import pytest

from podgate.api import names
from podgate.controller.manager.claim_informers import VOLUME_CLAIMS, VOLUMES
from podgate.kube import resources
from podgate.sandbox.waiting import eventually
from tests import storage_builders as storage
from tests.cluster.helpers import refused, status_of
from tests.cluster.test_never_fits import apply, runs, stuck, workload
from tests.cluster.test_resize import resize
from tests.device_builders import requesting
from tests.unit.pools import HOST, apart

GPU = "example.com/accelerator"
KEY, LABEL = f"requests.{GPU}", "preemption-nodes"
PROTECTED = {names.PREEMPTIBLE_ANNOTATION: "false"}


@pytest.fixture
async def new_teams(client, nodes, new_tenant):
    """Makes nodes with 2 GPUs each, a pool, and two tenants of which the first has a guarantee."""
    pools, added = [], []

    async def make(name, size, hard, guaranteed):
        for node in (f"{name}-{number}" for number in range(size)):
            await nodes.add(node, labels={LABEL: name}, capacity={GPU: "2"})
            added.append(node)
        owner, borrower = [await new_tenant(labels={LABEL: name}) for _ in range(2)]
        spec = {"namespaceSelector": {"matchLabels": {LABEL: name}}, "hard": hard, "preemption": {}}
        pool = {"apiVersion": names.API_VERSION, "kind": "SharedPodQuota", "metadata": {"name": name}, "spec": spec}
        await client.apply(pool)
        pools.append(name)
        await status_of(client, resources.SHARED_POD_QUOTAS, name)
        await owner.quota(hard=None, guaranteed=guaranteed)
        return owner, borrower

    yield make
    for name in pools:
        await client.delete(resources.SHARED_POD_QUOTAS, name)
    for node in added:
        await nodes.remove(node)


async def filled(new_teams, name, **first):
    """Four borrowers fill two nodes. By age they go in the order b3, b2, b1, b0, from alternating nodes."""
    owner, borrower = await new_teams(name, 2, {KEY: "4"}, {KEY: "2"})
    for number in range(4):
        fields = {} if number else first
        await borrower.create(f"b{number}", nodeSelector={HOST: f"{name}-{number % 2}"}, **requesting(GPU), **fields)
        await borrower.running(f"b{number}")
    return owner, borrower


async def outcome(owner, borrower):
    node = (await owner.running("w"))["spec"]["nodeName"]
    return node, await borrower.released_now()


async def scattered(new_teams):
    owner, borrower = await filled(new_teams, "scattered")
    await owner.create("w", nodeSelector={LABEL: "scattered"}, **requesting(GPU, 2))
    assert await outcome(owner, borrower) == ("scattered-1", {"b0", "b2"})


async def by_its_volume(new_teams):
    owner, borrower = await filled(new_teams, "volume")
    await owner.create("w", **requesting(GPU, 2), **storage.using("data"))
    await owner.waits("w", "WaitingForQuota", "it evicts no pod", "volume v0 does not exist")
    assert len(await borrower.released_now()) == 4
    client, name = owner.client, owner.namespace
    await client.create(VOLUMES, storage.volume(name, storage.having(HOST, "volume-0")))

    async def is_available():  # A claim that comes sooner is bound only at the binder's next round.
        return (await client.get(VOLUMES, name))["status"]["phase"] == "Available"

    await eventually(is_available)
    await client.create(VOLUME_CLAIMS, storage.claim("data", namespace=name, volumeName=name))
    assert await outcome(owner, borrower) == ("volume-0", {"b1", "b3"})
    await client.delete(VOLUMES, name)


async def past_a_rival(new_teams):
    owner, borrower = await filled(new_teams, "rival", labels={"app": "noisy"})
    term = apart("noisy", namespaces=[borrower.namespace])
    await owner.create("w", nodeSelector={HOST: "rival-0"}, **requesting(GPU), **term)
    assert await outcome(owner, borrower) == ("rival-0", {"b1", "b2", "b3"})


async def replaced_once_it_may_borrow(new_teams, kind):
    _, tenant = await new_teams(kind.lower(), 0, {"requests.cpu": "4"}, {"requests.cpu": "2"})
    await apply(tenant, workload(kind, cpu="1", annotations=PROTECTED))
    await stuck(tenant, 1, "its namespace has no guarantee")
    await apply(tenant, workload(kind, cpu="1"))
    await runs(tenant, 1, evictions=1)


async def test_victims_make_room_on_one_node_and_pods_that_may_now_borrow_are_replaced(new_teams):
    replaced = (replaced_once_it_may_borrow(new_teams, kind) for kind in ("ReplicaSet", "StatefulSet"))
    await asyncio.gather(*(each(new_teams) for each in (scattered, by_its_volume, past_a_rival)), *replaced)


@pytest.mark.kubernetes("1.33")
async def test_a_protected_pod_cannot_grow_past_a_guarantee_that_no_cap_repeats(new_teams):
    owner, _ = await new_teams("resize", 0, {"pods": "9"}, {"pods": "1", "requests.cpu": "2"})
    await owner.create(cpu="1", annotations=PROTECTED)
    await owner.running("p")
    await refused("may not borrow", resize(owner, cpu="3"))
    await resize(owner, cpu="2")
