"""PlacementClass: an admin's placement rules, said once for many pods."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, model_validator

from podgate.api import names
from podgate.api.base import Model, rules
from podgate.api.common import LABEL_KEY_PATTERN, LabelMap, ObjectName, Status
from podgate.api.rollout import MOST_LINES_LISTED, MOST_PODS_LISTED, ResourceLine, Rollout, UnscheduledPod
from podgate.api.scheduling import (
    ClusterConstraints,
    Constraints,
    NodeSelector,
    PodAffinityTerm,
    Selector,
    TopologySpreadConstraint,
    check_keys,
)

# These would change what podgate or the kubelet takes the pod for.
_RESERVED = (*names.KEY_PREFIXES, "kubernetes.io/config.")
_UNRESERVED = (
    f"self.all(key, {' && '.join(f'!key.startsWith({prefix!r})' for prefix in _RESERVED)})",
    f"a class cannot set keys that start with {' or '.join(_RESERVED)}; remove them",
)
_WELL_FORMED = (
    f"self.all(key, key.matches(r'{LABEL_KEY_PATTERN}'))",
    "a key is not an annotation key; write one such as example.com/owner",
)


class PodSettings(Constraints):
    labels: LabelMap | None = Field(None, json_schema_extra=rules(_UNRESERVED))
    """Labels that the pod gets."""
    annotations: dict[str, Annotated[str, Field(max_length=4096)]] | None = Field(
        None, max_length=64, json_schema_extra=rules(_WELL_FORMED, _UNRESERVED)
    )
    """Annotations that the pod gets."""
    node_name: ObjectName | None = None
    """The one node that the pod may run on. It becomes node affinity, as a pod's own nodeName does."""

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        """Kubernetes would refuse every pod that got one of these, or find it no node."""
        check_keys((self.labels or {}) | (self.annotations or {}))
        for part in _parts(self):
            if isinstance(part, NodeSelector):
                if not all(term.match_expressions or term.match_fields for term in part.node_selector_terms):
                    raise ValueError("a required node term is empty, so it matches no node; fill it in or remove it")
            elif isinstance(part, PodAffinityTerm | TopologySpreadConstraint) and (selector := part.label_selector):
                read = {*(selector.match_labels or ()), *(each.key for each in selector.match_expressions or ())}
                keys = part.match_label_keys or []
                if twice := [key for key in keys if key in read or keys.count(key) > 1]:
                    raise ValueError(f"{twice[0]} is in matchLabelKeys, so leave it out of the labelSelector")
            if isinstance(part, PodAffinityTerm) and any(
                "." in name or len(name) > 63 for name in part.namespaces or ()
            ):
                raise ValueError("a namespace's name has no dot and at most 63 characters; correct the namespaces")
        return self


def _parts(value: object) -> Iterator[Model]:
    if isinstance(value, Model):
        yield value
        value = list(vars(value).values())
    if isinstance(value, list):
        for item in value:
            yield from _parts(item)


class PlacementClassSpec(Model):
    namespace_selector: Selector | None = None
    """The namespaces that may use this class. Absent means all."""
    alternatives: list[ObjectName] | None = Field(None, max_length=64)
    """Where this is a namespace's class, the other classes that a pod there may name in its place."""
    pod: PodSettings | None = None
    """What is added to each pod as it is created. These constraints select nodes, and the pod's own still hold."""
    cluster: ClusterConstraints | None = None
    """Constraints that select the pod's cluster, along with the pod's own. If present, even empty, pods are placed."""
    rollout: Rollout = Rollout()
    """How changes reach the pods that are running."""
    revision_history_limit: int = Field(10, ge=0)
    """How many old revisions of each line are kept, besides those that are in use."""
    pinned_resource_revisions: dict[str, Annotated[int, Field(ge=1)]] | None = Field(None, max_length=1024)
    """By namespace, the resource revision that remote copies keep, whatever the live objects say."""


class PlacementClassStatus(Status):
    policy_revision: int | None = None
    """The revision of spec.pod and spec.cluster that is in force."""
    unscheduled_pods: int | None = None
    """How many of its running pods are in a cluster that is no longer allowed or is Leaving."""
    unscheduled: list[UnscheduledPod] | None = Field(None, max_length=MOST_PODS_LISTED)
    """The first 20 of those."""
    resources: list[ResourceLine] | None = Field(None, max_length=MOST_LINES_LISTED)
    """The resource revisions of up to 200 namespaces. Those that are not Complete come first."""
