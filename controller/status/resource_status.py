"""Keep the status of the PodGate, the TargetClusters, the PlacementClasses and the UsageRules current.

Each object is rate-limited, so that a burst of changes costs only a few writes.
"""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Protocol

from podgate.api import names
from podgate.api.common import Status
from podgate.api.raw import Json
from podgate.certs.serving import Certificates
from podgate.controller.cache.listers import Listers
from podgate.controller.pricing.rule_informer import RuleInformer
from podgate.controller.reconcilers.rollout.report import Report
from podgate.controller.reconcilers.webhook_config import WebhookConfigReconciler
from podgate.controller.remote.follow.revisions.progress import ResourceProgress
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.controller.status import degraded, write
from podgate.controller.status.describe import placement_classes, podgates, target_clusters, unstarted_pods
from podgate.controller.status.describe import usage_rules as rule_status
from podgate.core.signal import Signal
from podgate.kube import tasks
from podgate.kube.client import Client
from podgate.kube.informer import Lister
from podgate.kube.workqueue import WorkQueue

_BATCH_DELAY = 0.05
_REST_SECONDS = 0.5
_PODGATE_REST_SECONDS = 2
"""Its counts change with every pod of a busy cluster, and each time they are summed over all namespaces."""


class _Listers(Listers, Protocol):
    rules: RuleInformer


class _KindReporter:
    """Writes the status of the objects of one cluster-scoped kind."""

    def __init__(
        self,
        client: Client,
        lister: Lister,
        describe: Callable[[Json], Status | None],
        ready: Callable[[], Awaitable[None]] | None = None,
        rest_seconds: float = _REST_SECONDS,
    ) -> None:
        """`describe` returns None to leave a status as it is. `ready` is awaited before each call of it."""
        self._client = client
        self._lister = lister
        self._describe = describe
        self._ready = ready
        self._rest_seconds = rest_seconds
        # The key None stands for all objects, so that a subscriber need not go over them.
        self._queue = WorkQueue[str | None](f"write the status of {lister.resource.kind}", self._report)

    def add(self, name: str, after: float = _BATCH_DELAY) -> None:
        self._queue.add(name, after=after)

    def add_first(self, name: str) -> None:
        self._queue.add_first(name)

    def add_all(self, _: object = None) -> None:
        self._queue.add(None)

    async def run(self, *outdating_all: Signal[Any]) -> None:
        with self._lister.listening(lambda ref: self.add(ref.name)), tasks.listening(self.add_all, *outdating_all):
            self.add_all()
            await self._queue.run()

    async def _report(self, name: str | None) -> None:
        if name is None:
            self._queue.rest(None, _REST_SECONDS)
            for _, each in self._lister.objects:
                self.add(each)
            return
        if self._ready:
            await self._ready()
        if body := self._lister.get(name):
            with self._queue.resting_after(name, self._rest_seconds):
                status = self._describe(body)
            if status:
                await write.write(self._client, self._lister.resource, body, status)


class Reporter:
    def __init__(
        self,
        client: Client,
        scheduler: Scheduler,
        listers: _Listers,
        webhook_config: WebhookConfigReconciler,
        certificates: Certificates,
        identity: str,
        moves_of: Callable[[str], Report],
        progress: ResourceProgress | None = None,
        moves_changed: Sequence[Signal[Any]] = (),
        prepare_moves: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`moves_changed` signal that `moves_of` may have a new result. `prepare_moves` makes its next call cheap."""
        self._client = client
        self._scheduler = scheduler
        self._cache = scheduler.cache
        self._listers = listers
        self._webhook_config = webhook_config
        self._certificates = certificates
        self._identity = identity
        self._moves_of = moves_of
        self._progress = progress or ResourceProgress()
        self._moves_changed = moves_changed
        self._prepare_moves = prepare_moves
        # The PodGate's status does not wait for the informers to sync, since it is what reports that they have not.
        self._podgates = _KindReporter(client, listers.podgates, self._install, rest_seconds=_PODGATE_REST_SECONDS)

    async def run(self) -> None:
        client, cache, listers, signals = self._client, self._cache, self._listers, self._cache.signals
        rules, synced = listers.rules, listers.until_synced
        targets = _KindReporter(client, listers.targets, target_clusters.Clusters(cache.fleet).describe, synced)
        classes = _KindReporter(client, listers.classes, self._placement_class, self._ready_for_class)
        usage_rules = _KindReporter(client, rules.lister, partial(rule_status.describe, rules), synced)
        health = [listers.sync_changed, self._certificates.replaced]
        fights = [client.fights.reported] if client.fights else []
        counts = signals.pod, signals.namespace, signals.clusters, self._scheduler.changed
        with (
            tasks.listening(lambda _: self._podgates.add(names.PODGATE), *health, *fights, *counts),
            # Installers wait for `Available`.
            self._webhook_config.health_changed.listening(lambda _: self._podgates.add_first(names.PODGATE)),
            cache.fleet.changed.listening(targets.add),
        ):
            await tasks.race(
                self._podgates.run(),
                targets.run(),
                classes.run(signals.classes, self._progress.reports_changed, *self._moves_changed),
                usage_rules.run(rules.pricer.changed, rules.sync_changed),
            )

    def troubles(self) -> dict[degraded.Trouble, str]:
        health, informers = self._webhook_config.health, self._listers.all
        contested = self._client.fights.current() if self._client.fights else ()
        return degraded.find(self._cache, health, informers, self._certificates.not_after, contested)

    async def _ready_for_class(self) -> None:
        if self._prepare_moves:
            await self._prepare_moves()
        await self._listers.until_synced()

    def _placement_class(self, body: Json) -> Status | None:
        moves = self._moves_of(body["metadata"]["name"])
        return placement_classes.describe(self._cache, body, moves, self._progress.reports)

    def _install(self, body: Json) -> Status:
        fight_ends = self._client.fights.seconds_to_next_end if self._client.fights else None
        expiry_warning = degraded.seconds_to_expiry_warning(self._cache, self._certificates.not_after)
        for seconds in (fight_ends, expiry_warning, unstarted_pods.seconds_to_next(self._cache)):
            if seconds is not None and seconds >= 0:  # No event marks these moments.
                self._podgates.add(names.PODGATE, after=seconds)
        return podgates.install(
            self._scheduler,
            body,
            self._webhook_config.health,
            self.troubles(),
            self._identity,
            self._certificates.not_after,
        )
