"""The options that commands share with kubectl."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from typing import Any

import click

from podgate.kube import credentials
from podgate.kube.client import Client

output = click.option(
    "-o", "--output", type=click.Choice(["text", "json"]), default="text", help="The format of the report."
)


def connected(command: Callable[..., Coroutine[Any, Any, None]]) -> Callable[..., None]:
    """Run an async command with a client as its first argument. `client.credentials.namespace` honours -n."""

    @click.option("--kubeconfig", metavar="FILE", help="The kubeconfig to use, in place of $KUBECONFIG.")
    @click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
    @click.option("-n", "--namespace", metavar="NAME", help="The namespace, in place of the context's.")
    @functools.wraps(command)
    def run(kubeconfig: str | None, context: str | None, namespace: str | None, **arguments: Any) -> None:
        async def connect_and_run() -> None:
            found = await credentials.load(kubeconfig, context)
            found.namespace = namespace or found.namespace
            async with Client(found) as client:
                await command(client, **arguments)

        asyncio.run(connect_and_run())

    return run


def given_namespace() -> str | None:
    """Return -n, for a command that covers all namespaces without it."""
    namespace: str | None = click.get_current_context().params["namespace"]
    return namespace
