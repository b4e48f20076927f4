"""Output for terminals. Text from the cluster is stripped of control characters, so it cannot drive a terminal."""

import json
from collections.abc import Iterable, Sequence

import click

from podgate.api.raw import Json


def line(text: str = "") -> None:
    click.echo("".join(character if character.isprintable() else " " for character in text).rstrip())


def table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        line(indent + "   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)))


def as_json(report: Json) -> None:
    click.echo(json.dumps(report, indent=2))
