"""Whether a pod can run in another cluster, where nothing of this one's nodes, storage or devices exists."""

from collections.abc import Iterator

from podgate.api import names
from podgate.api.raw import Json, dig

_VOLUMES_THAT_TRAVEL = frozenset(("name", "configMap", "secret", "projected", "downwardAPI", "emptyDir", "image"))
_CLAIMS = {
    "persistentVolumeClaim": "it uses a PersistentVolumeClaim",
    "ephemeral": "it uses an ephemeral volume, which is a PersistentVolumeClaim",
}


def stays_home(pod: Json) -> str | None:
    """Return why the pod cannot leave, as a clause, or None if it can."""
    return next(_ties(pod), None)


def containers(spec: Json) -> list[Json]:
    return [each for kind in ("initContainers", "containers", "ephemeralContainers") for each in spec.get(kind) or ()]


def _ties(pod: Json) -> Iterator[str]:
    spec = pod["spec"]
    if spec.get("nodeName") or dig(pod, "metadata", "annotations", names.NODE_NAME_ANNOTATION):
        yield "it sets nodeName"
    for volume in spec.get("volumes") or ():
        for kind in volume.keys() - _VOLUMES_THAT_TRAVEL:
            yield _CLAIMS.get(kind, f"it uses a volume of type {kind}")
    if spec.get("resourceClaims"):
        yield "it uses a resource claim"
    for field in ("hostNetwork", "hostPID", "hostIPC"):
        if spec.get(field):
            yield f"it uses {field}"
    for container in containers(spec):
        if any(port.get("hostPort") for port in container.get("ports") or ()):
            yield "it uses a hostPort"
        if dig(container, "securityContext", "privileged"):
            yield "it has a privileged container"
