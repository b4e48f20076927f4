"""A rolling update gets no surge until a preemptor's release is stored, though its room is no longer kept by then."""

from podgate.api.names import Reason
from podgate.controller.cache.cache import Cache
from podgate.controller.quota.result import Wait
from podgate.controller.scheduler.preemption.plans import Plans

_RETRY_SECONDS = 0.2


def objection(cache: Cache, plans: Plans, namespace: str) -> Wait | None:
    """If that release failed or was lost in a crash, the surge would have its room, and it would evict once more."""
    quotas = {each.quota.key for each in cache.ledger.accounts_in(namespace) if each.quota.surge}
    starting = (plan for plan in plans.values() if plan.uid in cache.reservations)
    if key := next((key for plan in starting for key in plan.needs if key in quotas), None):
        why = f"it gets the surge of {key} once a pod that has preempted others has started"
        return Wait(Reason.WAITING_FOR_QUOTA, why, unstated_in=key, retry_at=cache.clock() + _RETRY_SECONDS)
    return None
