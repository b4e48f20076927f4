"""A pod spec's four scheduling constraints, as types that refuse what Kubernetes would refuse in a pod."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, model_validator

from podgate.api.base import Model, rules
from podgate.api.common import LABEL_KEY_PATTERN, LabelKey, LabelMap, LabelSelector, LabelValue, ObjectName

_INT32_MAX = 2**31 - 1
COMPARISONS = ("Gt", "Lt")
"""The operators with which a toleration compares integers, from Kubernetes 1.35."""
_INTEGER = "0|-?[1-9][0-9]{0,18}"
_NEEDS_INTEGER = "Gt and Lt each need an integer of 64 bits as the value, with no leading zero"
_NEEDS_LABEL_VALUE = "only Gt and Lt take a negative value; use one of them, or remove the -"


def comparable(value: str | None) -> int | None:
    """Return the value of a taint or a toleration as Gt and Lt read it. A node selector's Gt is less strict."""
    return int(value) if value and re.fullmatch(_INTEGER, value) and -(2**63) <= int(value) < 2**63 else None


def _cel(*checks: tuple[str, str]) -> ConfigDict:
    """Have the API server check a resource as the type's validator checks an annotation."""
    return ConfigDict(json_schema_extra=rules(*checks))


def _check_key(key: str) -> str:
    if not re.fullmatch(LABEL_KEY_PATTERN, key):
        raise ValueError(f"{key[:64]!a} is not a label key; write one such as pool or example.com/pool")
    if len(key.rpartition("/")[0]) > 253:
        raise ValueError(f"{key[:64]!a} is not a label key; shorten what comes before its / to 253 characters")
    return key


def check_keys(labels: dict[str, str]) -> dict[str, str]:
    for key in labels:
        _check_key(key)
    return labels


def _check_values(operator: str, values: Sequence[str] | None) -> None:
    if operator in ("In", "NotIn") and not values:
        raise ValueError(f"the operator {operator} needs values; list at least one")
    if operator in ("Exists", "DoesNotExist") and values:
        raise ValueError(f"the operator {operator} takes no values; remove them, or use In or NotIn")
    if operator in ("Gt", "Lt") and len(values or ()) != 1:
        raise ValueError(f"the operator {operator} needs exactly one value")


def _check_selector(selector: LabelSelector) -> LabelSelector:
    check_keys(selector.match_labels or {})
    for requirement in selector.match_expressions or ():
        _check_key(requirement.key)
        _check_values(requirement.operator, requirement.values)
    return selector


# In a resource the API server checks these, but for the length of a key's prefix. In an annotation nobody does.
_Key = Annotated[LabelKey, AfterValidator(_check_key)]
_Labels = Annotated[LabelMap, AfterValidator(check_keys)]
Selector = Annotated[LabelSelector, AfterValidator(_check_selector)]
_TolerationValue = Annotated[
    str, Field(max_length=63, pattern=f"{TypeAdapter(LabelValue).json_schema()['pattern']}|^({_INTEGER})$")
]
_Weight = Annotated[int, Field(ge=1, le=100)]


class NodeRequirement(Model):
    model_config = _cel(
        (
            "(self.operator in ['Exists', 'DoesNotExist']) != (has(self.values) && size(self.values) > 0)",
            "Exists and DoesNotExist take no values, and the other operators need them",
        ),
        (
            "!(self.operator in ['Gt', 'Lt']) || has(self.values) && size(self.values) == 1",
            "Gt and Lt need exactly one value",
        ),
    )

    key: _Key
    """The label to look at."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    """How the label is compared with the values."""
    values: list[LabelValue] | None = Field(None, max_length=256)
    """One or more for In and NotIn, one integer for Gt and Lt, and otherwise none."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_values(self.operator, self.values)
        return self


class FieldRequirement(Model):
    key: Literal["metadata.name"]
    """The field to look at."""
    operator: Literal["In", "NotIn"]
    """Whether the name must be the value, or must not."""
    values: list[ObjectName] = Field(min_length=1, max_length=1)
    """Exactly one name."""


