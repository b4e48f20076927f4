"""A tenant's real kubectl reaches a delegate: through the API server at home, podgate and the target's API server."""

import asyncio
import contextlib
import filecmp
import os
import random
from asyncio.subprocess import DEVNULL, PIPE
from pathlib import Path

import pytest

from podgate.api import names
from podgate.cli.join import objects as join_objects
from podgate.kube import resources, tasks
from podgate.sandbox.instance import Instance
from podgate.sandbox.processes import LOOPBACK
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import status_of
from tests.cluster.kubectl import TRANSPORTS, Kubectl
from tests.cluster.remote.far_kubelet import FarKubelet
from tests.cluster.remote.targets import kubeconfig, token_of, wanting

COMMANDS = (("exec", "p", "--", "true"), ("attach", "p"), ("port-forward", "p", ":80"))


@pytest.fixture
async def far(east):
    async with FarKubelet(east.plane).serving("east-0", "east-1") as far:
        yield far


@pytest.fixture
async def target(join, east, tenant, far, request):
    """Has the delegate of the pod `p`, in a namespace of another name."""
    proxied = getattr(request, "param", None) == "proxied"
    target = await join(east, proxied=proxied, namespaces={tenant.namespace: f"far-{tenant.namespace}"})
    await tenant.create(containers=[builders.container(stdin=True), builders.container("side")], **wanting())
    await tenant.running("p")
    return target


def kubectl_of(plane, user):
    flags = "--kubeconfig", user.kubeconfig, "--cache-dir", plane.directory / "kubectl", "-n", user.namespace
    return Kubectl(plane.binaries / "kubectl", *flags)


@pytest.fixture
async def kubectl(plane, user, target):
    return kubectl_of(plane, await user("edit"))


async def all_are_closed(far):
    async def check():
        return not far.open

    await eventually(check)


async def echoes(child, line=b"ping\n"):
    child.stdin.write(line)
    assert await child.stdout.readline() == line


async def test_exec_attach_cp_and_port_forward(plane, user, tenant, target, far, kubectl, tmp_path, monkeypatch):
    odd = ["", "a b+c", "&container=side&command=x", "%2F?#", "é\r\nHost: x", os.fsdecode(b"\xff"), "x" * 20_000]
    for env in TRANSPORTS.values():
        script = 'cat; echo "$CONTAINER" >&2; exit 7'
        result = await kubectl("exec", "-i", "p", "-c", "side", "--", "sh", "-c", script, stdin="typed\n", env=env)
        assert (result.returncode, result.stdout, result.stderr.split()[0]) == (7, "typed\n", "side")
        await kubectl.output("exec", "p", "--", "true", *odd, env=env)
        assert far.calls[-1].query["command"] == ["true", *odd]
        assert await kubectl.output("attach", "-i", "p", stdin="attached\n", env=env) == "attached\n"
    delegate = (await target.delegate(await tenant.get("p")))["metadata"]
    assert far.calls[-1].path == f"/attach/far-{tenant.namespace}/{delegate['name']}/main"

    async with kubectl.on_terminal("exec", "-it", "p", "--", "head", "-c2", rows=24, columns=80) as terminal:
        await terminal.shows('{"Width":80,"Height":24}')
        terminal.resize(50, 132)
        await terminal.shows('{"Width":132,"Height":50}')
        terminal.type("ok")
        assert await terminal.child.wait() == 0

    (tmp_path / "here").write_bytes(random.randbytes(32 * 2**20))
    await kubectl.output("cp", tmp_path / "here", f"p:{tmp_path}/there")
    await kubectl.output("cp", f"p:{tmp_path}/there", tmp_path / "back")
    assert filecmp.cmp(tmp_path / "here", tmp_path / "back", shallow=False)

    async def answer(reader, writer):
        writer.write(b"%d %s" % (writer.get_extra_info("sockname")[1], await reader.readline()))
        writer.close()

    async def ask(port):
        reader, writer = await asyncio.open_connection(LOOPBACK, port)
        with contextlib.closing(writer):
            writer.write(b"hello\n")
            return await reader.readline()

    async with contextlib.AsyncExitStack() as stack:
        servers = [await stack.enter_async_context(await asyncio.start_server(answer, LOOPBACK, 0)) for _ in range(2)]
        ports = [server.sockets[0].getsockname()[1] for server in servers]
        for env in TRANSPORTS.values():
            for name, value in env.items():
                monkeypatch.setenv(name, value)
            async with kubectl.forwarding("p", *ports) as local:
                assert await asyncio.gather(*map(ask, local * 2)) == [b"%d hello\n" % port for port in ports * 2]
    await all_are_closed(far)

    async with kubectl.running("exec", "-i", "p", "--", "cat", stderr=PIPE) as session:
        await echoes(session)
        far.calls[-1].writer.transport.abort()
        assert await session.wait() == 1 and b"the remote cluster closed the stream" in await session.stderr.read()

    calls, viewer = len(far.calls), kubectl_of(plane, await user("view"))
    for command in COMMANDS:
        assert "forbidden" in await viewer.error(*command)
    assert len(far.calls) == calls


