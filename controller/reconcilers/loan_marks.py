"""Keep the annotation podgate.dev/borrowed true on running pods, and warn a bare pod that runs on a loan.

The release writes it first. After that a pod's cover changes as its team's other pods come and go, and as quotas are
edited. Nothing depends on the annotation, so it follows at a low rate, and namespaces take turns.
"""

import asyncio
import itertools
import logging
import time
from collections import defaultdict
from collections.abc import Callable

from podgate.api import names
from podgate.controller import events
from podgate.controller.cache.groups import GroupKey
from podgate.controller.cache.pods import Pod
from podgate.controller.cache.sharing import Sharing
from podgate.controller.quota.sharing.guarantee import Unit
from podgate.controller.release import booking
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.kube import errors, tasks
from podgate.kube.client import Client, Patch
from podgate.kube.resources import PODS
from podgate.kube.workqueue import WorkQueue

log = logging.getLogger(__name__)

REASON = "RunsOnLoan"
_WARNING = (
    "it runs on borrowed quota, so it is evicted when the owner takes that back, and it has no controller to create "
    f'it again; run it in a Job or a Deployment, or create it with {names.PREEMPTIBLE_ANNOTATION}: "false"'
)
_DELAY = 1
"""A cover that changes and changes back within this time costs no write."""
_LOOKS_PER_TURN = 100
_WRITES_PER_SECOND = 50
_BUSY_WRITES_PER_SECOND = 2
_REFUSED_RETRY_SECONDS = 60
_REST_PER_NAMESPACE = 0.005

_Subject = str | GroupKey


