"""A rollout moves remote pods as it does local ones."""

from tests.cluster.rollouts import CLASSES, Class, watching


async def test_a_deployment_moves_from_one_remote_cluster_to_another(tenant, join, east, west):
    old, new = await join(east, labels={"region": "east"}), await join(west, labels={"region": "west"})
    policy = Class(tenant)
    try:
        await policy.put("east")
        await policy.deploy(2)
        async with watching(tenant) as watch:
            await policy.put("west", rollout={"evict": True})
            await watch.until(west=2)
        await policy.says("Complete")
        await old.emptied()
        assert (watch.fewest_ready, len(await new.delegates())) == (1, 2)
    finally:
        await tenant.client.delete(CLASSES, policy.name)
