"""Keep the status of the PodGate and the clusters current, in rounds, so that a burst costs only a few writes."""

import asyncio
import logging
from collections.abc import Callable, Iterator

from podgate.api import names
from podgate.api.common import Status
from podgate.api.raw import Json
from podgate.certs.serving import Certificates
from podgate.controller.process.admission import Admission
from podgate.controller.rollout.report import Report
from podgate.controller.rules import status as rule_status
from podgate.controller.sources import Sources
from podgate.controller.state import State
from podgate.controller.status import describe, describe_classes, describe_clusters, trouble, write
from podgate.kube import errors
from podgate.kube.client import Client
from podgate.kube.informer import Cache

log = logging.getLogger(__name__)

_ROUND_SECONDS = 0.5
_WRITERS = 4

_Key = tuple[Cache, str, str]
"""An object's cache, namespace and name."""


class Reporter:
    def __init__(
        self,
        client: Client,
        state: State,
        sources: Sources,
        admission: Admission,
        certificates: Certificates,
        identity: str,
        moves_of: Callable[[str], Report],
    ) -> None:
        self._client = client
        self._state = state
        self._sources = sources
        self._admission = admission
        self._certificates = certificates
        self._identity = identity
        self._describers: dict[Cache, Callable[[Json], Status | None]] = {
            sources.podgates: self._install,
            sources.targets: describe_clusters.Clusters(state.fleet).describe,
            sources.classes: lambda body: describe_classes.describe(state, body, moves_of(body["metadata"]["name"])),
            sources.rules.cache: lambda body: rule_status.describe(sources.rules, body),
        }
        self._failed: set[_Key] = set()

    async def run(self) -> None:
        self._failed = {(cache, *key) for cache in self._describers for key in cache.objects}
        while True:
            if self._sources.synced:
                due = iter(self._take_due())
                await asyncio.gather(*(self._write_each(due) for _ in range(_WRITERS)))
            else:  # Only the PodGate, which says that the rest is out of date.
                await self._write_each(iter([(self._sources.podgates, "", names.PODGATE)]))
            await asyncio.sleep(_ROUND_SECONDS)

    def troubles(self) -> dict[trouble.Trouble, str]:
        health, informers = self._admission.health, self._sources.informers
        contested = self._client.fights.current() if self._client.fights else ()
        return trouble.find(self._state, health, informers, self._certificates.not_after, contested)

    def _take_due(self) -> set[_Key]:
        state, sources = self._state, self._sources
        due, self._failed = self._failed, set()
        due |= {(sources.podgates, *key) for key in sources.podgates.objects}
        due |= {(sources.classes, *key) for key in sources.classes.objects}
        due |= {(sources.rules.cache, *key) for key in sources.rules.cache.objects}
        due |= {(sources.targets, "", name) for name in state.fleet.touched}
        state.fleet.touched.clear()
        return due

    async def _write_each(self, due: Iterator[_Key]) -> None:
        for key in due:
            cache, namespace, name = key
            if body := cache.get(name, namespace):
                try:
                    if status := self._describers[cache](body):
                        await write.write(self._client, cache.resource, body, status)
                except errors.Contested:
                    self._failed.add(key)
                except errors.KubeError as error:
                    log.warning("cannot write the status of %s %r: %r", cache.resource.kind, name, str(error))
                    self._failed.add(key)
                except Exception:  # One bad object must not stop the others.
                    log.exception("cannot describe %s %r", cache.resource.kind, name)

    def _install(self, body: Json) -> Status:
        return describe.install(
            self._state, body, self._admission.health, self.troubles(), self._identity, self._certificates.not_after
        )
