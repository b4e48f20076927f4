"""Everything that only the holder of the Lease does, for the length of one term."""

import asyncio
from functools import partial

from podgate.certs.serving import Certificates
from podgate.controller import bookkeeping
from podgate.controller.bindings.keeper import Keeper
from podgate.controller.bypass import ungated
from podgate.controller.explain import Explainer
from podgate.controller.loop import ReleaseLoop
from podgate.controller.process import guards
from podgate.controller.process.admission import Admission
from podgate.controller.remote import service as remote
from podgate.controller.revisions import policy, policy_pruning
from podgate.controller.rollout import report
from podgate.controller.rollout.mover import Mover
from podgate.controller.rollout.standings import Standings
from podgate.controller.sources import Sources
from podgate.controller.state import State
from podgate.controller.status.quota_reporter import QuotaReporter
from podgate.controller.status.reporter import Reporter
from podgate.kube import tasks
from podgate.kube.client import Client
from podgate.kube.lease import Lease


class Leader:
    def __init__(
        self,
        client: Client,
        state: State,
        sources: Sources,
        lease: Lease,
        certificates: Certificates,
        wake: asyncio.Event,
        remote_options: remote.Options,
    ) -> None:
        self.client = client
        self.admission = Admission(client)
        self.quotas = QuotaReporter(client, state, sources)
        self.caught_up = False
        self._state = state
        self._sources = sources

        def may_write() -> bool:
            return lease.held and sources.synced

        self._loop = ReleaseLoop(client, state, wake, may_write)
        self._serve_remote = partial(remote.serve, client, state, sources, certificates, remote_options, may_write)
        standings = Standings(state)
        self._keeper = Keeper(state, sources.bindings, standings, is_busy=lambda: self._loop.outbox.backed_up)
        self._mover = Mover(client, state, standings, may_write)
        self._explainer = Explainer(client, state, is_busy=lambda: self._loop.outbox.backed_up)
        moves_of = partial(report.of_class, standings, self._mover)
        self.reporter = Reporter(client, state, sources, self.admission, certificates, lease.identity, moves_of)
        self._started = asyncio.Event()
        self._work: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._work = asyncio.create_task(tasks.race(self.admission.run(), self._release()))
        self._started.set()

    async def stop(self) -> None:
        if self._work:
            await tasks.cancel(self._work)

    async def ended(self) -> None:
        """Return when the work is stopped, or raise what made it fail."""
        await self._started.wait()
        assert self._work
        await asyncio.wait([self._work])
        if not self._work.cancelled():
            self._work.result()

    async def _release(self) -> None:
        # A warm cache may lag behind the last releases of the previous leader.
        await self._sources.catch_up()
        await guards.adopt_older_pods(self.client, self._state, self._sources)
        self.caught_up = True
        await tasks.race(
            policy.Recorder(self.client, self._state, self._sources).run(),  # First: it holds back edited classes.
            policy_pruning.run(self.client, self._state, self._sources),
            self._loop.run(),
            self._explainer.run(),
            self.reporter.run(),
            self.quotas.run(),
            self._serve_remote(),
            self._keeper.run(),
            self._mover.run(),
            bookkeeping.record_older_pods(self.client, self._state),
            guards.finish_migration(self._state, self._sources),
            ungated.report(self.client, self._state),
            bookkeeping.recount_now_and_then(self._state),
        )
