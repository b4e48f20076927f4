"""A pod goes to the best cluster whose own scheduler takes it, and its PodBinding says how that went."""

import asyncio

from podgate.api import names
from podgate.controller.remote.pods import source_pods
from podgate.core.attempts import Attempts
from podgate.kube import resources
from podgate.kube.client import Patch
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import condition, message, our_gates, refusing
from tests.cluster.remote.targets import binding_of, gone, wanting

NO_SUCH_NODE = {"nodeSelector": {"disk": "ssd"}}


async def test_a_pod_runs_in_the_cluster_that_it_chose_and_shows_at_home_as_cleanly_bound(tenant, join, east, west):
    unused, target = await asyncio.gather(
        join(east, labels={"name": "east"}),
        join(west, labels={"name": "west"}, namespaces={tenant.namespace: f"{tenant.namespace}-there"}),
    )
    await tenant.burst(10, nodeSelector={"kubernetes.io/hostname": "west-1"}, **wanting("west"))

    def is_clean(pod):
        scheduled = condition(pod["status"], "PodScheduled")
        said = scheduled.get("status"), scheduled.get("reason") or None, scheduled.get("message") or None
        return pod["status"]["phase"] == "Running" and said == ("True", None, None)

    for name in (f"p{number}" for number in range(10)):
        pod = await tenant.until(name, is_clean)
        assert pod["spec"]["nodeName"] == target.virtual_node
        assert pod["spec"]["nodeSelector"][names.VIRTUAL_NODE_LABEL] == "west"
        assert pod["metadata"]["labels"][names.CLUSTER_LABEL] == "west"
        delegate = await target.delegate(pod)
        assert delegate["spec"]["nodeName"] == "west-1"
        # The virtual node goes unready while podgate is down, which must evict nothing. A real node's failure must.
        assert [each.get("tolerationSeconds") for each in pod["spec"]["tolerations"]] == [None, None]
        assert [each.get("tolerationSeconds") for each in delegate["spec"]["tolerations"]] == [300, 300]
        binding = await binding_of(tenant, name, "Bound", "west")
        assert binding["spec"]["podUID"] == pod["metadata"]["uid"]
        assert binding["status"]["delegate"]["uid"] == delegate["metadata"]["uid"]
    assert not await unused.delegates()

    await tenant.delete("p0")
    await gone(tenant.client, resources.POD_BINDINGS, "p0", tenant.namespace)


async def test_a_local_placement_has_a_binding_too_and_no_finalizer(tenant, new_pool):
    await new_pool("pool")
    for _ in range(2):  # The second pod of the name must not inherit the binding of the first.
        await tenant.create(**wanting())
        pod = await tenant.running("p")

        async def is_its_own(uid=pod["metadata"]["uid"]):
            return (await binding_of(tenant, "p", "Bound", "pool"))["spec"]["podUID"] == uid

        await eventually(is_its_own)
        assert "finalizers" not in pod["metadata"]
        await tenant.delete("p")
    await gone(tenant.client, resources.POD_BINDINGS, "p", tenant.namespace)


async def test_nothing_is_sent_before_quota_and_other_gates_allow_and_a_remote_pod_is_charged(tenant, join, east):
    target = await join(east)
    await tenant.quota(hard={"pods": "1"})
    await tenant.create("gated", schedulingGates=[{"name": "example.com/gate"}], **wanting())
    await tenant.waits("gated", "WaitingForOtherGates")
    await tenant.create("first", **wanting())
    await tenant.running("first")
    await tenant.create("second", **wanting())
    await tenant.waits("second", "WaitingForQuota")
    assert len(await target.delegates()) == 1
    await tenant.delete("first")
    await tenant.running("second")


