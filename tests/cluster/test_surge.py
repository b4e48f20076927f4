"""A Deployment at full quota can roll, if the quota has a surge."""

from podgate.kube import resources
from podgate.kube.client import Patch
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import our_gates


async def roll(tenant):
    """Run one replica, change its image, and return the pods before and after."""
    await tenant.client.apply(builders.deployment(namespace=tenant.namespace))
    (old,) = await eventually(tenant.pods)
    await tenant.running(old["metadata"]["name"])
    change = [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "example.com/app:2"}]
    await tenant.client.patch(resources.DEPLOYMENTS, "app", change, tenant.namespace, kind=Patch.JSON)

    async def replacement():
        return next((pod for pod in await tenant.pods() if pod["metadata"]["uid"] != old["metadata"]["uid"]), None)

    return old, await eventually(replacement)


async def test_without_surge_the_wait_names_the_deadlock_and_with_it_the_rollout_ends(tenant, plane):
    await tenant.quota(hard={"pods": "1"})
    _, new = await roll(tenant)
    await tenant.waits(new["metadata"]["name"], "WaitingForQuota", "Deployment app", "deadlock", "spec.surge")
    await tenant.quota(hard={"pods": "1"}, surge={"pods": "1"})
    await plane.kubectl("rollout", "status", "deployment/app", "-n", tenant.namespace, "--timeout=30s")
    await tenant.quota_shows(used={"pods": "1"}, waitingPods=0)


async def test_surge_is_not_for_other_pods_nor_for_scaling_up(tenant):
    await tenant.quota(hard={"pods": "1"}, surge={"pods": "5"})
    await tenant.client.apply(builders.deployment(namespace=tenant.namespace, replicas=2))
    await tenant.quota_shows(used={"pods": "1"}, waitingPods=1)
    await tenant.create("bare")
    await tenant.waits("bare", "WaitingForQuota")
    assert sum(not our_gates(pod) for pod in await tenant.pods()) == 1
