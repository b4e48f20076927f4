"""The long-running commands: `webhook` and `controller` for the two Deployments, and `run` for both in one process."""

import asyncio
import logging
import os
import signal
import socket
import uuid
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import click
from aiohttp import web

from podgate.api import names
from podgate.certs import metrics as certificate_metrics
from podgate.certs.follow import Follower
from podgate.certs.rotate import Rotation
from podgate.cli import options
from podgate.cli.serve import install, listeners, logs
from podgate.cli.serve.linger import Linger
from podgate.controller.process.operator import Controller
from podgate.controller.remote import service as remote
from podgate.kube import resources, tasks
from podgate.kube.client import Client
from podgate.kube.lease import Lease
from podgate.webhook.server import Webhook

log = logging.getLogger(__name__)

_LOOPBACK = "127.0.0.1"
_Work = Callable[[], Coroutine[Any, Any, object]]

_port = click.option(
    "--port",
    type=click.IntRange(1, 65534),
    default=8443,
    show_default=True,
    help="The HTTPS port. The next one serves /metrics, /healthz and /readyz.",
)
_address = click.option(
    "--address",
    metavar="IP",
    help="Listen only here, and name this address in the certificate. By default, on every address.",
)
_tls_secret = click.option(
    "--tls-secret",
    metavar="NAME",
    help="Serve the certificate that cert-manager keeps in this Secret. By default, podgate issues its own.",
)
_lease = click.option(
    "--lease-seconds",
    type=click.IntRange(3),
    default=15,
    show_default=True,
    help="How long a standby waits before it takes over from a silent leader.",
)
_linger = click.option(
    "--linger-seconds",
    type=click.IntRange(0),
    default=0,
    help="After SIGTERM, go on answering for this long, and then until calls cease. By default, stop at once.",
)
_logs_port = click.option(
    "--logs-port",
    type=click.IntRange(0, 65535),
    default=0,
    help="Where the API server reads the logs of pods in remote clusters. By default, any free port.",
)
_plugins = click.option(
    "--allow-exec-plugin",
    "plugins",
    metavar="COMMAND",
    multiple=True,
    help="Let a remote cluster's kubeconfig run this command to log in. Repeat it for several.",
)


@click.command()
@click.option("--install", "installing", is_flag=True, help="First apply the manifests, less the Deployments.")
@_port
@_tls_secret
@_lease
@_logs_port
@_plugins
@logs.configured
@options.connected
async def run(
    admin: Client,
    installing: bool,
    port: int,
    tls_secret: str | None,
    lease_seconds: int,
    logs_port: int,
    plugins: tuple[str, ...],
) -> None:
    """Run the webhook and the controller here, outside the cluster.

    The API server must be able to reach this process on 127.0.0.1.
    """
    async with Client(admin.as_service_account(names.NAMESPACE, names.SERVICE_ACCOUNT)) as client:
        process = _Process(client, _LOOPBACK, port, tls_secret)
        process.add_webhook()
        controller = process.add_controller(lease_seconds, logs_port, plugins)
        process.checks.append(lambda: controller.admission_works)
        await process.serve(lambda: _prepare(admin, f"https://{_LOOPBACK}:{port}" if installing else None))


@click.command()
@_address
@_port
@_tls_secret
@_linger
@logs.configured
@options.connected
async def webhook(client: Client, address: str | None, port: int, tls_secret: str | None, linger_seconds: int) -> None:
    """Run the admission webhook, as its Deployment does."""
    process = _Process(client, address, port, tls_secret, linger_seconds)
    process.add_webhook()
    await process.serve(lambda: _prepare(client))


@click.command()
@_address
@_port
@_tls_secret
@_linger
@_lease
@_logs_port
@_plugins
@logs.configured
@options.connected
async def controller(
    client: Client,
    address: str | None,
    port: int,
    tls_secret: str | None,
    linger_seconds: int,
    lease_seconds: int,
    logs_port: int,
    plugins: tuple[str, ...],
) -> None:
    """Run the controller, as its Deployment does."""
    process = _Process(client, address, port, tls_secret, linger_seconds)
    process.add_controller(lease_seconds, logs_port, plugins)
    await process.serve(lambda: _prepare(client))


async def _prepare(client: Client, install_at: str | None = None) -> None:
    if install_at:
        await install.install(client, install_at)
    await client.items(resources.PODGATES)  # Fail now, with one clear line, if the cluster cannot be used.


class _Process:
    def __init__(
        self, client: Client, host: str | None, port: int, tls_secret: str | None, linger_seconds: int = 0
    ) -> None:
        self._client = client
        self._host = host
        self._port = port
        hosts = [host] if host else []
        self._certificates = Follower(client, tls_secret, hosts) if tls_secret else Rotation(client, hosts)
        self._stop = asyncio.Event()
        self._linger = Linger(linger_seconds)
        self._routes: list[web.RouteDef] = []
        self._gauges: list[Callable[[], Awaitable[bytes]]] = []
        self._parts: list[_Work] = [self._certificates.run]
        self.checks: list[Callable[[], bool]] = [self._certificates.ready.is_set, lambda: not self._linger.begun]

    def add_webhook(self) -> None:
        part = Webhook(self._client)
        self._routes += part.routes()
        self._parts.append(part.run)
        self.checks.append(lambda: part.ready)

    def add_controller(self, lease_seconds: int, logs_port: int, plugins: tuple[str, ...]) -> Controller:
        # Only one process can listen on a port, so a restarted one may take its predecessor's Lease at once.
        identity = os.environ.get("POD_ID") or f"{socket.gethostname()}-{uuid.getnode():x}:{self._port}"
        host = self._host or os.environ.get("POD_IP") or _LOOPBACK
        address = f"[{host}]:{self._port}" if ":" in host else f"{host}:{self._port}"
        lease = Lease(self._client.credentials, names.NAMESPACE, names.LEASE, identity, lease_seconds, address)
        part = Controller(
            self._client, self._certificates, lease, remote.Options(host, logs_port, plugins), self._catch_signals
        )
        self._routes += part.resizes.routes()
        self._gauges.append(part.metrics)
        self._parts.append(part.run)
        self.checks.append(lambda: part.ready)
        return part

    async def serve(self, prepare: _Work) -> None:
        self._catch_signals()
        await tasks.race(self._stop.wait(), self._linger.over(), self._serve(prepare))

    async def _serve(self, prepare: _Work) -> None:
        certificate_metrics.report_expiry(lambda: self._certificates.not_after)
        health = listeners.health_routes(lambda: all(check() for check in self.checks), self._gauges)
        async with (
            listeners.listening(health, self._host, self._port + 1),
            listeners.listening(
                self._routes, self._host, self._port, self._certificates.server_context, [self._linger.middleware]
            ),
        ):
            await prepare()
            log.info("listening on ports %d (HTTPS) and %d (health and metrics)", self._port, self._port + 1)
            await tasks.race(*(part() for part in self._parts))

    def _catch_signals(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGINT, self._stop.set)
        loop.add_signal_handler(signal.SIGTERM, self._linger.begin)
