"""The sandbox's control plane is the real thing, and copes with its neighbours."""

import socket

import pytest

from podgate.kube import resources
from podgate.sandbox import processes
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.errors import SandboxError
from tests import builders, process_tree


async def test_rbac_decides_what_a_user_may_do(plane):
    async def may_list_pods(*groups):
        kubeconfig = plane.kubeconfig_for("alice", groups)
        answer = await plane.kubectl("--kubeconfig", kubeconfig, "auth", "can-i", "list", "pods", check=False)
        return answer.stdout.strip()

    assert (await may_list_pods("team"), await may_list_pods("system:masters")) == ("no", "yes")


async def test_the_default_admission_plugins_run(client, new_namespace):
    pod = await client.create(resources.PODS, builders.pod(namespace=await new_namespace(enabled=False)))
    assert pod["spec"]["serviceAccountName"] == "default"
    assert "node.kubernetes.io/not-ready" in [toleration["key"] for toleration in pod["spec"]["tolerations"]]


async def test_the_client_ca_is_published(plane, client):
    published = await client.get(resources.CONFIG_MAPS, "extension-apiserver-authentication", "kube-system")
    assert published["data"]["client-ca-file"].startswith("-----BEGIN CERTIFICATE-----")


async def test_a_failed_kubectl_says_what_and_why(plane):
    with pytest.raises(SandboxError, match=r"`kubectl get pod absent` failed: .*NotFound"):
        await plane.kubectl("get", "pod", "absent")


async def test_a_server_that_cannot_start_is_quoted_and_cleaned_up():
    plane = ControlPlane(api_server_flags=["--no-such-flag"])
    with pytest.raises(SandboxError, match=r"(?s)kube-apiserver exited.*unknown flag: --no-such-flag"):
        await plane.__aenter__()
    assert not plane.directory.exists()
    assert process_tree.mentioning(plane.directory) == {}


async def test_a_second_plane_survives_losing_a_port_and_can_forget_its_history(plane, monkeypatch):
    free_ports = processes.free_ports
    contested = [free_ports(3)]
    monkeypatch.setattr(processes, "free_ports", lambda count: contested.pop() if contested else free_ports(count))

    with socket.create_server((processes.LOOPBACK, contested[0][1])):
        async with ControlPlane(scheduler=False, controller_manager=False) as second:
            assert list(second.pids) == ["etcd", "kube-apiserver"]
            old = await second.client.create(resources.NAMESPACES, {"metadata": {"name": "only-here"}})
            assert await plane.client.find(resources.NAMESPACES, "only-here") is None

            await second.client.create(resources.NAMESPACES, {"metadata": {"name": "later"}})
            await second.compact()
            assert await second.client.find(resources.NAMESPACES, "only-here")
            since = {"resourceVersion": old["metadata"]["resourceVersion"]}
            watch = {**since, "watch": "true", "timeoutSeconds": "5"}
            event = await second.client.request("GET", resources.NAMESPACES.path(), params=watch)
            assert (event["type"], event["object"]["code"]) == ("ERROR", 410)

    assert not second.directory.exists()
    assert process_tree.mentioning(second.directory) == {}
