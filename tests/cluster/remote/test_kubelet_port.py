"""The virtual nodes' kubelet port in this process, so that a test can block its main loop and shorten its limits.

West is its home and east the target. The test calls it as home's API server would.
"""

import asyncio
import contextlib
import dataclasses
import random
import ssl
import sys
import threading
import uuid
from types import SimpleNamespace

import pytest
import yaml

from podgate.controller.remote.clusters import kubeconfig
from podgate.controller.remote.kubelet import relay, server, slots, splice
from podgate.kube import resources, tasks
from podgate.kube.client import Client
from podgate.sandbox.processes import LOOPBACK
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.remote.far_kubelet import RAW, FarKubelet

UPGRADE = f"Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: {RAW}\r\n"
EXEC, LOGS = "/exec/{}/p/main?command=x&input=1&output=1", "/containerLogs/{}/p/main?follow=true"
EITHER = pytest.mark.parametrize("path", [EXEC, LOGS], ids=["exec", "logs"])


class Port:
    def __init__(self, home, far, remote):
        self.home, self.far, self.remote = home, far, remote
        self.main_loop = self.number = None
        self.writers = []

    async def connect(self, user="admin", groups=("system:masters",)):
        tls = ssl.create_default_context(cafile=self.home.pki.authority.certificate)
        tls.load_cert_chain(*self.home.pki.client(user, groups))
        reader, writer = await asyncio.open_connection(LOOPBACK, self.number, ssl=tls)
        self.writers.append(writer)
        return reader, writer

    async def call(self, path=EXEC, namespace="a", headers="", **who):
        reader, writer = await self.connect(**who)
        headers += "" if path == LOGS else UPGRADE
        writer.write(f"GET {path.format(namespace)} HTTP/1.1\r\nHost: node\r\n{headers}\r\n".encode())
        status = int((await reader.readuntil(b"\r\n\r\n")).split()[1])
        return SimpleNamespace(status=status, reader=reader, writer=writer)

    async def open(self, *arguments, **options):
        """Return the two ends of a new stream."""
        near = await self.call(*arguments, **options)
        assert near.status in (101, 200), await near.reader.read(500)
        return near, await self.far.raw_calls.get()


@pytest.fixture
async def port(east, west):
    await east.add_namespace(namespace := f"port-{uuid.uuid4().hex[:8]}")
    delegate = await east.client.create(resources.PODS, builders.pod(namespace=namespace, nodeName="east-0"))
    remote = SimpleNamespace(name="east", usable=True, problem=None)
    remote.client = SimpleNamespace(credentials=kubeconfig.read(east.kubeconfig().encode()))
    certificates = SimpleNamespace(load_into=lambda tls: tls.load_cert_chain(*west.plane.pki.server("node")))
    ready, stop = threading.Event(), asyncio.Event()

    async def main():
        async with Client(dataclasses.replace(west.client.credentials, fetch_authorization=_none)) as home:
            kubelet = server.KubeletServer(home, certificates, lambda *_: (remote, delegate), lambda: True)
            async with kubelet.listening(LOOPBACK, 0) as port.number:
                port.main_loop = asyncio.get_running_loop()
                ready.set()
                await stop.wait()

    async with FarKubelet(east.plane).serving("east-0") as far:
        port = Port(west.plane, far, remote)
        running = asyncio.create_task(asyncio.to_thread(asyncio.run, main()))
        assert await asyncio.to_thread(ready.wait, 30)
        yield port
        port.main_loop.call_soon_threadsafe(stop.set)
        await running
        for writer in port.writers:
            writer.close()
    await east.client.delete(resources.PODS, "p", namespace, grace_seconds=0)


async def _none():
    return None


async def ends(reader):
    """Read to the end, and return what came."""
    data = b""
    async with asyncio.timeout(30):
        with contextlib.suppress(OSError):
            while chunk := await reader.read(2**20):
                data += chunk
    return data


async def fill(writer):
    """Write until the other end has taken nothing for a second, and return how many bytes that took."""
    sent = 0
    with contextlib.suppress(TimeoutError):
        while sent < 2**28:
            writer.write(bytes(2**20))
            sent += 2**20
            async with asyncio.timeout(1):
                await writer.drain()
    return sent


