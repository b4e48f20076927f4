"""Turn a call to a kubelet into the same call to an API server, whose routes and parameters have other names.

Only listed parameters and headers are passed on. The API server at home also sends its user's headers, `Impersonate-*`
among them, and no target may see those.
"""

from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from podgate.kube.resources import PODS

Headers = list[tuple[str, str]]


class Route(NamedTuple):
    pattern: str
    """The kubelet's path."""
    subresource: str
    parameters: dict[str, str]
    """The API server's name for each of the kubelet's."""
    upgrades: bool = True


_STDIO = {"input": "stdin", "output": "stdout", "error": "stderr", "tty": "tty"}
_LOG = ("follow", "limitBytes", "previous", "sinceSeconds", "sinceTime", "stream", "tailLines", "timestamps")
ROUTES = (
    Route("/containerLogs/{namespace}/{pod}/{container}", "log", {name: name for name in _LOG}, upgrades=False),
    Route("/exec/{namespace}/{pod}/{container}", "exec", _STDIO | {"command": "command"}),
    Route("/attach/{namespace}/{pod}/{container}", "attach", _STDIO),
    Route("/portForward/{namespace}/{pod}", "portforward", {"port": "ports"}),
)

_HANDSHAKE = (
    "upgrade",
    "x-stream-protocol-version",
    *(f"sec-websocket-{name}" for name in ("accept", "extensions", "key", "protocol", "version")),
)


def target_path(route: Route, namespace: str, pod: str, container: str | None, raw_query: str) -> str:
    """Return the encoded path and query for a delegate. Latin-1 keeps each byte of a command that is not UTF-8."""
    given = parse_qsl(raw_query, keep_blank_values=True, encoding="latin-1")
    query = [(route.parameters[key], value) for key, value in given if key in route.parameters]
    if container:
        query.append(("container", container))
    encoded = urlencode(query, encoding="latin-1", errors="replace")
    return f"{PODS.path(namespace, pod, route.subresource)}?{encoded}"


def handshake(headers: Iterable[tuple[str, str]]) -> Headers:
    """Pick the headers of an upgrade to SPDY or to a WebSocket, from its request or from its response."""
    return [("Connection", "Upgrade"), *((name, value) for name, value in headers if name.lower() in _HANDSHAKE)]
