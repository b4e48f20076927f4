"""`podgate join`, with a target of its own: only a controller-manager issues a long-lived token."""

import asyncio
import base64
import contextlib
import json
import re
import shlex

import pytest
import yaml
from click.testing import CliRunner

from podgate.api import names
from podgate.cli.doctor import command as doctor
from podgate.cli.join import objects, rights
from podgate.cli.main import main
from podgate.controller.remote.clusters import kubeconfig as kubeconfig_rules
from podgate.kube import access, credentials, identity, resources
from podgate.kube.client import Client
from podgate.sandbox import processes
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.nodes import SimulatedNodes
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import cli, status_of, succeeds
from tests.cluster.remote.targets import gone, wanting
from tests.cluster.remote.test_bystanders import LINUX, daemon_set
from tests.cluster.remote.test_uninstall import on_a_terminal
from tests.cluster.rollouts import watching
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


@contextlib.asynccontextmanager
async def stored_account(client):
    async with Client(kubeconfig_rules.read((await stored_kubeconfig(client)).encode(), ())) as account:
        yield account


async def has_rights(client, namespace, expected):
    """Wait until the account has just these of the optional rights."""
    asked = {
        "Services": {"verb": "create", "resource": "services"},
        "NetworkPolicies": {"verb": "create", "group": "networking.k8s.io", "resource": "networkpolicies"},
        "Ingresses": {"verb": "create", "group": "networking.k8s.io", "resource": "ingresses"},
        "exec": {"verb": "create", "resource": "pods", "subresource": "exec"},
        "namespaces": {"verb": "create", "resource": "namespaces", "namespace": ""},
    }

    async def check():
        found = {name for name in asked if await access.caller_may(account, {"namespace": namespace} | asked[name])}
        assert found == set(expected)
        return True

    async with stored_account(client) as account:
        await eventually(check)


async def spec_of(client):
    return (await client.get(resources.TARGET_CLUSTERS, "far"))["spec"]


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
        assert "No namespace" not in (await run_join("far", *flags, "--yes")).stdout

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
        "--follow 'Volumes': choose from": await run_join("far", "--follow", "Services,Volumes", check=False),
        "add --follow Services": await run_join("far", "--allow-service-type", "NodePort", check=False),
        "--map-namespace: the target has no": await run_join("far", "--map-namespace", "a=typo", check=False),
        "add --target-namespace default": await run_join(
            "far", "--map-namespace", "a=default", "--target-namespace", "kube-public", check=False
        ),
        "leave out --label": await run_join("far", "--rotate", "--label", "a=b", check=False),
        "leave out --wait 0": await run_join("far", "--rotate", "--wait=0", check=False),
        "other uses no account": await run_join("other", "--rotate", check=False),
        "check the context": await run_join("far", "--rotate", target=east.plane.kubeconfig, check=False),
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
    assert "far is connected" in (await run_join("far", "--yes")).stdout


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
        said = (await run_join("far", "--yes", *flags, target=path)).stdout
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


async def test_each_flag_sets_its_field_and_grants_just_its_right(run_join, tenant, far):
    client, here, there = tenant.client, tenant.namespace, f"{tenant.namespace}-there"
    await run_join("far", "--wait=0")
    await has_rights(client, here, [])
    steps = [
        (["--follow", "services"], {"follow": ["Services"]}, ["Services"]),
        (["--allow-service-type", "NodePort"], {"allowedServiceTypes": ["NodePort"]}, []),
        (["--follow", "Ingresses,NetworkPolicies"], {"follow": [*rights.FOLLOW]}, ["Ingresses", "NetworkPolicies"]),
        (["--allow-exec"], {}, ["exec"]),
        (["--create-namespaces"], {"createNamespaces": True}, ["namespaces"]),
        (["--map-namespace", f"{here}={there}"], {"namespaces": {here: there}}, []),
        (["--map-service-account", f"{here}/api=eu"], {"serviceAccounts": {f"{here}/api": "eu"}}, []),
    ]
    spec, granted = await spec_of(client), []
    for flags, fields, further in steps:
        said = (await run_join("far", "--wait=0", "--keep", *flags)).stdout
        assert await spec_of(client) == (spec := spec | fields)
        await has_rights(client, here, granted := granted + further)
    assert f"no service account {there}/eu" in said

    # With a limit, podgate could not write in a namespace that it made.
    await run_join("far", "--wait=0", "--keep", "--yes", "--create-namespaces", "--target-namespace", there)
    assert await far.client.find(resources.NAMESPACES, there)
    assert await spec_of(client) == spec | {"createNamespaces": False}
    await has_rights(client, there, set(granted) - {"namespaces"})
    await has_rights(client, here, [])


