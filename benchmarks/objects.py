"""The objects that the measures create, or feed to a controller's state as if a watch had brought them."""

from podgate.api import names
from podgate.api.raw import Json

_CAPACITY = {"cpu": "64", "memory": "256Gi", "pods": "110"}


def namespace(name: str) -> Json:
    return {"metadata": {"name": name, "labels": {names.ENABLED_LABEL: "true"}}}


def node(name: str, pool: str) -> Json:
    status = {"capacity": _CAPACITY, "allocatable": _CAPACITY, "conditions": [{"type": "Ready", "status": "True"}]}
    return {"metadata": {"name": name, "labels": {"pool": pool}}, "status": status}


def pool(name: str) -> Json:
    return {"metadata": {"name": name, "labels": {"tier": "batch"}}, "spec": {"nodeSelector": {"pool": name}}}


def pod(name: str, namespace: str, *, placed: bool = False) -> Json:
    container = {"name": "main", "image": "registry.k8s.io/pause:3.10", "resources": {"requests": {"cpu": "1"}}}
    annotations = {names.CONSTRAINTS_ANNOTATION: "nodeSelector: {tier: batch}"} if placed else {}
    return {
        "metadata": {"name": name, "namespace": namespace, "annotations": annotations},
        "spec": {"containers": [container]},
    }


def stored(body: Json, version: int) -> Json:
    """Return a pod as the webhook and the API server would leave it."""
    metadata = body["metadata"]
    gates = names.GATES if metadata["annotations"] else (names.QUOTA_GATE,)
    identity = {"uid": metadata["name"], "resourceVersion": str(version), "creationTimestamp": "2026-01-01T00:00:00Z"}
    return {
        "metadata": metadata | identity,
        "spec": body["spec"] | {"schedulingGates": [{"name": gate} for gate in gates]},
    }
