"""The long-running commands: `webhook` and `controller` for the two Deployments, and `run` for both in one process."""

import click

from podgate.api import names
from podgate.cli import options
from podgate.cli.serve import install, logs
from podgate.cli.serve.process import LOOPBACK, Process
from podgate.kube import resources
from podgate.kube.client import Client

_port = click.option(
    "--port",
    metavar="PORT",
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
    metavar="N",
    type=click.IntRange(3),
    default=15,
    show_default=True,
    help="How long a standby waits before it takes over from a silent leader.",
)
_linger = click.option(
    "--linger-seconds",
    metavar="N",
    type=click.IntRange(0),
    default=0,
    help="After SIGTERM, go on answering for this long, and then until calls cease. By default, stop at once.",
)
_logs_port = click.option(
    "--logs-port",
    metavar="PORT",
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
        process = Process(client, LOOPBACK, port, tls_secret)
        process.add_webhook()
        controller = process.add_controller(lease_seconds, logs_port, plugins)
        process.checks.append(lambda: controller.admission_works)
        await process.serve(lambda: _prepare(admin, f"https://{LOOPBACK}:{port}" if installing else None))


@click.command()
@_address
@_port
@_tls_secret
@_linger
@logs.configured
@options.connected
async def webhook(client: Client, address: str | None, port: int, tls_secret: str | None, linger_seconds: int) -> None:
    """Run the admission webhook, as its Deployment does."""
    process = Process(client, address, port, tls_secret, linger_seconds)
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
    process = Process(client, address, port, tls_secret, linger_seconds)
    process.add_controller(lease_seconds, logs_port, plugins)
    await process.serve(lambda: _prepare(client))


async def _prepare(client: Client, install_at: str | None = None) -> None:
    if install_at:
        await install.install(client, install_at)
    await client.items(resources.PODGATES)  # Fail now, with one clear line, if the cluster cannot be used.
