"""What every measure needs: two like control planes, one with podgate and one with nothing of podgate's."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from benchmarks.workload import BARE_GATE, Workload, delete_all
from podgate.api import names
from podgate.kube import resources
from podgate.kube.client import Client
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.instance import Instance
from podgate.sandbox.waiting import eventually

Sample = TypeVar("Sample")

_QUICK_CLEAN_UP = ["--delete-collection-workers=16"]
_BARE_ACCOUNT = {"name": "bare-client", "namespace": "default"}


@dataclass(frozen=True)
class Rig:
    plane: ControlPlane
    podgate: Instance
    clean: ControlPlane
    """It has no policy, webhook or CRD."""
    bare: Client
    """The bare client, on the clean plane."""
    pods: int
    """Every size is a multiple of this."""
    rounds: int

    @property
    def client(self) -> Client:
        return self.plane.client

    async def in_turns(self, *runs: Callable[[], Awaitable[Sample]], short: bool = False) -> list[list[Sample]]:
        """Return the samples of each run. Each round starts with another, so that none gains by its place.

        Runs that are `short` vary more, and get the square of the rounds.
        """
        samples: list[list[Sample]] = [[] for _ in runs]
        for number in range(self.rounds**2 if short else self.rounds):
            for place in range(len(runs)):
                index = (number + place) % len(runs)
                samples[index].append(await runs[index]())
        return samples

    @contextlib.asynccontextmanager
    async def workload(self, *, quota_cpus: int) -> AsyncIterator[Workload]:
        """Yield a new namespace that podgate gates, with its quota in force. Nothing stays in it afterwards."""
        workload = await Workload.in_new_namespace(self.plane, {names.ENABLED_LABEL: "true"})
        await workload.set_quota(quota_cpus)
        await workload.until_quota_shows(waiting=0)
        yield workload
        await delete_all(self.client, resources.PODS, workload.namespace)
        await workload.until_quota_shows(waiting=0, used="0")
        for resource in (resources.POD_QUOTAS, resources.POD_BINDINGS, resources.EVENTS):
            await delete_all(self.client, resource, workload.namespace)

    @contextlib.asynccontextmanager
    async def clean_workload(self, gates: Sequence[str] = (BARE_GATE,)) -> AsyncIterator[Workload]:
        """Yield a new namespace of the clean plane, whose pods are created with `gates`."""
        workload = await Workload.in_new_namespace(self.clean, {}, gates)
        yield workload
        await delete_all(self.clean.client, resources.PODS, workload.namespace)

    @contextlib.asynccontextmanager
    async def podgate_stopped(self) -> AsyncIterator[None]:
        await self.podgate.stop()
        yield
        await self.podgate.start()


def control_plane() -> ControlPlane:
    """Without a scheduler and controllers nobody else writes to pods, and the cores go to what is measured."""
    return ControlPlane(scheduler=False, controller_manager=False, api_server_flags=_QUICK_CLEAN_UP)


@contextlib.asynccontextmanager
async def as_service_account(admin: Client, namespace: str, name: str) -> AsyncIterator[Client]:
    credentials = admin.as_service_account(namespace, name)
    await credentials.authorization()  # Fetch the token before any clock starts.
    async with Client(credentials) as client:
        yield client


async def add_bare_account(admin: Client) -> None:
    """An admin's requests skip RBAC and the API server's queues, and podgate's do not. So this is a service account."""
    await admin.create(resources.SERVICE_ACCOUNTS, {"metadata": _BARE_ACCOUNT})
    binding = {
        "metadata": {"name": _BARE_ACCOUNT["name"]},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", **_BARE_ACCOUNT}],
    }
    await admin.create(resources.CLUSTER_ROLE_BINDINGS, binding)


def bare_client(admin: Client) -> contextlib.AbstractAsyncContextManager[Client]:
    return as_service_account(admin, **_BARE_ACCOUNT)


async def until_policies_are_narrowed(client: Client) -> None:
    """Until then they match the pods of every namespace."""

    async def are_narrowed() -> bool:
        bindings = [await client.get(resources.POLICY_BINDINGS, name) for name in names.POLICY_BINDINGS]
        return all("matchResources" in binding["spec"] for binding in bindings)

    await eventually(are_narrowed)


@contextlib.asynccontextmanager
async def start(pods: int, rounds: int) -> AsyncIterator[Rig]:
    async with contextlib.AsyncExitStack() as stack:

        async def with_podgate() -> tuple[ControlPlane, Instance]:
            plane = await stack.enter_async_context(control_plane())
            return plane, await stack.enter_async_context(Instance(plane.kubeconfig, plane.directory))

        async with asyncio.TaskGroup() as starting:
            ours = starting.create_task(with_podgate())
            clean = await stack.enter_async_context(control_plane())
            await add_bare_account(clean.client)
        rig = Rig(*ours.result(), clean, await stack.enter_async_context(bare_client(clean.client)), pods, rounds)
        await until_policies_are_narrowed(rig.client)
        await _warm_up(rig)
        yield rig


async def _warm_up(rig: Rig) -> None:
    """A new API server is slower. Each gets the same pods to create, release and delete."""
    async with rig.workload(quota_cpus=rig.pods) as ours, rig.clean_workload() as clean:
        await ours.time(rig.pods, partial(ours.fill, rig.pods))
        await clean.fill_and_ungate(rig.bare, rig.pods)
