"""Runs each target on new examples until its time is up, or until it fails."""

import time

import click
import hypothesis

from fuzz.targets import TARGETS

_BATCH = 500


@click.command()
@click.argument("targets", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--seconds", default=60, show_default=True, help="For each target.")
def main(targets: tuple[str, ...], seconds: int) -> None:
    """Fuzz these parsers, or all of them."""
    settings = hypothesis.settings(
        max_examples=_BATCH,
        deadline=None,
        database=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    for name in targets or TARGETS:
        check, inputs = TARGETS[name]
        run_batch = settings(hypothesis.given(inputs)(check))
        tried, deadline = 0, time.monotonic() + seconds
        while time.monotonic() < deadline:
            run_batch()
            tried += _BATCH
        click.echo(f"{name}: nothing found in {tried} examples")


main()
