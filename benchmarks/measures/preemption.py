"""What guarantees and preemption cost: the time to a first eviction, the drain, and planning.

For the eviction, one team runs pods on all of another's guarantee, and the owner creates one pod at a time. Each time
runs from sending that create until a watch shows a victim being deleted. Before the next, the victim is gone and the
waiter is released and bound. Left unbound, it would get a write that a cluster with a scheduler never sees.

The bare client does the least that any preemptor must. It has a watch of its own, and answers each gated pod with one
call to the Eviction API, for the next pod of a list that it was given, with that pod's UID as the precondition. It
counts no quota, stores no plan, tries no dry run and gives no notice. It works on the clean plane, where as many pods
run.

Both sides of the drain are podgate's, with the same pods, teams and shared quota.
"""

import asyncio
import contextlib
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from benchmarks import in_process, objects
from benchmarks.harness import Rig
from benchmarks.results import BARE, Result, percentile
from benchmarks.workload import TIMEOUT, Workload, for_each, pod_names
from podgate.api.raw import Json, dig
from podgate.controller.reconcilers.loan_marks import REASON as LOAN_WARNING
from podgate.core import fields
from podgate.kube import resources, tasks
from podgate.kube.client import Client
from podgate.kube.resources import PODS, SHARED_POD_QUOTAS
from podgate.sandbox.waiting import eventually

_NODE = _POOL = "bench-preemption"
_PLANS = {
    "plan-reclaim": "CPU to plan a reclaim among {:,} running pods",
    "plan-full-nodes": "The same, on full nodes",
    "plan-priority": "The same, for a preemption by priority",
    "plan-none": "The same, for a search that finds no plan",
}


async def measure_eviction(rig: Rig) -> list[Result]:
    size = _samples(rig) + 1
    for client in (rig.client, rig.clean.client):
        await client.create(resources.NODES, objects.node(_NODE, _POOL, cpus=size, pods=size))
        await client.patch(resources.NODES, _NODE, {"spec": {"taints": []}})  # Admission taints a new node.
    rounds = await rig.in_turns(partial(_reclaim, rig), partial(_bare_reclaim, rig), short=True)
    for client in (rig.client, rig.clean.client):
        await client.delete(resources.NODES, _NODE)
    results = []
    for rank in (50, 99):
        podgate, baseline = ([percentile(samples, rank) for samples in side] for side in rounds)
        results.append(Result(f"Create to first eviction, p{rank}", "ms", podgate, baseline, BARE, at_most=3))
    return results


async def measure_drain(rig: Rig) -> list[Result]:
    shared, plain = await rig.in_turns(
        partial(_drain, rig, shares=True), partial(_drain, rig, shares=False), short=True
    )
    name = f"Drain of {rig.pods:,} with guarantees and preemption"
    return [Result(name, "pods/s", shared, plain, "without", at_least=0.9)]


