"""Keeps the Secret, the published caBundle and the certificate being served in step.

Every replica runs this, and none leads: each takes whichever step is due, and the API server picks the winner.
"""

import asyncio
import logging
import math
import ssl
import tempfile
import time
from collections.abc import Sequence

from podgate.api import names
from podgate.api.raw import Json
from podgate.certs import issue, renewal, store
from podgate.kube import errors, informer, resources, tasks
from podgate.kube.client import Client

log = logging.getLogger(__name__)

_WEBHOOK_HOST = f"{names.WEBHOOK_SERVICE}.{names.NAMESPACE}.svc"
CONTROLLER_HOST = f"{names.CONTROLLER_SERVICE}.{names.NAMESPACE}.svc"
SERVICE_HOSTS = tuple(host + domain for host in (_WEBHOOK_HOST, CONTROLLER_HOST) for domain in ("", ".cluster.local"))

# Timers do not follow the wall clock when it is set, or while the machine sleeps.
_LONGEST_PAUSE = 3600


class Rotation:
    def __init__(self, client: Client, hosts: Sequence[str] = (), lifetimes: renewal.Lifetimes | None = None) -> None:
        self.ready = asyncio.Event()
        """Set once a certificate for all of our hosts is loaded and its authority is published."""
        self.server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        """Always the same object; new connections get the latest certificate."""
        self._client = client
        self._hosts = frozenset(issue.canonical_host(host) for host in (*SERVICE_HOSTS, *hosts))
        self._lifetimes = lifetimes or renewal.Lifetimes()
        self._held: renewal.Material | None = None
        self._served: issue.KeyPair | None = None
        self._published_at = math.inf
        self._changed = asyncio.Event()
        self._secrets = self._watch(resources.SECRETS, names.TLS_SECRET)
        self._configurations = [
            self._watch(resource, names.WEBHOOK_CONFIGURATION)
            for resource in (resources.MUTATING_WEBHOOKS, resources.VALIDATING_WEBHOOKS)
        ]

    @property
    def not_after(self) -> float | None:
        """When the certificate being served expires."""
        return self._served.not_after if self._served else None

    @property
    def ca_bundle(self) -> bytes:
        return self._held.bundle if self._held else b""

    def load_into(self, context: ssl.SSLContext) -> None:
        """Give another context the certificate that is being served now."""
        if self._served is None:
            raise errors.ConfigError("podgate has no certificate of its own yet")
        _load(context, self._served)

    async def run(self) -> None:
        await tasks.race(self._keep_up(), self._secrets.run(), *(cache.run() for cache in self._configurations))

    def _watch(self, resource: resources.Resource, name: str) -> informer.Cache:
        return informer.Cache(
            self._client,
            resource,
            lambda _: self._changed.set(),
            namespace=names.NAMESPACE,
            fields=f"metadata.name={name}",
        )

    async def _keep_up(self) -> None:
        for cache in (self._secrets, *self._configurations):
            await cache.synced.wait()
        failures = 0
        while True:
            try:
                delay = await self._reconcile() - time.time()
                failures = 0
            except errors.KubeError as error:
                lost_a_race = isinstance(error, errors.Conflict)
                log.log(logging.DEBUG if lost_a_race else logging.WARNING, "cannot update the certificates: %s", error)
                failures += 1
                delay = tasks.backoff(failures, longest=10)
            await tasks.pause(self._changed, min(delay, _LONGEST_PAUSE))

    async def _reconcile(self) -> float:
        """Take the steps that are due, and return the time of the next."""
        # The Secret is read afresh, and after the configurations, so it is at least as new as the bundle in them:
        # a slow replica cannot publish an old bundle over a newer one.
        configurations = {
            cache.resource: body for cache in self._configurations if (body := cache.get(names.WEBHOOK_CONFIGURATION))
        }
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
            _load(self.server_context, held.serving)
            self._served = held.serving
        return math.inf


def _load(context: ssl.SSLContext, pair: issue.KeyPair) -> None:
    with tempfile.NamedTemporaryFile() as file:  # The ssl module reads keys only from files.
        file.write(pair.certificate_pem + pair.key_pem)
        file.flush()
        context.load_cert_chain(file.name)