async def use_kubeconfig(client, target, text):
    await client.patch(resources.SECRETS, target.name, {"stringData": {"kubeconfig": text}}, names.NAMESPACE)


async def test_kubectl_says_what_the_target_has_not_granted(client, east, target, kubectl):
    """The stream that is open outlives the change of kubeconfig, as it must when a token is rotated."""
    for body in join_objects.account("no-exec"):
        await east.client.apply(body)
    token = await token_of(east.plane, names.REMOTE_NAMESPACE, join_objects.account_name("no-exec"))

    async def is_refused():
        return "podgate join --allow-exec" in (await kubectl(*COMMANDS[0])).stderr

    async with kubectl.running("exec", "-i", "p", "--", "cat") as earlier:
        await echoes(earlier)
        await use_kubeconfig(client, target, kubeconfig(east.plane, east.client.credentials.server, token))
        await eventually(is_refused)
        for command, right in zip(COMMANDS, ("exec", "attach", "portforward"), strict=True):
            for env in TRANSPORTS.values():
                said = await kubectl.error(*command, env=env)
                assert f"east has not granted podgate pods/{right}" in said and "`podgate join --allow-exec`" in said
        await echoes(earlier)


@pytest.mark.parametrize("target", ["proxied"], indirect=True)
async def test_kubectl_says_that_there_is_no_delegate_or_no_way_to_it(client, tenant, target, kubectl):
    await tenant.create("stray", schedulerName="none")
    await tenant.released("stray")
    binding = {"metadata": {"name": "stray"}, "target": {"name": target.virtual_node}}
    await client.request("POST", resources.PODS.path(tenant.namespace, "stray", "binding"), binding)
    assert "this pod has no delegate in a remote cluster" in await kubectl.error("exec", "stray", "--", "true")
    assert "east: Upgrade request required" in await kubectl.error(*COMMANDS[0])  # This proxy drops the upgrade.
    target.proxy.cut()
    assert "east: cannot reach the API server" in await kubectl.error(*COMMANDS[0])
    await status_of(client, resources.TARGET_CLUSTERS, target.name, Connected="False")
    assert "east: cannot reach the API server" in await kubectl.error(*COMMANDS[0])


async def test_pods_are_released_and_the_lease_is_renewed_under_bulk_streams(client, tenant, far, kubectl):
    async def lease():
        return (await client.get(resources.LEASES, names.LEASE, names.NAMESPACE))["spec"]

    async def flood(writer):
        while True:
            writer.write(bytes(2**16))
            await writer.drain()
            await asyncio.sleep(0)

    async def all_flow():
        return len(far.calls) == 3

    async def is_renewed():
        return (await lease())["renewTime"] != before["renewTime"]

    with Path("/dev/zero").open("rb") as zeros:  # noqa: ASYNC230
        async with (
            kubectl.running("exec", "p", "--", "cat", "/dev/zero", stdout=DEVNULL) as down,
            kubectl.running("exec", "-i", "p", "--", "wc", stdin=zeros) as up,
            kubectl.running("logs", "-f", "p", stdout=DEVNULL) as logs,
            tasks.background(flood((await far.raw_calls.get()).writer)),
        ):
            await eventually(all_flow)
            before = await lease()
            await tenant.quota(hard={"pods": "6"})
            await tenant.burst(5, "q")
            for number in range(5):
                await tenant.released(f"q{number}")
            await eventually(is_renewed)
            assert (await lease())["acquireTime"] == before["acquireTime"]
            assert [child.returncode for child in (down, up, logs)] == [None] * 3
    await all_are_closed(far)


async def test_a_change_of_leader_ends_streams_and_the_next_leader_serves(plane, podgate, far, kubectl):
    async def is_served():
        return (await kubectl("exec", "p", "--", "echo", "again")).stdout == "again\n"

    standby = Instance(plane.kubeconfig, plane.directory)
    try:
        await standby.start(standby=True)
        async with kubectl.running("exec", "-i", "p", "--", "cat", stderr=PIPE) as session:
            await echoes(session)
            await podgate.stop()
            assert await session.wait() == 1 and b"its leader is changing" in await session.stderr.read()
        assert podgate.status == 0
        await all_are_closed(far)
        await eventually(is_served)
    finally:
        await podgate.stop()
        await standby.stop()
        await podgate.start()  # Its install points the webhooks back at it.
