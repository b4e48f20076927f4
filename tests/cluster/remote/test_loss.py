"""A target that does not answer is unknown, not failed, until the admin says otherwise; and leaving is tidy."""

import asyncio

from podgate.api import names
from podgate.kube import resources
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import condition, status_of
from tests.cluster.remote.targets import binding_of, erase, gone, wanting


def is_unknown(pod):
    return pod["status"]["phase"] == "Running" and condition(pod["status"], "Ready")["status"] != "True"


def has_failed(pod):
    return pod["status"]["phase"] == "Failed"


async def test_an_unreachable_target_takes_no_new_pods_and_keeps_those_it_has(tenant, join, east, west, client):
    target, other = await asyncio.gather(join(east, labels={"name": "east"}, proxied=True), join(west))
    first = wanting(first="east")
    await tenant.create("kept", **first)
    await tenant.create("deleted", **first)
    undecided = await tenant.create("undecided", schedulerName="by-hand", **first)
    delegate = await target.delegate(await tenant.running("kept"))
    await tenant.running("deleted")
    unbound = await target.delegate(undecided, lambda pod: not pod["spec"].get("schedulingGates"))

    target.proxy.cut()
    await target.change(schedulingTimeoutSeconds=1)
    await tenant.until("kept", is_unknown)
    await client.delete(resources.PODS, "deleted", tenant.namespace)
    await target.bind(unbound)
    await tenant.create("new", **first)
    assert (await tenant.running("new"))["spec"]["nodeName"] == other.virtual_node
    assert len(await other.delegates()) == 1
    assert await tenant.get("deleted")

    target.proxy.restore()
    pod = await tenant.until("kept", lambda pod: condition(pod["status"], "Ready")["status"] == "True")
    assert (await target.delegate(pod))["metadata"]["uid"] == delegate["metadata"]["uid"]
    assert (await tenant.running("undecided"))["spec"]["nodeName"] == target.virtual_node
    await gone(client, resources.PODS, "deleted", tenant.namespace)


async def test_a_silent_target_holds_up_no_other(tenant, join, east, west):
    silent, _ = await asyncio.gather(
        join(east, labels={"name": "east"}, proxied=True), join(west, labels={"name": "west"})
    )
    silent.proxy.silence()
    await tenant.burst(20, "stuck", **wanting("east"))
    await tenant.create(**wanting("west"))
    await tenant.running("p")
    assert not await silent.delegates()


async def test_after_the_failover_time_pods_fail_and_their_delegates_go_when_it_is_back(tenant, join, east, west):
    lost, other = await asyncio.gather(
        join(east, labels={"name": "east"}, proxied=True, failoverAfterSeconds=1), join(west)
    )
    app = builders.deployment(namespace=tenant.namespace, **wanting(first="east"))
    await tenant.client.create(resources.DEPLOYMENTS, app)
    await status_of(tenant.client, resources.DEPLOYMENTS, "app", tenant.namespace, readyReplicas=1)
    [source] = await tenant.pods()
    lost.proxy.cut()
    assert "east" in (await tenant.until(source["metadata"]["name"], has_failed))["status"]["message"]
    await eventually(other.delegates)
    assert not await other.delegates(source)
    lost.proxy.restore()
    await lost.emptied()
    assert has_failed(await tenant.get(source["metadata"]["name"]))


async def test_abandoning_a_cluster_fails_its_pods_and_lets_it_be_deleted(tenant, join, east, west, client):
    lost, other = await asyncio.gather(join(east, labels={"name": "east"}, proxied=True), join(west))
    await tenant.create("running", **wanting(first="east"))
    undecided = await tenant.create("undecided", schedulerName="by-hand", **wanting(first="east"))
    await tenant.running("running")
    await lost.delegate(undecided, lambda pod: not pod["spec"].get("schedulingGates"))
    lost.proxy.cut()
    await client.delete(resources.TARGET_CLUSTERS, "east")
    await lost.change(abandon=True)
    for name in ("running", "undecided"):  # The second may have started there, so it must not start elsewhere.
        await tenant.until(name, has_failed)
    await gone(client, resources.TARGET_CLUSTERS, "east")
    await gone(client, resources.NODES, lost.virtual_node)
    assert not await other.delegates()
    for name in ("running", "undecided"):
        await client.delete(resources.PODS, name, tenant.namespace)
        await gone(client, resources.PODS, name, tenant.namespace)


async def test_a_deleted_cluster_is_leaving_until_its_pods_are_gone(tenant, join, east, client):
    target = await join(east)
    await tenant.create(**wanting())
    await tenant.running("p")
    await client.delete(resources.TARGET_CLUSTERS, "east")
    await status_of(client, resources.TARGET_CLUSTERS, "east", admissionStatus="Leaving")
    await tenant.create("late", **wanting())
    await tenant.waits("late", "WaitingForCluster", "east: ")
    assert (await tenant.get("p"))["status"]["phase"] == "Running"
    await client.delete(resources.PODS, "p", tenant.namespace)
    await gone(client, resources.TARGET_CLUSTERS, "east")
    await gone(client, resources.NODES, target.virtual_node)
    assert not await target.delegates()


async def test_what_happened_while_podgate_was_down_is_caught_up_with(tenant, join, east, client, podgate):
    target = await join(east)
    for name in ("kept", "erased", "vanished", "unrecorded"):
        await tenant.create(name, **wanting())
    pods = {name: await tenant.running(name) for name in ("kept", "erased", "vanished", "unrecorded")}
    delegates = {name: await target.delegate(pod) for name, pod in pods.items()}
    await binding_of(tenant, "unrecorded", "Bound", "east")
    await podgate.kill()
    try:
        await erase(client, resources.PODS, pods["erased"])
        await erase(target.client, resources.PODS, delegates["vanished"])
        await client.delete(resources.POD_BINDINGS, "unrecorded", tenant.namespace)
        labels = delegates["erased"]["metadata"]["labels"] | {names.ORIGIN_LABEL: "another-podgate"}
        stranger = builders.pod("stranger", namespace=target.namespace, labels=labels)
        await target.client.create(resources.PODS, stranger)
    finally:
        await podgate.start()
    await tenant.until("vanished", has_failed)
    await gone(target.client, resources.PODS, delegates["erased"]["metadata"]["name"], target.namespace)
    await binding_of(tenant, "unrecorded", "Bound", "east")
    for name in ("kept", "unrecorded"):
        assert (await target.delegate(pods[name]))["metadata"]["uid"] == delegates[name]["metadata"]["uid"]
        await tenant.running(name)
    assert (
        "deletionTimestamp" not in (await target.client.get(resources.PODS, "stranger", target.namespace))["metadata"]
    )
