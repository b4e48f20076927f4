"""Kubernetes quantities as exact integers in thousandths. Floats lose bytes above 2^53, and `cpu: 1E` is valid."""

import re
from collections.abc import Mapping
from typing import TypeAlias

from podgate.core import memo

ONE = 1000

Amounts: TypeAlias = Mapping[str, int]
"""Thousandths, by resource name."""

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_BINARY = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_QUANTITY = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE]i|[numkMGTPE])|[eE]([+-]?[0-9]+))?")
_LARGEST_BINARY = (2**63 - 1) * ONE

# Kubernetes stores `1e999999999`, which would take minutes to expand. Anything this large exceeds every quota anyway.
_LARGEST_EXPONENT = 100
_LONGEST = 1000


class QuantityError(ValueError):
    pass


@memo.cache(4096, typed=True)
def parse(quantity: str | int | float) -> int:
    """Return a quantity in thousandths, rounded away from zero as the API server rounds a pod's resources."""
    text = str(quantity).strip()
    match = _QUANTITY.fullmatch(text) if 0 < len(text) <= _LONGEST else None
    if not match:
        raise QuantityError(f"{text[:40]!r} is not a quantity; write a number with an optional suffix, as 500m or 2Gi")
    sign, whole, fraction, suffix, exponent = match.groups("")
    digits = int(whole + fraction or 0) << _BINARY.get(suffix, 0)
    power = (int(exponent) if exponent else _DECIMAL.get(suffix, 0)) - len(fraction) + 3
    amount: int
    if power >= 0:
        amount = digits * 10 ** min(power, _LARGEST_EXPONENT)
    else:
        amount = -(-digits // 10 ** min(-power, 2 * _LONGEST))
    if suffix in _BINARY:
        amount = min(amount, _LARGEST_BINARY)
    return -amount if sign == "-" else amount


def parse_all(quantities: Mapping[str, str | int | float] | None) -> dict[str, int]:
    return {name: parse(quantity) for name, quantity in (quantities or {}).items()}


def show(amount: int, resource: str = "") -> str:
    """Write an amount as people write that resource: bytes with a suffix, anything else as a plain count."""
    if amount % ONE:
        return f"{amount}m"
    whole = amount // ONE
    spellings = [str(whole)]
    if whole and any(word in resource for word in ("memory", "storage", "hugepages")):
        if abs(amount) <= _LARGEST_BINARY:
            spellings += [f"{whole >> bits}{suffix}" for suffix, bits in _BINARY.items() if whole % (1 << bits) == 0]
        spellings += [
            f"{whole // 10**power}{suffix}" for suffix, power in _DECIMAL.items() if power > 0 and not whole % 10**power
        ]
    return min(spellings, key=len)


def show_all(amounts: Amounts) -> dict[str, str]:
    return {resource: show(amount, resource) for resource, amount in amounts.items()}


def add(total: dict[str, int], amounts: Amounts, times: int = 1) -> None:
    """Add `amounts` to `total` in place, dropping what comes to zero."""
    for resource, amount in amounts.items():
        if result := total.get(resource, 0) + amount * times:
            total[resource] = result
        else:
            total.pop(resource, None)


def largest(*several: Amounts) -> dict[str, int]:
    """Return the largest amount of each resource."""
    result: dict[str, int] = {}
    for amounts in several:
        for resource, amount in amounts.items():
            result[resource] = max(amount, result.get(resource, 0))
    return result
