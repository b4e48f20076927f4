"""A rollout moves remote pods as it does local ones, and `undo` reaches their copies."""

import base64

import yaml

from podgate.kube import resources
from podgate.sandbox.waiting import eventually
from tests import builders, network_builders
from tests.cluster.helpers import status_of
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


async def test_no_pod_is_evicted_for_a_cluster_that_would_refuse_its_replacement(tenant, join, east, west, client):
    old, new = await join(east, labels={"region": "east"}), await join(west, labels={"region": "west"})
    policy, absent = Class(tenant), f"{tenant.namespace}-absent"
    quota = {"metadata": builders.metadata("none", tenant.namespace), "spec": {"hard": {"pods": "0"}}}
    await west.client.create(resources.RESOURCE_QUOTAS, quota)
    full = {"status": {"hard": {"pods": "0"}, "used": {"pods": "0"}}}
    await west.client.patch(resources.RESOURCE_QUOTAS, "none", full, tenant.namespace, subresource="status")
    try:
        await policy.put("east")
        await policy.deploy(2)
        async with watching(tenant) as watch:
            await new.change(namespaces={tenant.namespace: absent})
            await policy.put("west", rollout={"evict": True})
            await policy.says("NoClusterForReplacement", f'west: it would refuse the pod: namespaces "{absent}" not')
            await new.change(namespaces=None)
            await policy.says("NoClusterForReplacement", "west: it would refuse the pod", "exceeded quota: none")
            for api in (client, west.client):
                await api.apply(network_builders.policy(namespace=tenant.namespace))
            await new.change(follow=["NetworkPolicies"])
            await status_of(client, resources.TARGET_CLUSTERS, "west", Ready="True")
            await west.client.delete(resources.RESOURCE_QUOTAS, "none", tenant.namespace)
            await policy.says("NoClusterForReplacement", "closed in the target is not podgate's copy")
            assert not watch.left and not await new.delegates()

            await west.client.delete(resources.NETWORK_POLICIES, "closed", tenant.namespace)
            await watch.until(west=2)

            old.namespace = absent
            await old.change(namespaces={tenant.namespace: absent}, createNamespaces=True)
            await policy.put("east", rollout={"evict": True})
            await eventually(lambda: east.client.find(resources.NAMESPACES, absent))
            await east.client.create(resources.SERVICE_ACCOUNTS, {"metadata": builders.metadata("default", absent)})
            await watch.until(east=2)
    finally:
        await client.delete(CLASSES, policy.name)


async def test_undo_of_both_lines_is_one_edit_and_history_shows_no_secret(tenant, join, east, client):
    target, policy = await join(east, labels={"region": "east"}), Class(tenant)

    async def rollout(command, *flags):
        return (await tenant.cli("rollout", command, policy.name, *flags)).stdout

    async def set_password(text):
        body = {"apiVersion": "v1", "kind": "Secret", "metadata": builders.metadata("db", tenant.namespace)}
        await client.apply(body | {"stringData": {"password": text}})

    async def copy_holds(text):
        copies = await target.client.items(resources.SECRETS, target.namespace)
        return [base64.b64decode(copy["data"]["password"]).decode() for copy in copies] == [text]

    try:
        await policy.put("east")
        await set_password("old-password")
        await policy.deploy(1, volumes=[{"name": "db", "secret": {"secretName": "db"}}])
        await set_password("new-password")
        await eventually(lambda: copy_holds("new-password"))
        await policy.put()
        shown = await rollout("history", "--resource-revision=2")
        assert [each["name"] for each in yaml.safe_load(shown)["objects"]] == ["db"] and "password" not in shown
        assert "Secret/db" in await rollout("history")

        before = (await policy.shows())["observedGeneration"]
        await rollout("undo", "--policy-revision=1", "--resource-revision=1")
        assert f"Resource revision 1 of {tenant.namespace}: Pinned" in await rollout("status", "--timeout=30s")
        assert await copy_holds("old-password")
        await policy.shows(observedGeneration=before + 1, policyRevision=3)
        await rollout("undo", "--unpin")
        await eventually(lambda: copy_holds("new-password"))
    finally:
        await client.delete(CLASSES, policy.name)
