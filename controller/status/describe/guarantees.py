"""The condition Sharing: whether a quota's guarantee, weight and preemption can do what they say.

Tenants read it on their PodQuotas. So it names only shared quotas, there only those over the tenant's namespace, and it
gives no amounts of other teams.
"""

import functools
from collections.abc import Iterable, Iterator

from podgate.api.common import Condition
from podgate.controller.quota.ledger import Account, Ledger
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.quota.sharing.teams import Teams
from podgate.controller.scheduler import loans
from podgate.core import quantity, words
from podgate.core.quantity import Amounts

_Problem = tuple[str, str]
"""A reason and a message."""

_NEST = "change their selectors so that one has all namespaces of the other, or none"


def condition(teams: Teams, ledger: Ledger, account: Account) -> Condition | None:
    """The reason is that of the gravest problem, and the message gives all.

    A quota that has none of the three fields gets the condition only while the guarantees within it are too large.
    """
    quota = account.quota
    has_fields = bool(quota.guaranteed or quota.weight or quota.preemption)
    problems = [*(_left_out(teams, ledger, account) if has_fields else ()), *_too_large(teams, ledger, account)]
    if loans.guaranteed(teams, account) and account.used_in:
        problems += _not_backed(teams, ledger, account)
    if problems:
        return Condition.of("Sharing", False, problems[0][0], words.some([each for _, each in problems], 5, ". Also, "))
    return Condition.of("Sharing", True, "Consistent", "it agrees with the other quotas") if has_fields else None


def _left_out(teams: Teams, ledger: Ledger, account: Account) -> Iterator[_Problem]:
    quota = account.quota
    stated = [f"spec.{name}" for name, value in (("guaranteed", quota.guaranteed), ("weight", quota.weight)) if value]
    if stated and not quota.covers_all:
        fix = "remove those, or move it to a quota that covers all pods of its namespaces"
        for field in stated:
            yield "BesideSelectors", f"{field} is ignored beside scopes, scopeSelector, podSelector and clusters; {fix}"
    if others := teams.overlaps.get(quota.key):
        why = f"its namespaces overlap those of {_shared(others)} without nesting"
        if quota.guaranteed:
            yield "GuaranteesOverlap", f"its guarantee is ignored and nothing is evicted there, since {why}; {_NEST}"
        else:
            yield "WeightsOverlap", f"its weight is ignored, since {why}; {_NEST}"
    elif (quota.guaranteed or quota.preemption) and (barred := teams.no_evictions.intersection(account.used_in)):
        over = (each.quota for name in barred for each in ledger.accounts_in(name))
        culprits = _shared(each.key for each in over if each.guaranteed and each.key in teams.overlaps)
        why = "whose guarantee overlaps another without nesting"
        yield "GuaranteesOverlap", f"nothing is evicted in the namespaces of {culprits}, {why}; {_NEST}"


def _too_large(teams: Teams, ledger: Ledger, account: Account) -> Iterator[_Problem]:
    for field, resource, total, amount in _excesses(teams, ledger, account):
        promised, limit = quantity.show(total, resource), quantity.show(amount, resource)
        problem = f"the guarantees within it add up to {promised} of {resource}, and its spec.{field} is {limit}"
        yield "Overcommitted", f"{problem}; lower them, or raise that"


def _not_backed(teams: Teams, ledger: Ledger, account: Account) -> Iterator[_Problem]:
    """Yield what keeps the shared quotas around a guarantee from honouring it."""
    named = account.quota.guaranteed
    over = ledger.accounts_in(next(iter(account.used_in)))
    around = [each for each in over if each.quota.key.shared and _encloses(teams, each, account)]
    for outer in around:
        for field, resource, _, _ in _excesses(teams, ledger, outer):
            if resource in named:
                problem = f"the guarantees of {resource} within {outer.quota.key} add up to more than its spec.{field}"
                yield "Overcommitted", f"{problem}; lower them, or raise that"
    pools = {resource: [each.quota for each in around if resource in each.quota.hard] for resource in named}
    if uncapped := [resource for resource in named if not pools[resource]]:
        problem = (
            f"no SharedPodQuota around it caps {words.some(uncapped)}, so nothing keeps other teams from using it up"
        )
        yield "NoPool", f"{problem}; put that in spec.hard of one that has this quota's namespaces and theirs"
    if lost := [name for name in named if pools[name] and not any(each.preemption for each in pools[name])]:
        fix = f"set spec.preemption on {_shared(each.key for name in lost for each in pools[name])}"
        yield "NoPreemption", f"what others borrow of {words.some(lost)} comes back only when their pods end; {fix}"


def _encloses(teams: Teams, outer: Account, inner: Account) -> bool:
    """Of two guarantees with the same namespaces, only one encloses the other."""
    chain, key = teams.guarantees[next(iter(inner.used_in))], inner.quota.key
    return outer.quota.key not in chain[: chain.index(key) + 1] and teams.is_within(key, outer.quota.key)


def _excesses(teams: Teams, ledger: Ledger, account: Account) -> Iterator[tuple[str, str, int, int]]:
    """Yield each field and resource that the guarantees within a quota exceed, with their sum and its amount.

    A cap with selectors is not one of them: the guarantees may be met by the pods that it does not cover.
    """
    if not (account.quota.covers_all and loans.guarantees_within(teams, account)):
        return
    totals = _totals(teams, ledger)
    if (key := account.quota.key) not in totals:
        totals[key] = _promised(teams, ledger, account)
    for field, amounts in (("hard", account.quota.hard), ("guaranteed", loans.guaranteed(teams, account))):
        for resource, amount in amounts.items():
            if totals[key].get(resource, 0) > amount:
                yield field, resource, totals[key][resource], amount


def _promised(teams: Teams, ledger: Ledger, account: Account) -> Amounts:
    """Add up, for each resource, the outermost guarantees within a quota that name it."""
    within, total = set(loans.guarantees_within(teams, account)), dict[str, int]()
    for key in within:
        chain = teams.guarantees[next(iter(ledger.accounts[key].used_in))]
        between = [ledger.accounts[each].quota.guaranteed for each in chain[chain.index(key) + 1 :] if each in within]
        for resource, amount in ledger.accounts[key].quota.guaranteed.items():
            if not any(resource in each for each in between):
                total[resource] = total.get(resource, 0) + amount
    return total


@functools.lru_cache(maxsize=1)
def _totals(teams: Teams, ledger: Ledger) -> dict[QuotaKey, Amounts]:
    """Each team asks about its pool, so the sums are kept for as long as the hierarchy holds."""
    return {}


def _shared(keys: Iterable[QuotaKey]) -> str:
    return f"SharedPodQuota {words.some(sorted({key.name for key in keys if key.shared}))}"
