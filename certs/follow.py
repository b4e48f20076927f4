"""Serves a certificate that someone else keeps in a Secret: cert-manager, or podgate's controller. It is only read.

An issuer replaces the certificate and its authority in one write. So a replica goes on serving what it has until the
new authority has been published for a while, and the old authority is dropped only when all have had time to switch.
"""

import logging
import math
import ssl
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from cryptography import x509

from podgate.api import names
from podgate.api.raw import Json
from podgate.certs import issue, renewal, serving, store
from podgate.kube.client import Client
from podgate.kube.resources import Resource

log = logging.getLogger(__name__)

_INJECTOR_PREFIX = "cert-manager.io/inject-"


@dataclass(frozen=True)
class Issued:
    chain: tuple[x509.Certificate, ...]
    authorities: tuple[x509.Certificate, ...]
    pem: bytes = field(repr=False)

    @classmethod
    def read(cls, secret: Json | None, hosts: frozenset[str], now: float) -> "Issued":
        """Raises a ValueError that says what is wrong with the Secret."""
        if secret is None:
            raise ValueError("it does not exist; see whether its Certificate is Ready")
        chain, key, bundle = (store.content(secret, name) for name in ("tls.crt", "tls.key", "ca.crt"))
        found = cls(tuple(store.certificates(chain)), tuple(store.certificates(bundle)), chain + b"\n" + key)
        try:
            serving.load(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), found.pem)
        except ssl.SSLError as error:
            raise ValueError("tls.crt and tls.key are not a sound pair; have them issued again") from error
        if not found.trusted_by(found.authorities):
            raise ValueError("ca.crt does not hold the authority of tls.crt; use an issuer that fills it in")
        if missing := hosts - issue.hosts_of(found.chain[0]):
            raise ValueError(f"tls.crt is not for {', '.join(sorted(missing))}; add that to its Certificate")
        if found.not_after <= now:
            raise ValueError("tls.crt has expired; have it issued again")
        return found

    @property
    def not_after(self) -> float:
        return self.chain[0].not_valid_after_utc.timestamp()

    def trusted_by(self, authorities: Iterable[x509.Certificate]) -> bool:
        return issue.trusted(self.chain, authorities)


class Follower(serving.Certificates):
    def __init__(
        self,
        client: Client,
        secret: str,
        hosts: Sequence[str] = (),
        settling: float = renewal.Lifetimes.settling,
        *,
        publishes: bool = True,
    ) -> None:
        """Unless it `publishes`, it writes nothing, and waits for another replica to set each caBundle."""
        super().__init__(client, secret)
        self._publishes = publishes
        self._secret = secret
        self._hosts = frozenset(map(issue.canonical_host, (serving.WEBHOOK_HOST, serving.CONTROLLER_HOST, *hosts)))
        self._settling = settling
        self._latest: Issued | None = None
        self._served: Issued | None = None
        self._authorities: list[x509.Certificate] = []
        self._trusted_at = math.inf
        """Since when every caBundle trusts the latest certificate."""
        self._drop_at = math.inf
        """When the published authorities that this replica does not need may go."""

    @property
    def ca_bundle(self) -> bytes:
        return issue.bundle(self._authorities)

    async def _reconcile(self, configurations: dict[Resource, Json]) -> float:
        await self._read_secret()
        if not (latest := self._latest):
            return math.inf
        bundles = [bundle for body in configurations.values() for bundle in store.trusted(body)]
        switch_time = self._serve(latest, bundles)
        needed = {*latest.authorities, *(self._served or latest).authorities}
        self._authorities = sorted(needed.union(*bundles), key=lambda authority: authority.serial_number)
        if not self._publishes:
            return switch_time
        ours = {resource: body for resource, body in configurations.items() if not _is_injected(body)}
        return min(switch_time, await self._publish(ours, needed))

    async def _read_secret(self) -> None:
        secret = await self._client.find(self._secrets.resource, self._secret, names.NAMESPACE)
        try:
            found = Issued.read(secret, self._hosts, time.time())
        except ValueError as error:
            problem, _, fix = str(error).partition("; ")
            if self._secret == names.TLS_SECRET and not self._publishes:
                fix = "the controller issues it, so see that one runs, with the same --tls-secret and --address"
            log.warning("cannot use Secret %s/%s: %s; %s", names.NAMESPACE, self._secret, problem, fix)
            return
        if found != self._latest:
            self._latest, self._trusted_at, self._drop_at = found, math.inf, math.inf

    def _serve(self, latest: Issued, bundles: list[list[x509.Certificate]]) -> float:
        """Load the latest certificate, or return the time at which it will be safe to."""
        now, served = time.time(), self._served
        trusted = all(map(latest.trusted_by, bundles))
        self._trusted_at = min(self._trusted_at, now) if trusted else math.inf
        if served and served != latest and (not trusted or all(map(served.trusted_by, bundles))):
            # Even under the same authority: a certificate that starts now is not yet valid by a slower clock.
            halfway = (self._trusted_at + served.not_after) / 2
            if now < (switch_time := min(self._trusted_at + self._settling, halfway, served.not_after)):
                return switch_time
        if served != latest:
            self._present(latest.pem, latest.not_after)
            self._served = latest
            log.info("serving the certificate in Secret %s/%s", names.NAMESPACE, self._secret)
        if trusted:
            self.ready.set()
        return math.inf

    async def _publish(self, configurations: dict[Resource, Json], needed: set[x509.Certificate]) -> float:
        """Add what is needed at once. Return when the rest will go, which another replica may need until then."""
        if needed.issuperset(store.published(list(configurations.values()))):
            self._drop_at = math.inf
        else:
            self._drop_at = min(self._drop_at, time.time() + 2 * self._settling)
        dropping = time.time() >= self._drop_at
        wanted = [authority for authority in self._authorities if authority in needed or not dropping]
        for resource, body in configurations.items():
            if any(set(bundle) != needed if dropping else not needed <= set(bundle) for bundle in store.trusted(body)):
                await store.publish(self._client, resource, body, issue.bundle(wanted))
        return math.inf if dropping else self._drop_at


def _is_injected(configuration: Json) -> bool:
    return any(key.startswith(_INJECTOR_PREFIX) for key in configuration["metadata"].get("annotations") or ())
