"""The fields that a target has dropped from a delegate, as an API server does with those that it does not support.

A value that was changed or added is no loss: the target's admission may rewrite an image, or inject a sidecar.
"""

from collections.abc import Iterator

from podgate.api.raw import Json

_DEFAULTS = {
    "hostUsers": True,
    "procMount": "Default",
    "recursiveReadOnly": "Disabled",
    "seLinuxChangePolicy": "Recursive",
    "supplementalGroupsPolicy": "Merge",
}
"""A cluster without the field behaves like this."""
_NOT_COMPARED = ("resizePolicy", "schedulingGates", "tolerations")
"""A delegate is never resized. Admission for a RuntimeClass removes each toleration that a wider one covers."""
_REWRITTEN = ("livenessProbe", "readinessProbe", "startupProbe")
"""A service mesh replaces a probe's action with one that asks its proxy."""


def between(sent: Json, stored: Json) -> list[str]:
    """Return the paths of what a pod's spec had when it was sent, and lacks as stored."""
    return list(_lost("spec", sent, stored))


def _lost(path: str, sent: object, stored: object) -> Iterator[str]:
    if stored is None:
        if sent not in (None, "", [], {}):
            yield path
    elif isinstance(sent, dict) and isinstance(stored, dict):
        for field, value in sent.items():
            is_harmless = field in _NOT_COMPARED or (field in _DEFAULTS and value == _DEFAULTS[field])
            if not (is_harmless or (field in _REWRITTEN and field in stored)):
                yield from _lost(f"{path}.{field}", value, stored.get(field))
    elif isinstance(sent, list) and isinstance(stored, list):
        for index, item in enumerate(sent):
            if isinstance(item, dict):
                yield from _lost_in_list(f"{path}[{item.get('name', index)}]", item, stored)


def _lost_in_list(path: str, item: Json, stored: list[Json]) -> list[str]:
    """Admission may insert items, so an item is compared with the one of its name, or else the most like it."""
    namesakes = (each for each in stored if each.get("name") == item.get("name"))
    return min((list(_lost(path, item, each)) for each in namesakes), key=len, default=[path])
