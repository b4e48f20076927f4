"""The options that commands share with kubectl."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from typing import Any

import click

from podgate.kube import credentials
from podgate.kube.client import Client
from podgate.kube.login import Impersonation

output = click.option(
    "-o", "--output", type=click.Choice(["text", "json"]), default="text", help="The format of the report."
)


_Command = Callable[..., Coroutine[Any, Any, None]]


def _connected(namespace_help: str | None, command: _Command) -> Callable[..., None]:
    @click.option("--kubeconfig", metavar="FILE", help="The kubeconfig to use, in place of $KUBECONFIG.")
    @click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
    @click.option("-n", "--namespace", metavar="NAME", help=namespace_help, hidden=namespace_help is None)
    @click.option("--as", "as_user", metavar="USER", default="", help="A user to impersonate in this cluster.")
    @click.option("--as-group", metavar="GROUP", multiple=True, help="A group to impersonate. Repeatable.")
    @click.option("--as-uid", metavar="UID", default="", help="A UID to impersonate.")
    @functools.wraps(command)
    def run(
        kubeconfig: str | None,
        context: str | None,
        namespace: str | None,
        as_user: str = "",
        as_group: tuple[str, ...] = (),
        as_uid: str = "",
        **arguments: Any,
    ) -> None:
        async def connect_and_run() -> None:
            found = await credentials.load(kubeconfig, context, Impersonation(as_user, as_group, as_uid))
            found.namespace = namespace or found.namespace
            async with Client(found) as client:
                await command(client, **arguments)

        asyncio.run(connect_and_run())

    return run


def connected(command: _Command) -> Callable[..., None]:
    """Run an async command with a client as its first argument. Like kubectl for a node, it takes -n and ignores it."""
    return _connected(None, command)


def connected_to_namespace(command: _Command) -> Callable[..., None]:
    """Like `connected`, for a command that works in `client.credentials.namespace`."""
    return _connected("The namespace to work in.", command)


def connected_to_all_namespaces(command: _Command) -> Callable[..., None]:
    """Like `connected`, for a command that `given_namespace` narrows."""
    return _connected("Only this namespace. By default, all.", command)


def given_namespace() -> str | None:
    """Return -n, for a command that covers all namespaces without it."""
    namespace: str | None = click.get_current_context().params["namespace"]
    return namespace
