"""Leaving, on a control plane of its own. Each test installs podgate there, and ends with none."""

import asyncio
import json
import os
import pty
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
import yaml

from podgate import manifests
from podgate.api import names
from podgate.kube import resources
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.instance import Instance
from podgate.sandbox.nodes import SimulatedNodes
from podgate.sandbox.waiting import eventually
from tests import builders, network_builders
from tests.cluster.helpers import Tenant, cli, message, our_gates, status_of, succeeds
from tests.cluster.remote.targets import Target, erase, wanting

BASE = Path(manifests.__file__).parent
KINDS = "crds,clusterroles,clusterrolebindings,roles,rolebindings,leases,nodes,namespaces,resourcequotas"
ADMISSION = "mutatingwebhookconfigurations,validatingwebhookconfigurations"
POLICIES = "validatingadmissionpolicies,validatingadmissionpolicybindings"


@pytest.fixture(scope="module")
async def home():
    async with ControlPlane() as plane, SimulatedNodes(plane.client) as nodes:
        await nodes.add("here", labels={"pool": "here"})
        yield plane


@pytest.fixture
async def installed(home):
    async with Instance(home.kubeconfig, home.directory) as instance:
        yield instance


@pytest.fixture
async def user(home, installed):
    name = f"leaving-{uuid.uuid4().hex[:8]}"
    await home.client.create(
        resources.NAMESPACES, {"metadata": {"name": name, "labels": {names.ENABLED_LABEL: "true"}}}
    )
    await eventually(lambda: home.client.find(resources.SERVICE_ACCOUNTS, "default", name))
    tenant = Tenant(home, name)
    yield tenant
    for pod in await tenant.pods():
        await erase(home.client, resources.PODS, pod)


async def join(user, remote, name=None):
    name = name or remote.name
    await remote.add_namespace(user.namespace)
    secret = {"metadata": builders.metadata(name, names.NAMESPACE), "stringData": {"kubeconfig": remote.kubeconfig()}}
    await user.client.create(resources.SECRETS, secret)
    spec = {"kubeconfigSecretRef": {"name": name}, "namespaceSelector": {}}
    await user.client.create(resources.TARGET_CLUSTERS, builders.target_cluster(name, labels={"name": name}, **spec))
    await status_of(user.client, resources.TARGET_CLUSTERS, name, Ready="True")
    return Target(name, remote, None, user.plane, user.namespace)


async def fill_the_queue(user):
    await user.quota(hard={"pods": "0", "services": "1"})
    await user.create("plain")
    await user.create("placeable", **wanting("local"))
    await user.create("unplaced", **wanting("nowhere"))
    local = builders.target_cluster("local", labels={"name": "local"}, nodeSelector={"pool": "here"})
    await user.client.create(resources.TARGET_CLUSTERS, local)
    await eventually(lambda: user.client.items(resources.RESOURCE_QUOTAS, user.namespace))


async def uninstall(user, *flags, kubeconfig=None, fails=False):
    result = await cli(kubeconfig or user.plane.kubeconfig, "uninstall", *flags, check=False)
    assert result.returncode == int(fails) and "Traceback" not in result.stderr, result.stdout + result.stderr
    return result.stdout + result.stderr


async def answering(user, answer):
    return await on_a_terminal(answer, "uninstall", "--kubeconfig", user.plane.kubeconfig)


async def on_a_terminal(answer, *arguments):
    """Run a command with a terminal for its input."""
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, f"{answer}\n".encode())
        command = [sys.executable, "-m", "podgate", *arguments]
        return await asyncio.to_thread(subprocess.run, command, stdin=terminal, capture_output=True, text=True)
    finally:
        os.close(keyboard)
        os.close(terminal)


async def delete_manifests(home, *flags, check=True):
    """The sandbox's install has the objects of the shipped manifests, but for the address of its webhooks."""
    return await home.kubectl("delete", "-k", BASE, "--ignore-not-found", *flags, check=check)


