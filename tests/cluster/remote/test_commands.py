"""The commands read no remote cluster's nodes. They give the controller's answer, or say that it is unknown."""

import json

from podgate.api import names
from tests import builders
from tests.cluster.remote.targets import wanting

NO_SUCH_NODE = {"nodeSelector": {"no": "node"}}


def verdicts(report):
    return {each["name"]: each["verdict"] for each in report["clusters"]}


async def would(tenant, **fields):
    pod = {"apiVersion": "v1", "kind": "Pod", **builders.pod("new", namespace=tenant.namespace, **fields)}
    return json.loads((await tenant.cli("why", "-f", "-", "-o", "json", stdin=json.dumps(pod))).stdout)


async def test_a_pod_that_no_remote_node_fits_is_shown_waiting_and_takes_no_quota(tenant, join, east):
    await join(east, labels={"name": "east"})
    await tenant.quota(hard={"pods": "1"})
    await tenant.create(**NO_SUCH_NODE, **wanting("east"))
    told = await tenant.waits("p", "WaitingForCluster", "none of its nodes")

    report = await tenant.report("why", "p")
    assert (report["message"], verdicts(report)) == (told, {"east": "RuledOut"})
    assert [(each["name"], each["reason"]) for each in (await tenant.report("queue"))["others"]] == [
        ("p", "WaitingForCluster")
    ]
    assert (await would(tenant))["waiting"] is False


async def test_a_pod_that_waits_for_a_pools_quota_is_not_said_to_fit_remotely(tenant, join, east, new_pool):
    await join(east)
    await new_pool("pool")
    await tenant.quota(hard={"pods": "1"}, clusters=["pool"])
    for name in ("first", "second"):
        await tenant.create(name, nodeSelector={"pool": "pool"}, **wanting())
    told = await tenant.waits("second", "WaitingForQuota")
    assert (await tenant.report("why", "second"))["message"] == told
    assert [each["reason"] for each in (await tenant.report("queue"))["others"]] == ["WaitingForQuota"]

    fits = await would(tenant, **wanting())
    assert (fits["waiting"], verdicts(fits)) == (None, {"east": "Unknown", "pool": "WaitingForQuota"})
    await tenant.quota(hard={"pods": "9"}, clusters=["pool"])
    either = await would(tenant, **wanting())
    assert (either["waiting"], either["cluster"]) == (False, None) and "pool, or to east" in either["message"]


async def test_what_would_become_of_a_new_pod_there_is_unknown(tenant, join, east):
    target, region = await join(east), {"topology.kubernetes.io/region": "east"}
    by_region = {"annotations": {names.CONSTRAINTS_ANNOTATION: json.dumps({"nodeSelector": region})}}
    for waits_for_room in (False, True):
        await target.change(waitForRoom=waits_for_room)
        report = await would(tenant, **NO_SUCH_NODE, **by_region)
        assert (report["waiting"], verdicts(report)) == (None, {"east": "Unknown"}) and "unknown" in report["message"]
    await target.change(waitForRoom=False, serverless=True)
    assert (await would(tenant, **by_region))["cluster"] == "east"
