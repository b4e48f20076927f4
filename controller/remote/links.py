"""A link for each remote TargetCluster, each in a task of its own so that none can delay another."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator

from podgate.api.raw import Json
from podgate.controller.remote.link import Link, Shared
from podgate.controller.remote.real_nodes import RealNodes
from podgate.controller.sources import Sources
from podgate.controller.state import State
from podgate.kube import errors, tasks
from podgate.kube.client import Client
from podgate.kube.informer import Ref

log = logging.getLogger(__name__)


class Links:
    def __init__(
        self,
        client: Client,
        state: State,
        sources: Sources,
        endpoint: tuple[str, int],
        on_delegate: Callable[[Link, Json], None],
        on_link: Callable[[str], None],
        allowed_plugins: Collection[str] = (),
    ) -> None:
        """`sources` must have synced. `endpoint` is where the logs relay listens."""
        self.before_leaving: Callable[[Link], Awaitable[None]] | None = None
        """Removes our objects from a cluster whose TargetCluster is being deleted."""
        self._targets = sources.targets
        self._shared = Shared(
            client, state, sources.away, endpoint, allowed_plugins, self.all, on_delegate, self._announce, self._leave
        )
        self._links: dict[str, Link] = {}
        self._real_nodes = RealNodes(client, self._relabel)
        self._listeners: list[Callable[[str], None]] = []
        self._changed = asyncio.Event()
        self._refresh_all()
        self._listeners.append(on_link)

    def get(self, name: str) -> Link | None:
        return self._links.get(name)

    def all(self) -> Iterable[Link]:
        return list(self._links.values())

    @contextlib.contextmanager
    def listening(self, on_link: Callable[[str], None]) -> Iterator[None]:
        """Report the name of each link that comes, changes or goes, for the length of a block."""
        self._listeners.append(on_link)
        try:
            yield
        finally:
            self._listeners.remove(on_link)

    async def run(self) -> None:
        running: dict[Link, asyncio.Task[None]] = {}
        watching: asyncio.Task[None] | None = None
        async with asyncio.TaskGroup() as group:
            try:
                with self._targets.listening(lambda ref: self._refresh(ref.name)):
                    self._refresh_all()
                    while True:
                        if self._links and not watching:  # An install without remote clusters does without it.
                            watching = group.create_task(self._real_nodes.informer.run())
                        for link in running.keys() - self.all():
                            group.create_task(_remove(link, running.pop(link)))
                        running |= {link: group.create_task(link.run()) for link in self.all() if link not in running}
                        await tasks.pause(self._changed, None)
            finally:
                for link in self.all():
                    link.close()

    def _refresh_all(self) -> None:
        for name in {name for _, name in self._targets.objects} | self._links.keys():
            self._refresh(name)

    def _refresh(self, name: str) -> None:
        body, link = self._targets.get(name), self.get(name)
        if link and body and Ref.of(body) == Ref.of(link.body):
            link.update(body)
            return
        if link:
            self._links.pop(name).close()
        if body and "kubeconfigSecretRef" in body["spec"]:
            self._links[name] = Link(self._shared, body)
            self._links[name].presence.real_nodes = self._real_nodes
        if link is not self.get(name):
            self._changed.set()
            self._announce(name)

    def _relabel(self) -> None:
        for link in self.all():
            link.presence.stir()

    def _announce(self, name: str) -> None:
        for listener in self._listeners:
            listener(name)

    async def _leave(self, link: Link) -> None:
        if self.before_leaving:
            await self.before_leaving(link)


async def _remove(link: Link, running: asyncio.Task[None]) -> None:
    await tasks.cancel(running)
    try:
        await link.presence.remove_node()
    except errors.KubeError as error:
        log.warning("leaving the virtual node of %s to the garbage collector: %r", link.name, str(error))
