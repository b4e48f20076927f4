"""The streaming routes of a kubelet for a target's simulated nodes, with just enough SPDY for a real kubectl.

Commands run on this machine, and ports are those of its loopback address.
"""

import asyncio
import contextlib
import functools
import json
import os
import ssl
import struct
import uuid
import zlib
from asyncio.subprocess import PIPE
from typing import NamedTuple
from urllib.parse import parse_qs

from podgate.kube import resources, tasks
from podgate.sandbox.pki import Pki
from podgate.sandbox.processes import LOOPBACK

RAW = "raw.example.com"
"""A protocol for which the test plays the far end itself, as it does for logs."""

_SYN_STREAM, _SYN_REPLY, _PING, _FIN = 1, 2, 6, 1
_STREAM_OF = {"input": "stdin", "output": "stdout", "error": "stderr", "tty": "resize"}


class Call(NamedTuple):
    path: str
    query: dict[str, list[str]]
    headers: str
    """As they came, in lower case."""
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


class FarKubelet:
    def __init__(self, plane):
        self.calls = []
        self.raw_calls = asyncio.Queue()
        """Those that the test has to answer."""
        self.open = set()
        """The tasks that serve a connection."""
        self._plane = plane

    @contextlib.asynccontextmanager
    async def serving(self, *nodes):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*Pki(self._plane.directory / f"kubelet-{uuid.uuid4()}").server("kubelet"))
        server = await asyncio.start_server(self._serve, LOOPBACK, 0, ssl=tls, limit=2**20)
        status = {
            "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.sockets[0].getsockname()[1]}},
        }
        try:
            for node in nodes:
                await self._plane.client.patch(resources.NODES, node, {"status": status}, subresource="status")
            yield self
        finally:
            server.close()
            await tasks.cancel(*self.open)

    async def _serve(self, reader, writer):
        self.open.add(asyncio.current_task())
        try:
            with contextlib.suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                line, _, headers = (await reader.readuntil(b"\r\n\r\n")).decode().partition("\r\n")
                path, _, query = line.split()[1].partition("?")
                query = parse_qs(query, keep_blank_values=True, errors="surrogateescape")
                self.calls.append(call := Call(path, query, headers.lower(), reader, writer))
                await self._answer(call)
        finally:
            self.open.discard(asyncio.current_task())
            writer.close()

    async def _answer(self, call):
        route = call.path.split("/")[1]
        spoken = (RAW, "portforward.k8s.io", "v4.channel.k8s.io")
        protocol = next((each for each in spoken if each in call.headers), RAW)
        if route == "containerLogs":
            call.writer.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
        else:
            call.writer.write(
                b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"
                + f"X-Stream-Protocol-Version: {protocol}\r\n\r\n".encode()
            )
        if protocol == RAW:
            self.raw_calls.put_nowait(call)
            await call.writer.wait_closed()
        else:
            session = _Session(call, _dictionary(self._plane.binaries))
            await tasks.race(session.receive(), session.forward() if route == "portForward" else session.run())


@functools.cache
def _dictionary(binaries):
    """SPDY compresses its headers with a fixed dictionary, which kubectl has too."""
    program = (binaries / "kubectl").read_bytes()
    start = program.index(b"\0\0\0\x07options\0\0\0\x04head")
    return program[start : start + 1423]


class _Stream(NamedTuple):
    id: int
    headers: dict[str, str]
    chunks: asyncio.Queue


class _Session:
    def __init__(self, call, dictionary):
        self._call = call
        self._inflate, self._deflate = zlib.decompressobj(zdict=dictionary), zlib.compressobj(zdict=dictionary)
        self._streams = {}
        self._opened = asyncio.Queue()

    async def receive(self):
        while True:
            first, second = struct.unpack(">II", await self._call.reader.readexactly(8))
            body = await self._call.reader.readexactly(second & 0xFFFFFF)
            if not first >> 31:
                for chunk in [body] * bool(body) + [b""] * (second >> 24 & _FIN):
                    await self._streams[first].chunks.put(chunk)
            elif first & 0xFFFF == _SYN_STREAM:
                stream = _Stream(int.from_bytes(body[:4]), self._headers(body[10:]), asyncio.Queue(16))
                self._streams[stream.id] = stream
                no_headers = self._deflate.compress(bytes(4)) + self._deflate.flush(zlib.Z_SYNC_FLUSH)
                await self._send(0x80030000 | _SYN_REPLY, body[:4] + no_headers)
                self._opened.put_nowait(stream)
            elif first & 0xFFFF == _PING:
                await self._send(first, body)

    async def run(self):
        """Run the command; for an attach, one that copies its input. A terminal's sizes are printed."""
        query, streams = self._call.query, {}
        while len(streams) <= len(query.keys() & _STREAM_OF):
            stream = await self._opened.get()
            streams[stream.headers["streamtype"]] = stream
        environment = {"PATH": os.environ["PATH"], "CONTAINER": self._call.path.split("/")[-1]}
        child = await asyncio.create_subprocess_exec(
            *query.get("command", ["cat"]), stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment
        )
        inputs = [asyncio.create_task(self._take(streams.get("stdin"), child.stdin))]
        if "resize" in streams:
            inputs.append(asyncio.create_task(self._print_sizes(streams["resize"], streams["stdout"])))
        try:
            await tasks.together(
                self._give(child.stdout, streams.get("stdout")), self._give(child.stderr, streams.get("stderr"))
            )
            cause = {"reason": "ExitCode", "message": str(await child.wait())}
        finally:
            with contextlib.suppress(ProcessLookupError):
                child.kill()
            await tasks.cancel(*inputs)
            await child.communicate()
        failure = {"status": "Failure", "reason": "NonZeroExitCode", "details": {"causes": [cause]}}
        status = failure if child.returncode else {"status": "Success"}
        await self._send(streams["error"].id, json.dumps(status).encode(), _FIN)
        await asyncio.Event().wait()  # The caller closes.

    async def forward(self):
        async def connect(error, data):
            reader, writer = await asyncio.open_connection(LOOPBACK, int(data.headers["port"]))
            await tasks.together(self._take(data, writer), self._give(reader, data))
            await self._send(error.id, b"", _FIN)

        async with asyncio.TaskGroup() as connections:
            errors = {}
            while stream := await self._opened.get():
                if stream.headers["streamtype"] == "error":
                    errors[stream.headers["requestid"]] = stream
                else:
                    connections.create_task(connect(errors[stream.headers["requestid"]], stream))

    async def _take(self, stream, writer):
        while stream and (chunk := await stream.chunks.get()):
            with contextlib.suppress(OSError):
                writer.write(chunk)
                await writer.drain()
        writer.write_eof()

    async def _give(self, reader, stream):
        while True:
            chunk = await reader.read(2**16)
            if stream:
                await self._send(stream.id, chunk, 0 if chunk else _FIN)
            if not chunk:
                return

    async def _print_sizes(self, resize, stdout):
        while chunk := await resize.chunks.get():
            await self._send(stdout.id, chunk)

    async def _send(self, first, body, flags=0):
        self._call.writer.write(struct.pack(">II", first, flags << 24 | len(body)) + body)
        await self._call.writer.drain()

    def _headers(self, compressed):
        block, words = self._inflate.decompress(compressed)[4:], []
        while block:
            end = 4 + int.from_bytes(block[:4])
            words.append(block[4:end].decode())
            block = block[end:]
        return dict(zip(words[::2], words[1::2], strict=True))
