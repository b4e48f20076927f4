"""What every measure needs: a quiet control plane with podgate on it, namespaces full of pods, and a way to report."""

import asyncio
import contextlib
import statistics
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

from benchmarks import objects
from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.kube import resources, tasks
from podgate.kube.client import Client
from podgate.kube.informer import Informer
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.instance import Instance
from podgate.sandbox.waiting import eventually

T = TypeVar("T")

IN_FLIGHT = 16
TIMEOUT = 300


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    note: str = ""

    @classmethod
    def median(cls, name: str, samples: Sequence[float], unit: str) -> Self:
        rounds = ", ".join(f"{sample:.0f}" for sample in samples)
        return cls(name, statistics.median(samples), unit, f"median of {rounds}")


@dataclass(frozen=True)
class Workload:
    """A namespace of one-CPU pods under one quota."""

    client: Client
    namespace: str
    pods: Sequence[str]

    async def set_quota(self, cpus: int) -> None:
        quota = {
            "apiVersion": names.API_VERSION,
            "kind": resources.POD_QUOTAS.kind,
            "metadata": {"name": "bench", "namespace": self.namespace},
            "spec": {"hard": {"requests.cpu": str(cpus)}},
        }
        await self.client.apply(quota)

    async def until_quota_shows(self, *, waiting: int) -> None:
        async def shown() -> bool:
            quota = await self.client.get(resources.POD_QUOTAS, "bench", self.namespace)
            return bool(dig(quota, "status", "waitingPods") == waiting)

        await eventually(shown, TIMEOUT)

    async def create_pod(self, name: str) -> None:
        await self.client.create(resources.PODS, objects.pod(name, self.namespace))

    @contextlib.asynccontextmanager
    async def releases(self) -> AsyncIterator[asyncio.Queue[str]]:
        """Yield a queue that gets the name of each pod, once, when a watch first shows it without gates."""
        released: asyncio.Queue[str] = asyncio.Queue()
        seen: set[str] = set()

        def observe(pod: Json) -> None:
            if not pod["spec"].get("schedulingGates") and (name := pod["metadata"]["name"]) not in seen:
                seen.add(name)
                released.put_nowait(name)

        informer = Informer(self.client, resources.PODS, observe, lambda _: None, namespace=self.namespace)
        async with tasks.background(informer.run()), asyncio.timeout(TIMEOUT):
            await informer.synced.wait()
            yield released


@dataclass(frozen=True)
class Rig:
    plane: ControlPlane
    podgate: Instance
    pods: int
    rounds: int

    @property
    def client(self) -> Client:
        return self.plane.client

    @contextlib.asynccontextmanager
    async def workload(self, *, quota_cpus: int) -> AsyncIterator[Workload]:
        """Yield a new namespace whose quota is in force and whose pods are yet to be created. Empty it afterwards."""
        metadata = {"generateName": "bench-", "labels": {names.ENABLED_LABEL: "true"}}
        namespace = (await self.client.create(resources.NAMESPACES, {"metadata": metadata}))["metadata"]["name"]
        await self.client.create(resources.SERVICE_ACCOUNTS, {"metadata": {"name": "default", "namespace": namespace}})
        workload = Workload(self.client, namespace, [f"pod-{index}" for index in range(self.pods)])
        await workload.set_quota(quota_cpus)
        await workload.until_quota_shows(waiting=0)
        yield workload
        await for_each(workload.pods, lambda name: self.client.delete(resources.PODS, name, namespace))
        await self.client.delete(resources.POD_QUOTAS, "bench", namespace)


@contextlib.asynccontextmanager
async def start(pods: int, rounds: int) -> AsyncIterator[Rig]:
    # Without these two nobody else writes to pods, and the cores go to what is measured.
    async with (
        ControlPlane(scheduler=False, controller_manager=False) as plane,
        Instance(plane.kubeconfig, plane.directory) as podgate,
    ):
        yield Rig(plane, podgate, pods, rounds)


async def for_each(items: Iterable[T], call: Callable[[T], Awaitable[object]]) -> None:
    """Call for every item, with `IN_FLIGHT` calls at a time."""
    remaining = iter(items)

    async def work() -> None:
        for item in remaining:
            await call(item)

    await asyncio.gather(*(work() for _ in range(IN_FLIGHT)))
