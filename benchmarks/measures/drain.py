"""How fast waiting pods are released, beside the limit that the API server sets.

The bare client decides nothing: it sends one ungating patch for each pod, as podgate's service account, while podgate
is stopped. Both get pods that the webhook has gated, and both are timed until a watch has seen the last release.
"""

import time
from collections.abc import Awaitable, Callable

from benchmarks.harness import Figure, Rig, Workload, for_each
from podgate.api import names
from podgate.kube import resources
from podgate.kube.client import Client, Patch

_UNGATE = {"spec": {"schedulingGates": [{"$patch": "delete", "name": names.QUOTA_GATE}]}}


async def measure(rig: Rig) -> list[Figure]:
    """All pods wait, then there is room for all."""
    bare, podgate = [], []
    for _ in range(rig.rounds):
        bare.append(await _bare_client(rig))
        podgate.append(await _podgate(rig))
    limit, ours = Figure.median("bare client", bare, "pods/s"), Figure.median("podgate", podgate, "pods/s")
    return [limit, ours, Figure("podgate / bare client", ours.value / limit.value)]


async def _podgate(rig: Rig) -> float:
    async with rig.workload(quota_cpus=0) as workload:
        await _fill(workload)
        return await _rate(workload, lambda: workload.set_quota(rig.pods))


async def _bare_client(rig: Rig) -> float:
    credentials = rig.client.as_service_account(names.NAMESPACE, names.SERVICE_ACCOUNT)
    async with rig.workload(quota_cpus=0) as workload, Client(credentials) as client:

        async def ungate(name: str) -> None:
            await client.patch(
                resources.PODS, name, _UNGATE, workload.namespace, kind=Patch.STRATEGIC, metadata_only=True
            )

        await _fill(workload)
        await rig.podgate.stop()
        await credentials.authorization()  # Fetch the token before the clock starts.
        rate = await _rate(workload, lambda: for_each(workload.pods, ungate))
    await rig.podgate.start()
    return rate


async def _fill(workload: Workload) -> None:
    await for_each(workload.pods, workload.create_pod)
    await workload.until_quota_shows(waiting=len(workload.pods))


async def _rate(workload: Workload, release: Callable[[], Awaitable[None]]) -> float:
    async with workload.releases() as released:
        if not released.empty():
            raise RuntimeError(f"{released.qsize()} pods were released before there was quota for them")
        start = time.perf_counter()
        await release()
        for _ in workload.pods:
            await released.get()
        return len(workload.pods) / (time.perf_counter() - start)
