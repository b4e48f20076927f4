"""The quotas that share room, as a tree. That follows the nesting of their namespaces: there is no parent field."""

from collections import defaultdict
from collections.abc import Iterator

from podgate.api.raw import Json
from podgate.controller.quota.ledger import Account, Ledger
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.quota.sharing.teams import Teams, innermost_first
from podgate.controller.scheduler import loans
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.controller.status.describe import guarantees
from podgate.core import quantity
from podgate.core.quantity import Amounts


def build(scheduler: Scheduler, namespace: str | None = None) -> list[Json]:
    """Return each tree that has a guarantee, a weight or `preemption`, or only its quotas over one namespace."""
    ledger, teams = scheduler.cache.ledger, scheduler.sharing().teams
    children = defaultdict[Account | None, list[Account]](list)
    for _, account in sorted(ledger.accounts.items()):
        if _is_drawn(ledger, account):
            children[_parent(ledger, teams, account)].append(account)

    def shares(account: Account) -> bool:
        return account.quota.key in ledger.sharing or any(map(shares, children[account]))

    def nodes(accounts: list[Account]) -> list[Json]:
        shown = (each for each in accounts if namespace is None or namespace in each.used_in)
        return [_node(scheduler, each) | {"children": nodes(children[each])} for each in shown]

    return nodes(list(filter(shares, children[None])))


def walk(nodes: list[Json], encoding: str = "utf-8", stem: str | None = None) -> Iterator[tuple[Json, str, str]]:
    """Yield each node after its parent, with the branches to draw before its first line and before its others."""
    fork, last, trunk = ("├─ ", "└─ ", "│  ") if encoding.lower().startswith("utf") else ("|- ", "`- ", "|  ")
    for node in nodes:
        branch, below = (last, "   ") if node is nodes[-1] else (fork, trunk)
        first, under = ("", "") if stem is None else (stem + branch, stem + below)
        yield node, first, under + (trunk if node["children"] else "")
        yield from walk(node["children"], encoding, under)


def key_of(quota: Json) -> QuotaKey:
    return QuotaKey(quota.get("namespace", ""), quota["name"])


def _is_drawn(ledger: Ledger, account: Account) -> bool:
    """A mirror is not, nor any other quota that says nothing about pods."""
    return bool(account.quota.hard) or account.quota.key in ledger.sharing


def _parent(ledger: Ledger, teams: Teams, account: Account) -> Account | None:
    """Return the innermost shared quota around it. One that covers only some pods comes last, and has only teams."""
    quota, namespace = account.quota, next(iter(account.used_in), "")
    around = (
        each
        for each in ledger.accounts_in(namespace)
        if each.quota.key.shared
        and _is_drawn(ledger, each)
        and (each.quota.covers_all or quota.is_team)
        and _inner_first(account) < _inner_first(each)
        and teams.is_within(quota.key, each.quota.key)
    )
    return min(around, key=lambda each: (not each.quota.covers_all, _inner_first(each)), default=None)


def _inner_first(account: Account) -> tuple[int, bool, bool, bool, int, QuotaKey]:
    """Of quotas with the same namespaces, a pool is around a team."""
    size, is_shared, guaranteed, key = innermost_first(account)
    return size, is_shared, not account.quota.is_team, account.quota.covers_all, guaranteed, key


def _node(scheduler: Scheduler, account: Account) -> Json:
    cache, quota = scheduler.cache, account.quota
    resources = sorted({*quota.hard, *quota.guaranteed})
    if not resources:  # A mere weight: show what it competes for.
        around = (each.quota for each in cache.ledger.accounts_in(next(iter(account.used_in), "")))
        resources = sorted({resource for each in around if each.key.shared for resource in each.hard})
    waiting = (cache.pods[uid] for name in account.used_in for uid in cache.waiting.get(name, ()))
    sharing = scheduler.sharing()
    guaranteed, borrowed = loans.guaranteed(sharing.teams, account), loans.borrowed(sharing, cache.ledger, account)
    condition = guarantees.condition(sharing.teams, cache.ledger, account)
    problem = condition.model_dump(include={"reason", "message"}) if condition and condition.status == "False" else None
    return {
        "kind": quota.key.kind,
        **({} if quota.key.shared else {"namespace": quota.key.namespace}),
        "name": quota.key.name,
        "guaranteed": _shown(guaranteed, sorted(guaranteed)),
        "used": _shown(account.used, resources),
        "borrowed": _shown(borrowed, [each for each in resources if each in borrowed]),
        "hard": _shown(quota.hard, sorted(quota.hard)),
        "weight": (quota.weight or 1) if quota.is_team and quota.key not in sharing.teams.overlaps else None,
        "waitingPods": sum(quota.selects(cache.charge_of(pod)) for pod in waiting),
        "preemption": quota.preemption and quota.preemption.model_dump(by_alias=True),
        "problem": problem,
    }


def _shown(amounts: Amounts, resources: list[str]) -> dict[str, str]:
    return {resource: quantity.show(amounts.get(resource, 0), resource) for resource in resources}
