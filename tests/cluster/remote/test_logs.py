"""A real kubectl asks the API server at home, which asks podgate, which asks the target's, which asks its node."""

import asyncio
import re
import ssl
import subprocess

import aiohttp
import pytest

from podgate.certs.rotate import Rotation
from podgate.controller.remote.kubelet.server import KubeletServer
from podgate.kube import credentials, resources
from podgate.kube.client import Client
from podgate.kube.credentials import Credentials
from podgate.sandbox.logs import SimulatedLogs
from podgate.sandbox.pki import Pki
from podgate.sandbox.processes import LOOPBACK
from podgate.sandbox.proxy import Proxy
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import status_of
from tests.cluster.remote.targets import wanting


@pytest.fixture
async def logs(east):
    async with SimulatedLogs(east.plane) as logs:
        for node in ("east-0", "east-1"):
            await logs.serve(node)
        yield logs


@pytest.fixture
async def target(join, east, request):
    return await join(east, proxied=getattr(request, "param", None) == "proxied")


@pytest.fixture
async def write(tenant, target, logs):
    """Starts the pod `p` in the target, and writes to its containers' logs there."""
    source = await tenant.create(containers=[builders.container(), builders.container("side")], **wanting())
    await tenant.running("p")
    name = (await target.delegate(source))["metadata"]["name"]
    return lambda text, container="main", **options: logs.write(target.namespace, name, container, text, **options)


async def test_with_no_remote_cluster_the_relay_hangs_up_and_asks_the_api_server_nothing(east):
    asked = []

    async def note(call):
        asked.append(call)

    async with Proxy(east.plane) as proxy, Client(Credentials(proxy.url, east.client.credentials.ca_file)) as api:
        proxy.hook = note
        for needed in (False, True):
            relay = KubeletServer(api, Rotation(api), lambda *_: None, lambda needed=needed: needed)
            async with relay.listening(LOOPBACK, 0) as port:
                reader, writer = await asyncio.open_connection(LOOPBACK, port)
                assert await reader.read() == b""
                writer.close()
            assert bool(asked) == needed


async def test_kubectl_logs_and_its_flags_work_at_home(plane, tenant, write, logs):
    async def kubectl(verb, *flags):
        result = await plane.kubectl(verb, "-n", tenant.namespace, "p", *flags, check=False)
        return result.stderr if result.returncode else result.stdout

    write("old", age=7200)
    write("new")
    write("beside", "side")
    write("crashed", previous=True)
    assert await kubectl("logs") == "old\nnew\n"
    assert await kubectl("logs", "-c", "side") == "beside\n"
    assert await kubectl("logs", "--tail=1") == await kubectl("logs", "--since=1h") == "new\n"
    assert await kubectl("logs", "--previous") == "crashed\n"
    assert re.fullmatch(r"\S+Z old\n\S+Z new\n", await kubectl("logs", "--timestamps"))
    assert "east: container side has not run before" in await kubectl("logs", "-c", "side", "--previous")

    command = [plane.binaries / "kubectl", "--kubeconfig", plane.kubeconfig, "--cache-dir", plane.directory / "kubectl"]
    follower = await asyncio.create_subprocess_exec(
        *command, "logs", "-n", tenant.namespace, "p", "-c", "main", "-f", "--tail=1", stdout=subprocess.PIPE
    )
    try:
        async with asyncio.timeout(30):
            assert await follower.stdout.readline() == b"new\n"
            write("live")
            assert await follower.stdout.readline() == b"live\n"
            assert logs.followers == 1
    finally:
        follower.kill()
        await follower.wait()

    async def let_go():
        return logs.followers == 0

    await eventually(let_go)


@pytest.mark.parametrize("target", ["proxied"], indirect=True)
async def test_only_a_caller_whom_a_kubelet_would_answer_gets_logs(plane, client, tenant, target, write, tmp_path):
    write("private")
    status = (await client.get(resources.NODES, target.virtual_node))["status"]
    host = next(entry["address"] for entry in status["addresses"] if entry["type"] == "InternalIP")
    url = f"https://{host}:{status['daemonEndpoints']['kubeletEndpoint']['Port']}/containerLogs/{tenant.namespace}"

    async def certificate(user, *groups):
        return (await credentials.load(str(plane.kubeconfig_for(user, groups)))).client_certificate

    async def call(files, path="p/main"):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        if files:
            tls.load_cert_chain(*files)
        async with aiohttp.ClientSession() as session, session.get(f"{url}/{path}", ssl=tls) as response:
            return response.status, await response.text()

    assert (await call(None))[0] == 401
    with pytest.raises(aiohttp.ClientError):
        await call(Pki(tmp_path / "pki").client("admin", ["system:masters"]))
    stranger = await certificate("stranger")
    assert (await call(stranger))[0] == 403
    assert await call(stranger) == await call(stranger, "absent/main")
    assert (await call(await certificate("admin", "system:masters"), "absent/main"))[0] == 400

    for group, node in (("elsewhere", "node01"), ("readers", target.virtual_node)):
        name = f"{tenant.namespace}-{group}"
        await plane.kubectl(
            "create", "clusterrole", name, "--verb=get", "--resource=nodes/proxy", "--resource-name", node
        )
        await plane.kubectl("create", "clusterrolebinding", name, "--clusterrole", name, "--group", name)
    reader = await certificate("reader", f"{tenant.namespace}-readers")

    async def is_answered():
        return await call(reader) == (200, "private\n")

    await eventually(is_answered)
    assert (await call(await certificate("other", f"{tenant.namespace}-elsewhere")))[0] == 403
    assert await call(reader, "p/side?container=main&insecureSkipTLSVerifyBackend=true") == (200, "")

    target.proxy.cut()
    await status_of(client, resources.TARGET_CLUSTERS, target.name, Connected="False")
    result = await plane.kubectl("logs", "-n", tenant.namespace, "p", check=False)
    assert result.returncode and "east: " in result.stderr
