"""A delegate is the pod that its user wrote, and stays so. Where it cannot be, the source says why."""

import contextlib

import pytest

from podgate.api import names
from podgate.core import attempts, fields
from podgate.kube import resources
from podgate.kube.client import Patch
from podgate.sandbox.kubelet import IGNORE_STOP_ANNOTATION
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import condition, events_of, minor_version, refused, refusing, status_of, succeeds
from tests.cluster.remote.observer import source_of
from tests.cluster.remote.targets import RemoteReconciler, binding_of, gone, wanting


@pytest.fixture
async def older(client):
    """A target with a controller-manager, whose API server drops two of the fields that home's keeps."""
    if minor_version((await client.request("GET", "/version"))["gitVersion"]) != 34:
        pytest.skip("only in 1.34 are both fields on by default, and can be turned off")
    flags = ["--feature-gates=UserNamespacesSupport=false,PodLevelResources=false"]
    remote = RemoteReconciler("older", controller_manager=True, api_server_flags=flags)
    try:
        await remote.start()
        yield remote
    finally:
        await remote.stop()


async def test_a_target_with_its_own_controllers_loses_no_field_adopts_no_delegate_and_gets_its_namespace(
    older, tenant, join
):
    target = await join(older)
    await tenant.create("users", hostUsers=False, **wanting())
    await tenant.create("sized", resources={"limits": {"cpu": "1", "memory": "1Gi"}}, **wanting())
    await tenant.waits("users", "WaitingForCluster", "older: it dropped spec.hostUsers from the pod")
    await tenant.waits("sized", "WaitingForCluster", "older: it dropped spec.resources from the pod")
    await tenant.delete("users", "sized")

    target.namespace = f"{tenant.namespace}-new"
    await target.change(namespaces={tenant.namespace: target.namespace}, createNamespaces=True)
    await tenant.create(hostUsers=True, labels={"app": "app"}, **wanting())
    delegate = await target.delegate(await tenant.running("p"))
    spec = builders.deployment(replicas=1)["spec"]
    await target.client.create(
        resources.REPLICA_SETS, {"metadata": builders.metadata("app", target.namespace), "spec": spec}
    )

    async def has_made_its_own():
        return len(await target.client.items(resources.PODS, target.namespace)) == 2

    await eventually(has_made_its_own)
    owners = (await target.delegate(await tenant.get("p")))["metadata"]["ownerReferences"]
    assert owners == delegate["metadata"]["ownerReferences"]
    await target.client.delete(resources.REPLICA_SETS, "app", target.namespace)


async def test_a_toleration_that_the_targets_admission_merges_away_is_no_loss(tenant, join, east):
    target = await join(east)
    path, name = "/apis/node.k8s.io/v1/runtimeclasses", tenant.namespace
    wider = {"scheduling": {"tolerations": [{"key": "gpu", "operator": "Exists"}]}}
    async with contextlib.AsyncExitStack() as cleanup:
        for client, own in ((tenant.client, {}), (target.client, wider)):
            await client.request("POST", path, {"metadata": {"name": name}, "handler": "runc", **own})
            cleanup.push_async_callback(client.request, "DELETE", f"{path}/{name}")
        await tenant.create(runtimeClassName=name, tolerations=[{"key": "gpu", "value": "a"}], **wanting())
        delegate = await target.delegate(await tenant.running("p"))
    assert [each.get("value") for each in delegate["spec"]["tolerations"] if each["key"] == "gpu"] == [None]