async def test_a_delegate_that_is_not_bound_in_time_is_withdrawn_and_the_next_cluster_tried(
    tenant, new_pool, join, east
):
    target = await join(east, labels={"name": "east"}, growsFromZero=True, schedulingTimeoutSeconds=600)
    await tenant.quota(hard={"pods": "1"})
    source = await tenant.create(**NO_SUCH_NODE, **wanting(first="east"))
    await target.delegate(source, lambda pod: condition(pod["status"], "PodScheduled").get("reason") == "Unschedulable")
    await binding_of(tenant, "p", "Scheduled", "east")
    pod = await tenant.until("p", lambda pod: "didn't match Pod's node affinity/selector" in message(pod))
    assert our_gates(pod) == [names.PLACEMENT_GATE]
    assert condition(pod["status"], "PodScheduled")["reason"] == "SchedulingGated"  # Or an autoscaler here would wake.

    await new_pool("pool", node_labels={"disk": "ssd"})
    await target.change(schedulingTimeoutSeconds=1)
    pod = await tenant.running("p")
    assert (pod["spec"]["nodeName"], pod["metadata"]["labels"][names.CLUSTER_LABEL]) == ("pool-0", "pool")
    assert "finalizers" not in pod["metadata"]
    await target.emptied()
    attempt = (await binding_of(tenant, "p", "Bound", "pool"))["status"]["attempts"][0]
    assert attempt["cluster"] == "east"
    assert "didn't match Pod's node affinity/selector" in attempt["message"]
    await tenant.quota_shows(used={"pods": "1"})


async def test_a_pod_that_no_cluster_took_holds_no_quota_and_is_tried_again(tenant, join, east):
    target = await join(east, namespaces={tenant.namespace: (there := f"{tenant.namespace}-there")})
    await target.client.delete(resources.SERVICE_ACCOUNTS, "default", there)
    await tenant.quota(hard={"pods": "1"})
    await tenant.create(**wanting())
    await tenant.waits("p", "WaitingForCluster", "east: ", 'serviceaccount "default" not found')
    await binding_of(tenant, "p", "Unscheduled", "east")
    await tenant.create("other")
    await tenant.running("other")
    await tenant.delete("other")
    await target.client.create(resources.SERVICE_ACCOUNTS, {"metadata": builders.metadata("default", there)})
    await tenant.running("p")


async def test_the_targets_scheduler_of_that_name_has_the_last_word(tenant, join, east):
    target = await join(east)
    source = await tenant.create(schedulerName="theirs", **wanting())
    delegate = await target.delegate(source, lambda pod: not pod["spec"].get("schedulingGates"))
    assert our_gates(await tenant.get("p")) == [names.PLACEMENT_GATE]
    await target.bind(delegate)
    assert (await tenant.running("p"))["spec"]["nodeName"] == target.virtual_node

    source = await tenant.create("unwanted", schedulerName="theirs", **wanting())
    await target.delegate(source)
    await tenant.delete("unwanted")
    await gone(tenant.client, resources.PODS, "unwanted", tenant.namespace)
    await target.emptied(source)


async def test_a_strangers_pod_with_the_delegates_name_is_left_alone(tenant, join, east):
    target = await join(east, schedulingTimeoutSeconds=1)
    pod = await tenant.create(schedulingGates=[{"name": "example.com/gate"}], **wanting())
    name = source_pods.read(pod)._replace(attempts=Attempts(made=1)).delegate_name
    stranger = await target.client.create(resources.PODS, builders.pod(name, namespace=target.namespace, nodeName="x"))
    ungate = {"spec": {"schedulingGates": [{"$patch": "delete", "name": "example.com/gate"}]}}
    await tenant.patch("p", ungate, kind=Patch.STRATEGIC)
    await tenant.waits("p", "WaitingForCluster", "east: ", "already exists")
    await tenant.delete("p")
    await gone(tenant.client, resources.PODS, "p", tenant.namespace)
    assert await target.client.get(resources.PODS, name, target.namespace) == stranger


def like_fargate(target):
    """Have a target refuse any pod in the tenant's namespace that selects nodes."""
    client, name = target.client, target.namespace
    check, words = "!(has(object.spec.nodeSelector) || has(object.spec.affinity))", "there are no nodes to select here"

    def probe():
        return client.create(resources.PODS, builders.pod(namespace=name, **NO_SUCH_NODE), dry_run=True)

    return refusing(client, name, "CREATE", "pods", unless=check, words=words, probe=probe)


