"""Spread and pod affinity between clusters, through the running podgate."""

import json
from collections import Counter

from podgate.api import names
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.random_constraints import REQUIRED, ZONE


def term(app, key=names.CLUSTER_LABEL, **fields):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **fields}


def asking(**constraints):
    return {names.CONSTRAINTS_ANNOTATION: json.dumps(constraints)}


def cluster_of(pod):
    return pod["metadata"]["labels"].get(names.CLUSTER_LABEL)


async def placed(tenant, app, count):
    """Wait until `count` pods of the app have a cluster, and return those that have one and those that have not."""

    async def check():
        pods = [pod for pod in await tenant.pods() if pod["metadata"]["labels"]["app"] == app]
        clusters = {pod["metadata"]["name"]: cluster_of(pod) for pod in pods if cluster_of(pod)}
        assert len(clusters) == count
        return clusters, [pod["metadata"]["name"] for pod in pods if not cluster_of(pod)]

    return await eventually(check)


async def test_spread_and_anti_affinity_hold_in_a_burst(tenant, new_pool):
    zones = {"east-1": "east", "east-2": "east", "west-1": "west"}
    for name, zone in zones.items():
        await new_pool(name, labels={ZONE: zone})

    # By share alone, the east would get two thirds.
    spread = term("web", ZONE, maxSkew=1, whenUnsatisfiable="DoNotSchedule")
    await tenant.burst(24, "web", labels={"app": "web"}, annotations=asking(topologySpreadConstraints=[spread]))
    clusters, _ = await placed(tenant, "web", 24)
    assert Counter(zones[cluster] for cluster in clusters.values()) == {"east": 12, "west": 12}

    # Written in the spec, this time.
    apart = {"podAntiAffinity": {REQUIRED: [term("db")]}}
    selects = {names.SPEC_SELECTS_ANNOTATION: "clusters"}
    await tenant.burst(6, "db", labels={"app": "db"}, annotations=selects, affinity=apart)
    clusters, waiting = await placed(tenant, "db", 3)
    assert sorted(clusters.values()) == sorted(zones)
    for name in waiting:
        await tenant.waits(name, "WaitingForCluster", "anti-affinity")

    await tenant.delete(next(iter(clusters)))
    clusters, waiting = await placed(tenant, "db", 3)
    assert (sorted(clusters.values()), len(waiting)) == (sorted(zones), 2)

    await tenant.create("plain", labels={"app": "db"}, annotations=asking())
    await tenant.waits("plain", "WaitingForCluster", "has required anti-affinity to this one")


async def test_a_pod_that_waits_for_affinity_follows_its_partner_from_another_namespace(tenant, new_tenant, new_pool):
    for name in ("first", "second"):
        await new_pool(name)
    other = await new_tenant(labels={"team": "data"})
    near = {"podAffinity": {REQUIRED: [term("db", namespaceSelector={"matchLabels": {"team": "data"}})]}}
    await tenant.create("web", annotations=asking(affinity=near))
    await tenant.waits("web", "WaitingForCluster", "required pod affinity")

    await other.create("db", labels={"app": "db"}, annotations=asking(nodeSelector={names.CLUSTER_LABEL: "second"}))
    assert cluster_of(await tenant.running("web")) == "second"


async def test_a_cluster_that_is_not_there_for_the_pod_does_not_hold_up_its_spread(tenant, new_pool):
    await new_pool("open")
    await new_pool("private", namespaceSelector={"matchLabels": {"team": "other"}})
    await new_pool("unbuilt", size=0)
    await new_pool("foreign", clusterID="another")
    spread = term("web", maxSkew=1, whenUnsatisfiable="DoNotSchedule")
    await tenant.burst(3, "web", labels={"app": "web"}, annotations=asking(topologySpreadConstraints=[spread]))
    clusters, _ = await placed(tenant, "web", 3)
    assert set(clusters.values()) == {"open"}


async def test_pods_that_were_given_tolerations_can_be_applied_again(tenant, new_pool):
    """The follower does not ask for placement, and is placed with its group."""
    await new_pool("virtual", tolerations=[{"key": "virtual", "operator": "Exists"}])
    group, size = {names.GROUP_LABEL: "g"}, {names.GROUP_SIZE_ANNOTATION: "2"}
    pods = [
        builders.pod(name, labels=group, annotations=annotations, tolerations=[{"key": "own", "operator": "Exists"}])
        for name, annotations in (("leader", size | asking()), ("follower", size))
    ]
    manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": pods})
    for _ in range(2):
        await tenant.plane.kubectl("apply", "-n", tenant.namespace, "-f-", stdin=manifest)
        for name in ("leader", "follower"):
            assert {"own", "virtual"} <= {each["key"] for each in (await tenant.released(name))["spec"]["tolerations"]}
