"""Log in by a program that the admin has allowed, as cloud providers' kubeconfigs do."""

import asyncio
import json
import os
import re
from asyncio.subprocess import DEVNULL, PIPE
from dataclasses import dataclass, field

from podgate.kube.errors import ConfigError

_SECONDS = 10


@dataclass
class ExecPlugin:
    command: str
    arguments: list[str] = field(repr=False)
    environment: dict[str, str] = field(repr=False)
    api_version: str

    async def authorization(self) -> str:
        try:
            token = json.loads(await self._output())["status"]["token"]
        except (ValueError, KeyError, TypeError):
            token = None
        if not is_token(token):
            raise self._error("printed no ExecCredential with status.token")
        return f"Bearer {token}"

    async def _output(self) -> bytes:
        request = {"apiVersion": self.api_version, "kind": "ExecCredential", "spec": {"interactive": False}}
        environment = {**os.environ, **self.environment, "KUBERNETES_EXEC_INFO": json.dumps(request)}
        try:
            process = await asyncio.create_subprocess_exec(
                self.command, *self.arguments, env=environment, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL
            )
        except (OSError, ValueError):
            raise self._error("cannot be started; is it in the controller's image?") from None
        try:
            output, _ = await asyncio.wait_for(process.communicate(), _SECONDS)
        except TimeoutError:
            raise self._error(f"did not finish in {_SECONDS} seconds") from None
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        if process.returncode:
            raise self._error(f"exited with {process.returncode}; run it by hand to see why")
        return output

    def _error(self, what: str) -> ConfigError:
        return ConfigError(f"the exec plugin {self.command} {what}")


def is_token(value: object) -> bool:
    """Whether it can go into a header."""
    return isinstance(value, str) and bool(re.fullmatch(r"[!-~]+", value))
