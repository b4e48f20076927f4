"""A source pod as the hand-over reads it, and the patches that move it on."""

import hashlib
import re
from typing import NamedTuple

from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.controller.cache import source_index
from podgate.controller.cache.groups import Release
from podgate.controller.remote import edits
from podgate.core import attempts, entry, fields, groups, nodes
from podgate.core.attempts import Attempts

DELEGATE_NAME = re.compile(r".+-[0-9a-f]{10}-\d+")

_NODE_HEALTH_TAINTS = [
    {"key": key, "effect": "NoExecute"} for key in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
]


class Source(NamedTuple):
    body: Json
    namespace: str
    name: str
    uid: str
    version: str
    cluster: str
    attempts: Attempts
    gates: list[str]
    node: str | None
    finished: bool
    deleting: bool

    @property
    def gated(self) -> bool:
        """Whether it still has the placement gate, which goes once its delegate is seen to have a node."""
        return names.PLACEMENT_GATE in self.gates

    @property
    def is_genuine(self) -> bool:
        """False for a pod that has our finalizer without having been sent anywhere."""
        released = entry.read(self.body["metadata"]) is entry.Entry.RELEASED
        sent = released and self.attempts.made > 0 and names.QUOTA_GATE not in self.gates
        return sent and self.node in (None, names.virtual_node(self.cluster))

    @property
    def release(self) -> Release | None:
        """For a member of a group, what it was released with."""
        annotations = self.body["metadata"].get("annotations") or {}
        run = groups.read_run(annotations.get(names.GROUP_RUN_ANNOTATION))
        return Release(run, groups.read_cutoff(annotations), self.cluster) if run else None

    @property
    def delegate_name(self) -> str:
        """The name of this attempt's delegate.

        It is deterministic, so that a retry of a slow create makes no second pod.
        """
        digest = hashlib.sha256(self.uid.encode()).hexdigest()[:10]
        return f"{self.name[:45].rstrip('-.')}-{digest}-{self.attempts.made}"


def read(body: Json) -> Source:
    metadata, spec = body["metadata"], body["spec"]
    return Source(
        body=body,
        namespace=metadata["namespace"],
        name=metadata["name"],
        uid=metadata["uid"],
        version=metadata["resourceVersion"],
        cluster=source_index.cluster_of(body),
        attempts=attempts.read(dig(metadata, "annotations", names.ATTEMPTS_ANNOTATION)),
        gates=fields.gates(body),
        node=spec.get("nodeName"),
        finished=fields.has_finished(body),
        deleting=fields.is_deleting(body),
    )


def pinned(source: Source) -> Json:
    """Remove the last gate. The same write rules out every real node, or the pod could run at home as well."""
    spec = {
        "schedulingGates": [{"$patch": "delete", "name": names.PLACEMENT_GATE}],
        "nodeSelector": {names.VIRTUAL_NODE_LABEL: source.cluster},
        "tolerations": _outlasting_outages(source.body["spec"].get("tolerations") or []),
    }
    return {"metadata": {"annotations": {names.ARRIVAL_ANNOTATION: None}}, "spec": spec}


def queued_again(source: Source, message: str, now: float, *, with_gang: bool = False) -> Json:
    """Return the patch that puts a source back in the queue: it clears the reservation and records the refusal.

    `with_gang` leaves the record of its group's release on it, which has the other members withdrawn too.
    """
    of_group = () if with_gang else (names.GROUP_RUN_ANNOTATION, names.GROUP_CUTOFF_ANNOTATION)
    shared = source.release.run.refusals if with_gang and source.release else ()
    record = source.attempts.sharing(shared).refused(source.cluster, message, now).dumps()
    cleared = {
        "labels": {names.CLUSTER_LABEL: None},
        "annotations": {
            names.JUDGED_ANNOTATION: None,
            names.BORROWED_ANNOTATION: None,
            names.ATTEMPTS_ANNOTATION: record,
            **dict.fromkeys(of_group),
        },
    }
    return {"metadata": edits.without_finalizer(names.FINALIZER)["metadata"] | cleared}


def _outlasting_outages(tolerations: list[Json]) -> list[Json]:
    """Return tolerations that keep the pod from being evicted when the virtual node goes unready.

    That happens while podgate is down. Kubernetes uses the first toleration that matches, so each loses its
    tolerationSeconds.
    """
    result = [
        {key: value for key, value in each.items() if key != "tolerationSeconds"}
        if any(nodes.tolerates(each, taint) for taint in _NODE_HEALTH_TAINTS)
        else each
        for each in tolerations
    ]
    return result + [{**taint, "operator": "Exists"} for taint in nodes.untolerated(_NODE_HEALTH_TAINTS, result)]
