"""One quota as its admin sees it: who waits for it and in what order, who uses it, and who would have waited."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from podgate.api.names import Reason
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.pods import Pod
from podgate.controller.queue import order
from podgate.controller.queue.lanes import Lane, Ticket
from podgate.controller.quota import fit
from podgate.controller.quota.fit import Shortfall
from podgate.controller.quota.ledger import Account
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.quota.result import Wait, unstated_wait
from podgate.controller.quota.sharing.guarantee import Rank
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.core import quantity
from podgate.core.quantity import Amounts


def waiting_in(scheduler: Scheduler, account: Account) -> Counter[str]:
    """Count the pods that the quota keeps waiting, by namespace."""
    counts: Counter[str] = Counter()
    for lane in _lanes(scheduler, account, account.used_in):
        counts[lane.demand.namespace] += lane.size
    return counts


def in_order(scheduler: Scheduler, account: Account, namespace: str | None = None) -> Iterator[Pod]:
    """Yield the pods that wait for room in the quota as they would go if it grew, or those of one namespace.

    Pods that can never fit are left out.
    """
    snapshot = scheduler.cache.snapshot()
    found = _lanes(scheduler, account, [namespace] if namespace else account.used_in)
    lanes = [lane for lane in found if lane.result and lane.result.reason != Reason.EXCEEDS_QUOTA]
    kept = {room.holder for room in account.kept.get(None, {}).values()}

    def following(lane: Lane, ticket: Ticket) -> Ticket | None:
        index = bisect.bisect_right(lane.tickets, ticket)
        return lane.tickets[index] if index < len(lane.tickets) else None

    def is_covered(lane: Lane) -> bool:
        """Whether the tickets before it leave room in some guarantee that it has now."""
        rank, cost = Rank(not lane.demand.protected, -lane.demand.priority), lane.demand.cost
        guarantee = sharing.fill.teams.get(lane.demand.namespace) if lane.cover else None
        return bool(lane.demand.preemptor) or any(
            each.key in lane.cover and (not ahead[each.key] or each.would_take(rank, _plus(cost, ahead[each.key])))
            for each in ((guarantee, *guarantee.outer) if guarantee else ())
        )

    sharing, ahead = scheduler.sharing(), defaultdict[QuotaKey, dict[str, int]](dict)
    fairness = order.Fairness(
        sharing.teams.path_of, lambda team: sharing.teams.excess(team, snapshot.account), is_covered
    )
    for lane, ticket in order.turns(lanes, snapshot.share, following, kept, fairness):
        yield from (scheduler.cache.pods[uid] for uid in ticket.uids)
        for member in lane.demand.members:
            snapshot.add(member.charge)
        for key in () if lane.demand.preemptor else lane.cover:
            quantity.add(ahead[key], lane.demand.cost)


def _plus(cost: Amounts, ahead: Amounts) -> Amounts:
    return {resource: amount + ahead.get(resource, 0) for resource, amount in cost.items()}


def holders(cache: Cache, account: Account, resource: str) -> list[tuple[Pod, int]]:
    """Return the pods that use a resource of the quota, largest first. A shared claim shows with each of its pods."""
    using = [(cache.pods[uid], charge.alone.cost.get(resource, 0)) for uid, charge in cache.ledger.covered(account)]
    return sorted(
        (entry for entry in using if entry[1]), key=lambda entry: (-entry[1], entry[0].created, entry[0].name)
    )


def would_wait(cache: Cache, account: Account) -> list[tuple[Pod, Wait]]:
    """Return the running pods that this quota alone would have held, had they come in order of age."""

    def passes_anyway(pod: Pod) -> bool:
        exempt = pod.owner_kind == "DaemonSet" and not cache.settings.daemon_sets.hold
        return exempt or not pod.alive or not cache.selects(pod.namespace)

    key, hard, snapshot = account.quota.key, account.quota.hard, cache.snapshot()
    imagined = snapshot.empty(key)
    running = [(cache.pods[uid], charge) for uid, charge in cache.ledger.covered(account)]
    held = []
    for pod, charge in sorted(running, key=lambda each: (not passes_anyway(each[0]), each[0].created, each[0].name)):
        missing = tuple(fit.missing({imagined: imagined.added_by(charge.cost, charge.shared_claims)}))
        unstated = cache.price_of(pod).unstated.intersection(hard)
        if passes_anyway(pod) or not (missing or unstated):
            imagined.book(charge, 1)
        elif unstated:
            held.append((pod, unstated_wait(key, unstated)))
        else:
            hopeless = any(shortfall.hopeless for shortfall in missing)
            held.append((pod, Wait(Reason.EXCEEDS_QUOTA if hopeless else Reason.WAITING_FOR_QUOTA, shortfalls=missing)))
    return held


def with_current_figures(cache: Cache, wait: Wait) -> Wait:
    """A lane is not evaluated again when only the free amounts in its message change. This brings those up to date."""

    def current(shortfall: Shortfall) -> Shortfall:
        account = cache.ledger.accounts.get(shortfall.quota)
        if account is None or shortfall.resource not in account.quota.hard:
            return shortfall
        now = shortfall._replace(free=max(account.available(shortfall.resource), 0))
        return now if (now.needed <= now.free) == (shortfall.needed <= shortfall.free) else shortfall

    return replace(wait, shortfalls=tuple(map(current, wait.shortfalls)))


def _lanes(scheduler: Scheduler, account: Account, namespaces: Iterable[str]) -> list[Lane]:
    return [lane for lane in scheduler.queue.lanes(namespaces) if lane.result and lane.result.blames(account.quota.key)]
