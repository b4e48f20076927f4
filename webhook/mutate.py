"""What happens to a new pod: pod in, pod out, with no I/O.

Every step must be idempotent, since the API server calls again after other webhooks and people create saved pods anew.
Every step must also survive an invalid pod, which Kubernetes refuses only afterwards.
"""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from podgate.api import names
from podgate.api.gate import PodGateSpec
from podgate.api.raw import Json, dig
from podgate.core import affinity, constraints, groups, nodes, owners, typed_yaml
from podgate.webhook.draft import Draft, Mutation

MIRROR_ANNOTATION = "kubernetes.io/config.mirror"
NO_SCHEDULE_TOLERATION: Json = {"operator": "Exists", "effect": "NoSchedule"}

WEBHOOK_ANNOTATIONS = (names.NODE_NAME_ANNOTATION, names.RESOLVED_ANNOTATION, names.CREATOR_ANNOTATION)
RELEASE_RECORDS = (
    ("labels", names.CLUSTER_LABEL),
    ("annotations", names.ARRIVAL_ANNOTATION),
    ("annotations", names.GROUP_CUTOFF_ANNOTATION),
    ("annotations", names.JUDGED_ANNOTATION),
    ("annotations", names.NARROWED_ANNOTATION),
)
"""All that the controller writes into a pod's metadata. A new pod may bring none of it."""

_USER_ANNOTATIONS = (names.CONSTRAINTS_ANNOTATION, names.SPEC_SELECTS_ANNOTATION, names.GROUP_SIZE_ANNOTATION)
_NODE_HEALTH_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_MAX_SPELLING_WARNINGS = 3


@dataclass(frozen=True)
class Requester:
    """Who asks for the pod, as the API server authenticated them."""

    username: str = ""
    groups: Sequence[str] = ()


@dataclass(frozen=True)
class Settings:
    gate: PodGateSpec = field(default_factory=PodGateSpec)
    runtime_classes: Mapping[str, Json] = field(default_factory=dict)
    """The `scheduling` of each RuntimeClass, by name."""


def mutate(pod: Json, requester: Requester, settings: Settings) -> Mutation:
    """Return the pod as it should be stored, and what to tell its author."""
    if "system:nodes" in requester.groups and MIRROR_ANNOTATION in (dig(pod, "metadata", "annotations") or ()):
        return Mutation(pod)
    if settings.gate.mode != "Enforce":
        return Mutation(pod)
    owner = owners.controller_of(pod.get("metadata"))

    def note_creator(draft: Draft, _: Settings) -> None:
        draft.annotate(names.CREATOR_ANNOTATION, owners.stamp(owner, requester.username))

    if owner and owner.get("kind") == "DaemonSet" and requester.username in owners.DAEMON_SET_CONTROLLERS:
        return _run(pod, settings, note_creator, _forget_release, _gate_daemon)
    return _run(
        pod,
        settings,
        note_creator,
        _disown_mirror,
        _check_spelling,
        _check_group,
        _renew_copy,
        _forget_release,
        _resolve_constraints,
        _pin_node,
        _gate,
    )


def hold(pod: Json, settings: Settings) -> Mutation:
    """Do the least that gates a pod and keeps it valid, for when `mutate` has failed."""
    return _run(pod, settings, _disown_mirror, _forget_release, _pin_node, _gate)


def is_node_health_toleration(toleration: Json) -> bool:
    """Whether Kubernetes gives every pod such a toleration. An API server flag sets its seconds, so any will do."""
    return dig(toleration, "key") in _NODE_HEALTH_TAINTS and toleration.get("effect") == "NoExecute"


def _run(pod: Json, settings: Settings, *steps: Callable[[Draft, Settings], None]) -> Mutation:
    draft = Draft(pod)
    for step in steps:
        step(draft, settings)
    return draft.finish()


def _gate_daemon(pod: Draft, settings: Settings) -> None:
    """A DaemonSet's pod belongs on its node, so it gets no placement."""
    pod.annotate(names.RESOLVED_ANNOTATION, None)
    pod.set_gate(names.PLACEMENT_GATE, False)
    pod.set_gate(names.QUOTA_GATE, settings.gate.daemon_sets.hold)
    if settings.gate.daemon_sets.hold:
        _pin_node(pod, settings)


def _disown_mirror(pod: Draft, _: Settings) -> None:
    if MIRROR_ANNOTATION in pod.annotations:
        pod.annotate(MIRROR_ANNOTATION, None)
        pod.warnings.append(f"annotation {MIRROR_ANNOTATION} was removed: only a kubelet may create a mirror pod")


def _check_spelling(pod: Draft, _: Settings) -> None:
    """Warn of a key that was meant for podgate, or the pod would silently run just anywhere."""
    known = (*_USER_ANNOTATIONS, *WEBHOOK_ANNOTATIONS, *(key for _, key in RELEASE_RECORDS))
    suspects = [key for key in pod.annotations if key.lower().startswith("podgate") and key not in known]
    for key in suspects[:_MAX_SPELLING_WARNINGS]:
        match = typed_yaml.nearest(key, _USER_ANNOTATIONS, cutoff=0.7)
        hint = f"did you mean {match}?" if match else f"podgate reads {', '.join(_USER_ANNOTATIONS)}"
        pod.warnings.append(f"unknown annotation {typed_yaml.quote(key)} is ignored; {hint}")


def _check_group(pod: Draft, _: Settings) -> None:
    if names.GROUP_LABEL in pod.labels:
        if problem := groups.read_size(pod.annotations).problem:
            pod.warnings.append(f"the pod will wait as {names.Reason.INVALID_CONSTRAINTS}: {problem}")
    elif names.GROUP_SIZE_ANNOTATION in pod.annotations:
        pod.warnings.append(
            f"annotation {names.GROUP_SIZE_ANNOTATION} is ignored without the label {names.GROUP_LABEL}"
        )


