"""CEL expressions that give an amount. The library is large, so it is loaded only when there is a rule.

The library bounds the work: how deeply an expression nests, and how many loop steps one evaluation takes. It does not
bound memory, of which `map` and `filter` take the square of their input's length, so that length is bounded here.
"""

import functools
import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from podgate.api.raw import Json
from podgate.core import quantity

if TYPE_CHECKING:
    from cel_expr_python import cel

_AMOUNT_TYPES = ("INT", "UINT", "DOUBLE", "STRING")
_LIBRARY_CODES = re.compile(r"^[A-Z_]+: (ERROR: <input>:)?| \[[A-Z_]+\]$")
_LONGEST_ERROR = 300
_BUILDS_LIST = re.compile(r"\.\s*(map|filter)\s*\(")
MAX_ENTRIES = 1000


class ExpressionError(ValueError):
    pass


class Expression:
    def __init__(self, text: str, variables: Iterable[str]) -> None:
        try:
            self._program = _environment(tuple(variables)).compile(text)
        except RuntimeError as error:
            raise ExpressionError(_first_line(error)) from error
        if (type := self._program.return_type().name()) != "DYN":
            _check_type(type)
        self._names_to_check = frozenset(re.findall(r"\w+", text) if _BUILDS_LIST.search(text) else ())

    def amount(self, variables: Json) -> int:
        """Evaluate to thousandths."""
        _check_lengths(variables, self._names_to_check)
        try:
            result = self._program.eval(data=variables)
            type, value = result.type().name(), result.value()
        except RuntimeError as error:
            raise ExpressionError(_first_line(error)) from error
        if type == "ERROR":
            raise ExpressionError(_first_line(value))
        _check_type(type)
        if isinstance(value, float) and math.isfinite(value):
            value = f"{value:.6f}"  # Amounts are rounded up, and 0.1 + 0.2 must not come to 301m.
        try:
            amount = _parse(value)
        except quantity.QuantityError as error:
            raise ExpressionError(str(error)) from error
        if amount < 0:
            raise ExpressionError(f"it gives {quantity.show(amount)}; a charge cannot be negative")
        return amount


@functools.cache
def _environment(variables: tuple[str, ...]) -> "cel.Env":
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

    overloads = [
        cel.Overload(f"quantity_{type.name()}", cel.Type.DOUBLE, [type], impl=lambda of: _parse(of) / quantity.ONE)
        for type in (cel.Type.STRING, cel.Type.INT, cel.Type.DOUBLE)
    ]
    return cel.NewEnv(
        variables=dict.fromkeys(variables, cel.Type.DYN),
        extensions=[ext_bindings.ExtBindings(), ext_optional.ExtOptional(), ext_strings.ExtStrings()],
        functions=[cel.FunctionDecl("quantity", overloads)],
    )


def _parse(value: str | int | float) -> int:
    # Kubernetes reads "m" or "." as zero. From an expression, that is a field that was empty by mistake.
    if not re.match(r"\s*[+-]?\.?[0-9]", str(value)):
        raise quantity.QuantityError(f"{str(value)[:40]!r} is not a quantity; give a number, or a string such as 2Gi")
    return quantity.parse(value)


def _check_lengths(value: object, names: frozenset[str]) -> None:
    """Look at each list and map that can be reached through fields of these names."""
    if isinstance(value, list):
        for entry in value:
            _check_lengths(entry, names)
    elif isinstance(value, dict):
        for name in names.intersection(value):
            if isinstance(found := value[name], list | dict) and len(found) > MAX_ENTRIES:
                raise ExpressionError(f"{name} has {len(found)} entries, and map and filter take {MAX_ENTRIES}")
            _check_lengths(found, names)


def _check_type(type: str) -> None:
    if type not in _AMOUNT_TYPES:
        raise ExpressionError(f"it gives a value of type {type.lower()}; give a number or a quantity string")


def _first_line(error: object) -> str:
    return _LIBRARY_CODES.sub("", str(error).partition("\n")[0])[:_LONGEST_ERROR]
