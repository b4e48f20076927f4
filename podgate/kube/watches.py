"""Reading a watch's events, and keeping watches that end at once from flooding the API server."""

import asyncio
import math
import time
from collections.abc import AsyncIterator

import aiohttp

from podgate.api.raw import Json
from podgate.core import wire
from podgate.kube import errors, tasks

AT_ONCE_SECONDS = 0.5
"""A watch that ends sooner was cut short: podgate asks for none that is shorter than a second."""
LONGEST_DELAY_SECONDS = 3


async def events(response: aiohttp.ClientResponse) -> AsyncIterator[Json]:
    # Split by hand: aiohttp's readline refuses a line as long as a large pod.
    partial = b""
    async for chunk in response.content.iter_any():
        *lines, partial = (partial + chunk).split(b"\n")
        for line in lines:
            try:
                yield wire.loads(line)
            except ValueError as error:
                raise errors.Unreachable(f"a watch sent something that is not JSON: {error}") from error


def backing_off() -> aiohttp.ClientMiddlewareType:
    """Return a middleware for kopf, which has no setting for two habits.

    It opens a watch again as soon as it ends, and it logs an error for each request that is throttled.
    """
    opened: dict[str, tuple[float, int]] = {}  # By path: when the last watch opened, and how many before it were short.

    async def patiently(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        while (response := await send(request)).status == 429 and request.method == "GET":
            response.release()
            await asyncio.sleep(errors.from_body(429, {}, "", response.headers.get("Retry-After")).retry_after)
        return response

    async def back_off(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        if "watch" not in request.url.query:
            return await patiently(request, send)
        since, cut_short = opened.get(request.url.path, (-math.inf, 0))
        cut_short = cut_short + 1 if time.monotonic() - since < AT_ONCE_SECONDS else 0
        if cut_short:
            await asyncio.sleep(tasks.backoff(cut_short, longest=LONGEST_DELAY_SECONDS))
        response = await patiently(request, send)
        opened[request.url.path] = time.monotonic(), cut_short
        return response

    return back_off