async def test_a_serverless_target_that_refuses_selectors_takes_a_pod_whose_spec_selects_clusters(
    tenant, join, east, west
):
    fargate, other = await asyncio.gather(
        join(east, labels={"name": "east", "kind": "fargate"}, serverless=True), join(west, labels={"name": "west"})
    )
    term = {"matchExpressions": [{"key": "name", "operator": "Exists"}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    linux = {"kubernetes.io/os": "linux"}
    async with like_fargate(fargate):
        selects = {names.SPEC_SELECTS_ANNOTATION: "clusters"}
        await tenant.create("taken", annotations=selects, nodeSelector={"kind": "fargate"}, affinity=affinity)
        await tenant.create("refused", nodeSelector=linux, **wanting("east"))
        await tenant.create("moves-on", nodeSelector=linux, **wanting(first="east"))
        assert (await tenant.running("taken"))["spec"]["nodeName"] == fargate.virtual_node
        await tenant.waits("refused", "WaitingForCluster", "east: ", "there are no nodes to select here")
        assert (await tenant.running("moves-on"))["spec"]["nodeName"] == other.virtual_node
    [attempt] = (await binding_of(tenant, "moves-on", "Bound", "west"))["status"]["attempts"]
    assert "there are no nodes to select here" in attempt["message"]


async def test_a_pod_that_cannot_leave_says_so_and_takes_a_local_cluster(tenant, new_pool, join, east):
    target = await join(east, labels={"name": "east"})
    first = wanting(first="east")
    member = {
        "labels": {names.GROUP_LABEL: "g"},
        **wanting(first="east", annotations={names.GROUP_SIZE_ANNOTATION: "2"}),
    }
    await tenant.create("claim", volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}], **first)
    await tenant.create("path", volumes=[{"name": "v", "hostPath": {"path": "/data"}}], **first)
    await tenant.create("pinned", nodeName="pool-0", **first)
    await tenant.create("member0", **member)
    await tenant.create("member1", hostPID=True, **member)
    reasons = {"claim": "PersistentVolumeClaim", "path": "host", "pinned": "node", "member0": "hostPID"}
    for name, words in reasons.items():
        await tenant.waits(name, "WaitingForCluster", "east: ", words)
    await new_pool("pool")
    await tenant.waits("claim", "WaitingForCluster", "pool: ", "does not exist")
    for name in ("path", "pinned", "member0", "member1"):
        assert (await tenant.released(name))["metadata"]["labels"][names.CLUSTER_LABEL] == "pool"
    assert not await target.delegates()


async def test_a_remote_cluster_is_closed_until_its_namespace_selector_allows(tenant, join, east):
    target = await join(east, namespaceSelector=None)
    await tenant.create(**wanting())
    await tenant.waits("p", "WaitingForCluster", "east: ", "namespaceSelector")
    await target.change(namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": tenant.namespace}})
    await tenant.running("p")


async def test_a_daemonset_that_tolerates_everything_is_not_delegated_and_does_not_loop(tenant, join, east):
    target = await join(east)
    spec = builders.deployment("agent", tolerations=[{"operator": "Exists"}], **wanting())["spec"]
    del spec["replicas"]
    await tenant.client.create(
        resources.DAEMON_SETS, {"metadata": builders.metadata("agent", tenant.namespace), "spec": spec}
    )

    async def on_the_virtual_node():
        return [pod["metadata"]["uid"] for pod in await tenant.pods() if target.virtual_node in str(pod["spec"])]

    before = await eventually(on_the_virtual_node)
    await tenant.create(**wanting())
    source = await tenant.running("p")
    assert await target.delegates() == await target.delegates(source)
    assert set(await on_the_virtual_node()) == {*before, source["metadata"]["uid"]}
