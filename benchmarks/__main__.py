"""`make bench`: runs the measures on one control plane and prints their figures."""

import asyncio
import json
import os
import platform
import time
from collections.abc import Sequence
from pathlib import Path

import click

from benchmarks import chart, harness, results
from benchmarks.measures import MEASURES
from podgate.api.raw import Json
from podgate.kube.errors import KubeError
from podgate.sandbox.errors import SandboxError


@click.command()
@click.argument("measures", nargs=-1, type=click.Choice(list(MEASURES)))
@click.option("--pods", type=click.IntRange(10), default=1000, show_default=True, help="Every size is a multiple.")
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True, help="Rounds of each timing.")
@click.option("--chart", "svg", type=click.Path(dir_okay=False, path_type=Path), help="Draw the ratios in this SVG.")
def main(measures: Sequence[str], pods: int, rounds: int, svg: Path | None) -> None:
    """Run the named measures, or all, and print a table and then one line of JSON.

    Rates differ from run to run, so compare only the figures of one run.
    """
    try:
        setting, found = asyncio.run(_run(measures or list(MEASURES), pods, rounds))
    except (SandboxError, KubeError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"\n{', '.join(f'{key} {value}' for key, value in setting.items())}\n\n{results.table(found)}\n")
    click.echo(json.dumps(setting | {"results": [result.to_json() for result in found]}))
    if svg:
        svg.write_text(chart.draw(found), encoding="utf-8")


async def _run(measures: Sequence[str], pods: int, rounds: int) -> tuple[Json, list[results.Result]]:
    found = []
    async with harness.start(pods, rounds) as rig:
        version = (await rig.client.request("GET", "/version"))["gitVersion"]
        for name in measures:
            click.echo(f"{time.strftime('%X')} measuring {name}", err=True)
            for result in await MEASURES[name](rig):
                click.echo(f"  {json.dumps(result.to_json())}", err=True)  # An interrupted run keeps what it found.
                found.append(result)
    return {
        "kubernetes": version,
        "python": platform.python_version(),
        "cores": os.cpu_count(),
        "rounds": rounds,
    }, found


if __name__ == "__main__":
    main()
