"""Caches whose keys are users' text. A count of entries does not bound their memory, since one may be a megabyte.

So each new entry is weighed, and when the caches have taken in BUDGET_BYTES between them, all are emptied. They go
together because the results of one are the keys of the next. A hit costs no more than with `functools.lru_cache`.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

BUDGET_BYTES = 48 * 1024 * 1024

_F = TypeVar("_F", bound=Callable[..., Any])
_clearers: list[Callable[[], None]] = []
_spent = 0


def cache(entries: int, *, typed: bool = False) -> Callable[[_F], _F]:
    def decorate(function: _F) -> _F:
        @functools.lru_cache(maxsize=entries, typed=typed)
        @functools.wraps(function, updated=())
        def cached(*arguments: object, **keywords: object) -> object:
            result = function(*arguments, **keywords)
            _spend(_weight([arguments, keywords, result]))
            return result

        _clearers.append(cached.cache_clear)
        return cast(_F, cached)

    return decorate


def _spend(weight: int) -> None:
    global _spent
    _spent += weight
    if _spent > BUDGET_BYTES:
        _spent = weight
        for clear in _clearers:
            clear()


def _weight(parts: list[object]) -> int:
    """Return about how many bytes a tree of values takes. A part that it holds twice counts twice."""
    for part in parts:  # The list grows as it is read.
        if isinstance(part, str):
            continue
        if isinstance(part, dict):
            parts += part
            parts += part.values()
        elif isinstance(part, tuple | list | frozenset):
            parts += part
        elif hasattr(part, "__dataclass_fields__"):
            parts += (getattr(part, name) for name in part.__dataclass_fields__)
    return sum(map(sys.getsizeof, parts))
