"""The annotations of a pod that belongs to a group."""

from typing import NamedTuple

from podgate.api import names
from podgate.api.raw import Labels
from podgate.core import times

LARGEST = 10_000


class Size(NamedTuple):
    members: int
    problem: str | None = None


def read_size(annotations: Labels) -> Size:
    text = annotations.get(names.GROUP_SIZE_ANNOTATION, "").strip()
    if text.isascii() and text.isdecimal() and len(text) < 10 and 1 <= int(text) <= LARGEST:
        return Size(int(text))
    found = f"is {text[:20]!r}" if text else "is missing"
    fix = f'set it to the number of pods in the group, from "1" to "{LARGEST}"'
    return Size(
        0, f"the pod has the label {names.GROUP_LABEL}, but annotation {names.GROUP_SIZE_ANNOTATION} {found}; {fix}"
    )


def read_cutoff(annotations: Labels) -> float | None:
    """Return when the youngest of the pods that were released together with this one was created."""
    try:
        text = annotations.get(names.GROUP_CUTOFF_ANNOTATION)
        return times.parse(text) if text else None
    except (ValueError, OverflowError):
        return None
