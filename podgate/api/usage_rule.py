"""UsageRule: what an application's pods really cost."""

from typing import Annotated

from pydantic import ConfigDict, Field

from podgate.api.base import Model, rules
from podgate.api.common import LabelSelector, Status

_RESOURCE_PATTERN = (
    r"^(pods|((requests|limits)\.)?(cpu|memory|ephemeral-storage)|(requests\.)?hugepages-[0-9]+[KMGT]i?"
    r"|requests\.[^/]+/[^/]+)$"
)

Expression = Annotated[str, Field(min_length=1, max_length=4096)]
Username = Annotated[str, Field(min_length=1, max_length=512)]


class Owner(Model):
    api_version: str = Field(max_length=317, pattern=r"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[a-z][-a-z0-9]*$")
    """The group and version in which the owner is read, as kubevirt.io/v1."""
    kind: str = Field(max_length=63, pattern=r"^[A-Za-z][-A-Za-z0-9]*$")
    """The owner's kind, as VirtualMachineInstance."""
    creators: list[Username] | None = Field(None, max_length=32)
    """Believe a pod's owner reference only if one of these users created the pod. With none, anyone is believed."""


class UsageRuleSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "has(self.podSelector) || has(self.owner)",
                "choose pods with podSelector or owner; podSelector: {} means all",
            ),
            ("!self.oncePerOwner || has(self.owner)", "oncePerOwner needs an owner; add its apiVersion and kind"),
        )
    )

    pod_selector: LabelSelector | None = None
    """Price only pods with these labels. A pod keeps the labels that it was first judged by."""
    owner: Owner | None = None
    """Price only pods whose controller is of this kind, and let expressions read that object as `owner`."""
    charge: dict[str, Expression] = Field(
        min_length=1,
        max_length=16,
        json_schema_extra=rules(
            (
                f"self.all(key, key.matches(r'{_RESOURCE_PATTERN}'))",
                "unknown resource; write requests.cpu, limits.memory, or a new name such as requests.example.com/seats",
            )
        ),
    )
    """For each resource, CEL over `pod` and `owner` that gives a number or a quantity string."""
    replace: bool = False
    """Charge in place of the pod's native cost of the resources in charge, not on top of it. Others still count."""
    once_per_owner: bool = False
    """Charge only the oldest running pod of each owner, as when a virtual machine has two during a migration."""


class UsageRuleStatus(Status):
    matched_pods: int | None = None
    """How many unfinished pods this rule matches."""
    failed_pods: int | None = None
    """How many of those it cannot price, so that they are charged natively."""
