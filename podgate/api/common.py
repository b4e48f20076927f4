"""Types that several resources share. Lists and strings are bounded because the API server prices CEL rules by them."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from podgate.api.base import Model, rules

_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_SUBDOMAIN = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
LABEL_KEY_PATTERN = rf"^({_SUBDOMAIN}/)?{_NAME}$"

LabelKey = Annotated[str, Field(max_length=317, pattern=LABEL_KEY_PATTERN)]
LabelValue = Annotated[str, Field(max_length=63, pattern=rf"^({_NAME})?$")]
ObjectName = Annotated[str, Field(max_length=253, pattern=rf"^{_SUBDOMAIN}$")]
Timestamp = Annotated[str, Field(json_schema_extra={"format": "date-time"})]

LabelMap = Annotated[
    dict[str, LabelValue],
    Field(
        max_length=64,
        json_schema_extra=rules(
            (
                f"self.all(key, key.matches(r'{LABEL_KEY_PATTERN}'))",
                "a key is not a label key; use letters, digits, '-', '_' and '.', as in pool or example.com/pool",
            )
        ),
    ),
]


class LabelRequirement(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
                "In and NotIn need values, and Exists and DoesNotExist take none",
            )
        )
    )

    key: LabelKey
    """The label to look at."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How the label is compared with the values."""
    values: list[LabelValue] | None = Field(None, max_length=256)
    """The values for In and NotIn."""


class LabelSelector(Model):
    match_labels: LabelMap | None = None
    """Labels that must all be present with these values."""
    match_expressions: list[LabelRequirement] | None = Field(None, max_length=32)
    """Requirements that must all be met."""


class Condition(Model):
    type: str = Field(max_length=316)
    """What the condition is about."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """Why, as one stable word for programs."""
    message: str = ""
    """Why, as a sentence for people."""
    last_transition_time: Timestamp | None = None
    """When the status last changed."""
    observed_generation: int | None = None
    """The generation of the spec that this was computed from."""

    @classmethod
    def of(cls, type: str, holds: bool, reason: str, message: str = "") -> "Condition":
        return cls(type=type, status="True" if holds else "False", reason=reason, message=message)


class Status(Model):
    observed_generation: int | None = None
    """The generation of the spec that this status describes."""
    conditions: list[Condition] | None = Field(
        None, json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    )
    """The standard conditions."""
