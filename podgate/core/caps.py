"""What a PodQuota or a SharedPodQuota caps, and which pods it selects. The webhook and the controller both go by it."""

import functools
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

from podgate.api import names
from podgate.api.quota import Preemption, is_native
from podgate.api.raw import Json, Labels
from podgate.core import quantity, scopes, selectors, usage
from podgate.core.frozen import EMPTY
from podgate.core.quantity import Amounts


class QuotaKey(NamedTuple):
    namespace: str
    """Empty for a SharedPodQuota."""
    name: str

    @classmethod
    def of(cls, body: Json) -> "QuotaKey":
        return cls(body["metadata"].get("namespace", ""), body["metadata"]["name"])

    @property
    def shared(self) -> bool:
        return not self.namespace

    @property
    def kind(self) -> str:
        return "SharedPodQuota" if self.shared else "PodQuota"

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Namespace(NamedTuple):
    labels: Labels
    annotations: Labels


class Selectable(Protocol):
    """A pod, as a quota's selectors see it."""

    @property
    def scopes(self) -> Labels: ...
    @property
    def labels(self) -> Labels: ...


@dataclass(frozen=True)
class Caps:
    key: QuotaKey
    hard: Amounts
    """The caps by canonical resource name, without the keys that a native ResourceQuota enforces."""
    surge: Amounts
    scope_selector: Json | None
    pod_selector: Json | None
    clusters: frozenset[str] | None
    namespace_selector: Json
    namespace_annotations: Labels
    problem: str | None
    guaranteed: Amounts = EMPTY
    weight: int | None = None
    preemption: Preemption | None = None

    @classmethod
    def read(cls, body: Json) -> Self:
        spec = body.get("spec") or {}
        problems: list[str] = []
        scope_selector = scopes.selector(spec)
        return cls(
            key=QuotaKey.of(body),
            hard=_read_caps(spec, "hard", problems),
            surge=_read_caps(spec, "surge", problems),
            scope_selector=scope_selector if scope_selector["matchExpressions"] else None,
            pod_selector=spec.get("podSelector") or None,
            clusters=frozenset(spec["clusters"]) if spec.get("clusters") else None,
            namespace_selector=spec.get("namespaceSelector") or {},
            namespace_annotations=spec.get("namespaceAnnotations") or {},
            guaranteed=_read_caps(spec, "guaranteed", problems) or EMPTY,
            weight=spec.get("weight"),
            preemption=Preemption.model_validate(spec["preemption"]) if spec.get("preemption") is not None else None,
            problem="; ".join(problems) or None,
        )

    @property
    def is_team(self) -> bool:
        """Whether its namespaces share a guarantee or a weight. One that covers only some of their pods cannot."""
        return self.covers_all and bool(self.guaranteed or self.weight)

    @functools.cached_property
    def covers_all(self) -> bool:
        """Whether it covers every pod of its namespaces."""
        return not (self.scope_selector or self.pod_selector or self.clusters)

    def includes(self, name: str, namespace: Namespace) -> bool:
        """Whether this shared quota applies to a namespace."""
        return (
            name not in names.NEVER_GATED
            and selectors.matches(self.namespace_selector, namespace.labels)
            and selectors.has_all(self.namespace_annotations, namespace.annotations)
        )

    def applies_in(self, cluster: str | None) -> bool:
        """Whether it covers pods in a cluster, or with None those that are not placed."""
        if self.clusters is not None and cluster not in self.clusters:
            return False
        on_cluster = self._pod_selectors[0]
        return on_cluster is None or selectors.matches(on_cluster, {names.CLUSTER_LABEL: cluster} if cluster else {})

    def selects(self, charge: Selectable) -> bool:
        """Whether it covers a pod, its cluster aside."""
        on_labels = self._pod_selectors[1]
        return (self.scope_selector is None or selectors.matches(self.scope_selector, charge.scopes)) and (
            on_labels is None or selectors.matches(on_labels, charge.labels)
        )

    @functools.cached_property
    def varies_by_cluster(self) -> bool:
        return self.clusters is not None or self._pod_selectors[0] is not None

    @functools.cached_property
    def selection(self) -> str:
        """A key that is equal for quotas whose `selects` agree."""
        return repr((self.scope_selector, self._pod_selectors[1]))

    @functools.cached_property
    def _pod_selectors(self) -> tuple[Json | None, Json | None]:
        """The podSelector's requirements on the cluster label, and the rest. A waiting pod has no such label yet."""
        requirements = selectors.requirements(self.pod_selector or {})
        on_cluster = [each for each in requirements if each["key"] == names.CLUSTER_LABEL]
        others = [each for each in requirements if each["key"] != names.CLUSTER_LABEL]
        if not on_cluster:
            return None, self.pod_selector
        return {"matchExpressions": on_cluster}, {"matchExpressions": others}


def _read_caps(spec: Json, field: str, problems: list[str]) -> dict[str, int]:
    caps: dict[str, int] = {}
    for key, value in (spec.get(field) or {}).items():
        if is_native(key):
            continue
        try:
            amount = max(quantity.parse(str(value)), 0)
        except quantity.QuantityError as error:  # It was stored while the admission policy for quotas was not in force.
            amount = 0
            problems.append(f"spec.{field}[{key}] counts as 0: {error}")
        name = usage.canonical(key)
        caps[name] = min(amount, caps.get(name, amount))
    return caps
