"""Keep the order of each quota's queue for its status, at a small and bounded share of the CPU.

A short queue is ordered whenever its status is written. Long ones take turns in one worker, which rests after each and
gives way to releases.
"""

import asyncio
import time
from collections.abc import Callable, Mapping

from podgate.api.quota import QueueOrder
from podgate.controller.quota.ledger import Account
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.release import booking
from podgate.controller.scheduler import quota_view
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.controller.status.describe import for_tenants
from podgate.kube.workqueue import WorkQueue

_SHORT_QUEUE = 64
_REST_SECONDS = 1
_REST_PER_SECOND_OF_WORK = 50
_LONGEST_DELAY = 30
"""How long the ordering of a queue gives way to releases."""


class QueueOrders:
    def __init__(
        self, scheduler: Scheduler, is_busy: Callable[[], bool], on_change: Callable[[QuotaKey], None]
    ) -> None:
        self._scheduler = scheduler
        self._is_busy = is_busy
        self._on_change = on_change
        self._queue = WorkQueue[QuotaKey]("order the queue of", self._order, workers=1)
        self._long: dict[QuotaKey, Mapping[str, QueueOrder]] = {}
        """The last order of each long queue."""
        self._outdated_since: dict[QuotaKey, float] = {}

    async def run(self) -> None:
        await self._queue.run()

    def of(self, account: Account) -> Mapping[str, QueueOrder]:
        """Return the order by namespace. That of a long queue is the last that was worked out, if any."""
        key = account.quota.key
        if quota_view.queue_length(self._scheduler, account) <= _SHORT_QUEUE:
            self.forget(key)
            return for_tenants.orders(self._scheduler, account)
        if key not in self._long:
            self._long[key] = {}
            self.outdate(key)
        return self._long[key]

    def outdate(self, key: QuotaKey) -> None:
        """Note that the order of a quota's queue may have changed."""
        if key in self._long:
            self._outdated_since.setdefault(key, time.monotonic())
            self._queue.add(key)

    def forget(self, key: QuotaKey) -> None:
        self._long.pop(key, None)
        self._outdated_since.pop(key, None)

    async def _order(self, key: QuotaKey) -> None:
        await booking.catch_up(self._scheduler)
        account, since = self._scheduler.cache.ledger.accounts.get(key), self._outdated_since.get(key)
        if account is None or since is None:
            return
        self._queue.rest(key, _REST_SECONDS)
        if self._is_busy() and time.monotonic() < since + _LONGEST_DELAY:
            self._queue.add(key)
            return
        began = time.thread_time()
        orders = for_tenants.orders(self._scheduler, account)
        del self._outdated_since[key]
        if orders != self._long[key]:
            self._long[key] = orders
            self._on_change(key)
        await asyncio.sleep((time.thread_time() - began) * _REST_PER_SECOND_OF_WORK)
