"""Each measure takes a `Rig` and returns its figures. It leaves podgate running, and no pod behind."""

from collections.abc import Awaitable, Callable

from benchmarks.harness import Figure, Rig
from benchmarks.measures import drain, placement, writes

MEASURES: dict[str, Callable[[Rig], Awaitable[list[Figure]]]] = {
    "drain": drain.measure,
    "placement": placement.measure,
    "writes": writes.measure,
}
