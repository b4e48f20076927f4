"""`podgate demo`: starts a sandbox, runs the steps on it, and leaves nothing behind."""

import asyncio
import contextlib
import signal

import click

from podgate.cli.demo import steps
from podgate.cli.demo.stage import Stage
from podgate.kube.errors import KubeError
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.errors import SandboxError
from podgate.sandbox.instance import Instance
from podgate.sandbox.nodes import SimulatedNodes

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@click.command()
@click.option("--keep", is_flag=True, help="Leave the cluster up until Ctrl-C, and print the KUBECONFIG to use.")
def demo(keep: bool) -> None:
    """Show podgate at work on real local control planes."""
    try:
        status = asyncio.run(_until_signal(keep))
    except (SandboxError, KubeError) as error:
        raise click.ClickException(str(error)) from error
    raise click.exceptions.Exit(status)


async def _until_signal(keep: bool) -> int:
    """Run the demo and return its exit status. A signal is a failure only if it cuts the steps short."""
    passed = asyncio.Event()
    show = asyncio.create_task(_show(passed, keep))
    received: list[int] = []

    def stop(number: int) -> None:
        received.append(number)
        if len(received) == 1:  # A second one would interrupt the clean-up.
            show.cancel()

    for number in _STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, stop, number)
    with contextlib.suppress(asyncio.CancelledError):
        await show
    return 0 if passed.is_set() else 128 + received[0]


async def _show(passed: asyncio.Event, keep: bool) -> None:
    click.secho("Starting two control planes: etcd, API server, scheduler and controller-manager", bold=True)
    async with (
        ControlPlane() as plane,
        SimulatedNodes(plane.client) as nodes,
        ControlPlane() as remote,
        SimulatedNodes(remote.client) as remote_nodes,
    ):
        click.secho("Installing podgate in the first", bold=True)
        async with Instance(plane.kubeconfig, plane.directory) as podgate:
            stage = Stage(plane, nodes, podgate, remote, remote_nodes)
            for number, step in enumerate(steps.STEPS, start=1):
                await stage.perform(number, step)
            passed.set()
            click.secho("\nEvery step passed.", fg="green", bold=True)
            if keep:
                await stage.stay()
