"""A mapping that can be a dictionary key, and of which equal ones share their memory."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeVar

from podgate.core import memo

Value = TypeVar("Value", bound=Hashable)


class Frozen(dict[str, Value]):
    """A real dict, so that reading it is fast. Make one with `freeze`, and never change it."""

    __slots__ = ("_hash",)

    def __init__(self, items: frozenset[tuple[str, Value]]) -> None:
        super().__init__(sorted(items))
        self._hash = hash(items)

    def __hash__(self) -> int:  # type: ignore[override]
        return self._hash


def freeze(mapping: Mapping[str, Value] | None) -> Frozen[Value]:
    return _shared(frozenset(mapping.items())) if mapping else EMPTY


@memo.cache(8192)
def _shared(items: frozenset[tuple[str, Any]]) -> Frozen[Any]:
    return Frozen(items)


EMPTY: Frozen[Any] = Frozen(frozenset())
