"""The virtual nodes' kubelet port. The API server asks it for a pod's logs, exec, attach or port-forward.

Connections are served on a `SideLoop`. The main loop only says who may call and where the delegate is.
"""

import asyncio
import contextlib
import dataclasses
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

from aiohttp import web

from podgate.api import names
from podgate.api.raw import Json
from podgate.certs.serving import Certificates
from podgate.controller.remote.clusters.remote_cluster import RemoteCluster
from podgate.controller.remote.kubelet import access, calls, exit_status, relay, slots
from podgate.controller.remote.kubelet.side_loop import SideLoop
from podgate.kube import errors, tasks
from podgate.kube.client import Client
from podgate.kube.login import Credential, Login

log = logging.getLogger(__name__)

Locate = Callable[[str, str], tuple[RemoteCluster, Json] | None]
"""Finds the remote cluster and the delegate of the pod with this namespace and name."""

ADMISSION_SECONDS = 30
"""For how long a connection stays open until one of its calls is admitted."""
_HANDSHAKE_SECONDS = 10
_LONGEST_LINE = 2**20  # A command travels in the URL, and this is Go's limit.
_SOCKET_BUFFER = 2**18  # The API server is near. The kernel's own choice would be megabytes for each stalled stream.


class KubeletServer:
    def __init__(
        self, client: Client, certificates: Certificates, locate: Locate, is_needed: Callable[[], bool]
    ) -> None:
        """While `is_needed` is false, every connection is closed at once.

        An install with no remote cluster lacks the RBAC rights to check a caller.
        """
        self._is_needed = is_needed
        self._access = access.Access(client, certificates)
        self._locate = locate
        self._slots = slots.Slots()
        self._unadmitted: set[asyncio.BaseProtocol] = set()
        self._answering: set[asyncio.Task[Any]] = set()

    @contextlib.asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[int]:
        """Serve for the length of a block, and yield the port, which is a free one if `port` is 0."""
        with listen(host, port) as listener:
            async with tasks.background(self.serve(listener)):
                yield listener.getsockname()[1]

    async def serve(self, listener: socket.socket) -> None:
        """Serve until cancelled, which ends every stream."""
        side = SideLoop()
        await side.run(partial(self._serve, side, listener))

    # On the side loop.

    async def _serve(self, side: SideLoop, listener: socket.socket) -> None:
        application = web.Application()
        for route in calls.ROUTES:
            for method in ("GET", "POST") if route.upgrades else ("GET",):
                application.router.add_route(method, route.pattern, partial(self._answer, side, route))
        # No handler_cancellation: what a caller sent before it closed has still to be passed on.
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1, max_line_size=_LONGEST_LINE)
        await runner.setup()
        assert runner.server
        try:
            await self._accept(side, listener, runner.server)
        finally:
            await tasks.cancel(*self._answering)
            for connection in runner.server.connections:
                relay.abort(connection.transport)
            await runner.cleanup()

    async def _accept(self, side: SideLoop, listener: socket.socket, server: web.Server) -> None:
        """Accept connections in place of aiohttp's own loop, whose TLS settings must be known at the start and are
        fixed.
        """
        async with asyncio.TaskGroup() as newcomers:
            while True:
                try:
                    connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError as error:
                    log.warning("cannot accept a call to a virtual node: %s", error)
                    await asyncio.sleep(1)
                else:
                    newcomers.create_task(self._take_call(side, connection, server))

    async def _take_call(self, side: SideLoop, connection: socket.socket, server: web.Server) -> None:
        loop = asyncio.get_running_loop()
        try:
            with connection:  # Closes it unless it was handed on.
                if not (tls := await side.on_main(self._tls())):
                    return
                protocol = server()
                self._unadmitted.add(protocol)
                loop.call_later(ADMISSION_SECONDS, self._hang_up, protocol)
                await loop.connect_accepted_socket(
                    lambda: protocol,
                    socket.socket(fileno=connection.detach()),
                    ssl=tls,
                    ssl_handshake_timeout=_HANDSHAKE_SECONDS,
                )
        except OSError as error:
            log.debug("a call to a virtual node failed its TLS handshake: %s", error)
        except Exception:  # One caller must not stop the others.
            log.exception("cannot take a call to a virtual node")

    def _hang_up(self, protocol: web.RequestHandler) -> None:
        if protocol in self._unadmitted:
            self._unadmitted.remove(protocol)
            relay.abort(protocol.transport)

    async def _answer(self, side: SideLoop, route: calls.Route, request: web.Request) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task
        self._answering.add(task)
        try:
            return await self._stream(side, route, request)
        except web.HTTPError as error:
            if not route.upgrades:
                raise
            # The client first tries to read the body as a Status in YAML, and "east: ..." would pass for an empty one.
            return web.json_response(exit_status.failure(error.status, error.text or ""), status=error.status)
        finally:
            self._answering.remove(task)

    async def _stream(self, side: SideLoop, route: calls.Route, request: web.Request) -> web.StreamResponse:
        who = access.caller(request.get_extra_info("peercert"))
        if who is None:
            raise web.HTTPUnauthorized(text="Unauthorized: show a client certificate of this cluster")
        namespace = request.match_info["namespace"]
        destination = await side.on_main(self._admit(who, route, namespace, request.match_info["pod"]))
        self._unadmitted.discard(request.protocol)
        if route.upgrades and "Upgrade" not in request.headers:
            raise web.HTTPBadRequest(text=f"{route.subresource} needs an upgrade to SPDY or to a WebSocket")
        try:
            with self._slots.take(namespace) as turns:
                return await relay.Relay(request, route, destination, turns).run()
        except slots.TooManyStreams as error:
            raise web.HTTPBadRequest(text=str(error)) from None

    # On the main loop.

    async def _tls(self) -> ssl.SSLContext | None:
        return await self._access.tls() if self._is_needed() else None

    async def _admit(self, who: access.Caller, route: calls.Route, namespace: str, pod: str) -> relay.Destination:
        """Find the pod that a call is about. A caller who is refused does not learn whether there is one."""
        found = self._locate(namespace, pod)
        verb = "create" if route.upgrades else "get"  # A WebSocket opens with GET, but runs a command all the same.
        try:
            allowed = await self._access.allows(who, verb, names.virtual_node(found[0].name) if found else None)
        except errors.KubeError as error:
            log.warning("cannot review a call to a virtual node: %s", error)
            raise web.HTTPInternalServerError(text="podgate cannot check the caller's rights; try again") from error
        if not allowed:
            raise web.HTTPForbidden(text=f"Forbidden: {who.user!r} may not {verb} nodes/proxy")
        if found is None:
            raise web.HTTPBadRequest(
                text="this pod has no delegate in a remote cluster at present; see `kubectl describe pod`"
            )
        remote, metadata = found[0], found[1]["metadata"]
        if not remote.usable:
            raise web.HTTPInternalServerError(text=f"{remote.name}: {remote.problem or 'podgate is still connecting'}")
        try:
            credentials = remote.client.credentials
            credential = await credentials.login.credential()
        except errors.KubeError as error:
            raise relay.refusal(remote.name, route, error) from error

        async def fetched() -> Credential:
            return credential

        # A Login belongs to one loop, so the stream gets its own, with what the cluster's client has fetched.
        credentials = dataclasses.replace(credentials, fetch_authorization=Login(fetched))
        return relay.Destination(remote, credentials, metadata["namespace"], metadata["name"])


def listen(host: str, port: int) -> socket.socket:
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setblocking(False)
    for option in (socket.SO_RCVBUF, socket.SO_SNDBUF):
        listener.setsockopt(socket.SOL_SOCKET, option, _SOCKET_BUFFER)
    return listener
