"""Small pieces of English for messages."""

from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def some(items: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """Join items, cutting a long list short so that a message stays readable."""
    shown = separator.join(items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"
