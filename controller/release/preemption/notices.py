"""What a victim is told. It names nothing of another namespace."""

from typing import NamedTuple

from podgate.api import names
from podgate.api.raw import Json
from podgate.controller.cache.pods import Pod
from podgate.core import fields, markers, times, words
from podgate.core.preemption import Notice

RECLAIM, PRIORITY = "Reclaim", "Priority"
"""The reasons of its condition, and of the counter."""

TOLD, WITHDRAWN, EVICTED = "PreemptionNotice", "PreemptionWithdrawn", "Preempted"
"""The reasons of its Events."""


class Cause(NamedTuple):
    reason: str
    why: str
    """It completes "it will be evicted, ..."."""


def reclaim() -> Cause:
    return Cause(RECLAIM, "since it runs on borrowed quota, which its owner takes back")


def priority(victim: Pod, preemptor: Pod) -> Cause:
    whom = f"pod {preemptor.name}" if victim.namespace == preemptor.namespace else "a pod of its team"
    return Cause(PRIORITY, f"to make room for {whom}, which has a higher priority")


def with_its_group(victim: Pod) -> Cause:
    return Cause(RECLAIM, f"with the rest of group {markers.shown(victim.released_group or '')}")


def message(notice: Notice, cause: Cause) -> str:
    """It holds all of the notice, so that `read_notice` can do without the annotations."""
    group = f"; all {notice.members} pods of its group go" if notice.members else ""
    return words.printable(f"it will be evicted at {times.show(notice.evict_at)} or soon after, {cause.why}{group}")


def cause_on(pod: Json) -> Cause:
    """Read it back from the condition, which an earlier leader may have written."""
    condition = fields.condition(pod, names.NOTICE_CONDITION)
    reason = RECLAIM if condition.get("reason") == RECLAIM else PRIORITY
    return Cause(reason, condition.get("message", "").partition(", ")[2])
