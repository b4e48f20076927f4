"""How much of a quota's use is borrowed. The status, the metrics and the commands all show these figures."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from podgate.controller.cache.sharing import Sharing
from podgate.controller.quota.ledger import Account, Ledger
from podgate.controller.quota.quotas import Charge, QuotaKey
from podgate.controller.quota.sharing.guarantee import Guarantee
from podgate.controller.quota.sharing.teams import Teams
from podgate.core import quantity
from podgate.core.frozen import EMPTY
from podgate.core.quantity import Amounts


def guaranteed(teams: Teams, account: Account) -> Amounts:
    """Return a quota's guarantee, unless that is left out since it has selectors or overlaps another."""
    quota = account.quota
    return quota.guaranteed if quota.is_team and quota.key not in teams.overlaps else EMPTY


def guarantees_within(teams: Teams, account: Account) -> Sequence[QuotaKey]:
    """Return the guarantees within a quota, at any depth, without its own."""
    key = account.quota.key
    if key.shared:
        return teams.inside.get(key, ())
    chain = teams.guarantees.get(key.namespace, ())
    return chain[: chain.index(key)] if key in chain else ()


def resources(teams: Teams, ledger: Ledger, account: Account) -> list[str]:
    """Return what a quota can be said to borrow: what its guarantee names, or without one what those within it name."""
    within = (name for key in guarantees_within(teams, account) for name in ledger.accounts[key].quota.guaranteed)
    return list(guaranteed(teams, account) or sorted(set(within)))


def borrowed(sharing: Sharing, ledger: Ledger, account: Account) -> dict[str, int]:
    """Return what a quota's pods use that neither its guarantee nor one within it covers. With no guarantee, nothing.

    It goes by the fill, so a unit is borrowed whole or not at all. A victim counts until it is gone, and a preemptor
    from its release.
    """
    if not (named := resources(sharing.teams, ledger, account)):
        return {}
    own = {account.quota.key, *guarantees_within(sharing.teams, account)}
    lent = Account(account.quota, used_in=defaultdict(dict))
    planned = list(_planned(sharing, account, own))
    by_pod = not account.quota.covers_all or account.claims or any(charge.claims for charge, _ in planned)
    for namespace, used in account.used_in.items():
        if not sharing.applies_in(namespace):
            quantity.add(lent.used, used)
        for cover, covered in sharing.fill.in_namespace(namespace).items():
            if _is_among(cover, own):
                continue
            if not by_pod:  # The fill's totals know of no selector, and count a shared claim for each unit.
                quantity.add(lent.used, covered.cost)
                continue
            charges = (sharing.charge_of(uid) for unit in covered.units for uid in unit.pods)
            for charge in filter(account.quota.covers, charges):
                lent.book(charge, 1)
    for charge, times in planned:
        lent.book(charge, times)
    for claim, pods in lent.claims.items():
        if pods < account.claims.get(claim, 0):  # It stays with a pod that is not borrowed.
            quantity.add(lent.used, claim.cost, -1)
    return {resource: lent.used.get(resource, 0) for resource in named}


def _planned(sharing: Sharing, account: Account, own: Container[QuotaKey]) -> Iterator[tuple[Charge, int]]:
    """Undo the plans, which the fill has as carried out: yield borrowing preemptors with -1, and such victims with 1.

    A victim is on loan if another team takes it. Within a team its cover is taken to be its preemptor's.
    """
    for uid in (*sharing.nominees, *sharing.victims):
        change = sharing.outlook.changes.get(uid)
        if not (change and account.quota.key in change.quotas):
            continue
        preemptor = sharing.unit_of(sharing.victims.get(uid, uid))
        is_reclaimed = preemptor and preemptor.team is not sharing.fill.teams.get(change.charge.namespace)
        if preemptor and (is_reclaimed or not _is_among(preemptor.cover, own)):
            yield change.charge, -change.times


def _is_among(cover: Guarantee | None, keys: Container[QuotaKey]) -> bool:
    return cover is not None and cover.key in keys
