"""A pod that asks for placement gets a cluster that passes every filter, or says why none does."""

from collections import Counter

import pytest

from podgate.api import names
from podgate.kube import errors, resources
from tests import builders
from tests.cluster.helpers import status_of


def asking(constraints=""):
    return {"annotations": {names.CONSTRAINTS_ANNOTATION: constraints}}


async def test_a_pod_is_narrowed_to_the_cluster_that_its_constraints_select(tenant, new_pool, client):
    await new_pool("eu", labels={"region": "eu"})
    await new_pool("us", labels={"region": "us"})
    await tenant.create(cpu="1", **asking("nodeSelector: {region: us}"))
    pod = await tenant.running("p")
    assert pod["metadata"]["labels"] == {names.CLUSTER_LABEL: "us", names.GUARDED_LABEL: "true"}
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


def cluster_of(pod):
    return pod["metadata"]["labels"][names.CLUSTER_LABEL]


PREFERS_B = """
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
    - {weight: 10, preference: {matchExpressions: [{key: podgate.dev/cluster, operator: In, values: [b]}]}}
"""


async def test_a_burst_fills_the_preferred_cluster_and_no_pod_is_sent_where_it_cannot_start(tenant, new_pool):
    await new_pool("a")
    await new_pool("b", size=2, capacity={"cpu": "2"})
    await tenant.burst(7, cpu="1", **asking(PREFERS_B))
    assert Counter([cluster_of(await tenant.running(f"p{number}")) for number in range(7)]) == {"b": 4, "a": 3}


async def test_pack_fills_one_cluster_at_a_time_and_a_soft_taint_comes_last(tenant, new_pool):
    await new_pool("a", capacity={"cpu": "3"}, taints=[{"key": "spot", "effect": "PreferNoSchedule"}])
    await new_pool("b", capacity={"cpu": "3"})
    await new_pool("c", capacity={"cpu": "3"})
    placed = []
    for number in range(7):
        await tenant.create(f"p{number}", cpu="1", **asking("strategy: Pack"))
        placed.append(cluster_of(await tenant.released(f"p{number}")))
    assert "".join(placed) == "bbbccca"


async def test_a_cluster_is_selected_by_a_label_that_all_its_nodes_have(tenant, new_pool):
    await new_pool("a", size=2, node_labels={"topology.kubernetes.io/region": "us"})
    await new_pool("b", size=2, node_labels={"topology.kubernetes.io/region": "eu"})
    await tenant.create(**asking("nodeSelector: {topology.kubernetes.io/region: eu}"))
    assert cluster_of(await tenant.running("p")) == "b"


async def test_a_gpu_pod_is_sent_to_a_pool_that_grows_from_zero(tenant, new_pool, nodes):
    await new_pool("cpu")
    await new_pool("gpu", size=0, growsFromZero=True)
    wants = {"limits": {"example.com/gpu": "1"}}
    await tenant.create(containers=[builders.container(resources=wants)], **asking())
    assert cluster_of(await tenant.released("p")) == "gpu"
    await nodes.add("grown", labels={"pool": "gpu"}, capacity={"example.com/gpu": "1"})
    try:
        assert (await tenant.running("p"))["spec"]["nodeName"] == "grown"
    finally:
        await nodes.remove("grown")


async def test_a_serverless_cluster_needs_no_nodes_and_any_other_needs_a_selector(tenant, client):
    with pytest.raises(errors.ApiError, match="say which nodes"):
        await client.create(resources.TARGET_CLUSTERS, builders.target_cluster("vague", taints=[]))
    await client.create(resources.TARGET_CLUSTERS, builders.target_cluster("lambda", serverless=True))
    try:
        await tenant.create(**asking())
        pod = await tenant.released("p")
        assert (cluster_of(pod), pod["spec"].get("nodeSelector")) == ("lambda", None)
    finally:
        await client.delete(resources.TARGET_CLUSTERS, "lambda")


async def test_a_pod_gets_the_tolerations_for_another_tools_virtual_node(tenant, new_pool):
    taint = {"key": "virtual-kubelet.io/provider", "value": "other", "effect": "NoSchedule"}
    await new_pool("bare", node_taints=[taint])
    await tenant.create(tolerations=[{"key": "own", "operator": "Exists"}], **asking())
    await tenant.waits("p", "WaitingForCluster", "1 with the taint virtual-kubelet.io/provider=other:NoSchedule")
    await new_pool("virtual", node_taints=[taint], tolerations=[{"key": taint["key"], "operator": "Exists"}])
    pod = await tenant.running("p")
    assert pod["spec"]["nodeName"] == "virtual-0"
    assert {"own", taint["key"]} < {toleration["key"] for toleration in pod["spec"]["tolerations"]}
