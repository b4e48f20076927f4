"""A real kubectl that is kept running: on pipes, on a terminal, or to forward ports."""

import asyncio
import contextlib
import os
import pty
import re
import signal
import termios
from asyncio.subprocess import PIPE

from podgate.sandbox import processes
from podgate.sandbox.waiting import eventually

TRANSPORTS = {
    name: {"KUBECTL_REMOTE_COMMAND_WEBSOCKETS": on, "KUBECTL_PORT_FORWARD_WEBSOCKETS": on}
    for name, on in (("websocket", "true"), ("spdy", "false"))
}
"""The environment that has kubectl speak each to the API server."""


class Kubectl:
    def __init__(self, *command):
        self._command = command

    async def __call__(self, *arguments, stdin=None, env=None):
        return await processes.run([*self._command, *arguments], stdin=stdin, env=env)

    async def output(self, *arguments, **options):
        result = await self(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    async def error(self, *arguments, **options):
        result = await self(*arguments, **options)
        assert result.returncode, result.stdout
        return result.stderr

    @contextlib.asynccontextmanager
    async def running(self, *arguments, **pipes):
        child = await asyncio.create_subprocess_exec(
            *self._command,
            *arguments,
            **({"stdin": PIPE, "stdout": PIPE} | pipes),
            preexec_fn=processes.die_with_parent(),
        )
        try:
            yield child
        finally:
            with contextlib.suppress(ProcessLookupError):
                child.kill()
            await child.communicate()

    @contextlib.asynccontextmanager
    async def forwarding(self, pod, *ports):
        """Yield the local port for each of the pod's."""
        async with self.running("port-forward", "--address=127.0.0.1", pod, *(f":{port}" for port in ports)) as child:
            lines = [(await child.stdout.readline()).decode() for _ in ports]
            local = {int(far): int(near) for near, far in re.findall(r":(\d+) -> (\d+)", "".join(lines))}
            yield [local[port] for port in ports]

    @contextlib.asynccontextmanager
    async def on_terminal(self, *arguments, rows, columns):
        ours, theirs = pty.openpty()
        try:
            termios.tcsetwinsize(ours, (rows, columns))
            os.set_blocking(ours, False)
            async with self.running(*arguments, stdin=theirs, stdout=theirs, stderr=theirs) as child:
                yield Terminal(child, ours)
        finally:
            os.close(ours)
            os.close(theirs)


class Terminal:
    def __init__(self, child, descriptor):
        self.child = child
        self._descriptor = descriptor
        self._screen = ""

    def type(self, text):
        os.write(self._descriptor, text.encode())

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._descriptor, (rows, columns))
        self.child.send_signal(signal.SIGWINCH)

    async def shows(self, text):
        async def check():
            with contextlib.suppress(BlockingIOError):
                self._screen += os.read(self._descriptor, 2**16).decode()
            assert text in self._screen, self._screen
            return True

        await eventually(check)
