"""How long one tenant's pods take, one after another, while another tenant's flood is created and released."""

import asyncio
import itertools

from benchmarks.harness import Rig
from benchmarks.measures import latency
from benchmarks.results import Result, percentile
from benchmarks.workload import pod_names

_FLOOR_MILLISECONDS = 250


async def measure(rig: Rig) -> list[Result]:
    flooded, idle = await rig.in_turns(lambda: _during_a_flood(rig), lambda: _idle(rig))
    most = round(max(5, _FLOOR_MILLISECONDS / percentile(idle, 50)), 1)
    note = f"the target is 5x or {_FLOOR_MILLISECONDS} ms, whichever is more"
    name = f"One pod in a flood of {10 * rig.pods:,}, p99"
    return [Result(name, "ms", flooded, idle, "idle cluster", at_most=most, note=note)]


async def _during_a_flood(rig: Rig) -> float:
    count = 10 * rig.pods
    async with rig.workload(quota_cpus=count) as loud, rig.workload(quota_cpus=count) as quiet:
        flood = asyncio.create_task(loud.fill(count))
        names = itertools.takewhile(lambda _: not flood.done(), pod_names(count))
        times = await latency.create_to_released(quiet, itertools.chain(["first"], names))
        await flood
    return percentile(times, 99)


async def _idle(rig: Rig) -> float:
    async with rig.workload(quota_cpus=rig.pods) as quiet:
        return percentile(await latency.create_to_released(quiet, pod_names(rig.pods // 5)), 99)