async def test_a_source_terminates_with_its_delegate_and_is_replaced_meanwhile(tenant, join, east):
    target = await join(east)
    stuck = wanting(annotations={IGNORE_STOP_ANNOTATION: "true"})
    await tenant.client.create(resources.DEPLOYMENTS, builders.deployment(namespace=tenant.namespace, **stuck))
    await status_of(tenant.client, resources.DEPLOYMENTS, "app", tenant.namespace, readyReplicas=1)
    [delegate] = await target.delegates()
    name = delegate["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    await target.client.request("POST", resources.PODS.path(target.namespace, name, "eviction"), eviction)

    source = await tenant.until(source_of(delegate), fields.is_deleting)
    disruption = condition(source["status"], "DisruptionTarget")
    assert (disruption["status"], disruption["reason"]) == ("True", "DelegateTerminating")
    assert "cluster east: Eviction API" in disruption["message"]

    async def is_replaced():
        return [pod["status"]["phase"] for pod in await tenant.pods()] == ["Running"] * 2

    await eventually(is_replaced)
    await target.client.delete(resources.PODS, name, target.namespace, grace_seconds=0)
    await gone(tenant.client, resources.PODS, source_of(delegate), tenant.namespace)


async def test_a_pod_that_asks_for_a_mapping_starts_once_it_has_it_and_trusts_the_targets_authority(tenant, join, east):
    target = await join(east)
    parts = [{"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "kube-root-ca.crt"}}]
    volume = {"name": "login", "projected": {"sources": parts}}
    pod = await tenant.create(volumes=[volume], **wanting())
    await tenant.waits("p", "WaitingForCluster", "map that account")

    async def rests_for_long():
        pod = await tenant.get("p")
        record = attempts.read(pod["metadata"]["annotations"][names.ATTEMPTS_ANNOTATION])
        assert names.FINALIZER not in pod["metadata"].get("finalizers", ())
        longer = record._replace(refusals=(record.refusals[0]._replace(retry_at=2**31),)).dumps()
        metadata = {"resourceVersion": pod["metadata"]["resourceVersion"]}
        return await succeeds(
            tenant.patch("p", {"metadata": metadata | {"annotations": {names.ATTEMPTS_ANNOTATION: longer}}})
        )

    await eventually(rests_for_long)
    await target.change(serviceAccounts={f"{tenant.namespace}/default": "default"})
    await tenant.running("p")
    mounted = next(each for each in (await target.delegate(pod))["spec"]["volumes"] if each["name"] == "login")
    assert mounted["projected"]["sources"][1] == parts[1]
    assert not await target.client.items(resources.CONFIG_MAPS, target.namespace, labels=names.ORIGIN_LABEL)


async def test_edits_reach_the_delegate_or_say_why_not(tenant, join, east, plane):
    target = await join(east)
    containers = [builders.container("main"), builders.container("other")]
    source = await tenant.create(labels={"old": "1"}, containers=containers, **wanting())
    await tenant.running("p")
    theirs = {"spec": {"containers": [{"name": "other", "image": "mirror.example.com/other"}]}}
    name = (await target.delegate(source))["metadata"]["name"]
    await target.client.patch(resources.PODS, name, theirs, target.namespace, kind=Patch.STRATEGIC)

    await plane.kubectl("set", "image", "-n", tenant.namespace, "pod/p", "main=example.com/new")
    await plane.kubectl("label", "-n", tenant.namespace, "pod/p", "old-", "new=2")
    await tenant.patch("p", {"spec": {"activeDeadlineSeconds": 600}})
    delegate = await target.delegate(source, lambda pod: pod["spec"].get("activeDeadlineSeconds") == 600)
    assert [each["image"] for each in delegate["spec"]["containers"]] == ["example.com/new", "mirror.example.com/other"]
    assert {key: delegate["metadata"]["labels"].get(key) for key in ("old", "new")} == {"old": None, "new": "2"}

    await target.client.patch(resources.PODS, name, {"spec": {"activeDeadlineSeconds": 100}}, target.namespace)
    await tenant.patch("p", {"spec": {"activeDeadlineSeconds": 500}})  # The target lets it only go down.
    said = await eventually(lambda: events_of(tenant, "EditRefused"))
    assert "an edit has not reached cluster east" in said["p"]
    assert "activeDeadlineSeconds" in said["p"]

    debugger = {"spec": {"ephemeralContainers": [{"name": "debugger", "image": "example.com/shell"}]}}
    debug = {"subresource": "ephemeralcontainers", "kind": Patch.STRATEGIC}
    await refused("runs in a remote cluster", tenant.patch("p", debugger, **debug))
    await tenant.create("local")
    await tenant.running("local")
    await tenant.patch("local", debugger, **debug)


@contextlib.asynccontextmanager
async def forbidding(tenant, what):
    """Have home refuse, in the tenant's namespace, any change to a pod's nodeSelector or any binding."""
    client, name = tenant.client, tenant.namespace
    resource, operation, check = {
        "selector": ("pods", "UPDATE", "object.spec.?nodeSelector == oldObject.spec.?nodeSelector"),
        "binding": ("pods/binding", "CREATE", "false"),
    }[what]

    async def probe():
        await tenant.patch("probe", {"spec": {"nodeSelector": {"a": "b"}}}, dry_run=True)
        body = {"metadata": {"name": "probe"}, "target": {"name": "none"}}
        await client.request("POST", resources.PODS.path(name, "probe", "binding"), body)

    await tenant.create("probe", schedulingGates=[{"name": "example.com/never"}])
    async with refusing(client, name, operation, resource, unless=check, words="not in this house", probe=probe):
        await tenant.delete("probe")
        yield


@pytest.mark.parametrize("what", ["selector", "binding"])
async def test_no_delegate_runs_for_a_source_that_home_would_not_bind(tenant, join, east, what):
    target = await join(east)
    async with forbidding(tenant, what):
        await tenant.create(**wanting())
        await tenant.waits("p", "WaitingForCluster", "does not let podgate bind", "not in this house")
        await binding_of(tenant, "p", "Unscheduled", "east")
    assert (await tenant.running("p"))["spec"]["nodeName"] == target.virtual_node


@pytest.mark.parametrize("what", ["selector", "binding"])
async def test_a_delegate_is_withdrawn_if_home_begins_to_refuse_after_it_was_ungated(tenant, join, east, what):
    target = await join(east)
    source = await tenant.create(schedulerName="by-hand", **wanting())
    delegate = await target.delegate(source, lambda pod: not fields.gates(pod))
    async with forbidding(tenant, what):
        await target.bind(delegate)
        await target.change(schedulingTimeoutSeconds=1)
        pod = await tenant.until("p", fields.has_finished)
        assert (pod["status"]["reason"], "not in this house" in pod["status"]["message"]) == ("BindingRefused", True)
        await target.emptied()
        await tenant.create("next", **wanting())
        await tenant.waits("next", "WaitingForCluster", "not in this house")