def _renew_copy(pod: Draft, settings: Settings) -> None:
    """Let the copy of a stored pod be placed afresh, by what its author wants now."""
    is_copy = any(key in (pod.metadata.get(section) or ()) for section, key in RELEASE_RECORDS)
    if not (is_copy and constraints.asks_for_placement(pod.annotations)):
        return
    added = pod.annotations.get(names.NARROWED_ANNOTATION, "").split(",")
    selector = pod.spec.get("nodeSelector") or {}
    pod.set_spec("nodeSelector", {key: value for key, value in selector.items() if f"{key}={value}" not in added})
    saved = constraints.saved_spec(pod.annotations)
    if saved is not None and constraints.spec_selects_clusters(pod.annotations):
        # What is in the spec now was written since the move, and takes the place of what was saved.
        with contextlib.suppress(typed_yaml.Invalid):
            renewed = constraints.Resolved(spec=saved | _take_constraints(pod, settings))
            pod.annotate(names.RESOLVED_ANNOTATION, renewed.dumps())


def _forget_release(pod: Draft, _: Settings) -> None:
    for section, key in RELEASE_RECORDS:
        pod.set_entry(section, key, None)


def _resolve_constraints(pod: Draft, settings: Settings) -> None:
    if not constraints.asks_for_placement(pod.annotations):
        pod.annotate(names.RESOLVED_ANNOTATION, None)
        return
    saved, refusal = constraints.saved_spec(pod.annotations), None
    if saved is None and constraints.spec_selects_clusters(pod.annotations):
        try:
            saved = _take_constraints(pod, settings)
        except typed_yaml.Invalid as error:
            refusal = f"the spec's constraints cannot select clusters: {error}"
    pod.annotate(names.RESOLVED_ANNOTATION, constraints.Resolved(spec=saved).dumps())
    resolved = constraints.resolve(pod.annotations)
    pod.annotate(names.RESOLVED_ANNOTATION, resolved.dumps())
    if problem := refusal or resolved.problem:
        pod.warnings.append(f"the pod will wait as {names.Reason.INVALID_CONSTRAINTS}: {problem}")


def _take_constraints(pod: Draft, settings: Settings) -> Json:
    """Take the author's constraints out of the spec and return them. If they are invalid, raise and take nothing."""
    runtime = _runtime_scheduling(pod, settings)
    if runtime is None:
        raise typed_yaml.Invalid("podgate has not seen the pod's RuntimeClass yet; create the pod again")
    taken = {name: pod.spec.get(name) for name in constraints.FIELDS}
    selector, tolerations = taken["nodeSelector"] or {}, taken["tolerations"] or []
    node_selector, node_tolerations = runtime.get("nodeSelector") or {}, runtime.get("tolerations") or []
    kept: Json = {"nodeSelector": {key: value for key, value in selector.items() if key in node_selector}}
    if node := _pinned_node(pod):  # An earlier call has rewritten nodeName, and that is still about a node.
        taken["affinity"], kept["affinity"] = affinity.unpin(taken["affinity"], node), affinity.pin(None, node)
        node_tolerations = [*node_tolerations, NO_SCHEDULE_TOLERATION]
    kept["tolerations"] = [each for each in tolerations if each in node_tolerations or is_node_health_toleration(each)]
    taken["nodeSelector"] = {key: value for key, value in selector.items() if key not in node_selector}
    taken["tolerations"] = [each for each in tolerations if each not in kept["tolerations"]]
    saved = constraints.from_spec(taken)
    for name in constraints.FIELDS:
        pod.set_spec(name, kept.get(name))
    return saved


def _runtime_scheduling(pod: Draft, settings: Settings) -> Json | None:
    """Return what the pod's RuntimeClass has added to it, or None if that class is not known."""
    name = pod.spec.get("runtimeClassName")
    return settings.runtime_classes.get(name) if name else {}


def _pinned_node(pod: Draft) -> str | None:
    node = pod.annotations.get(names.NODE_NAME_ANNOTATION)
    return node if node and affinity.is_pinned(pod.spec.get("affinity"), node) else None


def _pin_node(pod: Draft, settings: Settings) -> None:
    """Turn nodeName, which Kubernetes does not allow beside a gate, into affinity."""
    node, earlier = pod.spec.get("nodeName"), _pinned_node(pod)
    pod.annotate(names.NODE_NAME_ANNOTATION, node or earlier)
    if not node:
        return
    if earlier and earlier != node:
        pod.warnings.append(
            f"no node can take the pod: its nodeName is {typed_yaml.quote(node)}, but its affinity is still pinned to "
            f"{typed_yaml.quote(earlier)}; remove one of them"
        )
    pod.set_spec("nodeName", None)
    pod.set_spec("affinity", affinity.pin(pod.spec.get("affinity"), node))
    tolerations = pod.spec.get("tolerations") or []
    if settings.gate.node_name.tolerate_no_schedule and not any(map(_tolerates_all_no_schedule, tolerations)):
        pod.set_spec("tolerations", [*tolerations, NO_SCHEDULE_TOLERATION])


def _tolerates_all_no_schedule(toleration: Json | None) -> bool:
    return toleration is not None and not toleration.get("key") and nodes.tolerates(toleration, nodes.CORDON)


def _gate(pod: Draft, _: Settings) -> None:
    pod.set_gate(names.QUOTA_GATE, True)
    pod.set_gate(names.PLACEMENT_GATE, constraints.asks_for_placement(pod.annotations))
