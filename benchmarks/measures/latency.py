"""How long one pod waits: from its creation when there is room, and from another pod's deletion when there is none.

The bare client is on the clean plane. Like podgate it has a watch of its own, and answers each event with one patch.
Each time runs from sending the request until a second watch shows the release. As many pods wait on both sides, and
podgate has written their conditions before the clock starts. The bare client shares the clock's process, which is
otherwise idle, so it is spared a switch of processes.

The long queue is compared with podgate's own short one. Conditions are being written during both.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial

from benchmarks.harness import Rig
from benchmarks.results import BARE, Result, percentile
from benchmarks.workload import Workload, is_told, pod_names
from podgate.api.raw import Json
from podgate.kube import resources, tasks
from podgate.kube.client import Client


async def measure(rig: Rig) -> list[Result]:
    results = []
    for name, ours, bare in (("Create", _trickle, _bare_trickle), ("Freed", _handoff, _bare_handoff)):
        rounds = await rig.in_turns(partial(ours, rig), partial(bare, rig), short=True)
        for rank, most in ((50, 1.5), (99, 3)):
            podgate, baseline = ([percentile(samples, rank) for samples in side] for side in rounds)
            results.append(Result(f"{name} to released, p{rank}", "ms", podgate, baseline, BARE, at_most=most))
    return results


async def measure_backlog(rig: Rig) -> list[Result]:
    """The long queue is built once, so the short one's rounds come half before it and half after."""
    few, many = _samples(rig), 20 * rig.pods

    async def medians(waiting: int, rounds: int) -> list[float]:
        async with _full_quota(rig, waiting) as (workload, released):
            found = []
            for number in range(rounds):
                found.append(percentile(await _hand_on(workload, released, few // 2), 50))
                for name in pod_names(few // 2):
                    await workload.create(f"{name}-{number}")
            return found

    short = await medians(few, (rig.rounds + 1) // 2)
    long = await medians(many, rig.rounds)
    short += await medians(few, rig.rounds // 2)
    return [Result(f"Freed to released, {many:,} waiting, p50", "ms", long, short, f"with {few} waiting", at_most=2)]


async def create_to_released(workload: Workload, names: Iterable[str]) -> list[float]:
    async with workload.arrivals() as released:
        return [await _milliseconds(partial(workload.create, name), released) for name in names]


@contextlib.asynccontextmanager
async def ungating(workload: Workload, client: Client) -> AsyncIterator[None]:
    """Have a bare client ungate each pod that its watch shows."""
    due: asyncio.Queue[str] = asyncio.Queue()

    def on_change(pod: Json) -> None:
        if pod["spec"].get("schedulingGates"):
            due.put_nowait(pod["metadata"]["name"])

    async with workload.watching(on_change), tasks.background(_ungate_each(workload, client, due)):
        yield


def _samples(rig: Rig) -> int:
    return rig.pods // 5


async def _trickle(rig: Rig) -> list[float]:
    async with rig.workload(quota_cpus=rig.pods) as workload:
        return await create_to_released(workload, pod_names(_samples(rig)))


async def _bare_trickle(rig: Rig) -> list[float]:
    async with rig.clean_workload() as workload, ungating(workload, rig.bare):
        return await create_to_released(workload, pod_names(_samples(rig)))


async def _handoff(rig: Rig) -> list[float]:
    async with _full_quota(rig, _samples(rig)) as (workload, released):
        async with workload.arrivals(is_told) as told:
            for _ in range(_samples(rig)):
                await told.get()
        return await _hand_on(workload, released, _samples(rig))


async def _bare_handoff(rig: Rig) -> list[float]:
    async with rig.clean_workload() as workload:
        waiting, due = pod_names(_samples(rig) + 1), asyncio.Queue[str]()
        await workload.fill(len(waiting))
        await workload.ungate(rig.bare, waiting.pop())
        async with (
            workload.watching(lambda _: None, lambda _: due.put_nowait(waiting.pop())),
            tasks.background(_ungate_each(workload, rig.bare, due)),
            workload.arrivals() as released,
        ):
            return await _hand_on(workload, released, _samples(rig))


@contextlib.asynccontextmanager
async def _full_quota(rig: Rig, waiting: int) -> AsyncIterator[tuple[Workload, asyncio.Queue[str]]]:
    async with rig.workload(quota_cpus=1) as workload:
        await workload.fill(waiting + 1)
        await workload.until_quota_shows(waiting=waiting)
        async with workload.arrivals() as released:
            yield workload, released


async def _hand_on(workload: Workload, released: asyncio.Queue[str], count: int) -> list[float]:
    """Delete the one released pod again and again. `released` holds its name before and after."""
    times = []
    holder = await released.get()
    for _ in range(count):
        began = time.perf_counter()
        await workload.client.delete(resources.PODS, holder, workload.namespace)
        holder = await released.get()
        times.append(1000 * (time.perf_counter() - began))
    released.put_nowait(holder)
    return times


async def _ungate_each(workload: Workload, client: Client, due: asyncio.Queue[str]) -> None:
    while True:
        await workload.ungate(client, await due.get())


async def _milliseconds(start: Callable[[], Awaitable[None]], released: asyncio.Queue[str]) -> float:
    began = time.perf_counter()
    await start()
    await released.get()
    return 1000 * (time.perf_counter() - began)
