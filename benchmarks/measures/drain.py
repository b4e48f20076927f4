"""How fast waiting pods are released, beside the limit that the API server sets.

The bare client decides nothing: it sends one ungating patch for each pod while podgate is stopped. Both get pods that
the webhook has gated, and both are timed until a watch has seen the last release.
"""

from benchmarks.harness import Rig
from benchmarks.results import Result
from benchmarks.workload import for_each, pod_names


async def measure(rig: Rig) -> list[Result]:
    return [await _compare(rig, rig.pods)]


async def measure_large(rig: Rig) -> list[Result]:
    return [await _compare(rig, 10 * rig.pods)]


async def by_podgate(rig: Rig, count: int, constraints: str | None = None) -> float:
    async with rig.workload(quota_cpus=0) as workload:
        await workload.fill(count, constraints=constraints)
        await workload.until_quota_shows(waiting=count)
        return await workload.rate(count, lambda: workload.set_quota(count))


async def _by_bare_client(rig: Rig, count: int) -> float:
    async with rig.workload(quota_cpus=0) as workload:
        await workload.fill(count)
        await workload.until_quota_shows(waiting=count)
        async with rig.bare_client() as client:
            return await workload.rate(
                count, lambda: for_each(pod_names(count), lambda pod: workload.ungate(client, pod))
            )


async def _compare(rig: Rig, count: int) -> Result:
    ours, bare = await rig.in_turns(lambda: by_podgate(rig, count), lambda: _by_bare_client(rig, count))
    return Result(f"Drain of {count:,} waiting pods", "pods/s", ours, bare, "bare client", at_least=0.85)
