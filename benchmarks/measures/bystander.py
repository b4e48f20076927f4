"""What podgate costs the API server for the update of a pod in a namespace that is not enabled.

The baseline is a second control plane that has nothing of podgate's. On the first, podgate runs and watches these pods.
The two take short turns within a round, since the machine's speed drifts by more than the cost that is looked for.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmarks import counters, harness
from benchmarks.harness import Rig
from benchmarks.results import Result
from benchmarks.workload import Workload, delete_all, for_each, pod_names
from podgate.api import names
from podgate.kube import resources
from podgate.kube.client import Patch
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.waiting import eventually

_UPDATES_PER_POD = 5
_TURNS_PER_UPDATE = 4


@dataclass
class _Side:
    """One control plane's pods, and what each round of updates took there."""

    workload: Workload
    api_server: int
    seconds: list[float] = field(default_factory=list)
    cpu_seconds: list[float] = field(default_factory=list)

    async def update(self, pods: Sequence[str]) -> None:
        client, namespace = self.workload.client, self.workload.namespace
        began, spent = time.perf_counter(), counters.cpu_seconds(self.api_server)
        patch = {"metadata": {"annotations": {"bench.example.com/turn": str(began)}}}
        await for_each(pods, lambda name: client.patch(resources.PODS, name, patch, namespace, kind=Patch.STRATEGIC))
        self.seconds[-1] += time.perf_counter() - began
        self.cpu_seconds[-1] += counters.cpu_seconds(self.api_server) - spent


async def measure(rig: Rig) -> list[Result]:
    async def is_narrowed() -> bool:
        return "matchResources" in (await rig.client.get(resources.POLICY_BINDINGS, names.POD_GUARD))["spec"]

    await eventually(is_narrowed)
    async with harness.control_plane() as clean:
        sides = [await _fill(plane, rig.pods) for plane in (rig.plane, clean)]
        for _ in range(1 + rig.rounds):
            await _round(sides, pod_names(rig.pods))
    await delete_all(rig.client, resources.PODS, sides[0].workload.namespace)
    updates = rig.pods * _UPDATES_PER_POD
    # The first round does not count: a new API server is slower.
    cpu, bare_cpu = ([1000 * spent / updates for spent in side.cpu_seconds[1:]] for side in sides)
    rates, bare_rates = ([updates / took for took in side.seconds[1:]] for side in sides)
    return [
        Result("API server's CPU for a bystander's update", "ms", cpu, bare_cpu, "without podgate", at_most=1.15),
        Result("Rate of those updates", "pods/s", rates, bare_rates, "without podgate"),
    ]


async def _fill(plane: ControlPlane, count: int) -> _Side:
    workload = await Workload.in_new_namespace(plane.client, labels={})
    await workload.fill(count)
    return _Side(workload, plane.pids["kube-apiserver"])


async def _round(sides: Sequence[_Side], pods: Sequence[str]) -> None:
    for side in sides:
        side.seconds.append(0)
        side.cpu_seconds.append(0)
    for turn in range(_UPDATES_PER_POD * _TURNS_PER_UPDATE):
        for side in sides:
            await side.update(pods[turn % _TURNS_PER_UPDATE :: _TURNS_PER_UPDATE])
