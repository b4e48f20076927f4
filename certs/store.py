"""Where certificates are kept in the cluster: the keys in a Secret, the authorities in the webhooks' caBundle.

Every write names the version that it was decided on, so of two replicas one wins and the other gets a `Conflict`.
"""

import base64

from cryptography import x509

from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.certs.issue import KeyPair
from podgate.certs.renewal import Material
from podgate.kube import resources
from podgate.kube.client import Client, Patch
from podgate.kube.resources import Resource


def encode(material: Material) -> dict[str, str]:
    """A Secret's data. The first authority in ca.crt is the one that ca.key belongs to."""
    return {
        "ca.crt": _text(material.bundle),
        "ca.key": _text(material.authority.key_pem),
        "tls.crt": _text(material.serving.certificate_pem),
        "tls.key": _text(material.serving.key_pem),
    }


def decode(secret: Json | None) -> Material | None:
    """What a Secret holds, or None if it is missing or damaged."""
    bundle, authority_key, certificate, key = (
        content(secret, name) for name in ("ca.crt", "ca.key", "tls.crt", "tls.key")
    )
    authority, serving = KeyPair.parse(bundle, authority_key), KeyPair.parse(certificate, key)
    if not authority or not serving:
        return None
    material = Material(authority, serving, tuple(certificates(bundle)[1:]))
    return material if material.trusts(serving) else None


def content(secret: Json | None, key: str) -> bytes:
    return base64.b64decode(dig(secret, "data", key) or "")


async def save(client: Client, material: Material, secret: Json | None) -> None:
    """Write `material` over `secret`, or create the Secret if there was none."""
    if secret:
        patch = {"metadata": {"resourceVersion": secret["metadata"]["resourceVersion"]}, "data": encode(material)}
        await client.patch(resources.SECRETS, names.TLS_SECRET, patch, names.NAMESPACE)
    else:
        metadata = {"name": names.TLS_SECRET, "namespace": names.NAMESPACE, "labels": dict(names.INSTALL_LABELS)}
        body = {"metadata": metadata, "type": "kubernetes.io/tls", "data": encode(material)}
        await client.create(resources.SECRETS, body)


def published(configurations: list[Json]) -> list[x509.Certificate]:
    """The authorities that any of these configurations' webhooks trust."""
    bundles = [bundle for configuration in configurations for bundle in trusted(configuration)]
    return list(dict.fromkeys(found for bundle in bundles for found in bundle))


def trusted(configuration: Json) -> list[list[x509.Certificate]]:
    """The authorities of each of a configuration's webhooks."""
    return [certificates(bundle) for bundle in _bundles(configuration)]


def carries(configuration: Json, bundle: bytes) -> bool:
    return all(found == bundle for found in _bundles(configuration))


async def publish(client: Client, resource: Resource, configuration: Json, bundle: bytes) -> None:
    # Setting the version gets a 409 when it is stale, where a `test` would get a 422 like any other fault.
    patch = [
        {"op": "replace", "path": "/metadata/resourceVersion", "value": configuration["metadata"]["resourceVersion"]}
    ]
    for index in range(len(configuration["webhooks"])):
        patch.append({"op": "add", "path": f"/webhooks/{index}/clientConfig/caBundle", "value": _text(bundle)})
    await client.patch(resource, names.WEBHOOK_CONFIGURATION, patch, kind=Patch.JSON)


def _bundles(configuration: Json) -> list[bytes]:
    webhooks = configuration.get("webhooks") or []
    return [base64.b64decode(webhook["clientConfig"].get("caBundle", "")) for webhook in webhooks]


def certificates(bundle: bytes) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(bundle)
    except (ValueError, x509.InvalidVersion):
        return []


def _text(pem: bytes) -> str:
    return base64.b64encode(pem).decode()
