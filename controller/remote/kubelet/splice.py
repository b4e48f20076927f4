"""Copy bytes both ways between two upgraded connections, whatever protocol they speak."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import Any, cast

from aiohttp import web
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import StreamWriter

from podgate.controller.remote.kubelet.exit_status import ExitStatus
from podgate.kube import tasks

_LINGER_SECONDS = 5
_UNKNOWN = "the command may still be running"


class End:
    """One connection after its upgrade. It stands where aiohttp would put its WebSocket parser.

    It reads nothing while a chunk waits to be passed on, so a slow reader slows the writer and nothing piles up here.
    """

    def __init__(self, protocol: web.RequestHandler | ResponseHandler) -> None:
        self._protocol = protocol
        self._chunks = asyncio.Queue[bytes]()
        self._writer = StreamWriter(protocol, asyncio.get_running_loop())
        if isinstance(protocol, ResponseHandler):
            protocol.set_parser(self, None)
        else:
            protocol.set_parser(cast(Any, self))
        if protocol.transport is None:
            self.feed_eof()

    def feed_data(self, data: bytes) -> tuple[bool, bytes]:
        if data:
            self._chunks.put_nowait(data)
            if self._protocol.transport:
                self._protocol.transport.pause_reading()
        return False, b""

    def feed_eof(self) -> None:
        self._chunks.put_nowait(b"")

    async def read(self) -> bytes:
        if self._chunks.empty() and self._protocol.transport:
            self._protocol.transport.resume_reading()
        return await self._chunks.get()

    def write_now(self, data: bytes) -> None:
        """Drop the data if the peer has closed. That is no error: what it sent before has still to be read."""
        if (transport := self._protocol.transport) and not transport.is_closing():
            transport.write(data)

    async def write(self, data: bytes) -> None:
        self.write_now(data)
        with contextlib.suppress(OSError):
            await self._writer.drain()


async def splice(caller: End, target: End, status: ExitStatus, pace: Callable[[], Awaitable[None]]) -> None:
    """Return once all that a closed caller sent is passed on, or a while after the target has closed.

    `pace` is awaited after each chunk.
    """

    async def ask() -> None:
        while data := await caller.read():
            await target.write(data)
            await pace()

    async def answer() -> None:
        while data := await target.read():
            await caller.write(status.whole_frames(data))
            await pace()
        await caller.write(status.in_its_place(f"the remote cluster closed the stream; {_UNKNOWN}"))
        # The caller closes once it has read the end. If we closed first, its next ping would reset the connection, and
        # the last of the output would be lost.
        await asyncio.sleep(_LINGER_SECONDS)

    try:
        await tasks.race(ask(), answer())
    finally:
        why = "its leader is changing, the cluster is out of reach or the stream was idle"
        caller.write_now(status.in_its_place(f"podgate closed the stream, as {why}; {_UNKNOWN}"))
