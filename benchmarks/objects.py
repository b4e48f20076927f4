"""The objects that the measures create."""

from podgate.api import names
from podgate.api.raw import Json

_CAPACITY = {"cpu": "64", "memory": "256Gi", "pods": "110"}


def node(name: str, pool: str) -> Json:
    status = {"capacity": _CAPACITY, "allocatable": _CAPACITY, "conditions": [{"type": "Ready", "status": "True"}]}
    return {"metadata": {"name": name, "labels": {"pool": pool}}, "status": status}


def pool(name: str) -> Json:
    return {"metadata": {"name": name, "labels": {"tier": "batch"}}, "spec": {"nodeSelector": {"pool": name}}}


def pod(name: str, namespace: str, *, constraints: str | None = None, gate: str | None = None) -> Json:
    container = {"name": "main", "image": "registry.k8s.io/pause:3.10", "resources": {"requests": {"cpu": "1"}}}
    annotations = {names.CONSTRAINTS_ANNOTATION: constraints} if constraints else {}
    return {
        "metadata": {"name": name, "namespace": namespace, "annotations": annotations},
        "spec": {"containers": [container], "schedulingGates": [{"name": gate}] if gate else []},
    }
