"""For how long a guarantee has gone unmet: a pod that it covers waits for a shared quota around it.

A pod may be old by the time that its team's earlier pods leave it a cover. So the wait counts from the first scrape
that saw it covered, and costs nothing between scrapes.
"""

from podgate.api.names import Reason
from podgate.controller.cache.sharing import Sharing
from podgate.controller.queue.lanes import Lane
from podgate.controller.quota.cause import Cause
from podgate.controller.quota.ledger import Ledger
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.release import booking
from podgate.controller.scheduler.scheduler import Scheduler


class UnmetGuarantees:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._ledger = scheduler.cache.ledger
        self._since: dict[str, dict[str, float]] = {}
        """By namespace, and by the UID of the first pod of a lane."""

    async def overdue(self) -> dict[tuple[QuotaKey, Cause], float]:
        """Return, by guarantee and cause, the longest such wait beyond the quotas' minimum run and notice."""
        queue, allowances = self._scheduler.queue, dict[QuotaKey, int]()
        namespaces = [name for name in queue.namespaces if queue.sharing.applies_in(name)]
        self._since = {name: self._since[name] for name in namespaces if name in self._since}
        longest = dict[tuple[QuotaKey, Cause], float]()
        async for namespace in booking.each(self._scheduler, namespaces):
            for guarantee, cause, seconds in self._look_in(namespace, allowances):
                longest[guarantee, cause] = max(seconds, longest.get((guarantee, cause), 0))
        return longest

    def _look_in(self, namespace: str, allowances: dict[QuotaKey, int]) -> list[tuple[QuotaKey, Cause, float]]:
        sharing, now, found = self._scheduler.sharing(), self._scheduler.cache.clock(), []
        before, self._since[namespace] = self._since.get(namespace, {}), {}
        for lane in list(self._scheduler.queue.lanes([namespace])):
            if not (lane.result and (owed := _owed(sharing, self._ledger, lane))):
                continue
            (guarantee, pools), uid = owed, lane.tickets[0].uids[0]
            since = self._since[namespace][uid] = before.get(uid, now)
            allowances |= {pool: self._allowance(pool) for pool in pools - allowances.keys()}
            may_evict = all(self._ledger.accounts[pool].quota.preemption for pool in pools)
            cause = lane.result.cause if may_evict else Cause.NO_PREEMPTION
            found.append((guarantee, cause, now - since - max(map(allowances.__getitem__, pools))))
        return found

    def _allowance(self, pool: QuotaKey) -> int:
        """Return the longest minimum run and the longest notice that a pod of the pool can have, together."""
        members = self._ledger.accounts[pool].used_in.keys()
        policies = [
            each.quota.preemption
            for each in self._ledger.sharing.values()
            if each.quota.preemption and not members.isdisjoint(each.used_in.keys())
        ]
        longest_run = max((each.min_run_seconds for each in policies), default=0)
        return longest_run + max((each.notice_seconds for each in policies), default=0)


def _owed(sharing: Sharing, ledger: Ledger, lane: Lane) -> tuple[QuotaKey, set[QuotaKey]] | None:
    """Return a lane's cover, and the quotas around that which it is short of.

    Nothing is owed to a pod that its team's own caps hold, or that has a cover only by outranking its team's pods.
    """
    demand, wait = lane.demand, lane.result
    if not (lane.cover and wait and wait.reason in (Reason.WAITING_FOR_QUOTA, Reason.PREEMPTING)):
        return None
    unit = sharing.unit_of(demand.preemptor) if demand.preemptor else sharing.as_unit(demand)
    if not (unit and (cover := unit.cover)):
        return None
    shortfalls = [each for each in wait.contended or wait.shortfalls if each.quota in ledger.accounts]
    if any(sharing.teams.is_within(each.quota, cover.key) for each in shortfalls):
        return None
    used = ledger.accounts[cover.key].used
    pools = {
        each.quota
        for each in shortfalls
        if used.get(each.resource, 0) + each.needed <= cover.amounts.get(each.resource, 0)
        and sharing.teams.is_within(cover.key, each.quota)
    }
    return (cover.key, pools) if pools else None
