"""Turn a ResourceQuota, or one of AAQ's quotas, into the podgate quota that means the same."""

from dataclasses import dataclass

from podgate.api import names, quota
from podgate.api.raw import Json, dig

_SHORT_VMI_NAMES = ("cpu/vmi", "memory/vmi")


@dataclass(frozen=True)
class Imported:
    manifest: Json | None
    """None if nothing can carry over."""
    notes: list[str]


def namespaced(metadata: Json, spec: Json) -> Imported:
    """Convert a ResourceQuota or an ApplicationAwareResourceQuota, whose specs are the same."""
    converted, notes = _spec(spec)
    if metadata["namespace"] in names.NEVER_GATED:
        return Imported(None, [f"Left out: podgate never gates {metadata['namespace']}, so keep the original."])
    return Imported(
        _manifest("PodQuota", {"name": metadata["name"], "namespace": metadata["namespace"]}, converted), notes
    )


def cluster_wide(metadata: Json, spec: Json) -> Imported:
    """Convert an ApplicationAwareClusterResourceQuota."""
    converted, notes = _spec(spec.get("quota") or {})
    selection: Json = {}
    if (labels := dig(spec, "selector", "labels")) is not None:
        selection["namespaceSelector"] = labels
    if annotations := dig(spec, "selector", "annotations"):
        selection["namespaceAnnotations"] = annotations
    if not selection:
        return Imported(None, ["Left out: it has no selector of namespaces."])
    for key in filter(quota.is_native, list(converted["hard"])):
        amount = converted["hard"].pop(key)
        notes.append(f"Left out: {key}: {amount}. A SharedPodQuota caps only pods; cap this in each namespace.")
    if not converted["hard"]:
        return Imported(None, [*notes, "Left out: it caps nothing that pods use."])
    return Imported(_manifest("SharedPodQuota", {"name": metadata["name"]}, selection | converted), notes)


def _spec(spec: Json) -> tuple[Json, list[str]]:
    hard, notes = dict(spec.get("hard") or {}), []
    for key in _SHORT_VMI_NAMES:
        if key in hard and f"requests.{key}" not in hard:
            hard[f"requests.{key}"] = hard.pop(key)
            notes.append(f"{key} is now requests.{key}.")
    if of_machines := [key for key in hard if key.endswith("/vmi")]:
        notes.append(f"Only a UsageRule charges {', '.join(of_machines)}; see examples/kubevirt/.")
    return {"hard": hard, **{field: spec[field] for field in ("scopes", "scopeSelector") if spec.get(field)}}, notes


def _manifest(kind: str, metadata: Json, spec: Json) -> Json:
    return {"apiVersion": names.API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}
