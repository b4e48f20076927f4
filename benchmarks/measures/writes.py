"""What podgate writes for a pod that does not wait, as the API server itself counts it."""

import asyncio

from benchmarks import counters
from benchmarks.harness import Rig
from benchmarks.measures import latency
from benchmarks.results import Result
from benchmarks.workload import pod_names

# Longer than podgate waits before it explains a wait, so that a late message or Event would be counted.
_SETTLE_SECONDS = 2


async def measure(rig: Rig) -> list[Result]:
    own, others = zip(*[await _count(rig) for _ in range(rig.rounds)], strict=True)
    return [
        Result("Writes to a pod that does not wait", "per pod", own, at_most=1),
        Result("Status, Lease and other writes meanwhile", "per pod", others, at_most=0.1),
    ]


async def _count(rig: Rig) -> tuple[float, float]:
    async with rig.workload(quota_cpus=rig.pods) as workload:
        before = await counters.writes(rig.client)
        await latency.create_to_released(workload, pod_names(rig.pods))
        await asyncio.sleep(_SETTLE_SECONDS)
        writes = await counters.writes(rig.client) - before
    own = sum(writes.pop(resource, 0) for resource in ("pods", "events", "podbindings")) - rig.pods  # Less the creates.
    return own / rig.pods, writes.total() / rig.pods
