"""Where an API server is and how to log in to it, from a kubeconfig or from the pod's service account."""

import os
import ssl
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from podgate.kube.errors import ConfigError

_REFRESH_SECONDS = 60


async def _anonymous() -> str | None:
    return None


@dataclass
class Credentials:
    server: str
    ca_file: str | None = None
    verify: bool = True
    client_certificate: tuple[str, str] | None = None
    """The paths of the certificate and of its key."""
    fetch_authorization: Callable[[], Awaitable[str | None]] = _anonymous
    server_name: str | None = None
    proxy: str | None = None
    namespace: str = "default"
    _authorization: str | None = field(default=None, init=False, repr=False)
    _fresh_until: float = field(default=0, init=False)

    def ssl_context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.client_certificate:
                context.load_cert_chain(*self.client_certificate)
        except OSError as error:
            raise ConfigError(
                f"cannot load the certificates for {self.server}: {error}; check the kubeconfig"
            ) from error
        # Python 3.13 turns on checks that the CAs of many clusters fail, and that kubectl does not make.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if not self.verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return context

    async def authorization(self) -> str | None:
        """Return the Authorization header, asking its source again every minute because tokens expire."""
        if time.monotonic() >= self._fresh_until:
            self._authorization = await self.fetch_authorization()
            self._fresh_until = time.monotonic() + _REFRESH_SECONDS
        return self._authorization

    def expire(self) -> None:
        self._fresh_until = 0


async def load(kubeconfig: str | None = None, context: str | None = None) -> Credentials:
    """Find credentials as kubectl does: the flag, `$KUBECONFIG`, `~/.kube/config`, then the pod's own account."""
    from kubernetes.aio.config import kube_config  # Takes most of a second, which `--help` should not pay.

    location = kubeconfig or os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
    if not any(Path(path).expanduser().exists() for path in location.split(os.pathsep) if path):
        if kubeconfig is None and "KUBERNETES_SERVICE_HOST" in os.environ:
            return _in_cluster()
        raise ConfigError(f"there is no kubeconfig at {location}; name one with --kubeconfig or $KUBECONFIG")
    try:
        merged = kube_config.KubeConfigMerger(location).config
        return await from_loader(kube_config.KubeConfigLoader(merged, context, config_base_path=None))
    except Exception as error:  # The loader raises whatever a malformed file makes it trip over.
        cause = " ".join(str(error).split())
        raise ConfigError(
            f"cannot use the kubeconfig {location}: {cause}; check it with `kubectl config view`"
        ) from error


async def from_loader(loader: Any) -> Credentials:
    """Make credentials from the `kubernetes` package's KubeConfigLoader, which runs exec plugins for us."""
    from kubernetes.aio.client import Configuration

    configuration = Configuration()
    await loader.load_and_set(configuration)

    async def fetch_authorization() -> str | None:
        await loader.load_and_set(configuration)
        return _bearer(configuration.api_key.get("BearerToken"))

    return Credentials(
        server=configuration.host.rstrip("/"),
        ca_file=configuration.ssl_ca_cert,
        verify=configuration.verify_ssl,
        client_certificate=(configuration.cert_file, configuration.key_file) if configuration.cert_file else None,
        fetch_authorization=fetch_authorization,
        server_name=configuration.tls_server_name,
        proxy=configuration.proxy,
        namespace=loader.current_context["context"].get("namespace") or "default",
    )


def _in_cluster() -> Credentials:
    from kubernetes.aio.client import Configuration
    from kubernetes.aio.config import ConfigException, load_incluster_config

    configuration = Configuration()
    try:
        load_incluster_config(configuration)
    except ConfigException as error:
        raise ConfigError(f"cannot use this pod's service account: {error} Mount its token.") from error

    async def fetch_authorization() -> str | None:
        return _bearer(await configuration.get_api_key_with_prefix("BearerToken"))

    return Credentials(configuration.host, configuration.ssl_ca_cert, fetch_authorization=fetch_authorization)


def _bearer(header: str | None) -> str | None:
    return header.strip() if header else None  # A token file often ends in a newline, which no header may hold.
