"""`make bench`: runs the measures on one control plane and prints their figures."""

import asyncio
import inspect
import os
import platform
from collections.abc import Sequence

import click

from benchmarks import harness
from benchmarks.measures import MEASURES
from podgate.kube.errors import KubeError
from podgate.sandbox.errors import SandboxError


@click.command()
@click.argument("measures", nargs=-1, type=click.Choice(list(MEASURES)))
@click.option("--pods", type=click.IntRange(min=1), default=1000, show_default=True, help="Pods in each round.")
@click.option("--rounds", type=click.IntRange(min=1), default=3, show_default=True, help="Rounds of each timing.")
def main(measures: Sequence[str], pods: int, rounds: int) -> None:
    """Run the named measures, or all. Rates differ from run to run, so compare only the figures of one run."""
    try:
        asyncio.run(_run(measures or list(MEASURES), pods, rounds))
    except (SandboxError, KubeError) as error:
        raise click.ClickException(str(error)) from error


async def _run(measures: Sequence[str], pods: int, rounds: int) -> None:
    async with harness.start(pods, rounds) as rig:
        version = (await rig.client.request("GET", "/version"))["gitVersion"]
        click.echo(f"Kubernetes {version}, Python {platform.python_version()}, {os.cpu_count()} cores, {pods} pods")
        for name in measures:
            click.secho(f"\n{name}: {inspect.getdoc(MEASURES[name])}", bold=True)
            for figure in await MEASURES[name](rig):
                click.echo(f"  {figure.name:<36}{figure.value:>9.2f} {figure.unit:<8} {figure.note}".rstrip())


if __name__ == "__main__":
    main()
