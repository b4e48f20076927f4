"""What joining again would take away, as lines for the admin to confirm."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from podgate.api import names
from podgate.api.raw import Json, Labels
from podgate.cli.join import rights
from podgate.cli.join.rights import Account
from podgate.cli.join.route import Address
from podgate.core import selectors, words
from podgate.kube import proxies

_TOLD_APART = ("clusterID", "namespaceSelector")
"""The first names the same cluster before and after, and the second is shown by its effect."""


def in_cluster(before: Json, after: Json, namespaces: Mapping[str, Labels]) -> Iterator[str]:
    """Compare two states of a TargetCluster, whoever set their fields. `namespaces` are home's, with their labels."""
    labels = after["metadata"].get("labels") or {}
    for key, value in sorted((before["metadata"].get("labels") or {}).items()):
        if labels.get(key) != value:
            yield f"the label {key}={value}{_successor(labels.get(key))}; a class that selects it may evict its pods"
    old, new = (body["spec"].get("namespaceSelector") for body in (before, after))
    if old is not None and new not in (old, {}):
        allowed = {name: each for name, each in namespaces.items() if selectors.matches(old, each)}
        shut_out = sorted(name for name, each in allowed.items() if new is None or not selectors.matches(new, each))
        effect = f"; pods of {words.some(shut_out, 10)} could no longer go there" if shut_out else ""
        yield f"spec.namespaceSelector {_selector(old)}{_successor(None if new is None else _selector(new))}{effect}"
    for field, value in sorted(before["spec"].items()):
        if field not in _TOLD_APART:
            yield from _in_field(f"spec.{field}", value, after["spec"].get(field))


def in_account(before: Account, after: Account) -> Iterator[str]:
    kept, lost = set(rights.listed(after.rules)), defaultdict[str, list[str]](list)
    for resource, verb in rights.listed(before.rules):
        if (resource, verb) not in kept:
            lost[resource].append(verb)
    for resource, verbs in lost.items():
        yield f"the right to {', '.join(verbs)} {resource} there"
    if before.namespaces is not None and after.namespaces is None:
        limit = words.some(before.namespaces, 10) or "namespaces that are gone"
        yield f"the limit to {limit}: podgate could then write in every namespace there, like an admin"
    elif after.namespaces is not None:
        dropped = [name for name in before.namespaces or () if name not in after.namespaces]
        if before.namespaces is None or dropped:
            where = words.some(dropped, 10) or f"any namespace but {words.some(after.namespaces, 10)}"
            yield f"the right to write in {where}; podgate could not stop the pods that it runs there"


def in_address(before: Address, after: Address, asked: Address) -> Iterator[str]:
    """`asked` has the flags. What one of them replaces is no surprise."""
    if asked.server is None and before.server not in (None, after.server):
        yield f"the address {before.server}{_successor(after.server)}"
    if asked.server_name is None and before.server_name not in (None, after.server_name):
        yield f"the TLS server name {before.server_name}{_successor(after.server_name)}"
    if asked.proxy_url is None and before.proxy_url not in (None, after.proxy_url):
        yield f"the proxy {_proxy(before.proxy_url)}{_successor(_proxy(after.proxy_url))}"


def left_behind(before: Account, after: Account, origin: str) -> str | None:
    """Return the command that deletes what has followed pods, and that podgate may no longer delete."""
    kinds = [kind for kind, rule in rights.FOLLOW.items() if rule in before.rules and rule not in after.rules]
    return f"kubectl delete {','.join(kinds).lower()} -A -l {names.ORIGIN_LABEL}={origin}" if kinds else None


def _in_field(path: str, old: object, new: object) -> Iterator[str]:
    if isinstance(old, dict):
        for key, value in sorted(old.items()):
            yield from _in_field(f"{path}[{key}]", value, new.get(key) if isinstance(new, dict) else None)
    elif isinstance(old, list):
        yield from (f"{item} in {path}" for item in old if not (isinstance(new, list) and item in new))
    elif old and old != new:
        yield path if old is True else f"{path}: {old}{_successor(new)}"


def _successor(value: object) -> str:
    return "" if value is None else f", which becomes {value}"


def _selector(selector: Json) -> str:
    terms = [f"{key}={value}" for key, value in (selector.get("matchLabels") or {}).items()]
    for each in selector.get("matchExpressions") or ():
        values = f" ({','.join(each['values'])})" if each.get("values") else ""
        terms.append(f"{each['key']} {each['operator']}{values}")
    return f"[{', '.join(terms) or 'every namespace'}]"


def _proxy(url: str | None) -> str | None:
    """Leave out its password."""
    return str(proxy.origin()) if url and (proxy := proxies.choose("", url)) else None
