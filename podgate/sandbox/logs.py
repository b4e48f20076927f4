"""The kubelet's logs route for simulated nodes, so that `kubectl logs` has something to read."""

import asyncio
import contextlib
import ssl
import time
import uuid
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple, Self

from aiohttp import web

from podgate.core import times
from podgate.kube import resources
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.pki import Pki
from podgate.sandbox.processes import LOOPBACK


class _Log(NamedTuple):
    namespace: str
    pod: str
    container: str
    previous: bool


class _Line(NamedTuple):
    time: float
    text: str


class SimulatedLogs:
    """Serves, on loopback and for the length of an `async with` block, what `write` was given."""

    def __init__(self, plane: ControlPlane) -> None:
        self.followers = 0
        """How many callers are waiting for more lines."""
        self._plane = plane
        self._logs: defaultdict[_Log, list[_Line]] = defaultdict(list)
        self._grown = asyncio.Event()
        self._cleanup = contextlib.AsyncExitStack()

    async def __aenter__(self) -> Self:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*Pki(self._plane.directory / f"kubelet-{uuid.uuid4()}").server("kubelet"))
        application = web.Application()
        application.router.add_get("/containerLogs/{namespace}/{pod}/{container}", self._read)
        runner = web.AppRunner(application, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        self._cleanup.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, LOOPBACK, 0, ssl_context=tls).start()
        self._port = runner.addresses[0][1]
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cleanup.aclose()

    async def serve(self, node: str) -> None:
        """Have the API server come here for the logs of a node's pods."""
        status = {
            "addresses": [{"type": "InternalIP", "address": LOOPBACK}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._port}},
        }
        await self._plane.client.patch(resources.NODES, node, {"status": status}, subresource="status")

    def write(
        self, namespace: str, pod: str, container: str, text: str, *, age: float = 0, previous: bool = False
    ) -> None:
        """Add a line that was printed `age` seconds ago, by the container or by its `previous` run."""
        self._logs[_Log(namespace, pod, container, previous)].append(_Line(time.time() - age, text))
        self._grown.set()
        self._grown = asyncio.Event()

    async def _read(self, request: web.Request) -> web.StreamResponse:
        query = request.query
        log = _Log(**request.match_info, previous="previous" in query)
        lines = self._logs[log]
        if log.previous and not lines:
            raise web.HTTPBadRequest(text=f"container {log.container} has not run before")
        response = web.StreamResponse()
        await response.prepare(request)
        since, position = _since(query), max(len(lines) - int(query.get("tailLines", len(lines))), 0)
        while position < len(lines) or "follow" in query:
            if position == len(lines):
                await self._wait_for_a_line()
                continue
            line, position = lines[position], position + 1
            if line.time >= since:
                stamp = f"{times.show(line.time)} " if "timestamps" in query else ""
                await response.write(f"{stamp}{line.text}\n".encode())
        return response

    async def _wait_for_a_line(self) -> None:
        self.followers += 1
        try:
            await self._grown.wait()
        finally:
            self.followers -= 1


def _since(query: Mapping[str, str]) -> float:
    if "sinceSeconds" in query:
        return time.time() - int(query["sinceSeconds"])
    return times.parse(query["sinceTime"]) if "sinceTime" in query else 0
