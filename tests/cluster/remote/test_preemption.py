"""Victims and preemptors in a remote cluster."""

import contextlib

import pytest

from podgate.api import names
from podgate.core import fields
from podgate.kube import resources, tasks
from podgate.sandbox import kubelet
from tests.cluster import jobs
from tests.cluster.helpers import our_gates
from tests.cluster.preemption import pools
from tests.cluster.remote.targets import erase, gone, wanting


@pytest.fixture
async def pool(plane, client, tenant, new_tenant):
    """The borrower is the tenant, whose pods `join` clears away."""
    observer = pools.Observer(client)
    pool = pools.Pool(plane, observer, tenant.namespace)
    pool.teams = {"borrower": tenant, "owner": await new_tenant()}
    async with tasks.background(observer.run()), contextlib.AsyncExitStack() as cleanup:
        cleanup.push_async_callback(client.delete, resources.SHARED_POD_QUOTAS, f"{pool.name}-pool")
        yield await pool.lend(1)
        for pod in await pool.owner.pods():
            await erase(client, resources.PODS, pod)


async def test_a_remote_victim_frees_its_quota_only_with_its_delegate(join, east, pool):
    target = await join(east, labels={"name": "east"})
    await east.add_namespace(pool.owner.namespace)
    (victim,) = await pool.start("Job", 1, **wanting("east"))
    await target.edit(victim, annotations=pools.LINGERS)
    await pool.owner.create("preemptor", cpu="1", **wanting("east"))
    await target.delegate(victim, lambda it: "deletionTimestamp" in it["metadata"])
    await jobs.pods(pool.borrower, 1, our_gates, but=[victim])
    await pool.owner.waits("preemptor", "Preempting")
    assert not await east.client.items(resources.PODS, pool.owner.namespace)

    await target.edit(victim, annotations=dict.fromkeys(pools.LINGERS))
    await target.emptied(victim)
    assert (await pool.owner.running("preemptor"))["spec"]["nodeName"] == target.virtual_node
    await pool.evicted(jobs.name(victim))
    await pool.owner.client.delete(resources.PODS, "preemptor", pool.owner.namespace)
    (successor,) = await jobs.pods(pool.borrower, 1, jobs.runs, but=[victim])
    await target.edit(successor, annotations={kubelet.EXIT_CODE_ANNOTATION: "0"})
    assert await jobs.ends(pool.borrower) == ("Complete", 1, 0)


async def test_nothing_is_evicted_in_a_cluster_that_does_not_answer(join, east, pool):
    target = await join(east, labels={"name": "east"}, proxied=True)
    await pool.borrow("victim", **wanting("east"))
    target.proxy.cut()
    await pool.borrower.until("victim", lambda pod: "ClusterUnreachable" in str(pod["status"]))
    await pool.owner.create("preemptor", cpu="1")
    await pool.owner.waits("preemptor", "WaitingForQuota", "a cluster that does not answer")
    await pool.disturbed_nobody()


async def test_nobody_is_evicted_for_a_pod_that_its_cluster_would_refuse(join, east, pool):
    await join(east, labels={"name": "east"})
    await pool.borrow("victim")
    await pool.owner.create("preemptor", cpu="1", **wanting("east"))
    await pool.owner.waits("preemptor", "WaitingForQuota", f'namespaces "{pool.owner.namespace}" not found')
    await pool.disturbed_nobody()

    await east.add_namespace(pool.owner.namespace)
    await pool.owner.running("preemptor")
    await pool.evicted("victim")
    await pool.owner.client.delete(resources.PODS, "preemptor", pool.owner.namespace)
    await gone(pool.admin, resources.PODS, "preemptor", pool.owner.namespace)


async def test_a_victim_that_is_queued_again_loses_its_notice(join, east, pool):
    target = await join(east, labels={"name": "east"}, growsFromZero=True, schedulingTimeoutSeconds=600)
    await pool.lend(1, noticeSeconds=3600)
    await target.delegate(await pool.borrower.create("victim", cpu="1", nodeSelector={"no": "node"}, **wanting("east")))
    await pool.owner.create("preemptor", cpu="1", schedulerName="none")
    await pools.has_notice(pool.borrower, "victim")
    await target.change(schedulingTimeoutSeconds=1)
    await pool.owner.released("preemptor")
    await pools.event(pool.borrower, "victim", "PreemptionWithdrawn")
    victim = await pool.borrower.get("victim")
    assert not (fields.condition(victim, names.NOTICE_CONDITION) or pools.annotation(victim, names.EVICT_AT_ANNOTATION))
