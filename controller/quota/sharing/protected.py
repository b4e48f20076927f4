"""Pods that may not be preempted may not borrow either, or their loan could never be taken back."""

from collections.abc import Collection, Iterable

from podgate.api import names
from podgate.controller.quota.ledger import Account
from podgate.controller.quota.quotas import Charge, QuotaKey
from podgate.controller.quota.sharing import teams
from podgate.core import quantity
from podgate.core.quantity import Amounts

_FIX = f"remove the annotation {names.PREEMPTIBLE_ANNOTATION}"


def pool_of(accounts: Iterable[Account], charges: Collection[Charge]) -> QuotaKey | None:
    """Return a quota with `preemption` that caps something which these pods use, in whichever cluster."""
    for quota in (each.quota for each in accounts if each.quota.preemption):
        if any(quota.selects(charge) and not quota.hard.keys().isdisjoint(charge.alone.cost) for charge in charges):
            return quota.key
    return None


def never_covered(accounts: Iterable[Account], cost: Amounts) -> str | None:
    """Say why the guarantee of a namespace with these quotas could not cover pods of this cost even if it were idle."""
    start = f'with {names.PREEMPTIBLE_ANNOTATION}: "false" it may not borrow'
    if (team := teams.own_guarantee(accounts)) is None:
        return f"{start}, and its namespace has no guarantee; {_FIX}, or have an admin set spec.guaranteed on a quota"
    key, guaranteed = team.quota.key, team.quota.guaranteed
    if guaranteed.keys().isdisjoint(cost):
        return f"{start}, and it uses nothing that {key} guarantees; {_FIX}, or have that guarantee what it uses"
    for resource, amount in guaranteed.items():
        if cost.get(resource, 0) > amount:
            needed, given = (quantity.show(each, resource) for each in (cost[resource], amount))
            fix = f"{_FIX}, ask for less, or have the guarantee raised"
            return f"{start}, and it needs {needed} of {resource} where {key} guarantees {given}; {fix}"
    return None