async def until_guarded(client, wanted=True):
    """The API server may take half a minute to find a new CRD for a policy's parameters."""

    async def check():
        path = resources.CRDS.path(name=f"targetclusters.{names.GROUP}")
        return await succeeds(client.request("DELETE", path, {"dryRun": ["All"]})) != wanted

    await eventually(check, timeout=60)


async def assert_nothing_is_left(user):
    listed = await user.plane.kubectl("get", f"{KINDS},{ADMISSION},{POLICIES}", "-A", "-o", "name")
    assert [line for line in listed.stdout.splitlines() if "podgate" in line] == []
    assert [pod["metadata"] for pod in await user.pods() if pod["metadata"].get("finalizers")] == []


async def phases(user):
    return {pod["metadata"]["name"]: (pod["status"]["phase"], pod["status"].get("reason")) for pod in await user.pods()}


async def test_under_a_live_controller_it_asks_and_stops_remote_pods_only_when_told_to(user, east):
    target = await join(user, east)
    await user.client.create(resources.CONFIG_MAPS, {"metadata": builders.metadata("config", user.namespace)})
    away = await user.create("away", **wanting("east"), volumes=[{"name": "v", "configMap": {"name": "config"}}])
    await user.running("away")
    await target.change(follow=["NetworkPolicies"])
    await user.client.create(resources.NETWORK_POLICIES, network_builders.policy("closed", user.namespace))
    await eventually(lambda: east.client.items(resources.NETWORK_POLICIES, user.namespace))
    await fill_the_queue(user)

    assert "no terminal" in await uninstall(user, fails=True)
    declined = await answering(user, "n")
    assert declined.returncode == 1 and "Go ahead?" in declined.stdout
    assert our_gates(await user.create("late")) and await user.released_now() == {"away"}

    stopped_short = await answering(user, "y")
    assert stopped_short.returncode == 1 and "--stop-remote-pods" in stopped_short.stdout
    assert await user.released_now() == {"away", "plain", "placeable", "late"}
    assert (await user.get("placeable"))["spec"]["nodeSelector"] == {"pool": "here"}
    assert "deletionTimestamp" not in (await target.delegate(away))["metadata"]
    assert await east.client.items(resources.CONFIG_MAPS, user.namespace, labels=names.ORIGIN_LABEL)

    said = await uninstall(user, "--yes", "--stop-remote-pods")
    assert f"{user.namespace}/unplaced: no local cluster passes" in said
    await assert_nothing_is_left(user)
    assert not await target.delegates()
    assert not await east.client.items(resources.CONFIG_MAPS, user.namespace, labels=names.ORIGIN_LABEL)
    assert not await east.client.items(resources.NETWORK_POLICIES, user.namespace)
    assert (await phases(user))["away"] == ("Failed", "DelegateGone")
    left = await user.get("unplaced")
    assert our_gates(left) and "podgate was uninstalled" in message(left)


async def test_deleting_the_manifests_does_not_hang_and_the_pods_can_be_freed_after_it(user, installed, east):
    await join(user, east)
    await fill_the_queue(user)
    await user.create("by-hand")
    await user.create("untried", schedulerName="absent")
    await user.waits("untried", "ExceedsQuota")
    await installed.kill()
    await delete_manifests(user.plane, "--timeout=90s")

    patch = {"spec": {"schedulingGates": [{"$patch": "delete", "name": names.QUOTA_GATE}]}}
    assert json.dumps(patch) in (BASE.resolve().parent / "docs/uninstall.md").read_text()
    await user.plane.kubectl("patch", "pod", "by-hand", "-n", user.namespace, "-p", json.dumps(patch))

    await uninstall(user, "--yes", "--delete-unplaced")
    freed = {"plain", "by-hand", "untried"}
    assert {pod["metadata"]["name"] for pod in await user.pods()} == await user.released_now() == freed
    assert message(await user.get("untried")) == "podgate has released it to its scheduler"
    await assert_nothing_is_left(user)
    assert "is not installed" in await uninstall(user)


