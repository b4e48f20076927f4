"""How fast pods can be created while there is room, and what CPU that takes.

Under podgate each pod is also released meanwhile. The native quota is measured with podgate stopped.
"""

import time
from typing import NamedTuple

from benchmarks import counters
from benchmarks.harness import Rig
from benchmarks.results import Result
from benchmarks.workload import Workload
from podgate.kube import resources


class _Round(NamedTuple):
    rate: float
    podgate_cpu: float = 0
    server_cpu: float = 0


async def measure(rig: Rig) -> list[Result]:
    ours, native = await rig.in_turns(lambda: _through_podgate(rig), lambda: _under_native_quota(rig))
    rates, podgate_cpu, server_cpu = zip(*ours, strict=True)

    return [
        Result("Pod creation, with room", "pods/s", rates, [each.rate for each in native], "ResourceQuota", 0.85),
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


async def _under_native_quota(rig: Rig) -> _Round:
    async with rig.workload(quota_cpus=None) as workload, rig.bare_client():
        hard, namespace = {"requests.cpu": str(rig.pods)}, workload.namespace
        quota = {"metadata": {"name": "bench", "namespace": namespace}, "spec": {"hard": hard}}
        await rig.client.create(resources.RESOURCE_QUOTAS, quota)
        counted = {"status": {"hard": hard, "used": {"requests.cpu": "0"}}}  # As the controller-manager would.
        await rig.client.patch(resources.RESOURCE_QUOTAS, "bench", counted, namespace, subresource="status")
        return _Round(await _creation_rate(workload, rig.pods))


async def _creation_rate(workload: Workload, count: int) -> float:
    began = time.perf_counter()
    await workload.fill(count)
    return count / (time.perf_counter() - began)
