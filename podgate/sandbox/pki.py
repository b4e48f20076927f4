"""The keys, certificates and kubeconfigs of one sandbox, made afresh in its private directory."""

import itertools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from podgate.certs import issue
from podgate.sandbox.processes import LOOPBACK


class Files(NamedTuple):
    certificate: Path
    key: Path


class Pki:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._serials = itertools.count(1)
        self._authority = issue.new_authority("podgate-sandbox", time.time())
        self.authority = self._save(self._authority)

    def server(self, name: str) -> Files:
        """Issue a certificate for a server on the loopback address."""
        return self._save(issue.issue(self._authority, name, time.time(), hosts=(LOOPBACK, "localhost")))

    def client(self, user: str, groups: Sequence[str] = ()) -> Files:
        return self._save(issue.issue(self._authority, user, time.time(), organizations=groups, client=True))

    def kubeconfig(self, server: str, user: str, groups: Sequence[str] = ()) -> Path:
        files = self.client(user, groups)
        cluster = {"server": server, "certificate-authority": str(self.authority.certificate)}
        login = {"client-certificate": str(files.certificate), "client-key": str(files.key)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": user, "user": login}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user}}],
            "current-context": "sandbox",
        }
        return self._write(files.key.with_suffix(".kubeconfig"), yaml.safe_dump(config).encode())

    def _save(self, pair: issue.KeyPair) -> Files:
        stem = self._directory / str(next(self._serials))  # A user's name may hold anything, so it names no file.
        return Files(
            self._write(stem.with_suffix(".crt"), pair.certificate_pem),
            self._write(stem.with_suffix(".key"), pair.key_pem),
        )

    def _write(self, path: Path, content: bytes) -> Path:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        path.touch(mode=0o600)
        path.write_bytes(content)
        return path
