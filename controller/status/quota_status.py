"""Keep the status of quotas current, at a cost that follows what has changed and not how many quotas there are."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Callable

from podgate.api.common import Status
from podgate.api.raw import Json, dig
from podgate.controller.cache.listers import Listers
from podgate.controller.quota.ledger import Account
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.reconcilers.owned.dependents import SHARED_QUOTA_VIEW
from podgate.controller.reconcilers.owned.native_quotas import NativeQuotas
from podgate.controller.reconcilers.owned.shared_quota_views import SharedQuotaViews
from podgate.controller.release import booking
from podgate.controller.scheduler import loans, quota_view
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.controller.status import enforcement, write
from podgate.controller.status.describe import guarantees, pod_quotas
from podgate.controller.status.queue_orders import QueueOrders
from podgate.controller.status.view_status import ViewReporter
from podgate.controller.status.would_evict import WouldEvict
from podgate.controller.status.would_wait_events import WouldWaitEvents
from podgate.kube import tasks
from podgate.kube.client import Client
from podgate.kube.informer import Lister, Ref
from podgate.kube.workqueue import WorkQueue

_BATCH_DELAY = 0.05  # Time for the scheduler to act on the same change, so that one write shows both.
_REST_SECONDS = 1
_NAMESPACE_REST_PER_QUOTA = 0.005


class QuotaReporter:
    def __init__(
        self, client: Client, scheduler: Scheduler, listers: Listers, is_busy: Callable[[], bool] = lambda: False
    ) -> None:
        """`is_busy` says whether releases are queued."""
        cache = scheduler.cache
        self.native_quotas = NativeQuotas(client, listers, self._on_namespace)
        self.views = SharedQuotaViews(client, cache, listers)
        self._client = client
        self._scheduler = scheduler
        self._cache = scheduler.cache
        self._listers = listers
        self._settings = cache.settings
        self._events = WouldWaitEvents(client, cache)
        self._quotas = WorkQueue[QuotaKey]("write the status of", self._report)
        self._would_evict = WouldEvict(client, cache, self._quotas.add)
        self._orders = QueueOrders(scheduler, is_busy, self._quotas.add)
        self._turnstile = asyncio.Lock()
        """Lets one worker through in each pass of the event loop: describing a large quota takes tens of ms."""
        self._namespaces = WorkQueue[str]("find the quotas of namespace", self._add_quotas_of, workers=1)
        self._edits = WorkQueue[QuotaKey]("note the edit of", self._add_edited, workers=1)
        self._hierarchy = WorkQueue[None]("review the guarantees", self._add_rearranged, workers=1)
        self._standings: dict[QuotaKey, object] = {}
        """What each quota's status takes from the hierarchy, as of the last review."""
        self._view_reporter = ViewReporter(client, scheduler, listers, is_busy=lambda: self._quotas.backed_up)

    async def run(self) -> None:
        cache, listers = self._cache, self._listers
        with (
            cache.signals.quota.listening(self._on_quota),
            tasks.listening(self._on_namespace, cache.signals.usage, cache.signals.namespace, self._scheduler.changed),
            listers.native_quotas.listening(lambda ref: self._on_namespace(ref.namespace)),
            tasks.listening(self._on_object, listers.quotas.changed, listers.shared_quotas.changed),
            listers.podgates.listening(self._on_podgate),
            cache.signals.namespace.listening(self._on_rules),
            cache.signals.pod.listening(self._on_pod),
            self._scheduler.pod_spared.listening(self._on_fill),
            self._scheduler.cover_changed.listening(lambda unit: self._on_namespace(unit.namespace)),
        ):
            self._settings = cache.settings
            self._on_rules("")
            queues = self._quotas, self._namespaces, self._edits, self._hierarchy
            reporters = self._view_reporter, self._events, self._would_evict, self._orders
            parts = *queues, *reporters, self.views, self.native_quotas
            keys = itertools.chain(listers.shared_quotas.objects, listers.quotas.objects)
            review = tasks.for_each(keys, lambda key: self._on_quota(QuotaKey(*key)))
            await tasks.together(*(part.run() for part in parts), review)

    def _on_podgate(self, _: Ref) -> None:
        """Requeue every shared quota when the PodGate's spec changes.

        The mode shows in each status, and one that covers no namespace gets no namespace signal.
        """
        if self._settings != self._cache.settings:
            self._settings = self._cache.settings
            for key in self._listers.shared_quotas.objects:
                self._quotas.add(QuotaKey(*key))

    def _on_namespace(self, namespace: str) -> None:
        self._namespaces.add(namespace, after=_BATCH_DELAY)

    def _on_pod(self, uid: str) -> None:
        """A pod that is leaving is out of the fill, though its charge stays the same."""
        if self._cache.ledger.sharing and (pod := self._cache.pods.get(uid)) and (pod.notice or not pod.alive):
            self._on_fill(uid)

    def _on_fill(self, uid: str) -> None:
        if (pod := self._cache.pods.get(uid)) and self._scheduler.queue.sharing.applies_in(pod.namespace):
            self._on_namespace(pod.namespace)

    def _on_rules(self, _: str) -> None:
        if self._cache.ledger.sharing or self._standings:
            self._hierarchy.add(None, after=_BATCH_DELAY)

    def _on_object(self, ref: Ref) -> None:
        self._on_quota(QuotaKey(ref.namespace, ref.name))

    def _on_quota(self, key: QuotaKey) -> None:
        body = self._body(key)
        is_edited = body is not None and dig(body, "status", "observedGeneration") != body["metadata"]["generation"]
        if is_view := self._is_view(key):
            self._view_reporter.add(key, is_blank=is_edited)
        elif is_edited:
            self._edits.add(key, after=_BATCH_DELAY)
        else:
            self._quotas.add(key, after=_BATCH_DELAY)
        if key.name.endswith(SHARED_QUOTA_VIEW.suffix) and (is_edited or not is_view):
            # Someone else's PodQuota may have taken a view's name, or given it up.
            self._quotas.add(QuotaKey("", key.name.removesuffix(SHARED_QUOTA_VIEW.suffix)))

    async def _add_edited(self, key: QuotaKey) -> None:
        self._quotas.add_first(key)

    async def _add_quotas_of(self, namespace: str) -> None:
        keys = [account.quota.key for account in self._cache.ledger.accounts_in(namespace)]
        self._namespaces.rest(namespace, len(keys) * _NAMESPACE_REST_PER_QUOTA)
        for key in keys:
            if not self._is_view(key):
                self._orders.outdate(key)
                self._quotas.add(key)

    async def _add_rearranged(self, _: None) -> None:
        """Requeue the quotas that an edit in other namespaces has a bearing on, as when it overbooks their pool."""
        ledger = self._cache.ledger
        await booking.catch_up(self._scheduler)
        keys = {*ledger.sharing, *self._scheduler.sharing().teams.inside, *self._standings}
        self._hierarchy.rest(None, max(_REST_SECONDS, len(keys) * _NAMESPACE_REST_PER_QUOTA))
        async for key in booking.each(self._scheduler, keys):
            teams, account, standing = self._scheduler.sharing().teams, ledger.accounts.get(key), None
            if account and (key in ledger.sharing or key in teams.inside):
                chain = teams.guarantees.get(next(iter(account.used_in), ""))
                standing = guarantees.condition(teams, ledger, account), loans.resources(teams, ledger, account), chain
            if self._standings.pop(key, None) != standing:
                self._orders.outdate(key)
                self._quotas.add(key)
            if standing:
                self._standings[key] = standing

    async def _report(self, key: QuotaKey) -> None:
        async with self._turnstile:
            await asyncio.sleep(0)
            await booking.catch_up(self._scheduler)
        await self._listers.until_synced()
        body, account = self._body(key), self._cache.ledger.accounts.get(key)
        if body and account and not self._is_view(key):
            with self._quotas.resting_after(key, _REST_SECONDS):
                status = self._describe(account, body)
            await write.write(self._client, self._lister(key).resource, body, status)
        else:
            self._orders.forget(key)
            if key.shared:
                self._view_reporter.forget(key.name)

    def _describe(self, account: Account, body: Json) -> Status:
        key, would_wait = account.quota.key, None
        if self._cache.observes_any(account.used_in):
            results = quota_view.would_wait(self._cache, account)
            self._events.note(results)
            would_wait = Counter(pod.namespace for pod, _ in results)
        native = self.native_quotas.report(body, account.namespaces, enforcement.rival_keys(self._cache, account.quota))
        caps = {name: self._native_caps(*name.split("/")) for name in native.overlaps}
        would_evict, orders = self._would_evict.of(account), self._orders.of(account)
        survey = pod_quotas.survey(self._scheduler, account, body, native, would_wait, caps, would_evict, orders)
        if not key.shared:
            return pod_quotas.own(self._scheduler, account, survey)
        self._view_reporter.take_survey(account, survey)
        return pod_quotas.shared(account, survey, self.views.taken(key.name))

    def _native_caps(self, namespace: str, name: str) -> Json:
        return dig(self._listers.native_quotas.get(name, namespace), "spec", "hard") or {}

    def _lister(self, key: QuotaKey) -> Lister:
        return self._listers.shared_quotas if key.shared else self._listers.quotas

    def _body(self, key: QuotaKey) -> Json | None:
        return self._lister(key).get(key.name, key.namespace)

    def _is_view(self, key: QuotaKey) -> bool:
        is_named_so = not key.shared and key.name.endswith(SHARED_QUOTA_VIEW.suffix)
        return bool(is_named_so and (body := self._body(key)) and SHARED_QUOTA_VIEW.owner_of(body))