async def measure_planning(rig: Rig) -> list[Result]:
    """In process. Ten times the size may cost twelve times the CPU."""
    results, stalls = [], {}

    async def compare(name: str, ours: tuple[str, int], other: tuple[str, int], label: str, most: int | None) -> None:
        first, second = await rig.in_turns(partial(in_process.run, *ours), partial(in_process.run, *other))
        spent = ([each["ms"] for each in samples] for samples in (first, second))
        results.append(Result(name, "ms", next(spent), next(spent), label, at_most=most))
        stalls[ours[0]] = [each["stall"] for each in first]

    few = max(rig.pods, 100)  # With fewer, a team's guarantee is smaller than a waiter.
    for scenario, name in _PLANS.items():
        await compare(name.format(10 * few), (scenario, 10 * few), (scenario, few), f"among {few:,}", 12)
    name = f"CPU for a burst in which {few:,} waiters reclaim"
    await compare(name, ("reclaim-burst", few), ("reclaim-burst", few // 10), f"with {few // 10:,}", 12)
    name = f"CPU to drain {10 * few:,} with guarantees and preemption"
    await compare(name, ("drain-with-sharing", 10 * few), ("drain-without-sharing", 10 * few), "without", None)
    longest = [max(of_round) for of_round in zip(*stalls.values(), strict=True)]
    note = ", ".join(f"{scenario} {statistics.median(each):.0f}" for scenario, each in stalls.items())
    return [*results, Result("Longest stall of the event loop in those", "ms", longest, at_most=250, note=note)]


def _samples(rig: Rig) -> int:
    return rig.pods // 5


async def _reclaim(rig: Rig) -> list[float]:
    count = _samples(rig)
    async with (
        rig.workload(quota_cpus=count) as owner,
        rig.workload(quota_cpus=count) as borrower,
        _pool(rig, count, {owner: count, borrower: 0}),
    ):
        await borrower.time(count, partial(borrower.fill, count))
        await _start_pods(borrower, count)
        await _until_warned(borrower, count)
        async with owner.arrivals() as released:
            return await _evictions(owner, borrower, count, lambda _: released.get())


async def _bare_reclaim(rig: Rig) -> list[float]:
    count, due = _samples(rig), asyncio.Queue[None]()

    def on_change(pod: Json) -> None:
        if pod["spec"].get("schedulingGates"):
            due.put_nowait(None)

    async def evict_for_each(client: Client, victims: list[Json]) -> None:
        for victim in (each["metadata"] for each in victims):
            await due.get()
            body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": victim["name"]}}
            path = PODS.path(victim["namespace"], victim["name"], "eviction")
            await client.request("POST", path, body | {"deleteOptions": {"preconditions": {"uid": victim["uid"]}}})

    async with rig.clean_workload() as owner, rig.clean_workload(gates=()) as borrower:
        await borrower.fill(count)
        await _start_pods(borrower, count)
        victims = await borrower.client.items(PODS, borrower.namespace)
        async with owner.watching(on_change), tasks.background(evict_for_each(rig.bare, victims)):
            return await _evictions(owner, borrower, count, partial(owner.ungate, rig.bare))


async def _evictions(
    owner: Workload, borrower: Workload, count: int, released: Callable[[str], Awaitable[object]]
) -> list[float]:
    times = []
    async with borrower.arrivals(fields.is_deleting) as evicted:
        for name in pod_names(count):
            began = time.perf_counter()
            await owner.create(name)
            victim = await evicted.get()
            times.append(1000 * (time.perf_counter() - began))
            await borrower.client.delete(PODS, victim, borrower.namespace, grace_seconds=0)
            await released(name)
            await _bind(owner, name)
            if not evicted.empty():
                raise RuntimeError("two pods were evicted for one")
    return times


async def _start_pods(workload: Workload, count: int) -> None:
    """Play the scheduler and the kubelet. The API server has less to do to evict a pod that does not run."""

    async def start(name: str) -> None:
        await _bind(workload, name)
        status = {"status": {"phase": "Running"}}
        await workload.client.patch(PODS, name, status, workload.namespace, subresource="status")

    await for_each(pod_names(count), start)


async def _until_warned(borrower: Workload, count: int) -> None:
    """Each bare pod that starts on a loan gets an Event. Those belong to the set-up, not to the time measured."""

    async def warned() -> bool:
        events = await borrower.client.items(resources.EVENTS, borrower.namespace, fields=f"reason={LOAN_WARNING}")
        return len(events) >= count

    await eventually(warned, TIMEOUT)


async def _bind(workload: Workload, name: str) -> None:
    binding = {"metadata": {"name": name}, "target": {"name": _NODE}}
    await workload.client.request("POST", PODS.path(workload.namespace, name, "binding"), binding)


async def _drain(rig: Rig, *, shares: bool) -> float:
    """Two teams wait under a pool of 0, which is raised. With `shares`, half of each one's pods start on a loan."""
    half = rig.pods // 2
    async with (
        rig.workload(quota_cpus=half) as first,
        rig.workload(quota_cpus=half) as second,
        _pool(rig, 0, dict.fromkeys((first, second), half // 2), shares=shares),
    ):
        for team in (first, second):
            await team.fill(half)
        await _until_pool_shows(rig, waiting=2 * half)
        async with first.arrivals() as ones, second.arrivals() as others:
            began = time.perf_counter()
            await rig.client.patch(SHARED_POD_QUOTAS, _POOL, {"spec": {"hard": {"requests.cpu": str(2 * half)}}})
            for released in [ones, others] * half:
                await released.get()
            return 2 * half / (time.perf_counter() - began)


@contextlib.asynccontextmanager
async def _pool(rig: Rig, cpus: int, guarantees: dict[Workload, int], *, shares: bool = True) -> AsyncIterator[None]:
    """Put workloads under one shared quota. Without `shares` it is only a cap."""
    among = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": [each.namespace for each in guarantees]}
    spec: Json = {"namespaceSelector": {"matchExpressions": [among]}, "hard": {"requests.cpu": str(cpus)}}
    if shares:
        spec["preemption"] = {"lowerPriority": True}
        for team, amount in guarantees.items():
            patch = {"spec": {"guaranteed": {"requests.cpu": str(amount)}}}
            await rig.client.patch(resources.POD_QUOTAS, "bench", patch, team.namespace)
    await rig.client.create(SHARED_POD_QUOTAS, {"metadata": {"name": _POOL}, "spec": spec})
    await _until_pool_shows(rig, waiting=0)
    yield
    await rig.client.delete(SHARED_POD_QUOTAS, _POOL)


async def _until_pool_shows(rig: Rig, *, waiting: int) -> None:
    async def shown() -> bool:
        return bool(dig(await rig.client.get(SHARED_POD_QUOTAS, _POOL), "status", "waitingPods") == waiting)

    await eventually(shown, TIMEOUT)
