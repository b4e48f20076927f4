"""The controller process: warm caches all the time, and a kopf operator while it holds the Lease."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any, cast

import kopf

from podgate.certs.serving import Certificates
from podgate.controller.process import handlers, memory
from podgate.controller.process.leader import Leader
from podgate.controller.remote import service as remote
from podgate.controller.resize.webhook import ResizeWebhook
from podgate.controller.sources import Sources
from podgate.controller.state import State
from podgate.controller.status import gauges
from podgate.kube import tasks
from podgate.kube.client import Client
from podgate.kube.lease import Lease

log = logging.getLogger(__name__)


class Controller:
    def __init__(
        self,
        client: Client,
        certificates: Certificates,
        lease: Lease,
        remote_options: remote.Options,
        reclaim_signals: Callable[[], None],
    ) -> None:
        """kopf takes over SIGINT and SIGTERM each time it starts, so `reclaim_signals` is called after that."""
        self._reclaim_signals = reclaim_signals
        self._client = client
        self._certificates = certificates
        self._wake = asyncio.Event()
        self._state = State(time.time, self._wake.set)
        self._sources = Sources(client, self._state)
        self._lease = lease
        self._remote_options = remote_options
        self._leader: Leader | None = None
        self.resizes = ResizeWebhook(
            self._state, self._sources, lease, certificates, lambda: self._leader is not None and self._leader.caught_up
        )

    @property
    def ready(self) -> bool:
        """Whether it leads and is up to date, or could take over."""
        if self._leader:
            return self._leader.caught_up
        return self._sources.synced and self._lease.holder not in (None, self._lease.identity)

    @property
    def admission_works(self) -> bool:
        """False while this replica leads and its probe of the webhook and the policies fails."""
        return self._leader is None or self._leader.admission.health.problem is None

    async def metrics(self) -> bytes:
        leader = self._leader if self._leader and self._leader.caught_up else None
        return await gauges.page(self._state, leader.reporter.troubles() if leader else (), leading=leader is not None)

    async def run(self) -> None:
        memory.tune()
        async with tasks.background(self._lease.run()):  # The Lease is given up only after the last release.
            try:
                await tasks.race(self._sources.run(), self._serve_terms())
            finally:
                await asyncio.gather(self.resizes.let_land(), self._let_releases_land())

    async def _let_releases_land(self) -> None:
        """Keep the Lease while a release may be on its way: the next leader can count it only once it is stored."""
        if self._lease.held and any(each.in_doubt_until > time.time() for each in self._state.reservations.values()):
            await asyncio.sleep(self._lease.margin)

    async def _serve_terms(self) -> None:
        while True:
            await self._lease.acquired()
            log.info("leading as %s", self._lease.identity)
            leader = Leader(
                self._client,
                self._state,
                self._sources,
                self._lease,
                self._certificates,
                self._wake,
                self._remote_options,
            )
            self._leader = leader
            try:
                await tasks.race(self._lease.lost(), leader.ended(), _operate(leader, self._reclaim_signals))
            except Exception:  # kopf gives up on some API errors. A new term starts from a fresh list.
                log.exception("the leader's work failed, and will start again")
                await asyncio.sleep(1)
            finally:
                self._leader = None
            log.warning("no longer leading")


async def _operate(leader: Leader, reclaim_signals: Callable[[], None]) -> None:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    settings.process.ultimate_exiting_timeout = None  # Or kopf kills the process some minutes after a term ends.
    settings.watching.server_timeout = 60
    settings.watching.client_timeout = 75
    settings.networking.error_backoffs = [1] * 60
    # kopf.operator() would end by cancelling every task of the process, the webhook's requests included.
    operator = await kopf.spawn_tasks(
        registry=handlers.registry,
        settings=settings,
        memo=kopf.Memo(leader=leader),
        identity=cast(Any, "podgate"),  # Its default needs an entry in /etc/passwd.
        standalone=True,
        clusterwide=True,
    )
    reclaim_signals()
    try:
        done, _ = await asyncio.wait(operator, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await leader.stop()
        await tasks.cancel(*operator)
        await tasks.cancel(*filter(_is_kopfs, asyncio.all_tasks()))  # Its API discovery would retry for a minute.
    for task in done:
        task.result()


def _is_kopfs(task: asyncio.Task[Any]) -> bool:
    return any(frame.f_globals["__name__"].startswith("kopf.") for frame in task.get_stack(limit=1))
