"""What a preemptor is told. It names nothing of another namespace."""

from collections.abc import Iterable

from podgate.api.names import Reason
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.pods import Pod
from podgate.controller.cache.sharing import LONG_GRACE_SECONDS, Sharing
from podgate.controller.quota.cause import Cause
from podgate.controller.quota.result import Wait
from podgate.controller.scheduler.preemption.plans import Plan
from podgate.core import times, words


def of_plan(cache: Cache, sharing: Sharing, plan: Plan, wait: Wait) -> Wait:
    """`wait` is what the pod would be told if it had no plan."""
    if plan.record.victims:
        whom = words.count(len(plan.record.victims), "pod")
        why = f"to take back the guarantee of {plan.reclaims}" if plan.reclaims else "of a lower priority"
        reason, details = Reason.PREEMPTING, f"it evicts {whom} {why}, and starts in the room that this frees"
        if wait.reason == Reason.WAITING_FOR_CLUSTER and not plan.victims:
            details += f", once a cluster takes it ({wait.details})"
    else:
        reason, details = wait.reason, "pods that are leaving will free enough, and that room is kept for it"
    if slow := slowest(cache, sharing, plan):
        whose = f"pod {slow.name}" if slow.namespace == plan.namespace else "a pod of another namespace"
        details += (
            f"; {whose} has a long grace period, and may keep its quota until {times.show(slow.charged_until or 0)}"
        )
    cause = Cause.GRACE_PERIOD if slow else Cause.OTHER
    return Wait(reason, details, wait.shortfalls, ranked=wait.ranked, retry_at=_retry_at(cache, plan), cause=cause)


def slowest(cache: Cache, sharing: Sharing, plan: Plan) -> Pod | None:
    """Return the terminating pod that the plan waits for the longest, if that has a long grace period."""
    uids: Iterable[str] = plan.victims
    if not plan.victims:
        uids = (
            uid for uid in sharing.lingering if not plan.needs.keys().isdisjoint(sharing.outlook.changes[uid].quotas)
        )
    pods = (
        pod for pod in map(cache.pods.get, uids) if pod and (pod.charged_until or 0) > plan.since + LONG_GRACE_SECONDS
    )
    return max(pods, key=lambda pod: pod.charged_until or 0, default=None)


def _retry_at(cache: Cache, plan: Plan) -> float:
    return plan.record.deadline if plan.record.deadline > cache.clock() else float("inf")
