"""Decides what the TLS Secret should hold, and which certificate a replica should serve.

An authority is replaced in three steps, so that the API server never meets a certificate that it does not trust:
publish the new one beside the old; once that has settled, serve a certificate from the new one; later, drop the old.
"""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

from cryptography import x509

from podgate.api import names
from podgate.certs import issue
from podgate.certs.issue import KeyPair

_RENEW_AFTER = 2 / 3


@dataclass(frozen=True)
class Lifetimes:
    """In seconds."""

    authority: float = issue.AUTHORITY_LIFETIME
    certificate: float = issue.CERTIFICATE_LIFETIME
    settling: float = 300
    """How long a change may take to reach every API server and every replica."""


@dataclass(frozen=True)
class Material:
    """What the Secret holds."""

    authority: KeyPair
    serving: KeyPair
    retired: tuple[x509.Certificate, ...] = ()
    """Earlier authorities that are still trusted, because a replica may be serving what they signed."""

    @property
    def trusted(self) -> tuple[x509.Certificate, ...]:
        return (self.authority.certificate, *self.retired)

    @property
    def bundle(self) -> bytes:
        return issue.bundle(self.trusted)

    def trusts(self, pair: KeyPair) -> bool:
        return any(pair.signed_by(authority) for authority in self.trusted)


def first(hosts: Iterable[str], published: Iterable[x509.Certificate], now: float, lifetimes: Lifetimes) -> Material:
    """Start afresh. What is `published` stays trusted for now, since other replicas may depend on it."""
    authority = _new_authority(now, lifetimes)
    return Material(authority, _new_serving(authority, hosts, now, lifetimes), tuple(published))


def advance(held: Material, hosts: frozenset[str], now: float, published_at: float, lifetimes: Lifetimes) -> Material:
    """Take the step that is due, if any. `published_at` is since when `held.bundle` is published, or infinity."""
    if now >= _renewal_time(held.authority):
        held = Material(_new_authority(now, lifetimes), held.serving, held.trusted)
        published_at = now
    if now >= _reissue_time(held, hosts, published_at, lifetimes):
        # Hosts are only ever added: replicas that want different ones would otherwise undo each other's work.
        serving = _new_serving(held.authority, hosts | held.serving.hosts, now, lifetimes)
        return dataclasses.replace(held, serving=serving)
    if now >= _drop_time(held, published_at, lifetimes):
        return dataclasses.replace(held, retired=())
    return held


def next_step(held: Material, hosts: frozenset[str], published_at: float, lifetimes: Lifetimes) -> float:
    """The earliest time at which `advance` changes anything."""
    return min(
        _renewal_time(held.authority),
        _reissue_time(held, hosts, published_at, lifetimes),
        _drop_time(held, published_at, lifetimes),
    )


def switch_time(served: KeyPair | None, held: Material, published_at: float, lifetimes: Lifetimes) -> float:
    """When a replica should give up `served` for the Secret's certificate."""
    if served is None or not held.trusts(served) or served.signed_by(held.authority.certificate):
        return 0
    return min(published_at + lifetimes.settling, served.not_after)


def _renewal_time(pair: KeyPair) -> float:
    return pair.issued_at + (pair.not_after - pair.issued_at) * _RENEW_AFTER


def _reissue_time(held: Material, hosts: frozenset[str], published_at: float, lifetimes: Lifetimes) -> float:
    if not held.serving.signed_by(held.authority.certificate):
        return switch_time(held.serving, held, published_at, lifetimes)
    return _renewal_time(held.serving) if hosts <= held.serving.hosts else 0


def _drop_time(held: Material, published_at: float, lifetimes: Lifetimes) -> float:
    if not held.retired or not held.serving.signed_by(held.authority.certificate):
        return float("inf")
    # A replica may wait one settling time before it switches, and gets another to do so.
    return max(held.serving.issued_at, published_at) + 2 * lifetimes.settling


def _new_authority(now: float, lifetimes: Lifetimes) -> KeyPair:
    return issue.new_authority(f"podgate-ca-{now:.0f}", now, lifetime=lifetimes.authority)


def _new_serving(authority: KeyPair, hosts: Iterable[str], now: float, lifetimes: Lifetimes) -> KeyPair:
    return issue.issue(authority, names.WEBHOOK_SERVICE, now, hosts=hosts, lifetime=lifetimes.certificate)
