"""The options --port and --logs-port, which the serving commands and `podgate manifests` share."""

from collections.abc import Callable

import click

from podgate import manifests

_Command = Callable[..., None]

port = click.option(
    "--port",
    metavar="PORT",
    type=click.IntRange(1, 65534),
    default=manifests.PORT,
    show_default=True,
    is_eager=True,  # Read first, since --logs-port is checked against it.
    help="The HTTPS port. The next one serves /metrics, /healthz and /readyz.",
)


def logs_port(*, lowest: int, default: int | None, default_help: str) -> Callable[[_Command], _Command]:
    return click.option(
        "--logs-port",
        metavar="PORT",
        type=click.IntRange(lowest, 65535),
        default=default,
        callback=_check_unused,
        help=f"Where the API server reaches remote pods, for logs, exec and port-forward. By default, {default_help}.",
    )


def _check_unused(context: click.Context, _: click.Parameter, value: int | None) -> int | None:
    https = context.params["port"]
    if value in (https, https + 1):
        raise click.BadParameter(f"--port takes {https} and {https + 1}; choose another port for the logs")
    return value
