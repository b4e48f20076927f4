"""What every measure needs: a quiet control plane with podgate on it, and namespaces to fill with pods."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from benchmarks.workload import Workload, delete_all
from podgate.api import names
from podgate.kube import resources
from podgate.kube.client import Client
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.instance import Instance

Sample = TypeVar("Sample")

_QUICK_CLEAN_UP = ["--delete-collection-workers=16"]


@dataclass(frozen=True)
class Rig:
    plane: ControlPlane
    podgate: Instance
    pods: int
    """Every size is a multiple of this."""
    rounds: int

    @property
    def client(self) -> Client:
        return self.plane.client

    async def in_turns(self, *runs: Callable[[], Awaitable[Sample]]) -> list[list[Sample]]:
        """Return the samples of each run. Taking turns spreads the machine's moods over them all."""
        rounds = [[await run() for run in runs] for _ in range(self.rounds)]
        return [list(samples) for samples in zip(*rounds, strict=True)]

    @contextlib.asynccontextmanager
    async def workload(self, *, quota_cpus: int | None) -> AsyncIterator[Workload]:
        """Yield a new namespace with its quota in force, or with None one that podgate leaves alone."""
        labels = {} if quota_cpus is None else {names.ENABLED_LABEL: "true"}
        workload = await Workload.in_new_namespace(self.client, labels)
        if quota_cpus is not None:
            await workload.set_quota(quota_cpus)
            await workload.until_quota_shows(waiting=0)
        yield workload
        await delete_all(self.client, resources.PODS, workload.namespace)
        if quota_cpus is not None:
            await workload.until_quota_shows(waiting=0, used="0")
        for resource in (resources.POD_QUOTAS, resources.POD_BINDINGS):
            await delete_all(self.client, resource, workload.namespace)

    @contextlib.asynccontextmanager
    async def bare_client(self) -> AsyncIterator[Client]:
        """Stop podgate, and yield a client that works under its service account."""
        await self.podgate.stop()
        credentials = self.client.as_service_account(names.NAMESPACE, names.SERVICE_ACCOUNT)
        await credentials.authorization()  # Fetch the token before any clock starts.
        async with Client(credentials) as client:
            yield client
        await self.podgate.start()


def control_plane() -> ControlPlane:
    """Without a scheduler and controllers nobody else writes to pods, and the cores go to what is measured."""
    return ControlPlane(scheduler=False, controller_manager=False, api_server_flags=_QUICK_CLEAN_UP)


@contextlib.asynccontextmanager
async def start(pods: int, rounds: int) -> AsyncIterator[Rig]:
    async with control_plane() as plane, Instance(plane.kubeconfig, plane.directory) as podgate:
        yield Rig(plane, podgate, pods, rounds)
