"""The little that the controller remembers of a pod. Its JSON would take forty times the memory."""

import sys
from dataclasses import dataclass

from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.controller.placement import request
from podgate.controller.placement.request import Request
from podgate.core import scopes, times, usage
from podgate.core.frozen import Frozen, freeze


@dataclass(frozen=True, slots=True)
class Gated:
    """What matters only while a pod is behind one of our gates."""

    gates: tuple[str, ...]
    priority: int
    created: float
    arrival: int
    """Orders pods that were created in the same second: the first resourceVersion that was seen."""
    placement: Request | None
    resolved: str | None
    """The resolved-constraints annotation as stored, which is out of date once a user mends the constraints."""
    message: str
    """What the pod's PodScheduled condition says."""


@dataclass(frozen=True, slots=True)
class Pod:
    uid: str
    namespace: str
    name: str
    version: str
    labels: Frozen[str]
    scopes: Frozen[str]
    cost: Frozen[int]
    node: str | None
    finished: bool
    charged_until: float | None
    """For a pod that is being deleted, when Kubernetes stops charging for it."""
    gated: Gated | None

    @property
    def cluster(self) -> str | None:
        return self.labels.get(names.CLUSTER_LABEL)

    def is_over(self, now: float) -> bool:
        return self.finished or (self.charged_until is not None and now >= self.charged_until)


def read(body: Json, previous: Pod | None = None) -> Pod:
    metadata, spec = body["metadata"], body["spec"]
    deleted = metadata.get("deletionTimestamp")
    return Pod(
        uid=metadata["uid"],
        namespace=sys.intern(metadata["namespace"]),
        name=metadata["name"],
        version=metadata["resourceVersion"],
        labels=freeze(metadata.get("labels")),
        scopes=freeze(scopes.of_pod(spec)),
        cost=freeze(usage.cost(body)),
        node=sys.intern(spec["nodeName"]) if spec.get("nodeName") else None,
        finished=dig(body, "status", "phase") in ("Succeeded", "Failed"),
        charged_until=times.parse(deleted) + metadata.get("deletionGracePeriodSeconds", 0) if deleted else None,
        gated=_read_gated(body, previous.gated if previous else None),
    )


def _read_gated(body: Json, previous: Gated | None) -> Gated | None:
    metadata, spec = body["metadata"], body["spec"]
    gates = tuple(gate["name"] for gate in spec.get("schedulingGates") or ())
    if names.QUOTA_GATE not in gates and names.PLACEMENT_GATE not in gates:
        return None
    annotations = metadata.get("annotations") or {}
    conditions = dig(body, "status", "conditions") or ()
    return Gated(
        gates=gates,
        priority=spec.get("priority", 0),
        created=times.parse(metadata["creationTimestamp"]),
        arrival=previous.arrival if previous else _arrival(annotations, metadata["resourceVersion"]),
        placement=request.read(annotations, spec) if names.PLACEMENT_GATE in gates else None,
        resolved=annotations.get(names.RESOLVED_ANNOTATION),
        message=next((entry.get("message", "") for entry in conditions if entry["type"] == "PodScheduled"), ""),
    )


def _arrival(annotations: Json, version: str) -> int:
    candidates = (annotations.get(names.ARRIVAL_ANNOTATION, ""), version)
    return next((int(text) for text in candidates if text.isdecimal() and len(text) < 30), 0)
