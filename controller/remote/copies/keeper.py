"""Keep in each target the ConfigMaps and Secrets that its delegates need, as of its resource revision."""

import asyncio
import weakref

from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.controller.remote import delegate
from podgate.controller.remote.away import Away, cluster_of
from podgate.controller.remote.copies import copy_store, needs
from podgate.controller.remote.copies.copy_store import Copy
from podgate.controller.remote.copies.users import Users
from podgate.controller.remote.link import Link
from podgate.controller.remote.links import Links
from podgate.controller.revisions.resources import ResourceRevisions
from podgate.core import fields
from podgate.kube import tasks
from podgate.kube.client import Client
from podgate.kube.workqueue import WorkQueue

RECHECK_SECONDS = 45.0
"""Copies are not watched, since that would take rights over all of a target's Secrets."""
_SWEEP_SECONDS = 30 * 60
_IN_USE_SECONDS = 2


class Copies:
    def __init__(self, client: Client, away: Away, links: Links, revisions: ResourceRevisions) -> None:
        self._client = client
        self._away = away
        self._links = links
        self._revisions = revisions
        revisions.on_due = self._renew
        self._users = Users()
        self._places: dict[str, tuple[str, str]] = {}
        """The cluster and namespace of each source's delegate, which a change to the mapping does not move."""
        self._locks: weakref.WeakValueDictionary[Copy, asyncio.Lock] = weakref.WeakValueDictionary()
        self._queue = WorkQueue("keep the copy", self._keep, workers=16)
        self._sweeps = WorkQueue("sweep the copies in", self._sweep_in_turn)

    async def run(self) -> None:
        with self._away.listening(self._follow), self._links.listening(self._take_link):
            for link in self._links.all():
                self._take_link(link.name)
            await tasks.race(self._queue.run(), self._sweeps.run())

    async def prepare(self, link: Link, source: Json) -> None:
        """Copy a source's ConfigMaps, and check that its Secrets can follow. Raises `Refused` or `KubeError`."""
        uid = source["metadata"]["uid"]
        copies = self._copies(link, source)
        for copy, need in copies.items():
            async with self._lock(copy):
                await self._revisions.catch_up(uid, need, await copy_store.content(self._client, need))
                await copy_store.find(link, copy)
                if copy.kind == needs.CONFIG_MAP:
                    await self._update(link, copy, need, uid)
            if uid not in self._away.in_cluster(link.name):  # It has left meanwhile, and nothing else would notice.
                self._queue.add(copy)
        self._follow(uid, prepared=True)

    async def sweep(self, link: Link) -> None:
        """Remove from a target each copy of ours that has no user."""
        for copy in await copy_store.everything(link, self._client):
            if copy not in self._users.uses:
                await self._keep(copy)

    def _follow(self, uid: str, *, prepared: bool = False) -> None:
        source = self._away.pods.get(uid)
        link = self._links.get(cluster_of(source)) if source else None
        if source is None or link is None or fields.has_finished(source):
            self._places.pop(uid, None)
            changed = self._users.set(uid, {})
        elif link.usable:
            bound = names.PLACEMENT_GATE not in fields.gates(source)
            due = copy_store.RESOURCES if bound else [needs.CONFIG_MAP] if prepared else []
            changed = self._users.set(uid, self._copies(link, source), due)
        else:
            return
        for copy in changed:
            self._queue.add(copy)

    def _copies(self, link: Link, source: Json) -> dict[Copy, needs.Need]:
        metadata = source["metadata"]
        cluster, namespace = self._places.get(metadata["uid"], ("", ""))
        if cluster != link.name:
            namespace = delegate.namespace_for(metadata["namespace"], link.spec)
        wanted = needs.of(source, link.origin)
        return {Copy(link.name, need.kind, namespace, name): need for need, name in wanted.items()}

    def _take_link(self, name: str) -> None:
        link = self._links.get(name)
        source_uids = self._away.in_cluster(name)
        if link and link.usable:
            for (namespace, _), pod in link.delegates.items():
                if (uid := dig(pod, "metadata", "labels", names.SOURCE_UID_LABEL)) in source_uids:
                    self._places[uid] = name, namespace
            self._sweeps.add(name)
        for uid in source_uids:
            self._follow(uid)
        for copy in self._users.uses:
            if copy.cluster == name:
                self._queue.add(copy)

    async def _sweep_in_turn(self, name: str) -> None:
        if (link := self._links.get(name)) and link.usable:
            await self.sweep(link)
            self._sweeps.add(name, after=_SWEEP_SECONDS)

    async def _keep(self, copy: Copy) -> None:
        async with self._lock(copy):
            link, use = self._links.get(copy.cluster), self._users.uses.get(copy)
            if link is None or not link.usable:
                return
            if use is None and not link.lost and _is_named_by_a_delegate(link, copy):
                self._queue.add(copy, after=_IN_USE_SECONDS)
            elif use is None:
                await copy_store.remove(link, copy)
            elif use.due_for:
                await self._update(link, copy, use.need, next(iter(use.due_for)))
                self._queue.add(copy, after=RECHECK_SECONDS)

    async def _update(self, link: Link, copy: Copy, need: needs.Need, user: str) -> None:
        async with self._revisions.giving(user, link.name, need) as wanted:
            if wanted is None:
                await copy_store.remove(link, copy)
            else:
                await copy_store.put(link, copy, need, wanted)

    def _renew(self, uid: str) -> None:
        for copy in self._users.copies_of(uid):
            self._queue.add(copy)

    def _lock(self, copy: Copy) -> asyncio.Lock:
        return self._locks.setdefault(copy, asyncio.Lock())


def _is_named_by_a_delegate(link: Link, copy: Copy) -> bool:
    """A delegate can outlast its source, as while it terminates."""
    pods = (
        pod
        for (namespace, _), pod in link.delegates.items()
        if namespace == copy.namespace and not fields.has_finished(pod)
    )
    return any((copy.kind, copy.name) in needs.named(pod["spec"]) for pod in pods)
