"""Keep the status of quotas current, at a cost that follows what has changed and not how many quotas there are."""

import asyncio
import time
from collections import Counter

from podgate.api.common import Status
from podgate.api.raw import Json, dig
from podgate.controller.owned.dependents import MIRROR
from podgate.controller.owned.mirrors import Mirrors
from podgate.controller.owned.native_quotas import NativeQuotas
from podgate.controller.quota.ledger import Account
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.sources import Sources
from podgate.controller.state import State
from podgate.controller.status import describe_quotas, quota_view, write
from podgate.controller.status.describe_quotas import Survey
from podgate.controller.status.would_wait import WouldWaitEvents
from podgate.kube import tasks
from podgate.kube.client import Client
from podgate.kube.informer import Cache, Ref
from podgate.kube.workqueue import WorkQueue

_ROUND_SECONDS = 0.1
_REST_SECONDS = 1
_REST_PER_SECOND_OF_WORK = 20  # So that describing even the largest quota takes a twentieth of the controller's time.
_MIRROR_WRITES_PER_SECOND = 20
_BUSY_MIRROR_WRITES_PER_SECOND = 1


class QuotaReporter:
    def __init__(self, client: Client, state: State, sources: Sources) -> None:
        self.native_quotas = NativeQuotas(client, sources, lambda namespace: state.touched.add(namespace))
        self._client = client
        self._state = state
        self._sources = sources
        self._mirrors = Mirrors(client, state, sources)
        self._events = WouldWaitEvents(client, state)
        self._quotas: WorkQueue[QuotaKey] = WorkQueue("write the status of", self._report)
        self._copies: WorkQueue[QuotaKey] = WorkQueue("write the status of", self._report_mirror, workers=1)
        self._edited: set[QuotaKey] = set()
        self._surveys: dict[str, Survey] = {}

    async def run(self) -> None:
        with self._sources.quotas.listening(self._notice), self._sources.shared_quotas.listening(self._notice):
            parts = (self._quotas, self._copies, self._events, self._mirrors, self.native_quotas)
            await tasks.race(self._gather(), *(part.run() for part in parts))

    def _notice(self, ref: Ref) -> None:
        key = QuotaKey(ref.namespace, ref.name)
        body = self._body(key)
        if body and dig(body, "status", "observedGeneration") != body["metadata"]["generation"]:
            self._edited.add(key)
        else:
            self._add(key)
        if key.name.endswith(MIRROR.suffix):  # A stranger may have taken a mirror's name, or given it up.
            self._add(QuotaKey("", key.name.removesuffix(MIRROR.suffix)))

    async def _gather(self) -> None:
        state, settings = self._state, None
        while True:
            if self._sources.synced:
                due = set(state.ledger.accounts if state.settings != settings else ())
                settings = state.settings
                due |= state.touched_quotas
                for namespace in state.touched:
                    due.update(account.quota.key for account in state.ledger.accounts_in(namespace))
                edited, self._edited = self._edited, set()
                state.touched_quotas.clear()
                state.touched &= state.undecided  # Their verdicts are still to come.
                for key in due | edited:
                    self._add(key, first=key in edited)
            await asyncio.sleep(_ROUND_SECONDS)

    def _add(self, key: QuotaKey, *, first: bool = False) -> None:
        queue = self._copies if self._mirrored(key) else self._quotas
        if first:
            queue.add_first(key)
        else:
            queue.add(key)

    async def _report(self, key: QuotaKey) -> None:
        if not self._sources.synced:
            self._quotas.add(key, after=_ROUND_SECONDS)
            return
        if key.shared:
            self._mirrors.follow(key.name)
        body, account = self._body(key), self._state.ledger.accounts.get(key)
        if body and account and not self._mirrored(key):
            started = time.thread_time()
            status = self._describe(account, body)
            self._quotas.rest(key, max(_REST_SECONDS, (time.thread_time() - started) * _REST_PER_SECOND_OF_WORK))
            await write.write(self._client, self._cache(key).resource, body, status)
        elif key.shared:
            self._surveys.pop(key.name, None)

    def _describe(self, account: Account, body: Json) -> Status:
        key, would_wait = account.quota.key, None
        if self._state.settings.mode == "Observe":
            verdicts = quota_view.would_wait(self._state, account)
            self._events.note(verdicts)
            would_wait = Counter(pod.namespace for pod, _ in verdicts)
        standing = self.native_quotas.standing(body, account.namespaces, account.quota.hard)
        caps = {name: self._native_caps(*name.split("/")) for name in standing.overlaps}
        survey = describe_quotas.survey(self._state, account, body, standing, would_wait, caps)
        if not key.shared:
            return survey.status
        if survey != self._surveys.get(key.name):
            self._surveys[key.name] = survey
            for namespace in account.namespaces:
                self._copies.add(QuotaKey(namespace, MIRROR.name(key.name)))
        return describe_quotas.shared(account, survey, self._mirrors.taken(key.name))

    def _native_caps(self, namespace: str, name: str) -> Json:
        return dig(self._sources.native_quotas.get(name, namespace), "spec", "hard") or {}

    async def _report_mirror(self, key: QuotaKey) -> None:
        body, name = self._body(key), self._mirrored(key) or ""
        account, survey = self._state.ledger.accounts.get(QuotaKey("", name)), self._surveys.get(name)
        if not (body and account and survey and key.namespace in account.used_in):
            return  # The next survey of its shared quota calls for another try.
        self._copies.rest(key, _REST_SECONDS)
        status = describe_quotas.mirror(self._state, account, survey, key.namespace)
        if await write.write(self._client, self._cache(key).resource, body, status):
            await asyncio.sleep(
                1 / (_BUSY_MIRROR_WRITES_PER_SECOND if self._quotas.backed_up else _MIRROR_WRITES_PER_SECOND)
            )

    def _cache(self, key: QuotaKey) -> Cache:
        return self._sources.shared_quotas if key.shared else self._sources.quotas

    def _body(self, key: QuotaKey) -> Json | None:
        return self._cache(key).get(key.name, key.namespace)

    def _mirrored(self, key: QuotaKey) -> str | None:
        body = self._body(key)
        return MIRROR.owner_of(body) if body and not key.shared else None
