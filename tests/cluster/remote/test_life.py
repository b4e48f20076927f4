"""What happens to a delegate shows at home, and what is done to the pod at home reaches the delegate."""

import asyncio
import json

from podgate.kube import resources
from podgate.sandbox.kubelet import EXIT_CODE_ANNOTATION, READY_ANNOTATION
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import condition, status_of
from tests.cluster.remote.targets import gone, wanting


def is_ready(pod):
    return condition(pod["status"], "Ready").get("status") == "True"


async def test_readiness_and_exit_codes_come_home_and_a_finished_pod_never_runs_again(tenant, join, east, plane):
    target = await join(east)
    await tenant.quota(hard={"pods": "1"})
    source = await tenant.create(restartPolicy="Never", **wanting())
    await plane.kubectl("wait", "-n", tenant.namespace, "--for=condition=Ready", "pod/p")
    await target.edit(source, annotations={READY_ANNOTATION: "false"})
    await tenant.until("p", lambda pod: not is_ready(pod))
    await target.edit(source, annotations={EXIT_CODE_ANNOTATION: "42"})
    pod = await tenant.until("p", lambda pod: pod["status"]["phase"] == "Failed")
    assert pod["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 42

    await target.client.request("DELETE", resources.PODS.path(target.namespace))
    await tenant.create("next", **wanting())
    await tenant.running("next")
    assert not await target.delegates(source)
    assert (await tenant.get("p"))["status"] == pod["status"]


async def test_a_deployment_rolls_and_a_job_completes(tenant, join, east, plane):
    target = await join(east)
    kubectl = ("-n", tenant.namespace)
    app = builders.deployment(namespace=tenant.namespace, replicas=2, **wanting())
    await tenant.client.create(resources.DEPLOYMENTS, app)
    job = builders.job(completions=2, parallelism=2, **wanting())
    await plane.kubectl("apply", *kubectl, "-f", "-", stdin=json.dumps(job))
    await status_of(tenant.client, resources.DEPLOYMENTS, "app", tenant.namespace, readyReplicas=2)
    await plane.kubectl("set", "image", *kubectl, "deployment/app", "main=example.com/new")
    await plane.kubectl("wait", *kubectl, "--for=jsonpath={.status.ready}=2", "job/job")
    for source in await tenant.client.items(resources.PODS, tenant.namespace, labels="app=job"):
        await target.edit(source, annotations={EXIT_CODE_ANNOTATION: "0"})
    await plane.kubectl("rollout", "status", *kubectl, "deployment/app", "--timeout=30s")
    await plane.kubectl("wait", *kubectl, "--for=condition=Complete", "job/job")
    await plane.kubectl("delete", *kubectl, "job/job")

    async def only_the_new_pods_are_left():
        images = [pod["spec"]["containers"][0]["image"] for pod in await target.delegates()]
        assert images == ["example.com/new"] * 2
        return len(await tenant.pods()) == 2

    await eventually(only_the_new_pods_are_left)


async def test_deletion_and_eviction_travel_with_their_grace_period(tenant, join, east, client):
    target = await join(east)
    sources = {name: await tenant.create(name, schedulerName="by-hand", **wanting()) for name in ("deleted", "evicted")}
    for name, source in sources.items():  # No kubelet ends a pod on this node, so it stays as it was deleted.
        await target.bind(await target.delegate(source, lambda pod: not pod["spec"].get("schedulingGates")), "slow")
        await tenant.until(name, lambda pod: pod["spec"].get("nodeName"))

    def has_grace(seconds):
        return lambda pod: pod["metadata"].get("deletionGracePeriodSeconds") == seconds

    await client.delete(resources.PODS, "deleted", tenant.namespace, grace_seconds=700)
    eviction = {"metadata": {"name": "evicted"}, "deleteOptions": {"gracePeriodSeconds": 500}}
    path = resources.PODS.path(tenant.namespace, "evicted", "eviction")
    await client.request("POST", path, {"apiVersion": "policy/v1", "kind": "Eviction", **eviction})
    await target.delegate(sources["deleted"], has_grace(700))
    delegate = await target.delegate(sources["evicted"], has_grace(500))
    assert len(await tenant.pods()) == 2

    await client.delete(resources.PODS, "deleted", tenant.namespace, grace_seconds=300)
    await target.delegate(sources["deleted"], has_grace(300))
    await tenant.delete("deleted")
    await target.client.delete(resources.PODS, delegate["metadata"]["name"], target.namespace, grace_seconds=0)
    for name in sources:
        await gone(client, resources.PODS, name, tenant.namespace)
    await target.emptied()


async def test_draining_the_virtual_node_moves_a_deployment_to_another_cluster(tenant, join, east, west, plane):
    drained, other = await asyncio.gather(join(east, labels={"name": "east"}), join(west))
    app = builders.deployment(namespace=tenant.namespace, replicas=2, **wanting(first="east"))
    await tenant.client.create(resources.DEPLOYMENTS, app)
    await status_of(tenant.client, resources.DEPLOYMENTS, "app", tenant.namespace, readyReplicas=2)
    assert len(await drained.delegates()) == 2
    await plane.kubectl("drain", drained.virtual_node, "--timeout=30s")
    await drained.emptied()
    await status_of(tenant.client, resources.DEPLOYMENTS, "app", tenant.namespace, readyReplicas=2)
    assert [pod["spec"]["nodeName"] for pod in await tenant.pods()] == [other.virtual_node] * 2


async def test_a_vanished_delegate_fails_its_pod_and_the_owner_decides(tenant, join, east):
    target = await join(east)
    await tenant.create("bare", **wanting())
    await tenant.client.create(resources.DEPLOYMENTS, builders.deployment(namespace=tenant.namespace, **wanting()))
    bare = await tenant.running("bare")
    await status_of(tenant.client, resources.DEPLOYMENTS, "app", tenant.namespace, readyReplicas=1)
    await target.client.request("DELETE", resources.PODS.path(target.namespace), {"gracePeriodSeconds": 0})
    pod = await tenant.until("bare", lambda pod: pod["status"]["phase"] == "Failed")
    assert not is_ready(pod)
    assert "east" in pod["status"]["message"]

    async def is_replaced():
        return sorted(pod["status"]["phase"] for pod in await tenant.pods()) == ["Failed", "Failed", "Running"]

    await eventually(is_replaced)
    assert not await target.delegates(bare)


async def test_a_pod_put_on_the_virtual_node_by_name_can_be_deleted(new_tenant, join, east):
    target = await join(east)
    ungated = await new_tenant(enabled=False)
    await ungated.create(nodeName=target.virtual_node)
    await ungated.client.delete(resources.PODS, "p", ungated.namespace)
    await gone(ungated.client, resources.PODS, "p", ungated.namespace)
