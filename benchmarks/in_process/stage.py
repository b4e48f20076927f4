"""The controller's own informers, cache, release loop and status writers, fed from lists that a scenario makes up."""

import asyncio
import contextlib
import itertools
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from typing import Any, cast

from pydantic_core import to_json

from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.controller.cache.cache import Cache
from podgate.controller.manager.informers import Informers
from podgate.controller.release.loop import ReleaseLoop
from podgate.controller.release.preemption.evictor import PreemptionEvictor
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.controller.status.pod_conditions import PodConditions
from podgate.controller.status.quota_status import QuotaReporter
from podgate.core import times, wire
from podgate.kube import errors, resources, tasks
from podgate.kube.client import Client
from podgate.kube.resources import Resource

_PAGE = 500
_ROUND_TRIP_SECONDS = 0.002
_PREEMPTION_RECORDS = {names.PLAN_ANNOTATION, names.EVICT_AT_ANNOTATION}


class _Recording:
    """Answers as a client would. It accepts every write, and has the stage show those of a release or a preemption."""

    fights = None

    def __init__(self, stage: "Stage") -> None:
        self.lists: defaultdict[Resource, Iterable[bytes]] = defaultdict(list)
        self.making_seconds = 0.0
        """The CPU that went into making pages up, which is not the controller's."""
        self._stage = stage

    async def pages(self, resource: Resource, *_: object, **__: object) -> AsyncIterator[Json]:
        items, page = iter(self.lists[resource]), b"?"
        while page:
            began = time.process_time()
            page = b",".join(itertools.islice(items, _PAGE))
            self.making_seconds += time.process_time() - began
            await asyncio.sleep(0)
            yield wire.loads(b'{"metadata":{"resourceVersion":"1"},"items":[%b]}' % page)

    async def request(self, method: str, path: str, *body: Json, **__: object) -> Json:
        if path.endswith("/eviction"):
            await asyncio.sleep(_ROUND_TRIP_SECONDS)
            if "dryRun" not in body[0]["deleteOptions"]:
                self._stage.evict(body[0]["metadata"]["name"])
            return {}
        if path != "/version":
            raise errors.NotFound(404, "not served")
        return {"minor": "34"}

    async def get(self, *_: object) -> Json:
        return {"metadata": {"uid": "home"}}

    async def find(self, resource: Resource, name: str, *_: object) -> Json | None:
        await asyncio.sleep(_ROUND_TRIP_SECONDS)
        return self._stage.body_of(name) if name in self._stage.cache.pods else None

    async def items(self, *_: object, **__: object) -> list[Json]:
        return []

    async def create(self, *_: object) -> None:
        await asyncio.sleep(_ROUND_TRIP_SECONDS)

    async def patch(self, resource: Resource, name: str, patch: Json, *_: object, **options: object) -> Json:
        await asyncio.sleep(_ROUND_TRIP_SECONDS)
        is_a_write = resource is resources.PODS and not options.get("dry_run")
        if is_a_write and ("spec" in patch or _PREEMPTION_RECORDS & set(dig(patch, "metadata", "annotations") or ())):
            return self._stage.store_patch(name, patch)
        return {"metadata": {"resourceVersion": "0"}}


