"""`podgate join`, with a target of its own: only a controller-manager issues a long-lived token."""

import asyncio
import base64

import pytest
import yaml
from click.testing import CliRunner

from podgate.api import names
from podgate.cli.main import main
from podgate.kube import credentials, resources
from podgate.kube.client import Client
from podgate.sandbox import processes
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.nodes import SimulatedNodes
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.remote.targets import gone, wanting
from tests.cluster.remote.test_bystanders import LINUX, daemon_set
from tests.witness import ForwardProxy, clear_environment


@pytest.fixture(scope="module")
async def far():
    async with ControlPlane() as plane, SimulatedNodes(plane.client) as nodes:
        await nodes.add("far-0")
        yield plane


@pytest.fixture
async def run_join(plane, client, tenant, far):
    await far.client.create(resources.NAMESPACES, {"metadata": {"name": tenant.namespace}})

    async def run(name, *flags, target=far.kubeconfig, check=True):
        command = ["join", name, "--kubeconfig", str(plane.kubeconfig), "--target-kubeconfig", str(target), *flags]
        result = await asyncio.to_thread(CliRunner().invoke, main, command, catch_exceptions=False)
        assert not check or result.exit_code == 0, result.stderr
        return result

    yield run
    await client.request("DELETE", resources.PODS.path(tenant.namespace))
    await client.delete(resources.TARGET_CLUSTERS, "far")
    await gone(client, resources.TARGET_CLUSTERS, "far")
    await client.delete(resources.SECRETS, "kubeconfig-far", names.NAMESPACE)


async def stored_kubeconfig(client):
    secret = await client.get(resources.SECRETS, "kubeconfig-far", names.NAMESPACE)
    return base64.b64decode(secret["data"]["kubeconfig"]).decode()


async def versions(home, far):
    """The versions of all that a join could write."""
    kinds = (resources.SECRETS, resources.CLUSTER_ROLES, resources.CLUSTER_ROLE_BINDINGS, resources.ROLE_BINDINGS)
    made = [body for api in (home, far) for kind in kinds for body in await api.items(kind, labels=names.JOINED_LABEL)]
    found = {body["metadata"]["uid"]: body["metadata"]["resourceVersion"] for body in made}
    clusters = await home.items(resources.TARGET_CLUSTERS)
    return found | {body["metadata"]["uid"]: body["metadata"]["generation"] for body in clusters}


async def test_a_joined_cluster_runs_pods_with_only_the_rights_that_were_asked_for(run_join, tenant, far, tmp_path):
    client, namespace = tenant.client, tenant.namespace
    first = await run_join("far", "--label", "name=far")
    assert "No namespace may send pods to far yet" in first.stdout and "far is connected" in first.stdout
    (kubeconfig := tmp_path / "kubeconfig").write_text(await stored_kubeconfig(client))
    assert yaml.safe_load(kubeconfig.read_text())["users"][0]["user"]["token"] not in first.stdout + first.stderr

    async with Client(await credentials.load(str(kubeconfig))) as account:

        async def may(verb, resource, namespace="", subresource=""):
            right = {"verb": verb, "resource": resource, "subresource": subresource, "namespace": namespace}
            review = await account.create(resources.SELF_ACCESS_REVIEWS, {"spec": {"resourceAttributes": right}})
            return review["status"]["allowed"]

        assert await may("create", "pods", "default") and await may("watch", "nodes")
        assert not await may("create", "namespaces") and not await may("patch", "nodes")
        assert not await may("create", "pods", "default", "exec")

        flags = ("--label", "name=far", "--target-namespace", namespace)
        flags += ("--allow-namespaces", f"kubernetes.io/metadata.name in ({namespace})")
        assert "No namespace" not in (await run_join("far", *flags)).stdout

        async def narrowed():
            return not await may("create", "pods", "default") and not await may("get", "secrets", "kube-system")

        await eventually(narrowed)
        assert await may("get", "pods", namespace, "log")

    await client.create(resources.SECRETS, {"metadata": builders.metadata("key", namespace), "stringData": {"a": "b"}})
    await tenant.create(volumes=[{"name": "key", "secret": {"secretName": "key"}}], **wanting("far"))
    await tenant.running("p")
    await eventually(lambda: far.client.items(resources.SECRETS, namespace))

    before = await versions(client, far.client)
    await run_join("far", *flags)
    assert await versions(client, far.client) == before

    await tenant.client.delete(resources.PODS, "p", namespace)
    await client.delete(resources.TARGET_CLUSTERS, "far")
    await gone(client, resources.TARGET_CLUSTERS, "far")
    assert not await far.client.items(resources.SECRETS, namespace)


