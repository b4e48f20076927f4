"""Each parser, with what must hold whatever it is given."""

import contextlib
import json

import yaml
from hypothesis import strategies as st
from pydantic_core import to_json

from fuzz import damage
from podgate.api import names
from podgate.api.raw import Json
from podgate.controller import pods
from podgate.controller.placement import loads
from podgate.core import attempts, constraints, envelope, quantity, times
from podgate.webhook import mutate, restore, review

_NODE_TERM = {"matchExpressions": [{"key": "cores", "operator": "Gt", "values": ["4"]}]}
_POD_TERM = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "web"}}, "matchLabelKeys": ["tier"]}
_CONSTRAINTS: Json = {
    "nodeSelector": {"region": "eu"},
    "affinity": {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [_NODE_TERM]}},
        "podAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": _POD_TERM}]
        },
    },
    "tolerations": [{"key": "spot", "operator": "Exists"}],
    "topologySpreadConstraints": [{"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **_POD_TERM}],
}
_CLASS = {"name": "c", "pod": {"labels": {"a": "b"}}, "cluster": {"strategy": "Pack"}, "unplaced": True, "revision": 1}
_NOW = "2025-01-01T00:00:00Z"
_ANNOTATIONS = {
    names.CONSTRAINTS_ANNOTATION: damage.document(_CONSTRAINTS) | damage.text(yaml.safe_dump(_CONSTRAINTS)),
    names.SPEC_SELECTS_ANNOTATION: damage.text("clusters"),
    names.RESOLVED_ANNOTATION: damage.document({"annotation": _CONSTRAINTS, "spec": _CONSTRAINTS, "class": _CLASS}),
    names.ATTEMPTS_ANNOTATION: damage.document(
        {"made": 1, "refusals": {"eu": {"times": 1, "words": "no", "retryAt": 9}}, "delegateUID": "u"}
    ),
    names.JUDGED_ANNOTATION: damage.document({"app": "web", "scope:Terminating": None, names.CLUSTER_LABEL: "eu"}),
    names.ARRIVAL_ANNOTATION: damage.text("12"),
    names.GROUP_SIZE_ANNOTATION: damage.text("3"),
    names.GROUP_CUTOFF_ANNOTATION: damage.text(_NOW),
    names.NODE_NAME_ANNOTATION: damage.text("node"),
    names.NARROWED_ANNOTATION: damage.text("region=eu"),
    names.CREATOR_ANNOTATION: damage.text("uid someone"),
}


def _pod(annotations: Json, **spec: object) -> Json:
    identity = {"uid": "u", "namespace": "n", "name": "p", "resourceVersion": "1", "creationTimestamp": _NOW}
    metadata = {**identity, "labels": {names.GROUP_LABEL: "g"}, "annotations": annotations}
    return {"metadata": metadata, "spec": {"containers": [{"name": "c"}], **_CONSTRAINTS, **spec}}


def check_quantity(text: str) -> None:
    with contextlib.suppress(quantity.QuantityError):
        amount = quantity.parse(text)
        if abs(amount) < 10**100:
            assert quantity.parse(quantity.show(amount, "memory")) == amount


def check_constraints(text: str) -> None:
    resolved = constraints.resolve({names.CONSTRAINTS_ANNOTATION: text})
    assert (resolved.problem or "").isprintable()
    assert constraints.stored(resolved.dumps()).annotation == resolved.annotation


def check_review(text: str) -> None:
    with contextlib.suppress(envelope.NotAReview):
        request = envelope.read(text.encode())
        assert json.loads(envelope.answer(request, {}))["response"]["uid"] == request["uid"]


def check_records(annotations: Json) -> None:
    """The webhook and the controller get by, and what the controller keeps can be written again."""
    body = _pod(annotations, nodeName="node")
    admitted = mutate.mutate(body, mutate.Requester(), mutate.Settings())
    review.allow({"uid": "u", "object": body}, admitted)
    waiting = _pod(annotations, schedulingGates=[{"name": gate} for gate in names.GATES])
    restore.restore(waiting, body, reads_admiralty=True)
    for pod in map(pods.read, (body, waiting, admitted.pod)):
        loads.resident(pod.namespace, pod.judged_labels, pod.constraints)
        times.show(pod.group_cutoff or 0)
        tried = pod.gated.attempts if pod.gated else attempts.Attempts()
        to_json([pod.record, pod.resolved.applied, tried, tried.refused("eu", "no", 0).dumps()])
        assert all(float(refusal.retry_at) >= 0 and refusal.times > 0 for refusal in tried.refusals)


_REVIEW = {"apiVersion": "admission.k8s.io/v1", "request": {"uid": "u", "object": _pod({})}}
TARGETS = {
    "quantity": (check_quantity, st.sampled_from(["1.5Gi", "-100m", "1e3", "8Ei"]).flatmap(damage.text)),
    "constraints": (check_constraints, _ANNOTATIONS[names.CONSTRAINTS_ANNOTATION]),
    "review": (check_review, damage.document(_REVIEW)),
    "records": (check_records, st.fixed_dictionaries({}, optional=_ANNOTATIONS)),
}
