"""An edit of a class sends its waiting pods to a remote cluster, if they were created with the placement gate."""

from tests.cluster.test_policy_revisions import CLASSES, NAME, OF_CLASS, History, placed, to


async def test_a_remote_pod_s_binding_names_the_revision_that_placed_it(tenant, join, east):
    await join(east, labels={"region": "east"})
    history = History(tenant.client)
    try:
        await history.edit()
        await tenant.quota(hard={"pods": "0"})
        await tenant.create("ungated", labels=OF_CLASS)
        await history.edit(**to("nowhere"))
        await tenant.create("gated", labels=OF_CLASS)
        await tenant.quota(hard={"pods": "9"})
        await history.edit(**to("east"))
        await tenant.running("gated")
        assert (await placed(tenant, "gated"))[1] == 3
        await tenant.waits("ungated", "WaitingForCluster", "only to a local cluster")
    finally:
        await tenant.client.delete(CLASSES, NAME)
