"""The leader's work on remote clusters: each has a queue of its own, so that a slow one delays no other."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from podgate.api.raw import Json
from podgate.certs.serving import Certificates
from podgate.controller.pods import is_source
from podgate.controller.remote import abroad, away, orphans, source_pods
from podgate.controller.remote.copies.keeper import Copies
from podgate.controller.remote.handover import Handover
from podgate.controller.remote.home import Home
from podgate.controller.remote.link import Link
from podgate.controller.remote.links import Links
from podgate.controller.remote.logs import LogRelay
from podgate.controller.revisions.resources import ResourceRevisions
from podgate.controller.sources import Sources
from podgate.controller.state import State
from podgate.core import fields, sets
from podgate.kube import errors, tasks
from podgate.kube.client import Client
from podgate.kube.informer import Ref
from podgate.kube.resources import PODS
from podgate.kube.workqueue import WorkQueue

_WORKERS = 16
_RETRY_SECONDS = 1

_Job = str | tuple[str, str]
"""The UID of a pod at home, or the namespace and name of a delegate."""


class Options(NamedTuple):
    logs_host: str
    logs_port: int
    allowed_plugins: tuple[str, ...]


async def serve(
    client: Client,
    state: State,
    sources: Sources,
    certificates: Certificates,
    options: Options,
    may_write: Callable[[], bool],
) -> None:
    relay = LogRelay(
        client, certificates, lambda namespace, name: service.locate(namespace, name), lambda: service.has_links
    )
    async with relay.listening(options.logs_host, options.logs_port) as port:
        service = Remote(client, state, sources, options._replace(logs_port=port), may_write)
        await service.run()


class Remote:
    def __init__(
        self, client: Client, state: State, sources: Sources, options: Options, may_write: Callable[[], bool]
    ) -> None:
        self._client = client
        self._state = state
        self._away = sources.away
        self._may_write = may_write
        self._queues: dict[str, WorkQueue[_Job]] = {}
        self._queues_changed = asyncio.Event()
        self._under_way: defaultdict[str, set[_Job]] = defaultdict(set)
        self._delegates_of: defaultdict[str, set[tuple[str, tuple[str, str]]]] = defaultdict(set)
        relay = options.logs_host, options.logs_port
        self._links = Links(client, state, sources, relay, self._on_delegate, self._on_link, options.allowed_plugins)
        self._revisions = ResourceRevisions(client, state, sources, self._links, may_write)
        self._copies = Copies(client, sources.away, self._links, self._revisions)
        self._links.before_leaving = self._copies.sweep
        self._home = Home(client, state, sources.away, sources.bindings)
        self._handover = Handover(self._home, self._copies, may_write)

    async def run(self) -> None:
        with self._away.listening(self._on_pod):
            for uid in (*self._away.pods, *self._away.strays):
                self._on_pod(uid)
            await tasks.race(self._links.run(), self._revisions.run(), self._copies.run(), self._run_queues())

    @property
    def has_links(self) -> bool:
        return any(self._links.all())

    def locate(self, namespace: str, name: str) -> tuple[Link, Json] | None:
        """Find a source's delegate."""
        body = self._away.named(namespace, name)
        for cluster, key in self._delegates_of.get(body["metadata"]["uid"], ()) if body else ():
            link = self._links.get(cluster)
            if link and key in link.delegates and orphans.is_wanted(link.delegates[key], cluster, body):
                return link, link.delegates[key]
        return None

    async def _run_queues(self) -> None:
        """Start each new queue, and end that of a cluster that is gone once its last step is over."""
        running: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                for cluster, queue in list(self._queues.items()):
                    if not (self._is_in_use(cluster) or self._under_way.get(cluster)):
                        del self._queues[cluster]
                        if task := running.pop(cluster, None):
                            task.cancel()
                    elif cluster not in running:
                        running[cluster] = group.create_task(queue.run())
                await tasks.pause(self._queues_changed, None)

    def _is_in_use(self, cluster: str) -> bool:
        """Without a link only a source has work left. Any tenant can make up a cluster, in a pod's nodeName."""
        return bool(self._links.get(cluster) or self._away.in_cluster(cluster))

    def _add(self, cluster: str, job: _Job, after: float = 0) -> None:
        if not self._is_in_use(cluster):
            return
        if cluster not in self._queues:
            work = partial(self._work, cluster)
            self._queues[cluster] = WorkQueue(f"tend, for cluster {cluster!r}, the pod", work, workers=_WORKERS)
            self._queues_changed.set()
        self._queues[cluster].add(job, after=after)

    def _on_pod(self, uid: str) -> None:
        if body := self._away.pods.get(uid):
            self._add(away.cluster_of(body), uid)
        elif stray := self._away.strays.get(uid):
            self._add(stray.cluster, uid)
        if not body:
            self._handover.ended.pop(uid, None)
            self._home.forget(uid)
            self._queues_changed.set()
        for cluster, key in self._delegates_of.get(uid, ()):
            self._add(cluster, key)

    def _on_delegate(self, link: Link, body: Json) -> None:
        uid, key = abroad.source_uid(body), Ref.of(body)[:2]
        self._delegates_of[uid].add((link.name, key))
        if key not in link.delegates and fields.has_finished(body) and body["spec"].get("nodeName"):
            self._handover.ended[uid] = body
        self._on_pod(uid)
        if key not in link.delegates:
            sets.discard(self._delegates_of, uid, (link.name, key))

    def _on_link(self, name: str) -> None:
        link = self._links.get(name)
        if not (link and link.delegates):  # A link that is closed reports no delegate as deleted.
            known = [(uid, place) for uid, places in self._delegates_of.items() for place in places if place[0] == name]
            for uid, place in known:
                sets.discard(self._delegates_of, uid, place)
            self._queues_changed.set()
        for job in (*self._away.in_cluster(name), *(link.delegates if link else ())):
            self._add(name, job)

    async def _work(self, cluster: str, job: _Job) -> None:
        self._under_way[cluster].add(job)
        try:
            again = await self._do(cluster, job) if self._may_write() else _RETRY_SECONDS
        except errors.KubeError as error:
            if not errors.is_stale(error):
                raise
            again = _RETRY_SECONDS  # Its event should come sooner.
        finally:
            sets.discard(self._under_way, cluster, job)
            if not self._is_in_use(cluster):
                self._queues_changed.set()
        if again is not None:
            self._add(cluster, job, again)

    async def _do(self, cluster: str, job: _Job) -> float | None:
        link = self._links.get(cluster)
        if isinstance(job, tuple):
            delegate = link.delegates.get(job) if link and link.usable else None
            source = self._away.pods.get(abroad.source_uid(delegate)) if delegate else None
            if link and delegate and not orphans.is_wanted(delegate, cluster, source):
                await orphans.sweep(self._client, link, delegate)
        elif (body := self._away.pods.get(job)) and is_source(body) and away.cluster_of(body) == cluster:
            return await self._handover.step(source_pods.read(body), link)
        elif (stray := self._away.strays.get(job)) and link and not self._state.fleet.has_node(stray.node):
            await self._client.delete(PODS, stray.name, stray.namespace, uid=job, grace_seconds=0)  # No kubelet will.
        return None
