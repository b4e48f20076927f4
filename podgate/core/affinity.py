"""Narrow a pod's node affinity, without letting the pod onto any node that its own terms rule out."""

from podgate.api.raw import Json, dig

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def pin(affinity: Json | None, node: str) -> Json:
    """Return `affinity` narrowed to one node.

    Terms are alternatives, so the pin goes into each of them. An empty term matches no node and must stay empty, and an
    empty list of terms is left for Kubernetes to refuse.
    """
    if affinity is None or dig(affinity, "nodeAffinity", REQUIRED) is None:
        return _with_terms(affinity, [{"matchFields": [_pin(node)]}])
    return _with_terms(affinity, [_pinned(term, node) for term in _terms(affinity)])


def is_pinned(affinity: Json | None, node: str) -> bool:
    return pin(affinity, node) == affinity


def unpin(affinity: Json | None, node: str) -> Json | None:
    """Undo `pin`, and drop whatever that leaves empty."""
    rest = dict(affinity or {})
    if _terms(rest) == [{"matchFields": [_pin(node)]}]:
        rest["nodeAffinity"] = {key: value for key, value in rest["nodeAffinity"].items() if key != REQUIRED}
    elif _terms(rest):
        rest = _with_terms(rest, [_unpinned(term, node) for term in _terms(rest)])
    return {key: value for key, value in rest.items() if value} or None


def both(own: list[Json], wanted: list[Json]) -> list[Json]:
    """Return terms that match the nodes that match one of `own` and one of `wanted`, of which none may be empty.

    A term that is empty, or holds all of a wanted one already, stays as it is. So doing this twice changes nothing.
    """
    terms = []
    for term in own:
        joined = [_joined(term, other) for other in wanted]
        terms += [term] if term in joined or not any(term.values()) else joined
    return terms


def _joined(term: Json, other: Json) -> Json:
    own = {kind: term.get(kind) or [] for kind in other}
    return term | {kind: own[kind] + [each for each in other[kind] if each not in own[kind]] for kind in other}


def _pin(node: str) -> Json:
    return {"key": "metadata.name", "operator": "In", "values": [node]}


def _pinned(term: Json, node: str) -> Json:
    fields = dig(term, "matchFields") or []
    if _pin(node) in fields or not (fields or dig(term, "matchExpressions")):
        return term
    return {**term, "matchFields": [*fields, _pin(node)]}


def _unpinned(term: Json, node: str) -> Json:
    fields = [field for field in dig(term, "matchFields") or () if field != _pin(node)]
    # A term that is nothing but the pin was the user's own, and would match no node without it.
    return {key: value for key, value in {**(term or {}), "matchFields": fields}.items() if value} or term


def _terms(affinity: Json | None) -> list[Json]:
    return dig(affinity, "nodeAffinity", REQUIRED, "nodeSelectorTerms") or []


def _with_terms(affinity: Json | None, terms: list[Json]) -> Json:
    node_affinity = dig(affinity, "nodeAffinity") or {}
    required = {**(node_affinity.get(REQUIRED) or {}), "nodeSelectorTerms": terms}
    return {**(affinity or {}), "nodeAffinity": {**node_affinity, REQUIRED: required}}