class LoanMarks:
    def __init__(
        self, client: Client, scheduler: Scheduler, may_write: Callable[[], bool], is_busy: Callable[[], bool]
    ) -> None:
        """`is_busy` says whether releases are waiting to be written."""
        self._client = client
        self._scheduler = scheduler
        self._cache = scheduler.cache
        self._may_write = may_write
        self._is_busy = is_busy
        self._turns = WorkQueue[str]("mark the loans in namespace", self._take_turn, workers=1)
        self._retries = WorkQueue[str]("mark the loan of the pod with UID", self._retry, workers=1)
        self._rules = WorkQueue[None]("review who can lend", self._review_rules, workers=1)
        self._due: defaultdict[str, dict[_Subject, float]] = defaultdict(dict)
        """By namespace, the pods and groups to look at and when, soonest first."""
        self._terms: dict[str, object] = {}
        """By namespace, what decided whether a unit is on loan at the last review."""
        self._warned: set[str] = set()
        self._refused: set[str] = set()

    async def run(self) -> None:
        scheduler, cache = self._scheduler, self._cache
        self._warned = {uid for uid, pod in cache.pods.items() if pod.marked_borrowed and not pod.owner}
        with (
            tasks.listening(self._on_pod, cache.signals.pod, scheduler.pod_spared),
            scheduler.cover_changed.listening(self._on_unit),
            cache.signals.group.listening(self._on_group),
            cache.signals.namespace.listening(self._on_rules),
        ):
            self._on_rules("")
            queues = self._turns, self._retries, self._rules
            await tasks.together(*(each.run() for each in queues), tasks.for_each(cache.pods, self._on_pod))

    # What to look at.

    def _on_pod(self, uid: str) -> None:
        if (pod := self._cache.pods.get(uid)) is None:
            self._warned.discard(uid)
            self._refused.discard(uid)
        elif not pod.gated and (pod.marked_borrowed or self._scheduler.queue.sharing.applies_in(pod.namespace)):
            group = pod.released_group
            self._note(pod.namespace, (pod.namespace, group) if group else uid)

    def _on_unit(self, unit: Unit) -> None:
        if unit.pods:
            self._on_pod(unit.pods[0])

    def _on_group(self, key: GroupKey) -> None:
        if self._scheduler.queue.sharing.applies_in(key[0]):
            self._note(key[0], key)

    def _on_rules(self, _: str) -> None:
        if self._cache.ledger.sharing or self._terms:
            self._rules.add(None, after=_DELAY)

    def _note(self, namespace: str, subject: _Subject) -> None:
        if subject not in self._due[namespace]:
            self._due[namespace][subject] = time.monotonic() + _DELAY
            self._turns.add(namespace, after=_DELAY)

    async def _retry(self, uid: str) -> None:
        self._on_pod(uid)

    async def _review_rules(self, _: None) -> None:
        """An edit in one namespace can make loans of pods in any other. Pods are gone through only there."""
        await booking.catch_up(self._scheduler)
        ledger = self._cache.ledger
        namespaces = {*self._scheduler.sharing().fill.teams, *self._terms}
        resources = sorted({name for each in ledger.sharing.values() for name in each.quota.guaranteed})
        self._rules.rest(None, len(namespaces) * _REST_PER_NAMESPACE)
        async for namespace in booking.each(self._scheduler, namespaces):
            before, terms = self._terms.pop(namespace, None), self._terms_in(namespace, resources)
            if terms:
                self._terms[namespace] = terms
            if terms != before:
                await tasks.for_each(ledger.charges_in(namespace), self._on_pod)

    def _terms_in(self, namespace: str, resources: list[str]) -> object:
        """Return its team, and for each cover the resources that make a loan of a unit."""
        sharing = self._scheduler.sharing()
        if not (sharing.applies_in(namespace) and self._cache.enforces(namespace)):
            return None
        team = sharing.fill.teams[namespace]
        pairs = itertools.product((*(team.keys if team else ()), None), resources)
        return team, [(cover, name) for cover, name in pairs if sharing.teams.is_loan(namespace, {name: 1}, cover)]

    # One namespace's turn.

    async def _take_turn(self, namespace: str) -> None:
        """Make at most one write."""
        await booking.catch_up(self._scheduler)
        if not (self._may_write() and self._scheduler.preemptions.has_taken_over):
            self._turns.add(namespace, after=_DELAY)
            return
        due, now = self._due[namespace], time.monotonic()
        try:
            for subject in list(itertools.islice(due, _LOOKS_PER_TURN)):
                if due[subject] > now:
                    break
                del due[subject]
                if isinstance(subject, tuple):
                    due |= {uid: now for uid in self._outdated_members(subject) if uid not in due}
                elif (pod := self._cache.pods.get(subject)) and await self._update(pod):
                    await asyncio.sleep(1 / (_BUSY_WRITES_PER_SECOND if self._is_busy() else _WRITES_PER_SECOND))
                    break
        finally:
            if due:
                self._turns.add(namespace, after=max(next(iter(due.values())) - time.monotonic(), 0))
            else:
                del self._due[namespace]

    def _outdated_members(self, key: GroupKey) -> list[str]:
        group, sharing, known = self._cache.groups.get(key), self._scheduler.sharing(), dict[Unit, bool]()
        pods = filter(None, map(self._cache.pods.get, group.members if group else ()))
        return [pod.uid for pod in pods if self._needs_write(pod, self._is_on_loan(sharing, pod, known))]

    def _is_on_loan(self, sharing: Sharing, pod: Pod, known: dict[Unit, bool]) -> bool | None:
        """Return None for a pod that is to be left alone. A write to a victim would fail its guarded eviction."""
        if pod.gated or not pod.alive or pod.notice or pod.uid in sharing.victims:
            return None
        if not (self._cache.selects(pod.namespace) or names.GUARDED_LABEL in pod.labels):
            return None
        if not (self._cache.enforces(pod.namespace) and sharing.applies_in(pod.namespace)):
            return False
        if (unit := sharing.unit_of(pod.uid)) is None:
            return None
        if unit not in known:
            known[unit] = sharing.is_on_loan(unit)
        return known[unit]

    def _needs_write(self, pod: Pod, on_loan: bool | None) -> bool:
        needs_warning = bool(on_loan) and not pod.owner and pod.uid not in self._warned
        return on_loan is not None and (on_loan != pod.marked_borrowed or needs_warning)

    async def _update(self, pod: Pod) -> bool:
        """Return whether that took a request."""
        on_loan = self._is_on_loan(self._scheduler.sharing(), pod, {})
        if on_loan is False:
            self._warned.discard(pod.uid)
        if not self._needs_write(pod, on_loan):
            return False
        if on_loan != pod.marked_borrowed:
            await self._write(pod, "true" if on_loan else None)
        if on_loan and not pod.owner and pod.uid not in self._warned:
            self._warned.add(pod.uid)
            await events.record(self._client, pod, REASON, _WARNING, warning=True)
        return True

    async def _write(self, pod: Pod, value: str | None) -> None:
        """It goes to pods/status, which takes annotations too, and which few admission policies match."""
        patch = {"metadata": {"resourceVersion": pod.version, "annotations": {names.BORROWED_ANNOTATION: value}}}
        try:
            await self._client.patch(
                PODS, pod.name, patch, pod.namespace, kind=Patch.STRATEGIC, subresource="status", metadata_only=True
            )
        except errors.KubeError as error:
            if errors.is_stale(error):  # The pod's newer version brings another look.
                return
            if not errors.is_refusal(error):
                self._note(pod.namespace, pod.uid)
                raise
            level = logging.DEBUG if pod.uid in self._refused else logging.WARNING
            log.log(level, "cannot mark the loan of pod %s/%s: %r", pod.namespace, pod.name, str(error))
            self._refused.add(pod.uid)
            self._retries.add(pod.uid, after=_REFUSED_RETRY_SECONDS)
