"""The kinds that `spec.follow` can name, and what podgate reads of such an object at home."""

from collections.abc import Iterator
from typing import NamedTuple

from podgate.api.cluster import Followed, TargetClusterSpec
from podgate.api.raw import Json, Labels, dig
from podgate.core import selectors

SERVICE, POLICY, INGRESS = "Service", "NetworkPolicy", "Ingress"
PLURALS: dict[str, Followed] = {SERVICE: "Services", POLICY: "NetworkPolicies", INGRESS: "Ingresses"}


class Key(NamedTuple):
    """An object of some namespace."""

    kind: str
    name: str


class Original(NamedTuple):
    """A Service, NetworkPolicy or Ingress at home."""

    kind: str
    namespace: str
    name: str
    labels: Labels
    annotations: Labels
    spec: Json

    @classmethod
    def of(cls, kind: str, body: Json) -> "Original":
        metadata = body["metadata"]
        labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
        return cls(kind, metadata["namespace"], metadata["name"], labels, annotations, body.get("spec") or {})

    @property
    def key(self) -> Key:
        return Key(self.kind, self.name)

    def selects(self, labels: Labels) -> bool:
        """Whether it selects a pod of its namespace. A Service's empty selector selects none, and a policy's all."""
        if self.kind == POLICY:
            return selectors.matches(self.spec.get("podSelector") or {}, labels)
        selector = self.spec.get("selector")
        return bool(selector and self.spec.get("type") != "ExternalName" and selectors.has_all(selector, labels))

    def services(self) -> set[Key]:
        """Return the Services that an Ingress sends traffic to."""
        return {Key(SERVICE, name) for backend in self._backends() if (name := dig(backend, "service", "name"))}

    def _backends(self) -> Iterator[Json | None]:
        yield self.spec.get("defaultBackend")
        for rule in self.spec.get("rules") or ():
            yield from (path.get("backend") for path in dig(rule, "http", "paths") or ())


def is_followed(kind: str, spec: TargetClusterSpec) -> bool:
    return PLURALS[kind] in (spec.follow or ())
