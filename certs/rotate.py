"""Keeps the Secret, the published caBundle and the certificate being served in step.

Every controller replica runs this, and none leads: each takes the step that is due, and the API server picks the
winner. The webhook may not write, so it follows the Secret.
"""

import logging
import math
import time
from collections.abc import Sequence

from podgate.api import names
from podgate.api.raw import Json
from podgate.certs import issue, renewal, serving, store
from podgate.kube import resources
from podgate.kube.client import Client

log = logging.getLogger(__name__)

SERVICE_HOSTS = tuple(
    host + domain for host in (serving.WEBHOOK_HOST, serving.CONTROLLER_HOST) for domain in ("", ".cluster.local")
)


class Rotation(serving.Certificates):
    def __init__(self, client: Client, hosts: Sequence[str] = (), lifetimes: renewal.Lifetimes | None = None) -> None:
        super().__init__(client, names.TLS_SECRET)
        self._hosts = frozenset(issue.canonical_host(host) for host in (*SERVICE_HOSTS, *hosts))
        self._lifetimes = lifetimes or renewal.Lifetimes()
        self._held: renewal.Material | None = None
        self._served: issue.KeyPair | None = None
        self._published_at = math.inf

    @property
    def ca_bundle(self) -> bytes:
        return self._held.bundle if self._held else b""

    async def _reconcile(self, configurations: dict[resources.Resource, Json]) -> float:
        # The Secret is read afresh, and after the configurations, so it is at least as new as the bundle in them:
        # a slow replica cannot publish an old bundle over a newer one.
        held = await self._update_secret(list(configurations.values()))
        try:
            for resource, body in configurations.items():
                if not store.carries(body, held.bundle):
                    self._published_at = math.inf
                    await store.publish(self._client, resource, body, held.bundle)
            self._published_at = min(self._published_at, time.time())
        finally:  # A renewed certificate must be served even while the bundle cannot be published.
            switch_time = self._serve(held)
        if self._served and self._hosts <= self._served.hosts:
            self.ready.set()
        return min(switch_time, renewal.next_step(held, self._hosts, self._published_at, self._lifetimes))

    async def _update_secret(self, configurations: list[Json]) -> renewal.Material:
        secret = await self._client.find(resources.SECRETS, names.TLS_SECRET, names.NAMESPACE)
        stored, now = store.decode(secret), time.time()
        if stored:
            self._hold(stored)
        # A Secret that is missing or damaged gets back what it last held, so that nothing else need change.
        if self._held:
            wanted = renewal.advance(self._held, self._hosts, now, self._published_at, self._lifetimes)
        else:
            wanted = renewal.first(self._hosts, store.published(configurations), now, self._lifetimes)
        if wanted != stored:
            await store.save(self._client, wanted, secret)
            log.info("wrote the certificates to Secret %s/%s", names.NAMESPACE, names.TLS_SECRET)
            self._hold(wanted)
        return wanted

    def _hold(self, material: renewal.Material) -> None:
        if material.bundle != self.ca_bundle:
            self._published_at = math.inf
        self._held = material

    def _serve(self, held: renewal.Material) -> float:
        """Load the Secret's certificate, or return the time at which it will be safe to."""
        if held.serving != self._served:
            switch_time = renewal.switch_time(self._served, held, self._published_at, self._lifetimes)
            if time.time() < switch_time:
                return switch_time
            self._present(held.serving.certificate_pem + held.serving.key_pem, held.serving.not_after)
            self._served = held.serving
        return math.inf
