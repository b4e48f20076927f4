"""Which PlacementClass a pod has, as the webhook and the controller must both see it."""

import functools
import json
from dataclasses import dataclass
from typing import Any

from podgate.api import names
from podgate.api.placement_class import PlacementClassSpec
from podgate.api.raw import Json, Labels
from podgate.api.rollout import Rollout
from podgate.core import selectors, typed_yaml

MAX_CHARACTERS = 32 * 1024
"""Each pod records its class in an annotation."""

_LABEL_MAPS = ("labels", "annotations", "nodeSelector", "matchLabels")
_MEANT_WHEN_EMPTY = ("labelSelector", "namespaceSelector", "preference", "cluster")


class Unusable(Exception):
    """Why a pod cannot have the class that it should have."""


@dataclass(frozen=True)
class PlacementClass:
    name: str
    spec: Json
    fault: str | None = None
    """Why the class is not Ready. Its spec is then empty."""

    @property
    def pod(self) -> Json:
        return self.spec.get("pod") or {}

    @property
    def cluster(self) -> Json | None:
        return self.spec.get("cluster")


def read(name: str, body: Json) -> PlacementClass:
    try:
        spec = lean(typed_yaml.validate(body.get("spec") or {}, PlacementClassSpec).to_json())
    except typed_yaml.Invalid as error:
        return PlacementClass(name, {}, str(error))
    if len(json.dumps(spec, separators=(",", ":"))) > MAX_CHARACTERS:
        return PlacementClass(name, {}, f"its spec is over {MAX_CHARACTERS} characters of JSON; shorten it")
    return PlacementClass(name, spec)


def lean(value: Any) -> Any:
    """Drop what is empty, as the API server does in a pod, so that a class's entries can be found there again."""
    if isinstance(value, list):
        return [lean(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: item if key in _LABEL_MAPS else lean(item) for key, item in value.items()}
    return {key: item for key, item in fields.items() if item not in ("", [], {}) or key in _MEANT_WHEN_EMPTY}


@functools.lru_cache(maxsize=256)
def _rollout(text: str) -> Rollout:
    return Rollout.model_validate_json(text)


class Catalog:
    def __init__(self) -> None:
        self.by_name: dict[str, PlacementClass] = {}

    def set(self, name: str, body: Json | None) -> bool:
        """Take in a class or its deletion, and return whether that changes anything for pods."""
        before = self.by_name.pop(name, None)
        if body is not None:
            self.by_name[name] = read(name, body)
        return self.by_name.get(name) != before

    def rollout(self, name: str) -> Rollout:
        return _rollout(json.dumps(self.by_name[name].spec.get("rollout", {})) if name in self.by_name else "{}")

    def choose(self, labels: Labels, namespace_labels: Labels) -> PlacementClass | None:
        """Return the class of a pod with these labels, if it should have one. Raises `Unusable`."""
        default = namespace_labels.get(names.CLASS_LABEL)
        name = labels.get(names.CLASS_LABEL) or default
        if not name:
            return None
        if default and name != default:
            alternatives = self._ready(default).spec.get("alternatives", [])
            if name not in alternatives:
                raise Unusable(
                    f"class {name} is forbidden, since the namespace's class {default} does not list it in "
                    f"spec.alternatives; create the pod again with {' or '.join([default, *alternatives[:5]])}"
                )
        chosen = self._ready(name)
        if not selectors.matches(chosen.spec.get("namespaceSelector", {}), namespace_labels):
            raise Unusable(f"class {name} is forbidden, since its namespaceSelector does not allow this namespace")
        return chosen

    def _ready(self, name: str) -> PlacementClass:
        found = self.by_name.get(name)
        if found is None:
            raise Unusable(f"class {name} does not exist; `kubectl get placementclasses` lists those that do")
        if found.fault:
            raise Unusable(f"class {name} is not Ready: {found.fault}")
        return found
