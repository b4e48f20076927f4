"""What cert-manager would put in a Secret for the Certificate in examples/cert-manager."""

import base64
import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.rsa import generate_private_key

from podgate.certs import issue

EXAMPLE = Path(__file__).parents[1] / "examples" / "cert-manager"


def example(file):
    return list(yaml.safe_load_all((EXAMPLE / file).read_text()))


_SPEC = example("certificate.yaml")[-1]["spec"]
ISSUED_SECRET = _SPEC["secretName"]


class Issuer:
    def __init__(self, *, intermediate=False):
        self._root = _sign("CN=root", None, x509.BasicConstraints(True, None))
        self._signer = _sign("CN=middle", self._root, x509.BasicConstraints(True, 0)) if intermediate else self._root

    def secret(self, *, rsa=False):
        """A Secret's data, with a new certificate that is also good for 127.0.0.1."""
        loopback = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
        hosts = x509.SubjectAlternativeName([*map(x509.DNSName, _SPEC["dnsNames"]), loopback])
        leaf = _sign("", self._signer, hosts, rsa=rsa)
        chain = leaf.certificate_pem + (b"" if self._signer is self._root else self._signer.certificate_pem)
        form = serialization.PrivateFormat.TraditionalOpenSSL
        key = leaf.key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
        data = {"tls.crt": chain, "tls.key": key, "ca.crt": self._root.certificate_pem}
        return {name: base64.b64encode(pem).decode() for name, pem in data.items()}


def _sign(name, signer, extension, *, rsa=False):
    key = generate_private_key(65537, 2048) if rsa else ec.generate_private_key(ec.SECP256R1())
    subject, now = x509.Name.from_rfc4514_string(name), datetime.now(UTC).replace(tzinfo=None)
    issuer = signer.certificate.subject if signer else subject
    draft = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now, now + timedelta(90)
    )
    draft = draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    if signer:
        draft = draft.add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.key.public_key()), False)
    certificate = draft.add_extension(extension, critical=True).sign(signer.key if signer else key, hashes.SHA256())
    return issue.KeyPair(certificate, key)
