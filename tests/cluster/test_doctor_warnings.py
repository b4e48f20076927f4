"""doctor warns of the ways past a cap that an admin may have chosen, and does not fail for them."""

import json

from podgate.cli.doctor import command as doctor
from podgate.kube import resources
from tests import builders
from tests.cluster.helpers import cli


async def test_it_warns_where_tenants_may_relabel_the_pods_of_an_admins_daemon_set(plane, tenant, user):
    await tenant.quota(hard={"cpu": "1"})
    await user("view", {"apiGroups": [""], "resources": ["pods"], "verbs": ["patch"]})

    async def warnings():
        return [each async for each in doctor.CHECKS["daemonsets"](plane.client) if tenant.namespace in each.problem]

    assert not await warnings()
    agent = builders.deployment("agent", namespace=tenant.namespace, nodeSelector={"on": "no-node"})
    del agent["spec"]["replicas"]
    await plane.client.create(resources.DAEMON_SETS, {"metadata": agent["metadata"], "spec": agent["spec"]})
    (warning,) = await warnings()
    assert "relabel its pods" in warning.problem and "daemonSets.hold" in warning.mend


async def test_it_warns_where_tenants_may_create_daemon_sets_under_a_cap(plane, new_tenant, settings):
    client, tenants = plane.client, {}
    for name, role, hard in (
        ("capped", "edit", {"cpu": "1"}),
        ("read only", "view", {"cpu": "1"}),
        ("not capped", "edit", {"services": "1"}),
    ):
        tenant = tenants[name] = await new_tenant()
        await tenant.quota(hard=hard)
        await plane.kubectl("create", "rolebinding", "b", f"--clusterrole={role}", "--user=ana", "-n", tenant.namespace)

    async def warned_of():
        found = str([each async for each in doctor.CHECKS["daemonsets"](client)])
        return {name for name, tenant in tenants.items() if tenant.namespace in found}

    report = json.loads((await cli(plane.kubeconfig, "doctor", "-o", "json", check=False)).stdout)
    assert "daemonSets.hold" in json.dumps(report) and "daemonSets.hold" not in json.dumps(report["findings"])
    assert f"{tenants['capped'].namespace} (User ana)" in json.dumps(report["warnings"])
    assert await warned_of() == {"capped"}

    await plane.kubectl("create", "clusterrolebinding", "developers", "--clusterrole=edit", "--group=developers")
    try:
        assert await warned_of() == {"capped", "read only"}
        await settings(daemonSets={"hold": True})
        assert await warned_of() == set()
    finally:
        await client.delete(resources.CLUSTER_ROLE_BINDINGS, "developers")
