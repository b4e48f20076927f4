"""One cap over many namespaces, and quotas narrower than a namespace."""

import asyncio

from podgate.api import names
from podgate.kube import resources
from tests.cluster.helpers import status_of

UNSCHEDULED = {"schedulerName": "none"}


async def test_bursts_in_several_namespaces_share_one_cap_of_10(new_tenant, shared_quota, client):
    tenants = [await new_tenant(labels={"org": "x"}) for _ in range(3)]
    await shared_quota(hard={"pods": "10"}, namespaceSelector={"matchLabels": {"org": "x"}})
    await asyncio.gather(*(tenant.burst(30, **UNSCHEDULED) for tenant in tenants))
    status = await status_of(client, resources.SHARED_POD_QUOTAS, "shared", used={"pods": "10"}, waitingPods=80)
    released = {tenant.namespace: len(await tenant.released_now()) for tenant in tenants}
    assert sum(released.values()) == 10
    assert {entry["namespace"]: int(entry["used"]["pods"]) for entry in status["namespaces"]} == released


async def test_a_pod_is_reserved_in_every_quota_or_in_none(new_tenant, shared_quota):
    full, other = [await new_tenant(labels={"org": "x"}) for _ in range(2)]
    await shared_quota(hard={"pods": "1"}, namespaceSelector={"matchLabels": {"org": "x"}})
    await full.quota(hard={"cpu": "0"})
    await full.create(cpu="1")
    await full.waits("p", "ExceedsQuota")
    await other.create()
    await other.released("p")


async def test_namespaces_join_and_leave_by_annotation(new_tenant, shared_quota, client):
    stays, moves = await new_tenant(), await new_tenant()

    async def annotate(tenant, value):
        await client.patch(resources.NAMESPACES, tenant.namespace, {"metadata": {"annotations": {"owner": value}}})

    await annotate(stays, "Team X")
    await shared_quota(hard={"pods": "1"}, namespaceAnnotations={"owner": "Team X"})
    await moves.create()
    await moves.released("p")
    await annotate(moves, "Team X")
    await status_of(client, resources.SHARED_POD_QUOTAS, "shared", used={"pods": "1"}, namespaceCount=2)
    await stays.create()
    await stays.waits("p", "WaitingForQuota", "SharedPodQuota shared: pods needed 1, free 0 of 1")
    await annotate(moves, None)
    await stays.released("p")


async def test_the_namespace_with_the_smallest_share_goes_first_and_all_can_see_that(new_tenant, shared_quota, client):
    greedy, modest = [await new_tenant(labels={"org": "x"}) for _ in range(2)]
    chosen = {"namespaceSelector": {"matchLabels": {"org": "x"}}}
    await shared_quota(hard={"pods": "2"}, **chosen)
    for name in ("g0", "g1", "g2", "g3"):
        await greedy.create(name, **UNSCHEDULED)
    await greedy.released("g1")
    await modest.create("m0", **UNSCHEDULED)

    status = await status_of(client, resources.SHARED_POD_QUOTAS, "shared", waitingPods=3)
    assert [pod["name"] for pod in status["queue"]] == ["m0", "g2", "g3"]
    (queue,) = (await modest.report("queue"))["queues"]
    assert [pod["name"] for pod in queue["pods"]] == ["m0", "g2", "g3"]
    why = (await greedy.cli("why", "g2")).stdout
    assert "position 2 of 3" in why
    assert f"pods is used by {greedy.namespace}/g0 (1), {greedy.namespace}/g1 (1)" in why

    await shared_quota(hard={"pods": "3"}, **chosen)
    await modest.released("m0")
    assert await greedy.released_now() == {"g0", "g1"}


async def test_relabelling_a_running_pod_frees_nothing(tenant):
    await tenant.create("older", labels={"tier": "batch"})
    await tenant.released("older")
    await tenant.quota(hard={"pods": "2"}, podSelector={"matchLabels": {"tier": "batch"}})
    await tenant.until("older", lambda pod: names.JUDGED_ANNOTATION in pod["metadata"].get("annotations", {}))
    await tenant.create("newer", labels={"tier": "batch"})
    await tenant.released("newer")
    for name in ("older", "newer"):
        await tenant.patch(name, {"metadata": {"labels": {"tier": "web"}}})
    await tenant.create("third", labels={"tier": "batch"})
    await tenant.create("web", labels={"tier": "web"})
    await tenant.released("web")
    await tenant.waits("third", "WaitingForQuota", "free 0 of 2")


async def test_giving_a_running_pod_a_deadline_does_not_move_it_out_of_its_scope(tenant):
    await tenant.quota(hard={"pods": "1"}, scopes=["NotTerminating"])
    await tenant.create("first")
    await tenant.released("first")
    await tenant.patch("first", {"spec": {"activeDeadlineSeconds": 99999}})
    await tenant.create("second")
    await tenant.waits("second", "WaitingForQuota")


async def test_a_pod_overflows_to_the_next_cluster_when_its_share_of_the_first_is_full(tenant, new_pool):
    await new_pool("large", size=4)
    await new_pool("small")
    await tenant.quota("large", hard={"pods": "1"}, clusters=["large"])
    await tenant.quota("small", hard={"pods": "1"}, clusters=["small"])
    anywhere = {"annotations": {names.CONSTRAINTS_ANNOTATION: ""}}
    for name, cluster in (("first", "large"), ("second", "small")):
        await tenant.create(name, **anywhere)
        assert (await tenant.released(name))["metadata"]["labels"][names.CLUSTER_LABEL] == cluster
    await tenant.create("third", **anywhere)
    await tenant.waits("third", "WaitingForQuota", "PodQuota large", "PodQuota small")
    await tenant.delete("second")
    assert (await tenant.released("third"))["spec"]["nodeSelector"] == {"pool": "small"}
