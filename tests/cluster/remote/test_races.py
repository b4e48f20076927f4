"""What is deleted, changed or ended at an awkward moment."""

import asyncio

import pytest

from podgate.kube import errors, resources
from podgate.kube.client import Patch
from podgate.sandbox.kubelet import EXIT_CODE_ANNOTATION
from tests import builders
from tests.cluster.helpers import refusing_updates
from tests.cluster.remote.targets import binding_of, gone, wanting
from tests.cluster.remote.test_copies import encoded, holds, put

LOGIN = {"password": encoded("one")}
WITH_LOGIN = {"containers": [builders.container(envFrom=[{"secretRef": {"name": "login"}}])]}


def is_ungated(pod):
    return not pod["spec"].get("schedulingGates")


async def test_a_delegate_that_succeeds_and_goes_before_home_is_told_has_still_succeeded(tenant, join, east):
    target = await join(east)
    source = await tenant.create(schedulerName="by-hand", restartPolicy="Never", **wanting())
    delegate = await target.delegate(source, is_ungated)
    async with refusing_updates(tenant, "p"):
        await target.bind(delegate)
        await target.edit(source, annotations={EXIT_CODE_ANNOTATION: "0"})
        await target.delegate(source, lambda pod: pod["status"]["phase"] == "Succeeded")
        await target.client.delete(resources.PODS, delegate["metadata"]["name"], target.namespace)
        await target.emptied()
    pod = await tenant.until("p", lambda pod: not pod["metadata"].get("finalizers"))
    assert pod["status"]["phase"] == "Succeeded"
    assert pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 0


async def test_a_pod_whose_binding_is_deleted_while_its_target_is_silent_goes_nowhere_else(tenant, join, east, west):
    target, other = await asyncio.gather(join(east, labels={"name": "east"}, proxied=True), join(west))
    source = await tenant.create(schedulerName="by-hand", **wanting(first="east"))
    delegate = await target.delegate(source, is_ungated)
    target.proxy.cut()
    await target.bind(delegate)
    await tenant.client.delete(resources.POD_BINDINGS, "p", tenant.namespace)
    await tenant.waits("p", "WaitingForCluster", "may have started in east")
    assert not await other.delegates()
    target.proxy.restore()
    assert (await tenant.running("p"))["spec"]["nodeName"] == target.virtual_node
    await binding_of(tenant, "p", "Bound", "east")


async def test_a_finished_pod_no_longer_keeps_its_secret_in_the_target(tenant, client, join, east):
    target = await join(east)
    await put(client, resources.SECRETS, tenant.namespace, "login", data=LOGIN)
    source = await tenant.create(restartPolicy="Never", **WITH_LOGIN, **wanting())
    await holds(east.client, resources.SECRETS, target.namespace, LOGIN)
    await target.edit(source, annotations={EXIT_CODE_ANNOTATION: "0"})
    await holds(east.client, resources.SECRETS, target.namespace)
    assert await target.delegates(source)


async def test_an_abandoned_cluster_that_answers_keeps_no_secret_for_a_stuck_delegate(tenant, client, join, east):
    target = await join(east)
    await put(client, resources.SECRETS, tenant.namespace, "login", data=LOGIN)
    source = await tenant.create(schedulerName="by-hand", **WITH_LOGIN, **wanting())
    await target.bind(await target.delegate(source, is_ungated), "dead")
    await holds(east.client, resources.SECRETS, target.namespace, LOGIN)
    await client.delete(resources.TARGET_CLUSTERS, "east")
    await target.change(abandon=True)
    await gone(client, resources.TARGET_CLUSTERS, "east")
    assert not await east.client.items(resources.SECRETS, target.namespace)


@pytest.mark.kubernetes("1.33")
async def test_a_pod_cannot_free_its_delegates_quota_by_shrinking(tenant, join, east):
    def asking(cpu):
        return {"containers": [builders.container(resources={"requests": {"cpu": cpu}})]}

    target = await join(east)
    await target.delegate(await tenant.create(schedulerName="by-hand", **asking("3"), **wanting()), is_ungated)
    with pytest.raises(errors.ApiError, match="remote cluster east, which a resize does not reach"):
        await tenant.patch("p", {"spec": asking("1")}, kind=Patch.STRATEGIC, subresource="resize")
