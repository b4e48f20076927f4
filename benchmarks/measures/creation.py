"""How fast pods can be created while there is room, and what CPU that takes.

Under podgate each pod is also released meanwhile. The baselines run with podgate stopped. The second creates
pods that have a gate already and removes it, which is the least that any tool with gates must do.
"""

import asyncio
import time
from typing import NamedTuple

from benchmarks import counters
from benchmarks.harness import Rig
from benchmarks.results import Result
from benchmarks.workload import BARE_GATE, Workload, for_each, pod_names
from podgate.kube import resources
from podgate.kube.client import Client


class _Round(NamedTuple):
    rate: float
    podgate_cpu: float
    server_cpu: float


async def measure(rig: Rig) -> list[Result]:
    ours, native = await rig.in_turns(lambda: _through_podgate(rig), lambda: _without_podgate(rig))
    rates, podgate_cpu, server_cpu = zip(*ours, strict=True)
    under_quota, gated = zip(*native, strict=True)
    return [
        Result("Pod creation, with room", "pods/s", rates, under_quota, "ResourceQuota", at_least=0.85),
        Result("The same, beside gates with no webhook", "pods/s", rates, gated, "bare client"),
        Result("CPU for each pod", "ms", podgate_cpu, server_cpu, "API server", at_most=0.5),
    ]


async def _through_podgate(rig: Rig) -> _Round:
    processes = rig.podgate.pid, rig.plane.pids["kube-apiserver"]
    async with rig.workload(quota_cpus=rig.pods) as workload:
        before = [counters.cpu_seconds(pid) for pid in processes]
        rate = await _creation_rate(workload, rig.pods)
        async with workload.arrivals() as released:
            for _ in range(rig.pods):
                await released.get()
        spent = [counters.cpu_seconds(pid) - start for pid, start in zip(processes, before, strict=True)]
    return _Round(rate, *(1000 * seconds / rig.pods for seconds in spent))


async def _without_podgate(rig: Rig) -> tuple[float, float]:
    async with rig.bare_client() as client:
        return await _under_native_quota(rig), await _gated_by_hand(rig, client)


async def _under_native_quota(rig: Rig) -> float:
    async with rig.workload(quota_cpus=None) as workload:
        hard, namespace = {"requests.cpu": str(rig.pods)}, workload.namespace
        quota = {"metadata": {"name": "bench", "namespace": namespace}, "spec": {"hard": hard}}
        await rig.client.create(resources.RESOURCE_QUOTAS, quota)
        counted = {"status": {"hard": hard, "used": {"requests.cpu": "0"}}}  # As the controller-manager would.
        await rig.client.patch(resources.RESOURCE_QUOTAS, "bench", counted, namespace, subresource="status")
        return await _creation_rate(workload, rig.pods)


async def _gated_by_hand(rig: Rig, client: Client) -> float:
    async with rig.workload(quota_cpus=None) as workload, asyncio.TaskGroup() as ungating:

        async def create(name: str) -> None:
            await workload.create(name, gate=BARE_GATE)
            ungating.create_task(workload.ungate(client, name, BARE_GATE))

        began = time.perf_counter()
        await for_each(pod_names(rig.pods), create)
        return rig.pods / (time.perf_counter() - began)


async def _creation_rate(workload: Workload, count: int) -> float:
    began = time.perf_counter()
    await workload.fill(count)
    return count / (time.perf_counter() - began)
