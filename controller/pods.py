"""The little that the controller remembers of a pod, in place of its JSON."""

import sys
from dataclasses import dataclass
from typing import NamedTuple

from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.controller.placement import request
from podgate.controller.placement.request import Request
from podgate.controller.quota import judged
from podgate.core import attempts, constraints, entry, fields, groups, owners, portable, scopes, times, usage
from podgate.core.attempts import Attempts
from podgate.core.constraints import Resolved
from podgate.core.entry import Entry
from podgate.core.frozen import EMPTY, Frozen, freeze


class Price(NamedTuple):
    """What a pod is charged, where a UsageRule has a say in that."""

    cost: Frozen[int]
    unstated: frozenset[str]
    pending: str | None = None
    """Why the price is not known yet. The pod waits until it is."""


@dataclass(frozen=True, slots=True)
class Gated:
    """What matters only while a pod is behind one of our gates."""

    gates: tuple[str, ...]
    priority: int
    arrival: int
    """Orders pods that were created in the same second: the first resourceVersion that was seen."""
    first_seen: float
    placement: Request | None
    """Also read for a group's member or a class's pod that does not ask for placement, since it may yet be placed."""
    stays_home: str | None
    """Why it cannot go to a remote cluster."""
    attempts: Attempts
    group_size: groups.Size | None
    resolved_text: str | None
    """The resolved-constraints annotation as stored, which is out of date once a user mends the constraints."""
    message: str
    """What the pod's PodScheduled condition says."""

    @property
    def asks_for_placement(self) -> bool:
        return names.PLACEMENT_GATE in self.gates


@dataclass(frozen=True, slots=True)
class Pod:
    uid: str
    namespace: str
    name: str
    version: str
    created: float
    labels: Frozen[str]
    record: judged.Record
    judged_labels: Frozen[str]
    judged_scopes: Frozen[str]
    cost: Frozen[int]
    unstated: frozenset[str]
    """The requests and limits of CPU and memory that some container leaves open."""
    owner: str | None
    """The UID of its controller."""
    owner_kind: str | None
    owner_name: str | None
    creator: str | None
    """Who created it with that owner."""
    group_cutoff: float | None
    resolved: Resolved
    """The cluster-level constraints that are recorded on it."""
    node: str | None
    phase: str
    ready: bool
    charged_until: float | None
    """For a pod that is being deleted, when Kubernetes stops charging for it."""
    gated: Gated | None
    remote: bool
    """Whether it has a delegate or is being handed over. Either way its quota is settled."""
    entry: Entry | None
    never_gated: bool
    """Whether it looks like a pod that the webhook may let by: a mirror pod, or a DaemonSet's."""

    @property
    def cluster(self) -> str | None:
        return None if self.gated else self.judged_labels.get(names.CLUSTER_LABEL)

    @property
    def placed_in(self) -> str | None:
        """The cluster that podgate chose for it, once that is final."""
        return None if self.remote and not self.node else self.record.get(names.CLUSTER_LABEL)

    @property
    def group(self) -> str | None:
        return self.labels.get(names.GROUP_LABEL)

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def alive(self) -> bool:
        """Whether it has neither finished nor been asked to."""
        return not self.finished and self.charged_until is None

    @property
    def constraints(self) -> Resolved:
        """The cluster-level constraints in force, which a user may mend while the pod waits."""
        return self.gated.placement.resolved if self.gated and self.gated.placement else self.resolved

    def is_over(self, now: float) -> bool:
        return self.finished or (self.charged_until is not None and now >= self.charged_until)


