"""Kubernetes objects stay raw JSON, so that fields newer than this code survive."""

from collections.abc import Mapping
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]
Labels: TypeAlias = Mapping[str, str]


def dig(value: Any, *path: str) -> Any:
    """Return the value at `path`, or None if a step on the way is missing or null."""
    for key in path:
        if value is None:
            return None
        value = value.get(key)
    return value
