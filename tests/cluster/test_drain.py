from podgate.api import names
from podgate.kube import resources
from podgate.sandbox.waiting import eventually
from tests.cluster.helpers import our_gates
from tests.cluster.remote.targets import wanting


async def test_drain_gates_nothing_and_frees_all_but_the_pods_that_it_lists(tenant, settings, new_pool, client):
    await tenant.quota(hard={"pods": "0"})
    await tenant.create("plain")
    await tenant.create("choosy", **wanting("late"))
    await tenant.waits("plain", "ExceedsQuota")

    await settings(mode="Drain")
    await tenant.released("plain")
    assert not our_gates(await tenant.create("new"))
    said = await tenant.waits("choosy", "WaitingForCluster", "starts when a cluster passes")

    async def is_listed():
        status = (await client.get(resources.PODGATES, names.PODGATE))["status"]
        return {"namespace": tenant.namespace, "name": "choosy", "message": said} in status.get("unplacedPods", ())

    await eventually(is_listed)
    assert f"{tenant.namespace}/choosy: {said}" in (await tenant.cli("status")).stdout

    await new_pool("late", labels={"name": "late"})
    assert (await tenant.released("choosy"))["spec"]["nodeSelector"] == {"pool": "late"}