async def test_joining_again_shows_what_it_would_take_away_and_asks(run_join, plane, tenant, far):
    client, here = tenant.client, tenant.namespace
    flags = ["--label=region=eu", "--allow-all-namespaces", "--follow=Services", "--allow-exec", "--wait=0"]
    flags += [f"--target-namespace={here}", f"--map-namespace=shop={here}", f"--map-service-account={here}/a=b"]
    await run_join("far", *flags, "--server", far.client.credentials.server.replace(processes.LOOPBACK, "localhost"))
    by_hand = {"namespaces": {"mine": here}, "failoverAfterSeconds": 600}
    await client.patch(resources.TARGET_CLUSTERS, "far", {"metadata": {"labels": {"own": "x"}}, "spec": by_hand})
    before = await versions(client, far.client)

    refused = await run_join("far", check=False)
    assert refused.exit_code == 1 and all(each in refused.stderr for each in ("no terminal", "--yes", "--keep"))
    lost = ["label region=eu", "could no longer go there", "Services in spec.follow", "spec.namespaces[shop]"]
    lost += [f"spec.serviceAccounts[{here}/a]", "delete services", "create pods/exec", f"the limit to {here}"]
    assert [each for each in (*lost, "the address https://localhost") if each not in refused.stdout] == []
    assert not re.search("mine|own=x|failover", refused.stdout)
    again = ["join", "far", "--wait=0", "--kubeconfig", plane.kubeconfig, "--target-kubeconfig", far.kubeconfig]
    declined = await on_a_terminal("n", *again)
    assert declined.returncode == 1 and "Go ahead?" in declined.stdout
    assert "takes away" not in (await run_join("far", "--keep", "--wait=0")).stdout
    assert await versions(client, far.client) == before

    await client.patch(resources.TARGET_CLUSTERS, "far", {"spec": {"follow": ["Services", "NetworkPolicies"]}})
    overwritten = await run_join("far", "--server", far.client.credentials.server, *flags, check=False)
    assert overwritten.stdout.splitlines()[1:] == ["  NetworkPolicies in spec.follow"] and overwritten.exit_code == 1
    assert "add --follow NetworkPolicies" in (await run_join("far", "--keep", "--wait=0")).stdout
    await has_rights(client, here, ["Services", "exec"])

    agreed = await on_a_terminal("y", *again)
    assert agreed.returncode == 0 and f"kubectl delete services -A -l {names.ORIGIN_LABEL}=" in agreed.stdout
    cluster = await client.get(resources.TARGET_CLUSTERS, "far")
    assert cluster["metadata"]["labels"] == {"own": "x"} and by_hand.items() <= cluster["spec"].items()
    await has_rights(client, here, [])


async def test_a_rotation_leaves_no_gap_and_revokes_only_a_token_that_is_out_of_use(run_join, tenant, far, podgate):
    client = tenant.client
    await run_join("far", "--label=name=far", "--allow-all-namespaces", "--allow-exec")
    await tenant.create(**wanting("far"))
    await tenant.running("p")
    connected = (await status_of(client, resources.TARGET_CLUSTERS, "far", Connected="True"))["conditions"]
    spec, config = await spec_of(client), yaml.safe_load(await stored_kubeconfig(client))

    async def works(account):
        return await succeeds(account.items(resources.NODES))

    async def is_revoked():
        return not await works(old)

    async with stored_account(client) as old, watching(tenant) as watch:
        await watch.until(far=1)
        watch.fewest_ready = 1
        assert "Revoked 1 older token" in (await run_join("far", "--rotate")).stdout
        await eventually(is_revoked)
        await tenant.create("later", **wanting("far"))
        await watch.until(far=2)
        assert watch.fewest_ready == 1
    assert (await status_of(client, resources.TARGET_CLUSTERS, "far"))["conditions"] == connected
    rotated = yaml.safe_load(await stored_kubeconfig(client))
    assert await spec_of(client) == spec and rotated != config and rotated | {"users": 0} == config | {"users": 0}
    await has_rights(client, tenant.namespace, ["exec"])

    await podgate.stop()
    try:
        unused = await run_join("far", "--rotate", "--wait=1", check=False)
        assert unused.exit_code == 1 and "No token was revoked" in unused.stderr
        assert len(await far.client.items(resources.SECRETS, names.REMOTE_NAMESPACE)) == 2
    finally:
        await podgate.start()
    stored = await stored_kubeconfig(client)
    await run_join("far", "--keep")
    assert await stored_kubeconfig(client) == stored
    assert "Revoked 2 older tokens" in (await run_join("far", "--rotate")).stdout


async def test_an_earlier_account_goes_on_working_and_doctor_says_how_to_grant_more(run_join, plane, tenant, far):
    client, here = tenant.client, tenant.namespace
    await run_join("far", "--label=name=far", f"--allow-namespaces=kubernetes.io/metadata.name={here}")
    _, role = objects.role_names((await identity.cluster_ids(client))[-1])
    rules = [rule for rule in rights.in_namespaces(rights.BASIC) if rule != rights.EVENTS]
    await far.client.patch(resources.CLUSTER_ROLES, role, {"rules": rules})
    await tenant.create(**wanting("far"))
    await tenant.running("p")
    wishes = {"follow": ["NetworkPolicies"], "createNamespaces": True}
    await client.patch(resources.TARGET_CLUSTERS, "far", {"spec": wishes})

    report = json.loads((await cli(plane.kubeconfig, "doctor", "-o", "json", check=False)).stdout)
    found = {
        kind: [each for each in report[kind] if each["check"] == "remote-rights"]
        for kind in ("findings", "warnings", "notes")
    }
    about = {kind: [re.search(r"(\S+), so ", each["problem"])[1] for each in found[kind]] for kind in found}
    assert about == {
        "findings": ["networkpolicies", "namespaces"],
        "warnings": ["events"],
        "notes": ["pods/portforward"],
    }
    for each in (each for listed in found.values() for each in listed):
        command = shlex.split(each["mend"].split("`")[1].replace("--target-context CONTEXT", ""))
        await run_join(*command[2:], "--wait=0")

    async def problems():
        return [each.problem async for each in doctor.CHECKS["remote-rights"](client)]

    async def says(*phrases):
        found = await problems()
        assert len(found) == len(phrases) and all(map(str.__contains__, found, phrases)), found
        return True

    await eventually(says)
    assert (await client.get(resources.TARGET_CLUSTERS, "far"))["metadata"]["labels"] == {"name": "far"}
    await run_join("far", "--keep", "--yes", "--wait=0", "--target-namespace", here)
    await client.patch(resources.TARGET_CLUSTERS, "far", {"spec": {"follow": ["Services"]}})
    await eventually(lambda: says("may write only in some namespaces", f"services in {here}, so"))
