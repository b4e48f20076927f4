"""Runs a kubeconfig's exec plugin as kubectl does.

The `kubernetes` package hides a plugin's prompts, tells it nothing of the cluster, and goes on anonymously if it fails.
"""

import asyncio
import contextlib
import json
import math
import os
import shutil
import ssl
from asyncio.subprocess import DEVNULL, PIPE
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from pydantic import AwareDatetime, Field

from podgate.api.raw import Json
from podgate.core import words
from podgate.kube import kubeconfig, tls
from podgate.kube.errors import ConfigError
from podgate.kube.login import Credential, header_value

_V1, _V1BETA1 = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"
_MODES = ("Never", "IfAvailable", "Always")


class _Status(kubeconfig.Section):
    token: str = ""
    certificate: str = Field("", alias="clientCertificateData")
    key: str = Field("", alias="clientKeyData")
    expires: AwareDatetime | None = Field(None, alias="expirationTimestamp", strict=False)


class _ExecCredential(kubeconfig.Section):
    api_version: str = Field("", alias="apiVersion")
    kind: Literal["ExecCredential", ""] = ""
    status: _Status = _Status()


def check(section: kubeconfig.Exec) -> None:
    """Refuse what kubectl refuses, even of a plugin that it would not run."""
    if not section.command:
        raise ConfigError("exec.command is missing; name the plugin there")
    if section.api_version not in (_V1, _V1BETA1):
        raise ConfigError(f"exec.apiVersion must be {_V1} or {_V1BETA1}")
    if section.interactive_mode not in _MODES and (section.interactive_mode or section.api_version == _V1):
        raise ConfigError(f"exec.interactiveMode must be one of {', '.join(_MODES)}")
    if not all(variable.name for variable in section.env):
        raise ConfigError("an item of exec.env has no name; give it one")


@dataclass
class Plugin:
    """A plugin that a user has in their own kubeconfig. It may write to their terminal, and wait for their answer."""

    command: str
    arguments: list[str] = field(repr=False)
    environment: dict[str, str] = field(repr=False)
    api_version: str
    cluster: Json | None = field(default=None, repr=False)
    """Its `spec.cluster`, if it has `provideClusterInfo`."""
    interactive_mode: str = "Never"
    install_hint: str = "install it, or correct exec.command"

    _stderr: ClassVar[int | None] = None

    @classmethod
    def of(cls, section: kubeconfig.Exec, cluster: kubeconfig.Cluster) -> "Plugin":
        hint = words.printable(" ".join(section.install_hint.split()))
        return cls(
            section.command,
            section.args,
            {variable.name: variable.value for variable in section.env},
            section.api_version,
            cluster.for_plugin() if section.provide_cluster_info else None,
            section.interactive_mode or "IfAvailable",
            hint or cls.install_hint,
        )

    async def run(self) -> Credential:
        output = await self._output()
        try:
            reply = kubeconfig.validated(_ExecCredential, kubeconfig.first_document(output))
            token = header_value(reply.status.token, "status.token")
        except ConfigError as error:
            raise self._error(f"printed no ExecCredential: {error}") from None
        self._check_version(reply.api_version)
        certificate_and_key = f"{reply.status.certificate}\n{reply.status.key}".strip()
        if certificate_and_key:
            try:
                tls.add_certificate(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), certificate_and_key)
            except ssl.SSLError:
                raise self._error("printed a clientCertificateData and clientKeyData that are not a pair") from None
        elif not token:
            raise self._error("printed no ExecCredential with status.token or a client certificate")
        expires = reply.status.expires
        return Credential(
            f"Bearer {token}" if token else None,
            certificate_and_key,
            expires.timestamp() if expires and expires.year > 1 else math.inf,  # Go prints an unset time as the year 1.
        )

    def _check_version(self, printed: str) -> None:
        if printed != self.api_version:
            raise self._error(f"did not answer with the apiVersion {self.api_version}; correct exec.apiVersion")

    async def _output(self) -> bytes:
        interactive = self.interactive_mode != "Never" and os.isatty(0)
        if self.interactive_mode == "Always" and not interactive:
            raise self._error("has interactiveMode Always, but standard input is not a terminal; run this in one")
        spec = {"interactive": interactive} | ({"cluster": self.cluster} if self.cluster else {})
        request = {"apiVersion": self.api_version, "kind": "ExecCredential", "spec": spec}
        # Looked up on our own PATH, and not on one that exec.env sets.
        if not (program := shutil.which(self.command)):
            raise self._error(f"is not found, or is not executable; {self.install_hint}")
        try:
            process = await asyncio.create_subprocess_exec(
                program,
                *self.arguments,
                env={**os.environ, **self.environment, "KUBERNETES_EXEC_INFO": json.dumps(request)},
                stdin=None if interactive else DEVNULL,
                stdout=PIPE,
                stderr=self._stderr,
            )
        except (OSError, ValueError, TypeError) as error:
            raise self._error(f"cannot be started: {error}") from None
        try:
            output, _ = await process.communicate()
        finally:
            if process.returncode is None:
                process.kill()
                with contextlib.suppress(TimeoutError):  # `wait` also waits for any child of its that holds the pipe.
                    async with asyncio.timeout(1):
                        await process.wait()
        if process.returncode:
            raise self._error(f"exited with {process.returncode}; run it by hand to see why")
        return output

    def _error(self, what: str) -> ConfigError:
        return ConfigError(f"the exec plugin {self.command} {what}")
