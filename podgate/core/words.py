"""Small pieces of English for messages."""

from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def some(items: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """Join items, cutting a long list short so that a message stays readable."""
    shown = separator.join(items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def duration(seconds: float) -> str:
    """Write a length of time in its largest unit, as kubectl writes an age."""
    unit, length = next((pair for pair in (("d", 86400), ("h", 3600), ("m", 60)) if seconds >= 2 * pair[1]), ("s", 1))
    return f"{int(seconds // length)}{unit}"


def printable(text: str) -> str:
    """Write control characters as escapes, so that text from others cannot drive the terminal that shows it."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
