"""What a pod asks of a cluster. Pods that ask the same share one Request, so that answers can be cached by it."""

import functools
from dataclasses import dataclass

from pydantic_core import from_json, to_json

from podgate.api import names
from podgate.api.raw import Json, Labels, dig
from podgate.core import constraints

_ANNOTATIONS = (names.CONSTRAINTS_ANNOTATION, names.SPEC_SELECTS_ANNOTATION, names.RESOLVED_ANNOTATION)


@dataclass(frozen=True, eq=False)
class Request:
    resolved: constraints.Resolved
    """The cluster-level constraints."""
    node_level: Json
    """The parts of the pod's spec that rule nodes out."""

    def tolerations_with(self, granted: list[Json]) -> list[Json]:
        """Return the pod's tolerations for nodes, in a cluster that grants it some more."""
        own: list[Json] = self.node_level["tolerations"] or []
        return own + [toleration for toleration in granted if toleration not in own]


def read(annotations: Labels, spec: Json) -> Request:
    node_level = {
        "nodeSelector": spec.get("nodeSelector"),
        "affinity": {"nodeAffinity": dig(spec, "affinity", "nodeAffinity")},
        "tolerations": spec.get("tolerations"),
    }
    return _shared(tuple((key, annotations[key]) for key in _ANNOTATIONS if key in annotations), to_json(node_level))


@functools.lru_cache(maxsize=2048)
def _shared(annotations: tuple[tuple[str, str], ...], node_level: bytes) -> Request:
    return Request(constraints.resolve(dict(annotations)), from_json(node_level))
