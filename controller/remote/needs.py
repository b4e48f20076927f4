"""The ConfigMaps and Secrets that a pod names, and what their copies in a target are called."""

import hashlib
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from podgate.api.raw import Json, dig
from podgate.core import constraints, portable

CONFIG_MAP, SECRET = "ConfigMap", "Secret"

_TOKEN_VOLUME_PREFIX = "kube-api-access-"
_ROOT_CA = "kube-root-ca.crt"
"""Every namespace has its own cluster's. A delegate talks to the target's API server, so it must trust that one."""
_DIGEST_LENGTH = 16
_LONGEST_STEM = 253 - 1 - _DIGEST_LENGTH


class Need(NamedTuple):
    """A ConfigMap or Secret in the home cluster."""

    kind: str
    namespace: str
    name: str


def of(source: Json, origin: str) -> dict[Need, str]:
    """Return the ConfigMaps and Secrets that a source pod refers to, each with the name of its copy."""
    namespace = source["metadata"]["namespace"]
    return {Need(kind, namespace, name): _copy_name(source, origin, name) for kind, name in named(source["spec"])}


def named(spec: Json) -> set[tuple[str, str]]:
    """Return the kind and name of each ConfigMap and Secret that a pod's spec refers to."""
    return {(kind, holder[key]) for kind, holder, key in _references(spec)}


def point_at_copies(spec: Json, source: Json, origin: str) -> None:
    """Rewrite a delegate's spec in place, so that it refers to the copies."""
    for _, holder, key in _references(spec):
        holder[key] = _copy_name(source, origin, holder[key])


def is_token_volume(volume: Json) -> bool:
    """Whether this is the kube-api-access volume that admission adds. Nothing in it is of use in another cluster."""
    return bool(volume["name"].startswith(_TOKEN_VOLUME_PREFIX)) and "projected" in volume


def _copy_name(source: Json, origin: str, name: str) -> str:
    """Return the name of a copy, with a hash so that it collides with none of the target's own objects.

    Each class has its own copies, so that they can be rolled out separately.
    """
    metadata = source["metadata"]
    applied = constraints.recorded(metadata.get("annotations") or {}).applied
    identity = "/".join((origin, metadata["namespace"], applied.name if applied else "", name))
    return f"{name[:_LONGEST_STEM].rstrip('.-')}-{hashlib.sha256(identity.encode()).hexdigest()[:_DIGEST_LENGTH]}"


def _references(spec: Json) -> Iterator[tuple[str, Json, str]]:
    return ((kind, holder, key) for kind, holder, key in _places(spec) if _is_copied(kind, dig(holder, key)))


def _is_copied(kind: str, name: str | None) -> bool:
    return bool(name) and (kind, name) != (CONFIG_MAP, _ROOT_CA)


def _places(spec: Json) -> Iterator[tuple[str, Json, str]]:
    """Yield each place that may hold a name: the kind named, the dictionary if it is there, and the key."""
    for pull_secret in spec.get("imagePullSecrets") or ():
        yield SECRET, pull_secret, "name"
    for volume in itertools.filterfalse(is_token_volume, spec.get("volumes") or ()):
        yield CONFIG_MAP, volume.get("configMap"), "name"
        yield SECRET, volume.get("secret"), "secretName"
        for part in dig(volume, "projected", "sources") or ():
            yield CONFIG_MAP, part.get("configMap"), "name"
            yield SECRET, part.get("secret"), "name"
    for container in portable.containers(spec):
        for variable in container.get("env") or ():
            yield CONFIG_MAP, dig(variable, "valueFrom", "configMapKeyRef"), "name"
            yield SECRET, dig(variable, "valueFrom", "secretKeyRef"), "name"
        for variables in container.get("envFrom") or ():
            yield CONFIG_MAP, variables.get("configMapRef"), "name"
            yield SECRET, variables.get("secretRef"), "name"
