"""*Kept room*: quota that is set aside for a waiting pod, a group or a workload: its *holder*."""

import contextlib
import math
from collections.abc import Hashable, Mapping
from enum import IntEnum
from typing import Literal, NamedTuple

from podgate.api.raw import Json, dig
from podgate.controller.quota.quotas import QuotaKey
from podgate.core import quantity, times
from podgate.core.quantity import Amounts

PREEMPTOR = "preemptor "


class Stage(IntEnum):
    """How far a preemptor is. One at a lower stage has the earlier right to free room, which its victims have left."""

    VICTIMS_GONE = 0
    VICTIMS_LEFT = 1
    NO_VICTIMS = 2
    """It counts only on pods that were leaving anyway."""


class Contender(NamedTuple):
    """A pod or group that asks for quota, reduced to the fields that decide whether it may use kept room."""

    namespace: str
    priority: int = 0
    urgent: bool = False
    """True for a pod that replaces a lost member of a running group. Such pods go first."""
    has_parent: bool = False
    """Whether its controller is a running pod."""
    kept_number: float = math.inf
    """The sequence number of its hold, or infinity if it has none."""
    replaces: frozenset[str] = frozenset()
    """The workloads that it belongs to, and that have room kept for a replacement."""
    team: Hashable = None
    """Its innermost party to the fair order. None where no shared quota has teams."""
    cover: tuple[QuotaKey, ...] = ()
    """The guarantee that would cover it, and those around that one."""
    stage: Stage | None = None
    """Only a preemptor has one. `kept_number` is then that of its plan."""

    @property
    def precedence(self) -> tuple[bool, int, float]:
        """A sort key: the lower goes first.

        All holders are in this one order, so no two can keep room from each other.
        """
        return not self.urgent, -self.priority, self.kept_number

    def holds_against(self, other: "Contender") -> bool:
        """Whether its hold goes before `other`. Between teams that follows from covers and age, never from priority."""
        if self.team is None and other.team is None:
            return self.precedence < other.precedence
        if self.cover != other.cover:
            return self.kept_number != other.kept_number and (not other.cover or other.cover[0] in self.cover)
        if self.urgent != other.urgent:
            return self.urgent
        return self.kept_number < other.kept_number and not (self.team == other.team and self.priority < other.priority)


class KeptRoom(NamedTuple):
    holder: str
    """For a hold, the UID of the pod or of its group's first member. For replacements, their workload.

    For a preemptor it is the same UID after `PREEMPTOR`, since the pod may have a hold too.
    """
    contender: Contender
    """The holder as a `Contender`, whose `kept_number` is this room's."""
    amounts: Mapping[QuotaKey, Amounts]
    since: float
    until: float = math.inf
    """When it ends, unless the holder has started or gone by then."""
    binds_other_namespaces: bool = True
    reason: Literal["Hold", "Replacement", "Preemption"] = "Hold"

    def binds(self, other: Contender) -> bool:
        """Whether `other` is barred from using this hold, or this preemptor's room. No hold binds a preemptor."""
        own = self.contender
        if own.stage is None or other.stage is None:
            in_scope = not other.has_parent if other.namespace == own.namespace else self.binds_other_namespaces
            return own.stage is not None or (other.stage is None and in_scope and own.holds_against(other))
        if own.stage is other.stage is Stage.VICTIMS_LEFT:
            return own.kept_number != other.kept_number
        return (own.stage, own.kept_number) < (other.stage, other.kept_number)


class Reported(NamedTuple):
    """One entry of a quota's `status.keptRoom`."""

    namespace: str
    name: str
    resource: str
    amount: int
    until: float
    all_namespaces: bool


def read_status(quota: Json) -> list[Reported]:
    """Return the entries in the order of their holders. One that cannot be read is left out.

    So is a preemptor's, which follows from the plan on its pod.
    """
    found = []
    for each in dig(quota, "status", "keptRoom") or ():
        if each.get("reason") == "Preemption":
            continue
        with contextlib.suppress(KeyError, quantity.QuantityError):
            amount, until = quantity.parse(each["amount"]), times.parse_or_none(each.get("until")) or math.inf
            found.append(
                Reported(each["namespace"], each["name"], each["resource"], amount, until, each["allNamespaces"])
            )
    return found
