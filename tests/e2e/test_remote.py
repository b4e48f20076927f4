"""kubectl reaches a real container that is a delegate.

The cluster with the real node is the target. Home is a sandbox with no node, whose podgate is a local process.
"""

import asyncio
import contextlib
import filecmp
import hashlib
import random
from types import SimpleNamespace

import aiohttp
import pytest

from podgate.api import names
from podgate.kube import identity, resources
from podgate.kube.session import new_session
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.instance import Instance
from podgate.sandbox.processes import LOOPBACK
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import Tenant, cli
from tests.cluster.kubectl import TRANSPORTS, Kubectl
from tests.cluster.remote.targets import wanting
from tests.e2e.conftest import TEST_LABEL

NAMESPACE = "podgate-e2e-remote"
PORTS = (8001, 8002)
# Each port serves a folder whose file `port` has its number. Then the shell answers whoever attaches.
MAIN = (
    "".join(f"mkdir /tmp/{port}; echo {port} >/tmp/{port}/port; " for port in PORTS)
    + "".join(f"python -m http.server -d /tmp/{port} {port} >/dev/null 2>&1 & " for port in PORTS)
    + 'echo started; while read -r line; do echo "heard $line"; done'
)


async def add_namespace(client, label):
    await client.create(resources.NAMESPACES, {"metadata": {"name": NAMESPACE, "labels": {label: "true"}}})
    await eventually(lambda: client.find(resources.SERVICE_ACCOUNTS, "default", NAMESPACE))


@pytest.fixture(scope="module")
async def home(cluster, image):
    """Has the remote pod `p`, and a kubectl of a user who may only edit its namespace."""
    await add_namespace(cluster.client, TEST_LABEL)
    async with contextlib.AsyncExitStack() as stack:
        plane = await stack.enter_async_context(ControlPlane(scheduler=False))
        origin = (await identity.cluster_ids(plane.client))[-1]
        kinds = "clusterrolebindings,clusterroles,secrets,serviceaccounts"
        stack.push_async_callback(cluster.kubectl, "delete", "-A", kinds, "-l", f"{names.JOINED_LABEL}={origin}")
        await stack.enter_async_context(Instance(plane.kubeconfig, plane.directory))
        join = ["join", "real", "--label", "name=real", "--target-kubeconfig", cluster.kubeconfig]
        join += ["--target-namespace", NAMESPACE, "--allow-all-namespaces"]
        await cli(plane.kubeconfig, *join)

        await add_namespace(plane.client, names.ENABLED_LABEL)
        tenant = Tenant(plane, NAMESPACE)
        await plane.kubectl("-n", NAMESPACE, "create", "rolebinding", "user", "--clusterrole=edit", "--user=user")
        containers = [
            builders.container(name, image=image, imagePullPolicy="IfNotPresent", command=["sh", "-c", script])
            | {"stdin": True, "env": [{"name": "CONTAINER", "value": name}]}
            for name, script in (("main", MAIN), ("side", "cat"))
        ]
        await tenant.create(containers=containers, terminationGracePeriodSeconds=1, **wanting("real"))
        await tenant.running("p")
        flags = "--kubeconfig", plane.kubeconfig_for("user"), "--cache-dir", plane.directory / "kubectl"
        kubectl = Kubectl(plane.binaries / "kubectl", *flags, "-n", NAMESPACE)

        assert "`podgate join --allow-exec`" in await kubectl.error("exec", "p", "--", "true")
        await cli(plane.kubeconfig, *join, "--allow-exec")

        async def is_granted():
            return (await kubectl("exec", "p", "--", "true")).returncode == 0

        await eventually(is_granted)
        yield SimpleNamespace(plane=plane, kubectl=kubectl)
    await cluster.client.delete(resources.NAMESPACES, NAMESPACE)


@pytest.fixture(params=TRANSPORTS.values(), ids=TRANSPORTS)
def kubectl(home, request, monkeypatch):
    for name, value in request.param.items():
        monkeypatch.setenv(name, value)
    return home.kubectl


async def test_exec_has_input_output_an_exit_code_and_a_terminal(kubectl):
    script = 'cat; echo "$CONTAINER $0" >&2; exit 7'
    result = await kubectl("exec", "-i", "p", "-c", "side", "--", "sh", "-c", script, "a&b=c+é", stdin="typed\n")
    assert (result.returncode, result.stdout, result.stderr.splitlines()[0]) == (7, "typed\n", "side a&b=c+é")

    script = "until stty size | grep '50 132'; do stty size; sleep 0.1; done; read -r code; exit $code"
    async with kubectl.on_terminal("exec", "-it", "p", "--", "sh", "-c", script, rows=24, columns=80) as terminal:
        await terminal.shows("24 80")
        terminal.resize(50, 132)
        await terminal.shows("50 132")
        terminal.type("3\n")
        assert await terminal.child.wait() == 3


async def test_attach_and_logs_reach_the_main_process(kubectl):
    word = f"word-{random.getrandbits(32)}"
    async with kubectl.running("attach", "-i", "p") as session:
        session.stdin.write(f"{word}\n".encode())
        assert await session.stdout.readline() == f"heard {word}\n".encode()
    assert f"heard {word}\n" in await kubectl.output("logs", "p")


async def test_cp_moves_a_large_file_both_ways(kubectl, tmp_path):
    (tmp_path / "here").write_bytes(random.randbytes(100 * 2**20))
    await kubectl.output("cp", tmp_path / "here", "p:/tmp/there")
    await kubectl.output("cp", "p:/tmp/there", tmp_path / "back")
    assert filecmp.cmp(tmp_path / "here", tmp_path / "back", shallow=False)


async def test_port_forward_serves_several_ports_at_once(kubectl):
    async def listens():
        script = f"import socket; [socket.create_connection(('{LOOPBACK}', port)) for port in {PORTS}]"
        return (await kubectl("exec", "p", "--", "python", "-c", script)).returncode == 0

    async def fetch(port):
        async with aiohttp.request("GET", f"http://{LOOPBACK}:{port}/port") as response:
            return int(await response.text())

    await eventually(listens)
    async with kubectl.forwarding("p", *PORTS) as local:
        assert await asyncio.gather(*map(fetch, local * 2)) == [*PORTS, *PORTS]


async def test_a_client_librarys_websocket_is_passed_through(home):
    """Unlike kubectl's, this protocol is not turned into SPDY by the API server. Its first byte is the channel."""
    data = random.randbytes(2**20)
    url = home.plane.client.credentials.server + resources.PODS.path(NAMESPACE, "p", "exec")
    query = [("container", "main"), ("stdin", "1"), ("stdout", "1")]
    query += [("command", word) for word in ("sh", "-c", f"head -c {len(data)} | sha256sum")]
    async with (
        new_session(home.plane.client.credentials) as session,
        session.ws_connect(url, params=query, protocols=["v4.channel.k8s.io"]) as socket,
    ):
        await socket.send_bytes(b"\0" + data)
        messages = [message.data async for message in socket]
    stdout = b"".join(each[1:] for each in messages if each[0] == 1)
    assert stdout.split()[0].decode() == hashlib.sha256(data).hexdigest()
    assert b'"Success"' in messages[-1]