def read(body: Json, previous: Pod | None = None, now: float = 0) -> Pod:
    metadata, spec = body["metadata"], body["spec"]
    annotations = metadata.get("annotations") or {}
    gated = _read_gated(body, previous.gated if previous else None, now)
    entered = None if gated else entry.read(metadata)
    record = judged.read(annotations.get(names.JUDGED_ANNOTATION)) if entered else EMPTY
    labels = freeze(metadata.get("labels"))
    owner = owners.controller_of(metadata)
    creator = owners.creator(annotations, owner)
    daemon = owner is not None and owner["kind"] == "DaemonSet" and creator in owners.DAEMON_SET_CONTROLLERS
    believed = gated is not None or entered in entry.JUDGED
    deleted = metadata.get("deletionTimestamp")
    return Pod(
        uid=metadata["uid"],
        namespace=sys.intern(metadata["namespace"]),
        name=metadata["name"],
        version=metadata["resourceVersion"],
        created=times.parse(metadata["creationTimestamp"]),
        labels=labels,
        record=record,
        judged_labels=judged.labels(labels, record),
        judged_scopes=judged.scopes(freeze(scopes.of_pod(spec)), record),
        cost=freeze(usage.cost(body)),
        unstated=usage.unstated(spec),
        owner=sys.intern(owner["uid"]) if owner else None,
        owner_kind=sys.intern(owner["kind"]) if owner else None,
        owner_name=sys.intern(owner.get("name", "")) if owner else None,
        creator=creator if believed or daemon else None,
        group_cutoff=groups.read_cutoff(annotations) if believed else None,
        resolved=constraints.stored(annotations.get(names.RESOLVED_ANNOTATION)),
        node=sys.intern(spec["nodeName"]) if spec.get("nodeName") else None,
        phase=sys.intern(dig(body, "status", "phase") or "Pending"),
        ready=fields.condition_holds(body, "Ready"),
        charged_until=times.parse(deleted) + metadata.get("deletionGracePeriodSeconds", 0) if deleted else None,
        gated=gated,
        remote=is_source(body),
        entry=entered,
        never_gated=daemon or names.MIRROR_ANNOTATION in annotations,
    )


def is_source(body: Json) -> bool:
    return names.FINALIZER in (body["metadata"].get("finalizers") or ())


def scheduled_condition(body: Json) -> Json:
    return fields.condition(body, "PodScheduled")


def _read_gated(body: Json, previous: Gated | None, now: float) -> Gated | None:
    metadata, spec = body["metadata"], body["spec"]
    gates = tuple(gate["name"] for gate in spec.get("schedulingGates") or ())
    if names.QUOTA_GATE not in gates and (names.PLACEMENT_GATE not in gates or is_source(body)):
        return None
    annotations = metadata.get("annotations") or {}
    grouped = names.GROUP_LABEL in (metadata.get("labels") or ())
    applied = constraints.recorded(annotations).applied
    placeable = grouped or names.PLACEMENT_GATE in gates or (applied and not applied.unplaced)
    return Gated(
        gates=gates,
        priority=spec.get("priority", 0),
        arrival=previous.arrival if previous else _arrival(annotations, metadata["resourceVersion"]),
        first_seen=previous.first_seen if previous else now,
        placement=request.read(annotations, spec) if placeable else None,
        stays_home=_stays_home(body, gates, grouped=grouped),
        attempts=attempts.read(annotations.get(names.ATTEMPTS_ANNOTATION)),
        group_size=groups.read_size(annotations) if grouped else None,
        resolved_text=annotations.get(names.RESOLVED_ANNOTATION),
        message=scheduled_condition(body).get("message", ""),
    )


def _stays_home(body: Json, gates: tuple[str, ...], *, grouped: bool) -> str | None:
    if grouped:
        return "a group goes only to local clusters for now"
    if names.PLACEMENT_GATE not in gates:
        return "the pod is older than its class's spec.cluster, so it can go only to a local cluster"
    if other := next((gate for gate in gates if gate not in names.GATES), None):
        return f"the pod goes to a remote cluster only once its gate {other} is removed"
    why = portable.stays_home(body)
    return why and f"the pod stays in this cluster, since {why}"


def _arrival(annotations: Json, version: str) -> int:
    candidates = (annotations.get(names.ARRIVAL_ANNOTATION, ""), version)
    return next((int(text) for text in candidates if text.isdecimal() and len(text) < 30), 0)
