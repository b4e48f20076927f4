"""Keep the status of shared quotas' views (mirrors) current, at a bounded rate.

Each view shows its quota's total, so one release outdates them all. They are written in this order: those of the
namespaces whose own figures have changed, those that have no status yet or show an old mode, and those in which only
the total has changed. Of the last, those with waiting pods go first, since a release changes their positions too.
"""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from podgate.controller.cache.listers import Listers
from podgate.controller.quota.ledger import Account
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.reconcilers.owned.dependents import SHARED_QUOTA_VIEW
from podgate.controller.release import booking
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.controller.status import write
from podgate.controller.status.describe import pod_quotas
from podgate.controller.status.describe.pod_quotas import Survey
from podgate.kube.client import Client
from podgate.kube.workqueue import WorkQueue

_REST_SECONDS = 1
_WRITES_PER_SECOND = 20
_BUSY_WRITES_PER_SECOND = 1
_OWN_FIGURES, _SET_UP = range(2)


class _Seen(NamedTuple):
    survey: Survey
    figures: dict[str, object]
    """What each namespace's view says of that namespace alone. One with nothing to show is left out."""


class ViewReporter:
    def __init__(self, client: Client, scheduler: Scheduler, listers: Listers, is_busy: Callable[[], bool]) -> None:
        """`is_busy` says whether the status of a real quota is waiting to be written."""
        self._client = client
        self._scheduler = scheduler
        self._cache = scheduler.cache
        self._listers = listers
        self._is_busy = is_busy
        self._queue = WorkQueue[QuotaKey]("write the status of", self._report, workers=1)
        self._seen: dict[str, _Seen] = {}

    async def run(self) -> None:
        await self._queue.run()

    def add(self, view: QuotaKey, *, is_blank: bool) -> None:
        """Check a view whose object has changed."""
        if is_blank:  # The survey that ranked it may have come before the view was there to be written.
            seen = self._seen.get(view.name.removesuffix(SHARED_QUOTA_VIEW.suffix))
            self._queue.add_first(view, rank=_OWN_FIGURES if seen and view.namespace in seen.figures else _SET_UP)
        else:
            self._queue.add(view)

    def take_survey(self, account: Account, survey: Survey) -> None:
        """Enqueue the views that differ under a new `Survey` of their shared quota."""
        name, figures = account.quota.key.name, _figures(account, survey)
        before, self._seen[name] = self._seen.get(name), _Seen(survey, figures)
        old_figures, view = before.figures if before else {}, SHARED_QUOTA_VIEW.name(name)
        for namespace in figures.keys() | old_figures.keys():
            if figures.get(namespace) != old_figures.get(namespace):
                self._queue.add_first(QuotaKey(namespace, view), rank=_OWN_FIGURES)
        for namespace, _ in survey.ungated ^ (before.survey.ungated if before else frozenset()):
            self._queue.add_first(QuotaKey(namespace, view), rank=_SET_UP)
        if before is None or before.survey != survey:
            for namespace in (*survey.orders, *account.namespaces):
                self._queue.add(QuotaKey(namespace, view))

    def forget(self, shared_quota: str) -> None:
        self._seen.pop(shared_quota, None)

    async def _report(self, key: QuotaKey) -> None:
        await booking.catch_up(self._scheduler)
        body = self._listers.quotas.get(key.name, key.namespace)
        name = (SHARED_QUOTA_VIEW.owner_of(body) if body else None) or ""
        account, seen = self._cache.ledger.accounts.get(QuotaKey("", name)), self._seen.get(name)
        if not (body and account and seen and key.namespace in account.used_in):
            return  # The next `take_survey` for its shared quota requeues it.
        status = pod_quotas.view(self._scheduler, account, seen.survey, key.namespace)
        if await write.write(self._client, self._listers.quotas.resource, body, status):
            self._queue.rest(key, _REST_SECONDS)
            await asyncio.sleep(1 / (_BUSY_WRITES_PER_SECOND if self._is_busy() else _WRITES_PER_SECOND))


def _figures(account: Account, survey: Survey) -> dict[str, object]:
    holders = {room.contender.namespace for room in account.kept_rooms()}
    would_wait, found = survey.would_wait or Counter[str](), dict[str, object]()
    would_evict = survey.would_evict or Counter[str]()
    for name, used in account.used_in.items():
        counts = survey.waiting.get(name), would_wait.get(name), would_evict.get(name)
        own = dict(used), *counts, name in holders
        if any(own):
            found[name] = own
    return found
