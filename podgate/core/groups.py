"""The annotations of a pod that belongs to a group."""

import json
from typing import NamedTuple

from pydantic_core import from_json

from podgate.api import names
from podgate.api.raw import Labels
from podgate.core import attempts, memo, times
from podgate.core.frozen import Frozen, freeze

LARGEST = 10_000


class Size(NamedTuple):
    members: int
    problem: str | None = None


class Run(NamedTuple):
    """A group's name, size and cost at its release. Each member has it in an annotation that no tenant can edit."""

    name: str
    size: int
    cost: Frozen[int] | None = None
    """The cost of all members together. None if the pods have no such annotation, as those that 0.1 released do not."""
    evicted: bool = False
    """Whether other pods were evicted for it."""
    refusals: tuple[attempts.Refusal, ...] = ()
    """What remote clusters had said to any member, since the next withdrawal may delete that member.

    It also tells this release from one that was withdrawn.
    """

    def dumps(self) -> str:
        fields = self._asdict() | {"refusals": attempts.refusals_to_json(self.refusals)}
        given = {key: value for key, value in fields.items() if value or key == "cost"}
        return json.dumps(given, separators=(",", ":"))


@memo.cache(1024)
def read_run(text: str | None) -> Run | None:
    try:
        fields = from_json(text or "")
        refusals = attempts.read_refusals(fields.pop("refusals", {}))
        name, size, cost, evicted, _ = Run(**fields)
        if isinstance(name, str) and type(size) is int and size > 0:
            is_sound = all(type(amount) is int for amount in (cost or {}).values())
            return Run(name, size, freeze(cost) if cost and is_sound else None, evicted is True, refusals)
    except (ValueError, TypeError, LookupError, AttributeError):
        pass
    return None


def count(text: str | None) -> int:
    """Return the number of pods that an annotation states, or 0 if no group can have that."""
    text = (text or "").strip()
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 10 and int(text) <= LARGEST else 0


def read_size(annotations: Labels) -> Size:
    text = annotations.get(names.GROUP_SIZE_ANNOTATION, "").strip()
    if members := count(text):
        return Size(members)
    found = f"is {text[:20]!r}" if text else "is missing"
    fix = f'set it to the number of pods in the group, from "1" to "{LARGEST}"'
    return Size(
        0, f"the pod has the label {names.GROUP_LABEL}, but annotation {names.GROUP_SIZE_ANNOTATION} {found}; {fix}"
    )


def read_cutoff(annotations: Labels) -> float | None:
    """Return when the youngest of the pods that were released together with this one was created."""
    return times.parse_or_none(annotations.get(names.GROUP_CUTOFF_ANNOTATION))
