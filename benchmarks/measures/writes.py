"""What podgate writes for a pod that does not wait, as the API server itself counts it. Refused writes count too."""

import asyncio
from collections import Counter

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.harness import Figure, Rig
from podgate.kube.client import Client

_WRITE_VERBS = {"POST", "PUT", "PATCH", "APPLY", "DELETE"}
# Longer than podgate waits before it explains a wait, so that a late message or Event would be counted.
_SETTLE_SECONDS = 3


async def measure(rig: Rig) -> list[Figure]:
    """Pods arrive one by one, and there is room for each."""
    async with rig.workload(quota_cpus=rig.pods) as workload, workload.releases() as released:
        await asyncio.sleep(_SETTLE_SECONDS)
        before = await _writes(rig.client)
        for name in workload.pods:
            await workload.create_pod(name)
            await released.get()
        await asyncio.sleep(_SETTLE_SECONDS)
        writes = await _writes(rig.client) - before
    own = writes.pop("pods", 0) + writes.pop("events", 0) - rig.pods  # Less our creating them.
    others = ", ".join(f"{count} {resource}" for resource, count in writes.most_common())
    return [
        Figure("writes to a pod and its Events", own / rig.pods, "per pod"),
        Figure("all other writes meanwhile", writes.total() / rig.pods, "per pod", others),
    ]


async def _writes(client: Client) -> Counter[str]:
    """Count the write requests so far, by resource."""
    async with client.stream("GET", "/metrics") as response:
        lines = [line for line in (await response.text()).splitlines() if line.startswith("apiserver_request_total")]
    writes: Counter[str] = Counter()
    for family in text_string_to_metric_families("\n".join(lines)):
        for sample in family.samples:
            if sample.labels["verb"] in _WRITE_VERBS:
                writes[sample.labels["resource"]] += int(sample.value)
    return writes
