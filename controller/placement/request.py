"""What a pod asks of a cluster. Pods that ask the same share one Request, so that answers can be cached by it."""

import functools
import hashlib
from dataclasses import dataclass, replace
from typing import NamedTuple

from pydantic_core import from_json, to_json

from podgate.api import names
from podgate.api.raw import Json, Labels, dig
from podgate.controller.placement.needs import Need
from podgate.controller.placement.topology.pod_index import PodInfo
from podgate.core import constraints, memo, nodes
from podgate.core.frozen import Frozen

_ANNOTATIONS = (names.CONSTRAINTS_ANNOTATION, names.SPEC_SELECTS_ANNOTATION, names.RESOLVED_ANNOTATION)


@dataclass(frozen=True, eq=False)
class Request:
    resolved: constraints.Resolved
    """The cluster-level constraints."""
    node_level: Json
    """The parts of the pod's spec that rule nodes out."""
    by_choice: bool
    """Whether the pod asks for placement itself, whatever its class says."""
    features: frozenset[str] = frozenset()
    """What its node must list in `status.declaredFeatures`."""
    written: bytes = b""
    """A hash of the annotations that it was read from."""

    @functools.cached_property
    def digest(self) -> bytes:
        """A hash of the content. `_shared` is emptied now and then, so equal Requests may be different objects."""
        resolved = self.resolved
        parts = resolved.annotation, resolved.spec, resolved.applied, self.node_level, sorted(self.features)
        return hashlib.sha256(self.written + to_json(parts)).digest()

    @functools.cached_property
    def match_key(self) -> bytes:
        """Equal for Requests that differ at most in their strategy and in their terms about other pods."""
        of_class = self.resolved.applied.cluster if self.resolved.applied else None
        sources = [
            (each.get("nodeSelector"), dig(each, "affinity", "nodeAffinity"), each.get("tolerations"), each is of_class)
            for each in self.resolved.sources
        ]
        return hashlib.sha256(to_json((sources, self.node_level, sorted(self.features)))).digest()

    def tolerations_with(self, granted: list[Json]) -> list[Json]:
        """Return the pod's tolerations for nodes, in a cluster that grants it some more."""
        own: list[Json] = self.node_level["tolerations"] or []
        return own + [toleration for toleration in granted if toleration not in own]


class Backoff(NamedTuple):
    """A remote cluster that was tried, and did not take the pod."""

    cluster: str
    times: int
    message: str | None
    """Its refusal, or None once it may be tried again."""
    spec_version: str | None = None
    """That of the TargetCluster when it refused. An edit may be the fix, so the cluster is tried again at once."""


class PlacementRequest(NamedTuple):
    """One pod, as placement sees it."""

    request: Request
    requests: Frozen[int]
    """Its resource requests."""
    pod_info: PodInfo
    stays_home: str | None = None
    """Why it cannot go to a remote cluster."""
    backoffs: tuple[Backoff, ...] = ()
    needs: tuple[Need, ...] = ()
    """What its claims ask of its node."""
    priority: int | None = None
    """None if it preempts no pod."""


def read(annotations: Labels, spec: Json) -> Request:
    node_level = {
        "nodeSelector": spec.get("nodeSelector"),
        "affinity": {"nodeAffinity": dig(spec, "affinity", "nodeAffinity")},
        "tolerations": spec.get("tolerations"),
    }
    ours = tuple((key, annotations[key]) for key in _ANNOTATIONS if key in annotations)
    return _shared(ours, to_json(node_level), nodes.needed_features(spec))


@memo.cache(2048)
def _shared(annotations: tuple[tuple[str, str], ...], node_level: bytes, features: frozenset[str]) -> Request:
    found = dict(annotations)
    by_choice, written = constraints.asks_for_placement(found), hashlib.sha256(ascii(annotations).encode()).digest()
    return Request(constraints.resolve(found), from_json(node_level), by_choice, features, written)


@memo.cache(2048)
def under(request: Request, resolved: constraints.Resolved) -> Request:
    """Return the same request with other cluster-level constraints."""
    return request if resolved is request.resolved else replace(request, resolved=resolved)