class Stage:
    def __init__(self, stack: contextlib.AsyncExitStack) -> None:
        self.recording = _Recording(self)
        self.cache = Cache(time.time)
        self.informers = Informers(cast(Client, self.recording), self.cache)
        self.longest_stall = 0.0
        """The most CPU between two turns of the event loop, in seconds."""
        self.evictions = 0
        self._stack = stack
        self._pods: dict[str, bytes] = {}
        self._versions = itertools.count(1)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls) -> AsyncIterator["Stage"]:
        async with contextlib.AsyncExitStack() as stack:
            stage = cls(stack)
            await stack.enter_async_context(tasks.background(stage._watch_the_loop()))
            yield stage

    def stored(self, body: Json) -> bytes:
        """Return an object as the API server would send it. Its UID is its name."""
        given = body["metadata"]
        added = {"uid": given["name"], "generation": 1, "creationTimestamp": times.now()}
        return to_json(body | {"metadata": added | given | {"resourceVersion": str(next(self._versions))}})

    async def load(self, objects: dict[Resource, Iterable[Json]]) -> None:
        """Add objects to what the lists hold, and have the informers list them all."""
        for resource, bodies in objects.items():
            made: list[bytes] = []
            await tasks.for_each(bodies, lambda body, made=made: made.append(self.stored(body)))  # type: ignore[misc]
            self.recording.lists[resource] = [*self.recording.lists[resource], *made]
        await self.informers.list_once()

    async def see(self, bodies: Iterable[Json]) -> None:
        """Show new or changed pods as a watch does, one event at a time."""
        for body in bodies:
            self._show(body)
            await asyncio.sleep(0)

    def body_of(self, name: str) -> Json:
        return cast(Json, wire.loads(self._pods[name]))

    async def lead(self, *, reports: bool = True) -> Scheduler:
        """Start the release loop and the evictor, and with `reports` the writers of conditions and quotas' status."""
        client, scheduler = cast(Client, self.recording), Scheduler(self.cache, time.thread_time)
        loop = ReleaseLoop(client, scheduler, asyncio.Event(), lambda: True)
        parts: list[Any] = [loop, PreemptionEvictor(client, scheduler, lambda: True)]
        if reports:
            parts.append(PodConditions(client, scheduler, lambda: loop.dispatcher.backed_up))
            parts.append(QuotaReporter(client, scheduler, self.informers))
        await self._stack.enter_async_context(tasks.background(*(part.run() for part in parts)))
        self.scheduler = scheduler
        return scheduler

    async def settle(self, *, waiting: int) -> None:
        """Return once all is decided and sent. A scenario that ends with other waiters has measured something else."""
        while not self.scheduler.settled or self.cache.reservations:  # noqa: ASYNC110
            await asyncio.sleep(0.001)
        if len(self.scheduler.queue) != waiting:
            raise RuntimeError(f"{len(self.scheduler.queue)} pods wait, and {waiting} should")

    def store_patch(self, name: str, patch: Json) -> Json:
        """Only labels, annotations and gates are stored."""
        body, asked = self.body_of(name), patch["metadata"]
        version = body["metadata"]["resourceVersion"]
        if name in self.cache.pods and asked.get("resourceVersion", version) == version:
            for section in ("labels", "annotations"):
                merged = body["metadata"].get(section, {}) | asked.get(section, {})
                body["metadata"][section] = {key: value for key, value in merged.items() if value is not None}
            if "spec" in patch:
                body["spec"]["schedulingGates"] = []
            self._show(body)
        elif "spec" not in patch:
            raise errors.Conflict(409, "the pod has changed")
        return {"metadata": {"resourceVersion": "0"}} if "spec" in patch else self.body_of(name)

    def evict(self, name: str) -> None:
        self.evictions += 1
        self.informers.set_pod(name, None)

    def _show(self, body: Json) -> None:
        name = body["metadata"]["name"]
        self._pods[name] = self.stored(body)
        self.informers.set_pod(name, self.body_of(name))

    async def _watch_the_loop(self) -> None:
        while True:
            began = time.process_time()
            await asyncio.sleep(0.001)
            self.longest_stall = max(self.longest_stall, time.process_time() - began)


def namespace(name: str) -> Json:
    return {"metadata": {"name": name, "labels": {names.ENABLED_LABEL: "true"}}}


def quota(name: str, namespace: str | None, **hard: object) -> Json:
    """With no namespace, a shared one over them all."""
    spec = {"hard": {key: str(amount) for key, amount in hard.items()}}
    if namespace:
        return {"metadata": {"name": name, "namespace": namespace}, "spec": spec}
    return {"metadata": {"name": name}, "spec": spec | {"namespaceSelector": {}}}
