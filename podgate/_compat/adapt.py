"""Lets today's functions and classes take the arguments, and show the members, that `tables` lists for them."""

import functools
import operator
from types import FunctionType, ModuleType
from typing import Any

from podgate._compat import tables

_adapted: set[type] = set()


def function(value: object) -> object:
    """Return a function under its old signature, and anything else as it is."""
    if isinstance(value, FunctionType):
        return _with_old_arguments(value, f"{value.__module__}:{value.__qualname__}")
    return value


def classes(module: ModuleType) -> None:
    """Change a module's classes in place, since today's code hands their instances to the program."""
    for cls in list(vars(module).values()):
        if isinstance(cls, type) and cls.__module__ == module.__name__ and cls not in _adapted:
            _adapted.add(cls)
            _adapt_class(cls, f"{module.__name__}:{cls.__name__}")


def _adapt_class(cls: type, key: str) -> None:
    for name, member in list(vars(cls).items()):
        method = member.__func__ if name == "__new__" and isinstance(member, staticmethod) else member
        if isinstance(method, FunctionType) and (old := _with_old_arguments(method, f"{key}.{name}")) is not method:
            setattr(cls, name, old)
    for name, new in tables.MEMBERS.get(key.removeprefix("podgate."), {}).items():
        if isinstance(new, str):
            found = getattr(cls, new, None)
            new = found if isinstance(found, FunctionType) else _alias(new)
        setattr(cls, name, new)


def _alias(path: str) -> property:
    def assign(self: object, value: object) -> None:
        *steps, last = path.split(".")
        setattr(functools.reduce(getattr, steps, self), last, value)

    return property(operator.attrgetter(path), assign)


@functools.cache
def _with_old_arguments(new: Any, key: str) -> Any:
    import inspect  # Slow to import, and few programs get here.

    old_of = {
        name: old
        for scope, renamed in tables.ARGUMENTS.items()
        if key.startswith(f"podgate.{scope}")
        for name, old in renamed.items()
    }
    signature = inspect.signature(new)
    if not key.endswith("._replace"):
        old_of = {name: old for name, old in old_of.items() if name in signature.parameters}
    if "cache" in signature.parameters:  # Then that was the state, and a scheduler beside it is a later argument.
        old_of.pop("scheduler", None)
    if not old_of:
        return new
    new_of = {old: name for name, old in old_of.items()}

    @functools.wraps(new)
    def call(*arguments: Any, **keywords: Any) -> Any:
        keywords = {new_of.get(name, name): value for name, value in keywords.items()}
        if "scheduler" not in old_of or "scheduler" not in signature.parameters:
            return new(*arguments, **keywords)
        bound = signature.bind(*arguments, **keywords)
        given = bound.arguments["scheduler"]
        bound.arguments["scheduler"] = getattr(given, "scheduler", given)  # A State has one.
        return new(*bound.args, **bound.kwargs)

    @functools.wraps(new)
    async def call_and_wait(*arguments: Any, **keywords: Any) -> Any:
        return await call(*arguments, **keywords)

    wrapper: Any = call_and_wait if inspect.iscoroutinefunction(new) else call
    parameters = [each.replace(name=old_of.get(each.name, each.name)) for each in signature.parameters.values()]
    wrapper.__signature__ = signature.replace(parameters=parameters)
    return wrapper
