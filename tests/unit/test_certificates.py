"""Issuing certificates, and their whole life on a clock that the test moves."""

import base64
import dataclasses
import math
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.x509 import verification
from hypothesis import given, settings
from hypothesis import strategies as st

from podgate.certs import issue, renewal, store

START = 1_800_000_000.0
HOSTS = frozenset({"podgate.test"})
LIFETIMES = renewal.Lifetimes(authority=9000, certificate=900, settling=60)


def fresh(published=()):
    return renewal.first(HOSTS, published, START, LIFETIMES)


def advance(held, after, *, hosts=HOSTS, published_at=START):
    return renewal.advance(held, hosts, START + after, published_at, LIFETIMES)


def verify(pair, authorities, now):
    policy = verification.PolicyBuilder().store(verification.Store(list(authorities)))
    verifier = policy.time(datetime.fromtimestamp(now, UTC)).build_server_verifier(x509.DNSName("podgate.test"))
    verifier.verify(pair.certificate, [])


def test_a_strict_verifier_accepts_a_certificate_from_its_authority_only():
    held = fresh()
    verify(held.serving, held.trusted, START)
    with pytest.raises(verification.VerificationError):
        verify(held.serving, fresh().trusted, START)


def test_a_certificate_does_not_outlive_its_authority():
    assert issue.issue(issue.new_authority("ca", START, lifetime=10), "leaf", START).not_after == START + 10


def test_a_host_is_spelt_as_the_certificate_spells_it():
    pair = issue.issue(fresh().authority, "leaf", START, hosts=["0:0::1"])
    assert pair.hosts == {issue.canonical_host("0:0::1")} == {"::1"}


def test_a_certificate_is_renewed_after_two_thirds_of_its_life():
    held = fresh()
    assert advance(held, 599) == held
    renewed = advance(held, 600)
    assert (renewed.serving.not_after, renewed.bundle) == (START + 1500, held.bundle)


def test_replicas_with_different_hosts_settle_on_all_of_them():
    united = advance(fresh(), 1, hosts=frozenset({"127.0.0.1"}))
    assert united.serving.hosts == {"podgate.test", "127.0.0.1"}
    assert advance(united, 2) == united


def test_a_new_authority_signs_nothing_until_it_has_been_published_and_has_settled():
    old = advance(fresh(), 5900)
    both = advance(old, 6000)
    assert (both.retired, both.serving) == (old.trusted, old.serving)
    assert advance(both, 6500, published_at=math.inf) == both
    assert advance(both, 6159, published_at=START + 6100) == both
    assert advance(both, 6160, published_at=START + 6100).serving.signed_by(both.authority.certificate)


def test_what_expired_while_podgate_was_down_is_replaced_at_once():
    held = advance(fresh(), 20_000, published_at=math.inf)
    verify(held.serving, held.trusted, START + 20_000)


def test_a_fresh_start_lets_running_replicas_move_over_before_it_drops_their_authority():
    old = fresh()
    new = fresh(published=old.trusted)
    assert renewal.switch_time(old.serving, new, START, LIFETIMES) == START + 60
    assert advance(new, 119).trusts(old.serving)
    assert not advance(new, 120).trusts(old.serving)


@settings(max_examples=25)
@given(certificate=st.integers(600, 20_000), lag=st.integers(0, 59))
def test_an_api_server_or_a_replica_that_lags_never_fails_a_handshake(certificate, lag):
    lifetimes = dataclasses.replace(LIFETIMES, certificate=certificate)
    held, published_at, now = renewal.first(HOSTS, (), START, lifetimes), START, START
    history = [(START - lag, held)]
    while now < START + 3 * lifetimes.authority:
        now = renewal.next_step(held, HOSTS, published_at, lifetimes)
        assert renewal.advance(held, HOSTS, now - 1, published_at, lifetimes) == held
        before, held = held, renewal.advance(held, HOSTS, now, published_at, lifetimes)
        assert held != before
        published_at = published_at if held.bundle == before.bundle else now
        lagging = next(material for since, material in reversed(history) if since <= now - lag)
        verify(held.serving, lagging.trusted, now)
        verify(lagging.serving, held.trusted, now)
        assert len(held.trusted) <= 2
        history.append((now, held))
    assert len({material.authority for _, material in history}) >= 4


def test_the_secret_gives_back_what_was_put_in():
    held = fresh(published=fresh().trusted)
    assert store.decode({"data": store.encode(held)}) == held


DAMAGE = {
    "a key is missing": lambda other: {"ca.key": None},
    "a certificate is garbage": lambda other: {"tls.crt": base64.b64encode(b"\xff garbage").decode()},
    "the key is another certificate's": lambda other: {"tls.key": other["tls.key"]},
    "another authority signed the certificate": lambda other: {key: other[key] for key in ("tls.crt", "tls.key")},
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_secret_holds_nothing(damage):
    assert store.decode({"data": store.encode(fresh()) | damage(store.encode(fresh()))}) is None
