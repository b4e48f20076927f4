"""The pod that an owner would make now in place of a waiting one, as far as quotas read it.

It is the stored pod with the changes to its template and its LimitRanges laid over it. So it keeps what admission
added, such as a class's labels or an injected sidecar.
"""

from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.controller.reconcilers.outdated import limit_ranges
from podgate.controller.reconcilers.outdated.limit_ranges import Default, LimitRanges
from podgate.core import unstated

_NEVER_ADDED = ("resources", "resourceClaims")
"""Fields of a spec that a pod has only from its template."""


def of(stored: Json, old: Json | None, new: Json, ranges: LimitRanges) -> Json:
    """`old` is the template that the pod was made from, if that is known, and `new` the one for its successor."""
    before = old or _from_its_template(stored)
    spec = _merged(stored["spec"], before["spec"], new["spec"])
    if spec.get("runtimeClassName") != stored["spec"].get("runtimeClassName"):
        spec.pop("overhead", None)
    spec["schedulingGates"] = stored["spec"]["schedulingGates"]
    noted = limit_ranges.noted(stored)
    for field in unstated.KINDS:
        present, then, now = (_by_name(each, field) for each in (stored, old or stored, new))
        containers = []
        for name in now | {name: each for name, each in present.items() if name not in then}:
            if name not in now:
                resources = _without(present[name], noted)
            elif old and name in present and name in then and _resources(then[name]) == _resources(now[name]):
                resources = _without(present[name], _left_open(present[name], now[name]) if noted else set())
            else:
                resources = _resources(now[name])
            containers.append((now.get(name) or present[name]) | {"resources": ranges.apply(resources)})
        spec[field] = containers
    metadata = {
        section: _merged(*(dig(each, "metadata", section) or {} for each in (stored, before, new)))
        for section in ("labels", "annotations")
    }
    return {"metadata": stored["metadata"] | metadata, "spec": spec}


def _from_its_template(stored: Json) -> Json:
    """Return the parts of a pod that it is taken to have from its template, where that is no longer known."""
    notes = {names.PREEMPTIBLE_ANNOTATION: dig(stored, "metadata", "annotations", names.PREEMPTIBLE_ANNOTATION)}
    return {"metadata": {"annotations": notes}, "spec": {field: stored["spec"].get(field) for field in _NEVER_ADDED}}


def _merged(stored: Json, old: Json, new: Json) -> Json:
    changed = {key: new.get(key) for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
    return {key: value for key, value in (stored | changed).items() if value is not None}


def _by_name(pod: Json, field: str) -> dict[str, Json]:
    return {container["name"]: container for container in pod["spec"].get(field) or ()}


def _resources(container: Json) -> Json:
    return container.get("resources") or {}


def _left_open(container: Json, in_template: Json) -> set[Default]:
    """Return the amounts that a container has and its template lacks."""
    return {
        Default(container["name"], side, resource)
        for side in limit_ranges.SIDES
        for resource in _resources(container).get(side) or ()
        if dig(in_template, "resources", side, resource) is None
    }


def _without(container: Json, defaults: set[Default]) -> Json:
    name, resources = container["name"], _resources(container)
    return resources | {
        side: {key: value for key, value in (resources.get(side) or {}).items() if (name, side, key) not in defaults}
        for side in limit_ranges.SIDES
    }
