"""The edits of a source that its delegate must get: labels, annotations, images, the deadline and new tolerations.

The target's admission may have rewritten any of them, so the delegate's values cannot be compared with the source's.
It carries a digest of each value that it was given instead, much as `kubectl apply` keeps what it last applied.
"""

import hashlib
import json

from podgate.api import names
from podgate.api.raw import Json, dig

_DIGEST_LENGTH = 8
_SECTIONS = ("labels", "annotations")
_CONTAINERS = ("initContainers", "containers")
_DEADLINE = "activeDeadlineSeconds"


def editable_part(source: Json) -> Json:
    """Return the source with only what can be edited. The rest may need a mapping that is gone by now."""
    spec = source["spec"]
    kept = {field: spec[field] for field in (_DEADLINE, "tolerations") if field in spec}
    for part in _CONTAINERS:
        kept[part] = [{"name": each["name"], "image": each.get("image")} for each in spec.get(part) or ()]
    return source | {"spec": kept}


def record(wanted: Json) -> str:
    """Return the annotation for a delegate as `delegate.build` made it."""
    digests = {part: {key: _digest(value) for key, value in its.items()} for part, its in _editable(wanted).items()}
    return json.dumps(digests, separators=(",", ":"), sort_keys=True)


def patch(wanted: Json, delegate: Json) -> Json | None:
    """Return a strategic merge patch with what has changed in `wanted` since the delegate's annotation was written.

    A delegate without a sound annotation gets only that. Its images may have been rewritten, and must not restart.
    """
    text, earlier = record(wanted), dig(delegate, "metadata", "annotations", names.FORWARDED_ANNOTATION)
    # What follows a pod selects it by this label, which a delegate from before `spec.follow` was set lacks.
    home = dig(wanted, "metadata", "labels", names.SOURCE_NAMESPACE_LABEL)
    is_labelled = home in (None, dig(delegate, "metadata", "labels", names.SOURCE_NAMESPACE_LABEL))
    if text == earlier and is_labelled:
        return None
    editable = _editable(wanted)
    recorded = _read(earlier, editable)
    given = recorded or json.loads(text)
    changed = {
        part: {key: value for key, value in its.items() if given[part].get(key) != _digest(value)}
        for part, its in editable.items()
    }
    metadata = {part: dict.fromkeys(given[part].keys() - editable[part].keys()) | changed[part] for part in _SECTIONS}
    if recorded and is_labelled and not any((*metadata.values(), *changed.values())):
        return None  # It only lacks a toleration, as after its binding. No pod can lose one.
    metadata["annotations"][names.FORWARDED_ANNOTATION] = text
    metadata["labels"] |= {} if is_labelled else {names.SOURCE_NAMESPACE_LABEL: home}
    spec = changed["spec"] | {
        part: [{"name": name, "image": image} for name, image in changed[part].items()]
        for part in _CONTAINERS
        if changed[part]
    }
    present = delegate["spec"].get("tolerations") or []
    if added := [each for each in changed["tolerations"].values() if each not in present]:
        spec["tolerations"] = present + added  # The list is replaced whole, and may only grow.
    return {"metadata": metadata, "spec": spec}


def _editable(pod: Json) -> dict[str, Json]:
    metadata, spec = pod["metadata"], pod["spec"]
    return {
        **{part: _not_ours(metadata.get(part) or {}) for part in _SECTIONS},
        **{part: {each["name"]: each.get("image") for each in spec.get(part) or ()} for part in _CONTAINERS},
        "spec": {_DEADLINE: spec[_DEADLINE]} if _DEADLINE in spec else {},
        "tolerations": {_digest(each): each for each in spec.get("tolerations") or ()},
    }


def _not_ours(entries: Json) -> Json:
    return {key: value for key, value in entries.items() if not key.startswith(names.KEY_PREFIXES)}


def _read(text: str | None, editable: dict[str, Json]) -> dict[str, Json] | None:
    try:
        found = json.loads(text or "")
        return {part: _not_ours(found[part]) for part in editable}
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None


def _digest(value: object) -> str:
    if isinstance(value, dict):  # A source's tolerations lose their seconds when it is bound, which is no user's edit.
        value = value | {"tolerationSeconds": None}
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:_DIGEST_LENGTH]
