"""A virtual node does no harm to the workloads at home that never asked for podgate."""

import json
import shlex

import pytest

from podgate.api import names
from podgate.cli.doctor import command as doctor
from podgate.kube import resources
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import status_of
from tests.cluster.remote.test_links import node_of

REGION, ZONE = "topology.kubernetes.io/region", "topology.kubernetes.io/zone"
LINUX = {"kubernetes.io/os": "linux"}


def daemon_set(name, namespace, **pod_fields):
    """One that tolerates every taint, as kube-proxy does."""
    spec = builders.deployment(name, **{"tolerations": [{"operator": "Exists"}], **pod_fields})["spec"]
    del spec["replicas"]
    return {"metadata": builders.metadata(name, namespace), "spec": spec}


@pytest.fixture
async def bystander(client, new_namespace):
    namespace = await new_namespace(enabled=False)
    yield namespace
    await client.request("DELETE", resources.DAEMON_SETS.path(namespace))


@pytest.fixture
async def home_node(nodes):
    await nodes.add("zoned", labels={REGION: "home", ZONE: "home-a", "rack": "home-1"})
    yield
    await nodes.remove("zoned")


async def test_daemon_sets_roll_and_deployments_spread_as_if_no_cluster_had_joined(
    client, tenant, bystander, home_node, join, east
):
    await join(east, labels={ZONE: "east-a", "rack": "east-1"})
    await client.create(resources.DAEMON_SETS, daemon_set("proxy", bystander, nodeSelector=LINUX))
    spreads = {"region": REGION, "zone": ZONE, "rack": "rack"}
    for app, key in spreads.items():
        spread = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
        spread["labelSelector"] = {"matchLabels": {"app": app}}
        body = builders.deployment(app, namespace=bystander, replicas=4, topologySpreadConstraints=[spread])
        await client.create(resources.DEPLOYMENTS, body)
    for app in spreads:
        await status_of(client, resources.DEPLOYMENTS, app, bystander, readyReplicas=4)

    await status_of(client, resources.DAEMON_SETS, "proxy", bystander, numberReady=3)
    edit = {"spec": {"template": {"metadata": {"annotations": {"version": "2"}}}}}
    await client.patch(resources.DAEMON_SETS, "proxy", edit, bystander)
    counts = dict.fromkeys(("desiredNumberScheduled", "updatedNumberScheduled", "numberReady"), 3)
    await status_of(client, resources.DAEMON_SETS, "proxy", bystander, **counts)

    constraints = json.dumps({"nodeSelector": {REGION: "east", ZONE: "east-a", **LINUX}})
    await tenant.create(annotations={names.CONSTRAINTS_ANNOTATION: constraints}, nodeSelector={REGION: "east", **LINUX})
    assert (await tenant.running("p"))["spec"]["nodeName"] == "podgate-east"


async def test_a_node_with_the_labels_of_the_first_release_is_corrected(client, nodes, join, east):
    target = await join(east, labels={"tier": "gold"})
    await node_of(client, target)
    former = {REGION: "east", "kubernetes.io/arch": "amd64", **LINUX}
    added_by_kubernetes = {"beta.kubernetes.io/os": "linux", "failure-domain.beta.kubernetes.io/zone": "a"}
    metadata = {
        "labels": {**former, **added_by_kubernetes, "type": None, "kubernetes.azure.com/managed": None, "theirs": "x"},
        "annotations": {"podgate.dev/own-labels": ",".join([*former, "tier"])},
    }
    await client.patch(resources.NODES, target.virtual_node, {"metadata": metadata})
    right = {
        "type": "virtual-kubelet",
        "kubernetes.azure.com/managed": "false",
        "node.kubernetes.io/exclude-disruption": "true",
        "node.kubernetes.io/exclude-from-external-load-balancers": "true",
        names.VIRTUAL_NODE_LABEL: "east",
        "theirs": "x",
    }
    await node_of(client, target, lambda node: node["metadata"]["labels"] == right | {"tier": "gold"})

    await nodes.add("tiered", labels={"tier": "silver"})
    try:
        await node_of(client, target, lambda node: node["metadata"]["labels"] == right)
    finally:
        await nodes.remove("tiered")


async def test_doctor_lists_the_daemon_sets_that_still_land_there_and_its_fix_works(plane, bystander, join, east):
    client = plane.client
    terms = [{"matchExpressions": [{"key": key, "operator": "DoesNotExist"}]} for key in ("a", "b")]
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    landing = {"anywhere": {}, "two-terms": {"affinity": affinity}}
    for name, fields in {**landing, "linux": {"nodeSelector": LINUX}, "picky": {"tolerations": []}}.items():
        await client.create(resources.DAEMON_SETS, daemon_set(name, bystander, **fields))
    await node_of(client, await join(east))
    for name in landing:
        await status_of(client, resources.DAEMON_SETS, name, bystander, desiredNumberScheduled=3)

    async def findings():
        return [finding async for finding in doctor.CHECKS["clusters"](client)]

    found = await eventually(findings, timeout=5)
    assert [each.problem.split()[1] for each in found] == [f"{bystander}/{name}" for name in landing]
    for finding in found:
        await plane.kubectl(*shlex.split(finding.mend.split("`")[1])[1:])
    for name in landing:
        await status_of(client, resources.DAEMON_SETS, name, bystander, desiredNumberScheduled=2, numberReady=2)
    assert await findings() == []


async def test_doctor_lists_the_services_that_lose_their_zone_hints(client, bystander, join, east):
    for name, mode in (("zoned", "Auto"), ("plain", "Disabled")):
        metadata = builders.metadata(name, bystander) | {"annotations": {"service.kubernetes.io/topology-mode": mode}}
        await client.create(resources.SERVICES, {"metadata": metadata, "spec": {"ports": [{"port": 80}]}})
    await node_of(client, await join(east))
    try:
        (found,) = [each async for each in doctor.CHECKS["clusters"](client) if bystander in each.problem]
        assert found.problem.endswith(f"Service {bystander}/zoned") and "trafficDistribution" in found.mend
    finally:
        await client.delete(resources.SERVICES, "zoned", bystander)
