"""One admitted call: ask the target's API server for the same, and pass the bytes on until either side is done.

The API server shows a kubelet's error text to the user only with the status 400 or 500, so our messages use those.
"""

import asyncio
import contextlib
import socket
import time
from typing import Any, NamedTuple, cast

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from podgate.controller.remote.clusters.remote_cluster import RemoteCluster
from podgate.controller.remote.kubelet import calls, splice
from podgate.controller.remote.kubelet.exit_status import ExitStatus
from podgate.controller.remote.kubelet.slots import Turns
from podgate.kube import errors, tasks
from podgate.kube.client import Client
from podgate.kube.credentials import Credentials

ANSWER_SECONDS = 30
IDLE_SECONDS = 4 * 3600
"""As a kubelet's streamingConnectionIdleTimeout."""
OUTAGE_SECONDS = 30
"""For how long a stream stays open while its cluster is not connected."""
_CHECK_SECONDS = 1
_BUFFER = 2**16
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}


class Destination(NamedTuple):
    remote: RemoteCluster
    """It belongs to the main loop. Only its `name` and `usable` are read here."""
    credentials: Credentials
    namespace: str
    pod: str


class Relay:
    def __init__(self, request: web.Request, route: calls.Route, destination: Destination, turns: Turns) -> None:
        self._request = request
        self._route = route
        self._destination = destination
        self._turns = turns
        self._response = web.StreamResponse()
        self._moved_at = time.monotonic()
        self._is_whole = False
        """Whether one side ended the stream, and all that it sent was passed on."""

    async def run(self) -> web.StreamResponse:
        try:
            await tasks.race(self._relay(), self._until_stale())
        except (errors.KubeError, TimeoutError) as error:
            if not self._response.prepared:
                remote, _, namespace, pod = self._destination
                raise refusal(remote.name, self._route, error, f"{namespace}/{pod}") from error
        finally:
            if self._response.prepared and (self._route.upgrades or not self._is_whole):
                abort(self._request.transport)  # A clean end would pass for the end of the log.
        if not self._response.prepared:
            raise refusal(self._destination.remote.name, self._route, TimeoutError())
        return self._response

    async def _relay(self) -> None:
        request, route, (_, credentials, namespace, pod) = self._request, self._route, self._destination
        container = request.match_info.get("container")
        path = calls.target_path(route, namespace, pod, container, request.rel_url.raw_query_string)
        headers = CIMultiDict(calls.handshake(request.headers.items())) if route.upgrades else None
        async with (
            asyncio.timeout(ANSWER_SECONDS) as deadline,
            Client(credentials) as client,
            client.stream(request.method, path, headers=headers, timeout=aiohttp.ClientTimeout()) as source,
        ):
            deadline.reschedule(None)
            transport = source.connection.transport if source.connection else None
            _tune(transport)
            _tune(request.transport)
            try:
                await (self._upgrade(source) if route.upgrades else self._send_log(source))
            finally:
                if not self._is_whole:
                    abort(transport)  # A close would wait for a peer that may be gone, and keep its buffers.

    async def _send_log(self, source: aiohttp.ClientResponse) -> None:
        self._response.content_type = "text/plain"
        await self._response.prepare(self._request)
        async for chunk in source.content.iter_chunked(_BUFFER):
            await self._response.write(chunk)
            await self._pace()
        await self._response.write_eof()
        self._is_whole = True

    async def _upgrade(self, source: aiohttp.ClientResponse) -> None:
        if source.status != 101:
            raise errors.Unreachable("it did not upgrade the connection; does a proxy in front of it allow upgrades?")
        if source.connection is None or source.connection.protocol is None:
            raise errors.Unreachable("it closed the connection")
        target, caller = splice.End(source.connection.protocol), splice.End(self._request.protocol)
        self._response.set_status(101)
        self._response.headers.extend(calls.handshake(source.headers.items()))
        await self._response.prepare(self._request)
        await splice.splice(caller, target, ExitStatus(source.headers), self._pace)
        self._is_whole = True

    async def _pace(self) -> None:
        self._moved_at = time.monotonic()
        await self._turns.wait()

    async def _until_stale(self) -> None:
        """Return once the stream has been idle, or has lacked its caller or its cluster, for too long."""
        connected_at = time.monotonic()
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            now = time.monotonic()
            if self._request.transport is None:
                if self._response.status != 101:  # Only an upgraded connection may have input left to pass on.
                    return
            elif self._destination.remote.usable:
                connected_at = now
            if now - connected_at > OUTAGE_SECONDS or now - self._moved_at > IDLE_SECONDS:
                return


def refusal(cluster: str, route: calls.Route, error: Exception, delegate: str = "") -> web.HTTPException:
    """Tell the user why the target did not open a stream."""
    if not isinstance(error, errors.ApiError) or error.status >= 500:
        return web.HTTPInternalServerError(text=f"{cluster}: {str(error) or 'it did not answer'}")
    if route.upgrades and error.reason == "Forbidden" and not errors.is_admission_denial(error):
        return web.HTTPBadRequest(
            text=f"cluster {cluster} has not granted podgate pods/{route.subresource}; "
            f"use its pod {delegate} there, or "
            "an admin can run `podgate join --allow-exec`, with --keep so that it takes nothing away"
        )
    return web.HTTPBadRequest(text=f"{cluster}: {error}")


def abort(transport: asyncio.Transport | None) -> None:
    if transport and not transport.is_closing():
        transport.abort()


def _tune(transport: asyncio.Transport | None) -> None:
    """Shrink a TLS connection's buffers, and have the kernel notice a peer that vanishes during a silent stream."""
    if transport and not transport.is_closing() and (connection := transport.get_extra_info("socket")):
        transport.set_write_buffer_limits(_BUFFER)
        cast(Any, transport).set_read_buffer_limits(_BUFFER)
        with contextlib.suppress(OSError, AttributeError):  # Not every system has these options.
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in _KEEPALIVE.items():
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
