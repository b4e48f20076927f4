"""PodQuota: a cap on a namespace's pods that makes them wait instead of refusing them."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from podgate.api.base import Model, rules
from podgate.api.common import ObjectName, Quantity, Status

Scope = Literal[
    "Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "PriorityClass", "CrossNamespacePodAffinity"
]

POD_RESOURCE_PATTERN = (
    r"^((count/)?pods|((requests|limits)\.)?(cpu|memory|ephemeral-storage)|(requests\.)?hugepages-[0-9]+[KMGT]i?"
    r"|requests\.[^/]+/[^/]+)$"
)

Caps = Annotated[dict[str, Quantity], Field(max_length=64)]


class ScopeRequirement(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "self.scopeName == 'PriorityClass' || self.operator == 'Exists'",
                "only PriorityClass takes an operator other than Exists",
            ),
            (
                "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
                "In and NotIn need values, and Exists and DoesNotExist take none",
            ),
        )
    )

    scope_name: Scope
    """The property of the pod to look at."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How it is compared with the values."""
    values: list[ObjectName] | None = Field(None, max_length=256)
    """The priority classes for In and NotIn."""


class ScopeSelector(Model):
    match_expressions: list[ScopeRequirement] | None = Field(None, max_length=32)
    """Requirements that a pod must all meet."""


class PodQuotaSpec(Model):
    hard: Caps = Field(
        {},
        json_schema_extra=rules(
            (
                f"self.all(key, key.matches(r'{POD_RESOURCE_PATTERN}'))",
                "unknown resource; write pods, requests.cpu, limits.memory, requests.example.com/gpu or the like",
            )
        ),
    )
    """The most that the covered pods may use together, under a ResourceQuota's names."""
    scopes: list[Scope] | None = Field(
        None,
        max_length=8,
        json_schema_extra=rules(
            *(
                (f"!('{scope}' in self && 'Not{scope}' in self)", f"no pod is both {scope} and Not{scope}; drop one")
                for scope in ("Terminating", "BestEffort")
            )
        ),
    )
    """Cover only pods that are in all of these scopes."""
    scope_selector: ScopeSelector | None = None
    """Cover only pods whose scopes meet these requirements."""


class PodQuotaStatus(Status):
    hard: dict[str, str] | None = None
    """The caps in force."""
    used: dict[str, str] | None = None
    """What the covered pods use. Waiting pods use nothing."""
    usage: str | None = None
    """Use and cap on one line, for `kubectl get`."""
    waiting_pods: int | None = None
    """How many pods this quota keeps waiting."""