async def test_a_join_that_cannot_work_says_why_in_one_line_and_changes_nothing(run_join, plane, client, far, east):
    await run_join("far", "--wait", "0")
    before = await versions(client, far.client), await versions(client, east.client)
    failures = {
        "already joined as far": await run_join("again", check=False),
        "far is another cluster": await run_join("far", target=east.plane.kubeconfig, check=False),
        "the cluster that podgate runs in": await run_join("self", target=plane.kubeconfig, check=False),
        "a context that is an admin there": await run_join("far", target=far.kubeconfig_for("nobody"), check=False),
        "the target cluster: cannot use the kubeconfig": await run_join("far", "--target-context", "typo", check=False),
        "has no namespace 'typo'": await run_join("far", "--target-namespace", "typo", check=False),
        "metadata.labels: Invalid value": await run_join("far", "--label", "a b=c", check=False),
    }
    for words, result in failures.items():
        assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1), result
        assert words in result.stderr
    assert (await versions(client, far.client), await versions(client, east.client)) == before


async def test_joining_again_mends_an_address_that_podgate_cannot_reach_and_a_lost_token(run_join, client, far):
    server = f"https://{processes.LOOPBACK}:{processes.free_ports(1).start}"
    result = await run_join("far", "--server", server, "--wait", "1", check=False)
    assert result.exit_code == 1 and "far is joined, but not connected" in result.stderr
    assert f"server: {server}" in await stored_kubeconfig(client)

    kinds = "clusterrolebindings,rolebindings,clusterroles,secrets,serviceaccounts"
    removed = await far.kubectl("delete", "-A", "-l", names.JOINED_LABEL, kinds)
    assert 'secret "podgate-' in removed.stdout
    assert "far is connected" in (await run_join("far")).stdout


async def test_the_daemon_sets_that_would_land_on_the_virtual_node_are_listed_with_the_fix(run_join, tenant):
    client, namespace = tenant.client, tenant.namespace
    try:
        for name, selector in {"anywhere": {}, "linux": LINUX, "gold": {"tier": "gold"}}.items():
            await client.create(resources.DAEMON_SETS, daemon_set(name, namespace, nodeSelector=selector))
        printed = (await run_join("far", "--label", "tier=gold", "--wait=0")).stdout
    finally:
        await client.request("DELETE", resources.DAEMON_SETS.path(namespace))
    assert f"DaemonSet {namespace}/anywhere" in printed and f"{namespace}/linux" not in printed
    assert f"kubectl -n {namespace} patch daemonset gold" in printed


async def test_join_keeps_the_way_to_the_target_or_says_why_not(run_join, client, far, tmp_path, monkeypatch):
    async def join(*flags):
        said = (await run_join("far", *flags, target=path)).stdout
        stored = yaml.safe_load(await stored_kubeconfig(client))["clusters"][0]["cluster"]
        return said, (stored.get("proxy-url"), stored.get("tls-server-name"))

    clear_environment(monkeypatch)
    path, config = tmp_path / "kubeconfig", yaml.safe_load(far.kubeconfig.read_text())
    port = int(far.client.credentials.server.rpartition(":")[2])
    async with ForwardProxy(port) as proxy:
        url = f"http://ann:s3cr3t@{proxy.address}"
        config["clusters"][0]["cluster"] |= {"proxy-url": url, "tls-server-name": "localhost"}
        path.write_text(yaml.safe_dump(config))

        said, stored = await join("--wait=0")
        assert stored == (url, "localhost") and f"http://{proxy.address}, whose password" in said
        assert "s3cr3t" not in said

        own = f"http://podgate:own@{proxy.address}"
        assert (await join("--proxy-url", own))[1] == (own, "localhost")

        async def controller_came_by():
            return (port, f"Basic {base64.b64encode(b'podgate:own').decode()}") in proxy.calls

        await eventually(controller_came_by)

        said, stored = await join("--wait=0", "--server", f"https://localhost:{port}")
        assert stored == (None, None) and "proxy-url is left out" in said and "tls-server-name is left out" in said

        refused = await run_join("far", "--proxy-url", f"socks5://{proxy.address}", target=path, check=False)
        assert (refused.exit_code, refused.stdout) == (1, "") and "SOCKS5" in refused.stderr

        said, stored = await join("--proxy-url=", "--tls-server-name=")
        assert stored == (None, None) and "left out" not in said


async def test_join_impersonates_only_at_home(run_join, plane, client):
    refused = await run_join("far", "--as", "ann", check=False)
    assert 'User "ann" cannot' in refused.stderr and "the target cluster" not in refused.stderr
    await plane.kubectl("create", "clusterrolebinding", "joiners", "--clusterrole=cluster-admin", "--group=joiners")
    try:

        async def joins():  # The group has no rights in the target.
            return await run_join("far", "--wait=0", "--as", "ann", "--as-group", "joiners")

        await eventually(joins)
    finally:
        await client.delete(resources.CLUSTER_ROLE_BINDINGS, "joiners")
