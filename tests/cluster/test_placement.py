"""A pod that asks for placement gets a cluster that passes every filter, or says why none does."""

from collections import Counter

from podgate.api import names
from podgate.kube import resources
from tests.cluster.helpers import status_of


def asking(constraints=""):
    return {"annotations": {names.CONSTRAINTS_ANNOTATION: constraints}}


async def test_a_pod_is_narrowed_to_the_cluster_that_its_constraints_select(tenant, new_pool, client):
    await new_pool("eu", labels={"region": "eu"})
    await new_pool("us", labels={"region": "us"})
    await tenant.create(cpu="1", **asking("nodeSelector: {region: us}"))
    pod = await tenant.running("p")
    assert pod["metadata"]["labels"] == {names.CLUSTER_LABEL: "us"}
    assert (pod["spec"]["nodeSelector"], pod["spec"]["nodeName"]) == ({"pool": "us"}, "us-0")
    await status_of(client, resources.TARGET_CLUSTERS, "us", placedPods=1, requested={"cpu": "1", "pods": "1"})


async def test_the_spec_can_select_the_cluster_in_place_of_the_node(tenant, new_pool):
    await new_pool("eu", labels={"region": "eu"})
    await new_pool("us", labels={"region": "us"})
    await tenant.create(annotations={names.SPEC_SELECTS_ANNOTATION: "clusters"}, nodeSelector={"region": "us"})
    assert (await tenant.running("p"))["spec"]["nodeSelector"] == {"pool": "us"}


async def test_a_cluster_passes_only_if_one_of_its_nodes_could_take_the_pod(tenant, new_pool):
    await new_pool("a")
    await new_pool("b", node_labels={"disk": "ssd"})
    await tenant.create(annotations={names.SPEC_SELECTS_ANNOTATION: "nodes"}, nodeSelector={"disk": "ssd"})
    assert (await tenant.running("p"))["spec"]["nodeSelector"] == {"disk": "ssd", "pool": "b"}


async def test_a_burst_is_spread(tenant, new_pool):
    await new_pool("a")
    await new_pool("b")
    await tenant.burst(10, cpu="100m", **asking())
    placed = [(await tenant.released(f"p{number}"))["metadata"]["labels"][names.CLUSTER_LABEL] for number in range(10)]
    assert Counter(placed) == {"a": 5, "b": 5}


async def test_a_pod_with_no_cluster_says_why_each_failed_and_holds_no_quota(tenant, new_pool, client):
    await new_pool("far", labels={"region": "us"})
    await new_pool("tainted", labels={"region": "eu"}, taints=[{"key": "spot", "effect": "NoSchedule"}])
    await new_pool("private", labels={"region": "eu"}, namespaceSelector={"matchLabels": {"team": "other"}})
    await new_pool("small", labels={"region": "eu"}, capacity={"cpu": "1"})
    await tenant.quota(hard={"pods": "1"})
    await tenant.create(cpu="2", **asking("nodeSelector: {region: eu}"))
    await tenant.waits(
        "p",
        "WaitingForCluster",
        "far: it lacks the label region=eu",
        "tainted: its taint spot:NoSchedule is not tolerated",
        "private: its namespaceSelector does not allow",
        "small: none of its nodes could take the pod (1 with too little cpu)",
    )
    await tenant.create("other")
    await tenant.released("other")
    await tenant.delete("other")

    await client.patch(resources.TARGET_CLUSTERS, "tainted", {"spec": {"taints": None}})
    assert (await tenant.running("p"))["spec"]["nodeName"] == "tainted-0"


async def test_a_pod_goes_on_when_a_node_that_could_take_it_appears(tenant, new_pool, client, nodes):
    await new_pool("a", size=0)
    await status_of(client, resources.TARGET_CLUSTERS, "a", Ready="False")
    await tenant.create(**asking())
    await tenant.waits("p", "WaitingForCluster", "a: it has no nodes")
    await nodes.add("late", labels={"pool": "a"})
    try:
        assert (await tenant.running("p"))["spec"]["nodeName"] == "late"
    finally:
        await nodes.remove("late")
