"""Reads the values of `podgate join`'s flags. The API server checks the label keys and values themselves."""

import re
from collections.abc import Sequence
from typing import TypeVar, get_args
from urllib.parse import urlsplit

import click

from podgate.api.cluster import ExposedType, Followed
from podgate.api.raw import Json

_Choice = TypeVar("_Choice", bound=str)

_KEY = r"(?P<key>[\w./-]+)"
_EQUALITY = re.compile(rf"{_KEY}\s*(?P<operator>==?|!=)\s*(?P<values>[\w.-]*)")
_MEMBERSHIP = re.compile(rf"{_KEY}\s+(?P<operator>in|notin)\s*\((?P<values>[\w.,\s-]+)\)")
_EXISTENCE = re.compile(rf"(?P<negated>!)?\s*{_KEY}")
_NAMESPACE = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
_ACCOUNT = r"[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?"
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


def follow(values: Sequence[str]) -> list[Followed]:
    return _choices("--follow", values, get_args(Followed))


def service_types(values: Sequence[str]) -> list[ExposedType]:
    return _choices("--allow-service-type", values, get_args(ExposedType))


def target_namespaces(values: Sequence[str]) -> tuple[str, ...]:
    for name in values:
        if not re.fullmatch(_NAMESPACE, name):
            raise click.ClickException(f"--target-namespace {name!r} is not a namespace's name; give the flag for each")
    return tuple(dict.fromkeys(values))


def namespace_map(pairs: Sequence[str]) -> dict[str, str]:
    return _mapping("--map-namespace", pairs, f"{_NAMESPACE}={_NAMESPACE}", "HERE=THERE, as in shop=shop-eu")


def service_account_map(pairs: Sequence[str]) -> dict[str, str]:
    form = "NAMESPACE/HERE=THERE, as in shop/api=api-eu"
    return _mapping("--map-service-account", pairs, f"{_NAMESPACE}/{_ACCOUNT}={_ACCOUNT}", form)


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


def _choices(flag: str, values: Sequence[str], known: Sequence[_Choice]) -> list[_Choice]:
    """Read a flag that may be repeated, or list its values with commas, in any case."""
    given = [part.strip() for value in values for part in value.split(",")]
    for word in given:
        if word.lower() not in map(str.lower, known):
            raise click.ClickException(f"{flag} {word!r}: choose from {', '.join(known)}")
    return [choice for choice in known if choice.lower() in map(str.lower, given)]


def _mapping(flag: str, pairs: Sequence[str], pattern: str, form: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for pair in pairs:
        if not re.fullmatch(pattern, pair):
            raise click.ClickException(f"{flag} {pair!r}: write two Kubernetes names as {form}")
        here, there = pair.split("=")
        if found.setdefault(here, there) != there:
            raise click.ClickException(f"{flag} maps {here} to both {found[here]} and {there}; choose one")
    return found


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
