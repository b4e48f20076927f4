"""The informers that fill a State: watching, in the controller, or listing once, in the CLI."""

import asyncio
from collections.abc import Callable

from podgate.api import names
from podgate.api.raw import Json
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.state import State
from podgate.kube import resources, tasks
from podgate.kube.client import Client
from podgate.kube.informer import Cache, Informer, Ref
from podgate.kube.resources import Resource

_Setter = Callable[[Ref, Json | None], None]


class Sources:
    def __init__(self, client: Client, state: State) -> None:
        def feeding(resource: Resource, setter: _Setter) -> Informer:
            return Informer(client, resource, lambda body: setter(Ref.of(body), body), lambda ref: setter(ref, None))

        def keeping(resource: Resource, setter: _Setter) -> Cache:
            cache: Cache = Cache(client, resource, lambda ref: setter(ref, cache.get(ref.name, ref.namespace)))
            return cache

        # Our own resources are kept whole, so that a status is written only when it differs.
        self.podgates = keeping(resources.PODGATES, lambda _, body: state.set_settings(body))
        self.quotas = keeping(resources.POD_QUOTAS, lambda ref, body: state.set_quota(QuotaKey(*ref[:2]), body))
        self.targets = keeping(resources.TARGET_CLUSTERS, lambda ref, body: state.set_target(ref.name, body))
        self.informers = [
            self.podgates,
            self.quotas,
            self.targets,
            feeding(resources.NAMESPACES, lambda ref, body: state.set_namespace(ref.name, body)),
            feeding(resources.NODES, lambda ref, body: state.set_node(ref.name, body)),
            feeding(resources.PODS, lambda ref, body: state.set_pod(ref.uid, body)),
        ]

    @property
    def synced(self) -> bool:
        return all(informer.synced.is_set() for informer in self.informers)

    @property
    def podgate(self) -> Json | None:
        return self.podgates.get(names.PODGATE)

    async def run(self) -> None:
        await tasks.race(*(informer.run() for informer in self.informers))

    async def resync(self) -> None:
        await asyncio.gather(*(informer.resync() for informer in self.informers))

    async def list_once(self) -> None:
        for informer in self.informers:
            await informer.list_once()
