"""Which Kubernetes an API server runs, for the few rules that differ between versions."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable

from podgate.kube import errors
from podgate.kube.client import Client

_POLL_SECONDS = 60
_RETRY_SECONDS = 2


async def minor(client: Client) -> int | None:
    """Return 34 for Kubernetes 1.34, or for a later server that emulates it. Managed clusters write "34+"."""
    info = await client.request("GET", "/version")
    digits = re.match(r"[0-9]+", info.get("emulationMinor") or info.get("minor") or "")
    return int(digits[0]) if digits else None


async def follow(client: Client, on_read: Callable[[int | None], Awaitable[None]]) -> None:
    """Read the version again and again, since a control plane is upgraded while podgate runs."""
    while True:
        delay = _RETRY_SECONDS
        with contextlib.suppress(errors.KubeError):  # The informers report a server that does not answer.
            await on_read(await minor(client))
            delay = _POLL_SECONDS
        await asyncio.sleep(delay)
