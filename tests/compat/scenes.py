"""What a release is made to store before an upgrade. Each scene has a namespace of its own name."""

from podgate.api import names
from podgate.kube import resources
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import status_of
from tests.cluster.remote.targets import binding_of, wanting
from tests.cluster.remote.test_copies import USING, encoded, holds, put
from tests.cluster.rollouts import Class

WAITERS = ["e", "b", "d", "a", "c"]
"""In the order of their arrival."""
GOLD = {"tier": "gold"}
ONE_GOLD_POD = {"hard": {"pods": "1"}, "podSelector": {"matchLabels": GOLD}}
LOGIN = {"password": encoded("first")}


def member(group, size):
    annotations = {names.GROUP_SIZE_ANNOTATION: str(size), names.CONSTRAINTS_ANNOTATION: "nodeSelector: {kind: pool}"}
    return {"labels": {names.GROUP_LABEL: group}, "annotations": annotations}


async def relabel(tenant, pod, **labels):
    await tenant.patch(pod, {"metadata": {"labels": labels}})


async def pools(install):
    """The local TargetClusters `a` and `b`."""
    for name in "ab":
        await install.nodes.add(f"{name}-0", labels={"pool": name})
        cluster = builders.target_cluster(name, labels={"region": name, "kind": "pool"}, nodeSelector={"pool": name})
        await install.client.create(resources.TARGET_CLUSTERS, cluster)
        await status_of(install.client, resources.TARGET_CLUSTERS, name, readyNodes="1/1")


async def queue(install):
    """Waiters whose order follows from neither their names, their versions, nor their ages in whole seconds."""
    tenant = await install.tenant("queue")
    await tenant.quota(hard={"pods": "1", "count/services": "3"})
    await tenant.create("first")
    await tenant.running("first")
    for name in WAITERS:
        await tenant.create(name)
    for name in reversed(WAITERS):
        await tenant.waits(name, "WaitingForQuota")
        await relabel(tenant, name, touched="yes")
    await tenant.quota_shows(waitingPods=len(WAITERS))


async def groups(install):
    """A Deployment that has started as a group of 3, and a group of 2 that lacks a member."""
    tenant = await install.tenant("groups")
    await tenant.quota(hard={"pods": "5"})
    body = builders.deployment(namespace=tenant.namespace, replicas=3, **member("started", 3))
    await tenant.client.create(resources.DEPLOYMENTS, body)
    await status_of(tenant.client, resources.DEPLOYMENTS, "app", tenant.namespace, readyReplicas=3)
    await tenant.create("early", **member("short", 2))
    await tenant.waits("early", "WaitingForGroup")


async def relabelled(install, name="relabelled", labels=None):
    """A full quota, whose pod has lost the label that the quota selects, and a pod that waits for it."""
    tenant = await install.tenant(name, labels)
    await tenant.quota(**ONE_GOLD_POD)
    await tenant.create("runner", labels=GOLD)
    await tenant.running("runner")
    await relabel(tenant, "runner", tier="tin")
    await tenant.create("waiter", labels=GOLD)
    await tenant.waits("waiter", "WaitingForQuota")
    return tenant


async def disabled(install):
    """The same, in a namespace that was disabled afterwards."""
    tenant = await relabelled(install, "disabled")
    await tenant.delete("waiter")
    await tenant.client.patch(resources.NAMESPACES, "disabled", {"metadata": {"labels": {names.ENABLED_LABEL: None}}})
    await tenant.quota_shows(used={"pods": "1"}, waitingPods=0)


async def shared(install):
    """A SharedPodQuota that one namespace fills, partly by an admin's override, while another waits."""
    labels = {names.ENABLED_LABEL: "true", "org": "x"}
    left, right = [await install.tenant(name, labels) for name in ("shared-left", "shared-right")]
    spec = {"hard": {"requests.cpu": "2"}, "namespaceSelector": {"matchLabels": {"org": "x"}}}
    await install.client.create(resources.SHARED_POD_QUOTAS, {"metadata": {"name": "org"}, "spec": spec})
    await status_of(install.client, resources.SHARED_POD_QUOTAS, "org", namespaceCount=2)
    await left.create("released", cpu="1500m")
    await left.running("released")
    await left.create("overridden", cpu="1")
    await install.cli(install.leader.version, "release", "overridden", "-n", left.namespace)
    await left.running("overridden")
    await status_of(install.client, resources.SHARED_POD_QUOTAS, "org", used={"requests.cpu": "2500m"})
    await right.create("waiter", cpu="1500m")
    await right.waits("waiter", "WaitingForQuota", "SharedPodQuota org")
    await eventually(lambda: install.client.items(resources.POD_QUOTAS, right.namespace))


async def classes(install):
    """A class with two policy revisions, a pod that each has placed, and one that waits."""
    tenant = await install.tenant("classes")
    policy = Class(tenant)
    await tenant.quota(hard={"pods": "2"})
    for revision, region in enumerate("ab", 1):
        await policy.put(region)
        await policy.shows(policyRevision=revision)
        await tenant.create(region, labels=policy.labels)
        await tenant.running(region)
        await placed_by(tenant, region, region, revision)
    await tenant.create("waiter", labels=policy.labels)
    await tenant.waits("waiter", "WaitingForQuota")


async def placed_by(tenant, pod, cluster, revision, state="Bound"):
    binding = await binding_of(tenant, pod, state, cluster)
    assert binding["spec"]["policyRevision"] == revision


async def remote(install, far):
    """A cluster that was joined, where a pod of a class runs with copies of a ConfigMap and a Secret."""
    tenant, client = await install.tenant("remote"), install.client
    await far.client.create(resources.NAMESPACES, {"metadata": {"name": tenant.namespace}})
    flags = ["--target-kubeconfig", far.kubeconfig, "--allow-all-namespaces", "--label", "name=far", "--wait=90"]
    await install.cli(install.leader.version, "join", "far", *flags)
    await Class(tenant).put()
    await put(client, resources.CONFIG_MAPS, tenant.namespace, "settings", data={"mode": "first"})
    await put(client, resources.SECRETS, tenant.namespace, "login", data=LOGIN)
    await tenant.create(labels=Class(tenant).labels, restartPolicy="Never", **USING, **wanting("far"))
    await tenant.running("p")
    await holds(far.client, resources.SECRETS, tenant.namespace, LOGIN)
    await has_resource_revision(tenant, "p", 1)


async def has_resource_revision(tenant, pod, revision):
    async def check():
        assert (await binding_of(tenant, pod, "Bound", "far"))["spec"].get("resourceRevision") == revision
        return True

    await eventually(check)