@EITHER
async def test_a_stream_needs_no_turn_of_the_main_loop_and_waits_for_a_slow_reader(port, path):
    near, far = await port.open(path)
    blocked, go_on = threading.Event(), threading.Event()
    port.main_loop.call_soon_threadsafe(lambda: (blocked.set(), go_on.wait()))
    try:
        await asyncio.to_thread(blocked.wait)
        for source, sink in [(far, near), (near, far)][: 2 if path == EXEC else 1]:
            sent = await fill(source.writer)
            assert sent < 2**26  # What the sockets and the target's API server hold.
            async with asyncio.timeout(60):
                await sink.reader.readexactly(sent)
    finally:
        go_on.set()


async def test_what_one_side_sent_before_it_closed_arrives(port, monkeypatch):
    monkeypatch.setattr(splice, "_LINGER_SECONDS", 1)
    data = random.randbytes(3 * 2**20)
    for near_sends in (True, False):
        source, sink = (await port.open())[:: 1 if near_sends else -1]
        source.writer.write(data)
        source.writer.close()
        assert await ends(sink.reader) == data


@EITHER
async def test_a_namespace_gets_only_its_share_of_streams_and_a_closed_one_is_freed(port, path, monkeypatch):
    monkeypatch.setattr(slots, "MOST_STREAMS", 4)
    (near, far), _ = await port.open(path), await port.open(path)
    refused = await port.call(path)
    assert refused.status == 400 and b"namespace a has 2 open" in await refused.reader.read(500)
    near.writer.transport.abort()
    await ends(far.reader)

    async def is_served():
        return (await port.call(path)).status != 400

    await eventually(is_served)
    await port.open(path, "b")


@pytest.mark.parametrize("limit", ["IDLE_SECONDS", "OUTAGE_SECONDS"])
async def test_a_stream_ends_when_it_is_idle_or_its_cluster_is_out_of_reach(port, limit, monkeypatch):
    streams = [await port.open(path) for path in (EXEC, LOGS)]
    monkeypatch.setattr(relay, limit, 0.5)
    port.remote.usable = limit == "IDLE_SECONDS"
    for near, far in streams:
        assert await ends(near.reader) == b""  # Not even the last chunk of a log, which would say that it is whole.
        await ends(far.reader)


async def test_only_an_admitted_caller_keeps_its_connection(port, west, monkeypatch):
    await west.plane.kubectl("create", "clusterrole", "node-readers", "--verb=get", "--resource=nodes/proxy")
    await west.plane.kubectl("create", "clusterrolebinding", "readers", "--clusterrole=node-readers", "--user=reader")

    async def may_read():
        return (await port.call(LOGS, user="reader", groups=())).status == 200

    await eventually(may_read)
    await port.far.raw_calls.get()
    monkeypatch.setattr(server, "ADMISSION_SECONDS", 3)
    near, far = await port.open()
    refused, (silent, _) = await port.call(user="reader", groups=()), await port.connect()
    assert refused.status == 403 and b"may not create nodes/proxy" in await ends(refused.reader)
    await ends(silent)
    far.writer.write(b"still open\n")
    assert await near.reader.readline() == b"still open\n"


async def test_a_stream_uses_the_kubeconfigs_proxy_server_name_and_plugin_and_no_header_of_the_user(port, east):
    tunnels = []

    async def pipe(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while data := await reader.read(2**16):
                writer.write(data)

    async def tunnel(reader, writer):
        tunnels.append((await reader.readuntil(b"\r\n\r\n")).split()[1])
        answers, questions = await asyncio.open_connection(LOOPBACK, east.client.credentials.server.split(":")[-1])
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await tasks.together(pipe(reader, questions), pipe(answers, writer))

    with contextlib.closing(await asyncio.start_server(tunnel, LOOPBACK, 0)) as proxy:
        config = yaml.safe_load(east.kubeconfig(f"https://{LOOPBACK[:-1]}2:1"))  # Not a name in its certificate.
        url = f"http://{LOOPBACK}:{proxy.sockets[0].getsockname()[1]}"
        config["clusters"][0]["cluster"] |= {"proxy-url": url, "tls-server-name": "localhost"}
        script = f"""print('{{"kind": "ExecCredential", "status": {{"token": "{east.token}"}}}}')"""
        plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", script]}
        config["users"][0]["user"] = {"exec": plugin}
        port.remote.client.credentials = kubeconfig.read(yaml.safe_dump(config).encode(), [sys.executable])

        near, far = await port.open(headers="Impersonate-User: admin\r\nCookie: private\r\n")
        near.writer.write(b"through\n")
        assert await far.reader.readline() == b"through\n"
        assert tunnels == [b"127.0.0.2:1"] and "private" not in far.headers
