"""Reads the values of `podgate join`'s flags. The API server checks the label keys and values themselves."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

import click

from podgate.api.raw import Json

_KEY = r"(?P<key>[\w./-]+)"
_EQUALITY = re.compile(rf"{_KEY}\s*(?P<operator>==?|!=)\s*(?P<values>[\w.-]*)")
_MEMBERSHIP = re.compile(rf"{_KEY}\s+(?P<operator>in|notin)\s*\((?P<values>[\w.,\s-]+)\)")
_EXISTENCE = re.compile(rf"(?P<negated>!)?\s*{_KEY}")
_OUTER_COMMA = re.compile(r",(?![^(]*\))")


def labels(pairs: Sequence[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.ClickException(f"--label {pair!r} has no value; write one like region=eu")
    return dict(pair.split("=", 1) for pair in pairs)


def namespace_selector(text: str | None, allow_all: bool) -> Json | None:
    """The LabelSelector that the two --allow flags stand for. `text` is written as for `kubectl get -l`."""
    if text is None:
        return {} if allow_all else None
    if allow_all:
        raise click.ClickException("give --allow-namespaces or --allow-all-namespaces, not both")
    return {"matchExpressions": [_requirement(part.strip()) for part in _OUTER_COMMA.split(text)]}


def server(address: str) -> str:
    try:
        parts = urlsplit(address)
        valid = parts.scheme == "https" and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise click.ClickException(
            f"{address!r} is not an HTTPS address; give --server one like https://eu.example.com:6443"
        )
    return address.rstrip("/")


def _requirement(text: str) -> Json:
    if match := _EQUALITY.fullmatch(text) or _MEMBERSHIP.fullmatch(text):
        operator = "NotIn" if match["operator"] in ("!=", "notin") else "In"
        values = [value.strip() for value in match["values"].split(",")]
        return {"key": match["key"], "operator": operator, "values": values}
    if match := _EXISTENCE.fullmatch(text):
        return {"key": match["key"], "operator": "DoesNotExist" if match["negated"] else "Exists"}
    raise click.ClickException(
        f"--allow-namespaces: {text!r} is not a label selector; write one like team=a or 'team in (a,b)'"
    )
