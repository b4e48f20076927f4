"""Makes certificate authorities and the certificates that they sign.

Nothing here reads a clock, a file or the cluster: the caller says what time it is.
"""

import ipaddress
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

DAY = 24 * 3600.0
AUTHORITY_LIFETIME = 3650 * DAY
CERTIFICATE_LIFETIME = 365 * DAY
# Certificates start this far in the past, for verifiers whose clocks are behind ours.
CLOCK_SKEW = 3600.0


@dataclass(frozen=True)
class KeyPair:
    """A certificate and its private key."""

    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey = field(compare=False, repr=False)

    @classmethod
    def parse(cls, certificate_pem: bytes, key_pem: bytes) -> "KeyPair | None":
        """The pair, or None unless both parts are sound and belong together."""
        try:
            certificate = x509.load_pem_x509_certificate(certificate_pem)
            public_key = certificate.public_key()
            key = serialization.load_pem_private_key(key_pem, password=None)
        except (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion):
            return None
        if isinstance(key, ec.EllipticCurvePrivateKey) and key.public_key() == public_key:
            return cls(certificate, key)
        return None

    @property
    def certificate_pem(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    @property
    def key_pem(self) -> bytes:
        return self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )

    @property
    def issued_at(self) -> float:
        return self.certificate.not_valid_before_utc.timestamp() + CLOCK_SKEW

    @property
    def not_after(self) -> float:
        return self.certificate.not_valid_after_utc.timestamp()

    @property
    def hosts(self) -> frozenset[str]:
        return hosts_of(self.certificate)

    def signed_by(self, authority: x509.Certificate) -> bool:
        return signed(self.certificate, authority)


def trusted(chain: Iterable[x509.Certificate], authorities: Iterable[x509.Certificate]) -> bool:
    return any(signed(link, authority) for link, authority in itertools.product(chain, authorities))


def hosts_of(certificate: x509.Certificate) -> frozenset[str]:
    """The DNS names and IP addresses that the certificate is good for."""
    try:
        found = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    except x509.ExtensionNotFound:
        return frozenset()
    return frozenset(str(name.value) for name in found.value)


def signed(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def bundle(certificates: Iterable[x509.Certificate]) -> bytes:
    return b"".join(certificate.public_bytes(serialization.Encoding.PEM) for certificate in certificates)


def new_authority(name: str, now: float, *, lifetime: float = AUTHORITY_LIFETIME) -> KeyPair:
    """A self-signed authority that may sign certificates, but no further authority."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = _subject(name, ())
    certificate = (
        _draft(subject, key, now, now + lifetime, authority=True).issuer_name(subject).sign(key, hashes.SHA256())
    )
    return KeyPair(certificate, key)


def issue(
    authority: KeyPair,
    common_name: str,
    now: float,
    *,
    hosts: Iterable[str] = (),
    organizations: Iterable[str] = (),
    client: bool = False,
    lifetime: float = CERTIFICATE_LIFETIME,
) -> KeyPair:
    """A server's certificate (or a client's) that does not outlive its authority."""
    key = ec.generate_private_key(ec.SECP256R1())
    purpose = ExtendedKeyUsageOID.CLIENT_AUTH if client else ExtendedKeyUsageOID.SERVER_AUTH
    signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key())
    until = min(now + lifetime, authority.not_after)
    draft = (
        _draft(_subject(common_name, organizations), key, now, until, authority=False)
        .issuer_name(authority.certificate.subject)
        .add_extension(signer, critical=False)
        .add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)
    )
    if alternatives := [_alternative_name(host) for host in sorted(hosts)]:
        draft = draft.add_extension(x509.SubjectAlternativeName(alternatives), critical=False)
    return KeyPair(draft.sign(authority.key, hashes.SHA256()), key)


def canonical_host(host: str) -> str:
    """The host as `KeyPair.hosts` will spell it."""
    return str(_alternative_name(host).value)


def _draft(
    subject: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    now: float,
    until: float,
    *,
    authority: bool,
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=authority,
        crl_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    limits = x509.BasicConstraints(ca=authority, path_length=0 if authority else None)
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime.fromtimestamp(now - CLOCK_SKEW, UTC))
        .not_valid_after(datetime.fromtimestamp(until, UTC))
        .add_extension(limits, critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _subject(common_name: str, organizations: Iterable[str]) -> x509.Name:
    groups = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, name) for name in organizations]
    return x509.Name([*groups, x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
