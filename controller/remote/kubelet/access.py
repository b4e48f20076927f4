"""Authentication and authorization for a virtual node, as in a kubelet: a client certificate, then an access review."""

import asyncio
import logging
import ssl
import time
from typing import Any, NamedTuple

from podgate.api.raw import dig
from podgate.certs.serving import Certificates
from podgate.kube import errors, resources
from podgate.kube.client import Client

log = logging.getLogger(__name__)

_CLIENT_CA = "extension-apiserver-authentication"
_REFRESH_SECONDS = 30
_RETRY_SECONDS = 2
_ALLOWED_SECONDS = 10


class Caller(NamedTuple):
    user: str
    groups: list[str]


def caller(certificate: dict[str, Any] | None) -> Caller | None:
    """Return the user and groups of a verified client certificate, as the ssl module gives it."""
    subject = [pair for part in (certificate or {}).get("subject", ()) for pair in part]
    user = dict(subject).get("commonName")
    groups = [value for key, value in subject if key == "organizationName"]
    return Caller(user, [*groups, "system:authenticated"]) if user else None


class Access:
    def __init__(self, client: Client, certificates: Certificates) -> None:
        self._client = client
        self._certificates = certificates
        self._context: ssl.SSLContext | None = None
        self._fresh_until = 0.0
        self._refreshing = asyncio.Lock()
        self._allowed_until: dict[tuple[str | None, ...], float] = {}

    async def tls(self) -> ssl.SSLContext | None:
        """The context for a new connection, or None while the cluster's client CA is not known."""
        async with self._refreshing:
            if time.monotonic() >= self._fresh_until:
                try:
                    self._context = await self._new_context()
                except (errors.KubeError, ssl.SSLError) as error:
                    log.warning("cannot set up TLS for the virtual nodes' kubelet port: %s", error)
                self._fresh_until = time.monotonic() + (_REFRESH_SECONDS if self._context else _RETRY_SECONDS)
        return self._context

    async def allows(self, who: Caller, verb: str, node: str | None) -> bool:
        """Whether the caller may use that node's proxy or, with no node, every node's.

        A yes is remembered for a while, as in a kubelet, so a flood of streams is no flood of writes by our account.
        """
        key, now = (verb, node, who.user, *who.groups), time.monotonic()
        if now < self._allowed_until.get(key, 0):
            return True
        right = {"verb": verb, "version": "v1", "resource": "nodes", "subresource": "proxy", "name": node}
        question = {"user": who.user, "groups": who.groups, "resourceAttributes": right}
        review = await self._client.create(resources.ACCESS_REVIEWS, {"spec": question})
        if not review["status"]["allowed"]:
            return False
        self._allowed_until = {each: until for each, until in self._allowed_until.items() if now < until}
        self._allowed_until[key] = now + _ALLOWED_SECONDS
        return True

    async def _new_context(self) -> ssl.SSLContext:
        published = await self._client.get(resources.CONFIG_MAPS, _CLIENT_CA, "kube-system")
        authority = dig(published, "data", "client-ca-file")
        if not authority:
            raise errors.ConfigError(f"ConfigMap kube-system/{_CLIENT_CA} has no client-ca-file")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_verify_locations(cadata=authority)
        context.verify_mode = ssl.CERT_OPTIONAL  # A caller with none is told so in HTTP.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # A cluster's CA may be an intermediate one.
        self._certificates.load_into(context)
        return context
