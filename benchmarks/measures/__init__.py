"""Each measure takes a `Rig` and returns its results. It leaves podgate running, and no pod behind."""

from collections.abc import Awaitable, Callable

from benchmarks.harness import Rig
from benchmarks.measures import (
    bystander,
    creation,
    decisions,
    drain,
    flood,
    latency,
    placement,
    preemption,
    remote,
    scale,
    writes,
)
from benchmarks.results import Result

MEASURES: dict[str, Callable[[Rig], Awaitable[list[Result]]]] = {
    "bystander": bystander.measure,
    "drain": drain.measure,
    "large-drain": drain.measure_large,
    "creation": creation.measure,
    "latency": latency.measure,
    "writes": writes.measure,
    "backlog": latency.measure_backlog,
    "flood": flood.measure,
    "placement": placement.measure,
    "remote": remote.measure,
    "eviction": preemption.measure_eviction,
    "shared-drain": preemption.measure_drain,
    "planning": preemption.measure_planning,
    "decisions": decisions.measure,
    "standby": decisions.measure_standby,
    "scale": scale.measure,
}