class NodeSelectorTerm(Model):
    match_expressions: list[NodeRequirement] | None = Field(None, max_length=32)
    """Requirements on labels, which must all be met."""
    match_fields: list[FieldRequirement] | None = Field(None, max_length=32)
    """Requirements on the name, which must all be met."""


class NodeSelector(Model):
    node_selector_terms: list[NodeSelectorTerm] = Field(min_length=1, max_length=64)
    """Alternatives, of which one must match. An empty term matches nothing."""


class PreferredNodeTerm(Model):
    weight: _Weight
    """How much a match counts, from 1 to 100."""
    preference: NodeSelectorTerm
    """What is preferred."""


class NodeAffinity(Model):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    """Where the pod may go."""
    preferred_during_scheduling_ignored_during_execution: list[PreferredNodeTerm] | None = Field(None, max_length=64)
    """Where the pod would rather go."""


class PodAffinityTerm(Model):
    model_config = _cel(
        (
            "has(self.labelSelector) || !has(self.matchLabelKeys) && !has(self.mismatchLabelKeys)",
            "matchLabelKeys and mismatchLabelKeys need a labelSelector; add one",
        ),
    )

    label_selector: Selector | None = None
    """The other pods. Without it, the term matches none."""
    namespaces: list[ObjectName] | None = Field(None, max_length=64)
    """Where to look for them. Without this or namespaceSelector, in the pod's own namespace."""
    namespace_selector: Selector | None = None
    """More namespaces to look in."""
    topology_key: _Key
    """The label whose equal values mean the same place."""
    match_label_keys: list[_Key] | None = Field(None, max_length=32)
    """Labels in which the other pods must equal this one."""
    mismatch_label_keys: list[_Key] | None = Field(None, max_length=32)
    """Labels in which the other pods must differ from this one."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.match_label_keys or self.mismatch_label_keys) and self.label_selector is None:
            raise ValueError("matchLabelKeys and mismatchLabelKeys need a labelSelector; add one")
        if both := set(self.match_label_keys or ()) & set(self.mismatch_label_keys or ()):
            raise ValueError(f"{min(both)} is in both matchLabelKeys and mismatchLabelKeys; remove one")
        return self


class PreferredPodTerm(Model):
    weight: _Weight
    """How much a match counts, from 1 to 100."""
    pod_affinity_term: PodAffinityTerm
    """Which pods, and what counts as the same place."""


class PodAffinity(Model):
    required_during_scheduling_ignored_during_execution: list[PodAffinityTerm] | None = Field(None, max_length=32)
    """Terms that must all hold."""
    preferred_during_scheduling_ignored_during_execution: list[PreferredPodTerm] | None = Field(None, max_length=32)
    """Terms that should hold."""


class Affinity(Model):
    node_affinity: NodeAffinity | None = None
    """Rules on the labels and the name of the place."""
    pod_affinity: PodAffinity | None = None
    """Pods to share a place with."""
    pod_anti_affinity: PodAffinity | None = None
    """Pods to keep away from."""


class Toleration(Model):
    model_config = _cel(
        (
            "self.?key.orValue('') != '' || self.?operator.orValue('') == 'Exists'",
            "a toleration needs a key, or the operator Exists to tolerate every taint",
        ),
        (
            "self.?operator.orValue('') != 'Exists' || self.?value.orValue('') == ''",
            "the operator Exists takes no value; remove it, or use Equal",
        ),
        (
            "!has(self.tolerationSeconds) || self.?effect.orValue('') == 'NoExecute'",
            "tolerationSeconds needs the effect NoExecute",
        ),
        (
            "!(self.?operator.orValue('') in ['Gt', 'Lt']) || has(self.value) "
            f"&& self.value.matches('^({_INTEGER})$') && string(int(self.value)) == self.value",
            _NEEDS_INTEGER,
        ),
        ("self.?operator.orValue('') in ['Gt', 'Lt'] || !self.?value.orValue('').startsWith('-')", _NEEDS_LABEL_VALUE),
    )

    key: str | None = Field(None, max_length=317)
    """The taint's key. Without it, every key; the operator must then be Exists."""
    operator: Literal["Equal", "Exists", "Gt", "Lt", ""] | None = None
    """Equal, the default, compares the value. Exists takes any value. Gt and Lt take a taint whose value is a greater
    or a lesser integer; in a toleration that pods get, they need the feature gate
    TaintTolerationComparisonOperators."""
    value: _TolerationValue | None = None
    """The taint's value, for Equal, or the integer to compare it with."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute", ""] | None = None
    """The taint's effect. Without it, every effect."""
    toleration_seconds: int | None = Field(None, ge=-(2**63), lt=2**63)
    """How long the pod may stay once a NoExecute taint has appeared. Without it, for ever."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.key:
            _check_key(self.key)
        elif self.operator != "Exists":
            raise ValueError("a toleration needs a key, or the operator Exists to tolerate every taint")
        if self.operator == "Exists" and self.value:
            raise ValueError("the operator Exists takes no value; remove it, or use Equal")
        if self.operator in COMPARISONS and comparable(self.value) is None:
            raise ValueError(_NEEDS_INTEGER)
        if self.operator not in COMPARISONS and (self.value or "").startswith("-"):
            raise ValueError(_NEEDS_LABEL_VALUE)
        if self.toleration_seconds is not None and self.effect != "NoExecute":
            raise ValueError("tolerationSeconds needs the effect NoExecute")
        return self


class TopologySpreadConstraint(Model):
    model_config = _cel(
        (
            "!has(self.minDomains) || self.whenUnsatisfiable == 'DoNotSchedule'",
            "minDomains needs whenUnsatisfiable: DoNotSchedule",
        ),
        ("!has(self.matchLabelKeys) || has(self.labelSelector)", "matchLabelKeys needs a labelSelector; add one"),
    )

    max_skew: int = Field(ge=1, le=_INT32_MAX)
    """How many more of the pods one place may have than the emptiest."""
    topology_key: _Key
    """The label whose equal values mean the same place."""
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    """Whether the limit is a rule or a wish."""
    label_selector: Selector | None = None
    """The pods to count."""
    min_domains: int | None = Field(None, ge=1, le=_INT32_MAX)
    """With fewer places than this, the emptiest counts as having no pod."""
    node_affinity_policy: Literal["Honor", "Ignore"] | None = None
    """Whether places that the pod's selectors rule out are left out of the count. The default is Honor."""
    node_taints_policy: Literal["Honor", "Ignore"] | None = None
    """Whether places with taints that the pod does not tolerate are left out. The default is Ignore."""
    match_label_keys: list[_Key] | None = Field(None, max_length=32)
    """Labels in which the counted pods must equal this one."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_domains is not None and self.when_unsatisfiable != "DoNotSchedule":
            raise ValueError("minDomains needs whenUnsatisfiable: DoNotSchedule")
        if self.match_label_keys and self.label_selector is None:
            raise ValueError("matchLabelKeys needs a labelSelector; add one")
        return self


class Constraints(Model):
    node_selector: _Labels | None = None
    """Labels that the place must have."""
    affinity: Affinity | None = None
    """Rules and wishes about the place and the pods in it."""
    tolerations: list[Toleration] | None = Field(None, max_length=64)
    """The taints that do not keep the pod away."""
    topology_spread_constraints: list[TopologySpreadConstraint] | None = Field(None, max_length=16)
    """How evenly pods like this one are spread."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        spreads = [(each.topology_key, each.when_unsatisfiable) for each in self.topology_spread_constraints or ()]
        if len(set(spreads)) < len(spreads):
            raise ValueError("two topologySpreadConstraints share a topologyKey and whenUnsatisfiable; remove one")
        return self


class ClusterConstraints(Constraints):
    strategy: Literal["Spread", "Pack"] | None = None
    """Among equally good clusters, Spread (the default) takes the one with the least share of its capacity requested,
    and Pack the one with the most."""
