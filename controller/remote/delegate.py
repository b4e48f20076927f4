"""Builds the delegate, the pod that runs in the target: the source pod without what is valid only at home."""

import copy
from collections.abc import Iterator

from podgate.api import names
from podgate.api.cluster import TargetClusterSpec
from podgate.api.raw import Json, Labels, dig
from podgate.controller.remote import needs
from podgate.core import constraints, nodes, portable

_HOME_FIELDS = (
    "ephemeralContainers",
    "nodeName",
    "overhead",
    "preemptionPolicy",
    "priority",
    "priorityClassName",
    "readinessGates",
    "serviceAccount",
)
_OUR_KEYS = f"{names.GROUP}/"
_HOME_KEYS = (
    *names.KEY_PREFIXES,
    names.LAST_APPLIED,
    "kubernetes.io/limit-ranger",
)
_TEMPLATE_HASH = "pod-template-hash"
_DEFAULT_TOLERATION_SECONDS = 300


class Refused(Exception):
    """Why a pod cannot go to this target, as a clause for its message."""


def namespace_for(namespace: str, spec: TargetClusterSpec) -> str:
    """Return the target's namespace for one at home."""
    return (spec.namespaces or {}).get(namespace, namespace)


def source_uid(pod: Json) -> str:
    """Return the UID of a delegate's source."""
    return dig(pod, "metadata", "labels", names.SOURCE_UID_LABEL) or ""


def carries(key: str) -> bool:
    """Whether a label or an annotation with this key goes to the target."""
    return not key.startswith(_HOME_KEYS)


def label_value(key: str, value: str, origin: str) -> str:
    """Return the value that a source's label has on its delegate.

    The template's hash gets a suffix, or the same Deployment in the target would adopt the delegate, and scale it away.
    """
    return f"{value[:54]}x{origin[:8]}" if key == _TEMPLATE_HASH else value


def build(source: Json, spec: TargetClusterSpec, origin: str, name: str, namespace: str) -> Json:
    """Return the delegate to create, behind a gate of its own. Raises `Refused`."""
    home = source["metadata"]
    pod = copy.deepcopy({field: value for field, value in source["spec"].items() if field not in _HOME_FIELDS})
    pod["schedulingGates"] = [{"name": names.DELEGATE_GATE}]
    pod["hostname"] = pod.get("hostname") or home["name"].replace(".", "-")[:63].rstrip("-")
    if priority_class := (spec.priority_classes or {}).get(source["spec"].get("priorityClassName")):
        pod["priorityClassName"] = priority_class
    _set_account(pod, home["namespace"], spec)
    if constraints.saved_spec(home.get("annotations") or {}) is not None:
        pod = {field: value for field, value in pod.items() if field not in constraints.FIELDS}
    _translate_constraints(pod, spec)
    needs.point_at_copies(pod, source, origin)
    metadata: Json = {"name": name, "namespace": namespace, **_labels_and_annotations(home, origin)}
    if spec.follow:
        metadata["labels"][names.SOURCE_NAMESPACE_LABEL] = home["namespace"]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod}


def _labels_and_annotations(home: Json, origin: str) -> Json:
    labels = _for_target(home.get("labels")) | {names.ORIGIN_LABEL: origin, names.SOURCE_UID_LABEL: home["uid"]}
    labels = {key: label_value(key, value, origin) for key, value in labels.items()}
    source = f"{home['namespace']}/{home['name']}"
    return {"labels": labels, "annotations": _for_target(home.get("annotations")) | {names.SOURCE_ANNOTATION: source}}


def _for_target(entries: Labels | None) -> dict[str, str]:
    return {key: value for key, value in (entries or {}).items() if carries(key)}


def _set_account(pod: Json, namespace: str, spec: TargetClusterSpec) -> None:
    """A pod has an identity in the target only if the admin has given it one."""
    account = f"{namespace}/{pod.get('serviceAccountName') or 'default'}"
    mapped = (spec.service_accounts or {}).get(account)
    had_token = _remove_token_volume(pod)
    pod["serviceAccountName"] = mapped or "default"
    if not (mapped and had_token):
        pod["automountServiceAccountToken"] = False
    for volume in pod.get("volumes") or ():
        parts = dig(volume, "projected", "sources") or ()
        if not mapped and any("serviceAccountToken" in part or "podCertificate" in part for part in parts):
            raise Refused(
                f"volume {volume['name']} projects a token or certificate of service account {account}; "
                "map that account in the TargetCluster's spec.serviceAccounts"
            )


def _remove_token_volume(pod: Json) -> bool:
    volumes = pod.get("volumes") or []
    added = {each["name"] for each in volumes if needs.is_token_volume(each)}
    _set(pod, "volumes", [each for each in volumes if each["name"] not in added])
    for container in portable.containers(pod):
        mounts = container.get("volumeMounts") or ()
        _set(container, "volumeMounts", [each for each in mounts if each["name"] not in added])
    return bool(added)


def _translate_constraints(pod: Json, spec: TargetClusterSpec) -> None:
    _set(pod, "nodeSelector", _for_target(pod.get("nodeSelector")))
    tolerations = [each for each in pod.get("tolerations") or () if not _is_for_home(each)]
    given = [each.to_json() for each in spec.tolerations or ()]
    _set(pod, "tolerations", tolerations + [each for each in given if each not in tolerations])
    for term in (*_pod_affinity_terms(pod), *(pod.get("topologySpreadConstraints") or ())):
        _set(term, "namespaces", [namespace_for(each, spec) for each in term.get("namespaces") or ()])
        # The API server wrote these keys out into the selector. The target does so again, and refuses them twice.
        keys = (*term.get("matchLabelKeys", ()), *term.get("mismatchLabelKeys", ()))
        if expressions := dig(term, "labelSelector", "matchExpressions"):
            _set(term["labelSelector"], "matchExpressions", [each for each in expressions if each["key"] not in keys])


def _is_for_home(toleration: Json) -> bool:
    """Whether to leave a toleration off the delegate: one for podgate's own taints, or for not-ready and unreachable.

    The target adds its own defaults for those, and must be able to evict from a dead node.
    """
    if nodes.is_health_toleration(toleration):
        return toleration.get("tolerationSeconds") in (None, _DEFAULT_TOLERATION_SECONDS)
    return bool(toleration.get("key", "").startswith(_OUR_KEYS))


def _pod_affinity_terms(pod: Json) -> Iterator[Json]:
    for kind in ("podAffinity", "podAntiAffinity"):
        yield from dig(pod, "affinity", kind, "requiredDuringSchedulingIgnoredDuringExecution") or ()
        for weighted in dig(pod, "affinity", kind, "preferredDuringSchedulingIgnoredDuringExecution") or ():
            yield weighted["podAffinityTerm"]


def _set(holder: Json, field: str, value: object) -> None:
    """Set a field, or remove it if `value` is empty."""
    if value:
        holder[field] = value
    else:
        holder.pop(field, None)