async def test_deleting_the_manifests_ends_while_pods_run_remotely_and_keeps_the_way_to_them(user, installed, east):
    target = await join(user, east, "busy")
    await user.client.create(resources.DEPLOYMENTS, builders.deployment(namespace=user.namespace, **wanting("busy")))
    await status_of(user.client, resources.DEPLOYMENTS, "app", user.namespace, readyReplicas=1)
    (source,) = await user.pods()
    delegate = await target.delegate(source)
    await until_guarded(user.client)
    await installed.kill()

    for _ in range(2):  # The first deletes one of the two policies.
        ended = await delete_manifests(user.plane, "--timeout=20s", check=False)
        refusals = ended.stderr.splitlines()
        assert ended.returncode == 1 and len(refusals) == 3, ended.stderr
        assert all("remote cluster busy" in line and "`podgate uninstall`" in line for line in refusals)
    assert not await user.client.find(resources.MUTATING_WEBHOOKS, names.WEBHOOK_CONFIGURATION)
    assert await user.client.find(resources.NODES, target.virtual_node)

    await installed.start()  # As applying the manifests again does.
    await status_of(user.client, resources.TARGET_CLUSTERS, "busy", Ready="True", placedPods=1)
    assert await phases(user) == {source["metadata"]["name"]: ("Running", None)}
    assert (await target.delegate(source))["metadata"]["uid"] == delegate["metadata"]["uid"]

    await installed.kill()
    await delete_manifests(user.plane, "--timeout=20s", check=False)
    await uninstall(user, "--yes", "--stop-remote-pods")
    await assert_nothing_is_left(user)
    assert not await target.delegates()
    await user.client.delete(resources.DEPLOYMENTS, "app", user.namespace)


async def test_a_stuck_deletion_is_finished_with_no_second_run_unless_the_admin_allows_it(
    user, installed, east, west, tmp_path
):
    # A new name: the pod garbage collector may still count down for podgate-east, and take the ended pods at once.
    in_east, in_west = await asyncio.gather(join(user, east, "seen"), join(user, west))
    clusters = {"done": "seen", "vanished": "seen", "deleted": "seen", "unseen": "west"}
    pods = {
        name: await user.create(name, **wanting(cluster), restartPolicy="Never") for name, cluster in clusters.items()
    }
    await asyncio.gather(*map(user.running, pods))
    await installed.kill()
    await east.nodes.finish(user.namespace, (await in_east.delegate(pods["done"]))["metadata"]["name"])
    await erase(east.client, resources.PODS, await in_east.delegate(pods["vanished"]))
    await user.client.delete(resources.PODS, "deleted", user.namespace)
    for name in ("podgate-keep-remote-pods", "podgate-remote"):  # An earlier release's manifests lack them.
        await user.client.delete(resources.POLICY_BINDINGS, name)
    await until_guarded(user.client, False)
    await delete_manifests(user.plane, "--wait=false")
    for name in ("seen", "west"):  # As the deletion of the namespace is about to.
        await user.client.delete(resources.SECRETS, name, names.NAMESPACE)

    config = yaml.safe_load(user.plane.kubeconfig.read_text())
    theirs = yaml.safe_load(east.kubeconfig())
    config["clusters"].append(theirs["clusters"][0] | {"name": "east"})
    config["users"].append(theirs["users"][0] | {"name": "east"})
    config["contexts"].append({"name": "east", "context": {"cluster": "east", "user": "east"}})
    (both := tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))

    # East has no delegate of west's pod, which must not pass for that delegate's end.
    flags = "--yes", "--stop-remote-pods", "--target-context", "seen=east"
    said = await uninstall(user, *flags, "--target-context", "west=east", kubeconfig=both, fails=True)
    assert "--abandon west" in said
    assert await phases(user) == dict.fromkeys(pods, ("Running", None))

    said = await uninstall(user, *flags, "--abandon", "west", kubeconfig=both)
    assert await phases(user) == {
        "done": ("Succeeded", None),
        "vanished": ("Failed", "DelegateGone"),
        "unseen": ("Failed", "ClusterLost"),
    }
    await assert_nothing_is_left(user)
    assert not await in_east.delegates()
    advice = next(line for line in said.splitlines() if "kubectl delete pods" in line)
    assert await in_west.delegates()
    await west.plane.kubectl(*advice.split()[1:])
    assert not await in_west.delegates()
