"""A quota's use as a bar."""

from podgate.core import quantity

_WIDTH = 20


def draw(used: str, hard: str, encoding: str = "utf-8") -> str:
    """The bar is empty only if nothing is used, and full only if nothing is left. An unknown amount gets none."""
    try:
        part, whole = quantity.parse(used), quantity.parse(hard)
    except quantity.QuantityError:
        return ""
    full, empty = "█░" if encoding.lower().startswith("utf") else "#."
    if part >= whole:
        return f"{full * _WIDTH} {'over' if part > whole else '100%'}"
    filled = max(part * _WIDTH // whole, 1) if part > 0 else 0
    return f"{full * filled}{empty * (_WIDTH - filled)} {part * 100 // whole if part > 0 else 0:3}%"
