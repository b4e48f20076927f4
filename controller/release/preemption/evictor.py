"""Carry out the plans. Namespaces take turns, so one team's many plans delay no other's."""

import asyncio
import itertools
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable

from podgate.controller.release.preemption.execution import Execution
from podgate.controller.release.preemption.leftovers import Leftovers
from podgate.controller.scheduler.preemption.plans import Plan
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.core.deadlines import Deadlines
from podgate.kube import errors, tasks
from podgate.kube.client import Client
from podgate.kube.workqueue import WorkQueue

log = logging.getLogger(__name__)

_PLANS_PER_TURN = 8
_RETRY_SECONDS = 1


class PreemptionEvictor:
    def __init__(self, client: Client, scheduler: Scheduler, may_write: Callable[[], bool]) -> None:
        self._client = client
        self._scheduler = scheduler
        self._cache = scheduler.cache
        self._may_write = may_write
        self._leftovers = Leftovers(client, scheduler, may_write)
        self._queue = WorkQueue("carry out the preemptions for namespace", self._take_turn, workers=8)
        self._due: defaultdict[str, Deadlines[Plan]] = defaultdict(Deadlines)
        self._executions: dict[Plan, Execution] = {}
        self._failures = Counter[Plan]()

    async def run(self) -> None:
        with self._scheduler.plan_changed.listening(self._on_plan):
            for plan in self._scheduler.preemptions.plans.values():
                self._on_plan(plan)
            await tasks.together(self._queue.run(), self._leftovers.run())

    def _on_plan(self, plan: Plan) -> None:
        if plan not in self._failures:
            self._look_at(plan, self._cache.clock())

    def _look_at(self, plan: Plan, moment: float) -> None:
        if moment < math.inf:
            self._due[plan.namespace].advance(plan, moment)
            self._queue.add(plan.namespace, after=max(moment - self._cache.clock(), 0))

    async def _take_turn(self, namespace: str) -> None:
        due = self._due[namespace]
        try:
            plans = list(itertools.islice(due.take_due(self._cache.clock()), _PLANS_PER_TURN))
            await asyncio.gather(*map(self._go_on, plans))
        finally:
            if due.first < math.inf:
                self._queue.add(namespace, after=max(due.first - self._cache.clock(), 0))
            else:
                del self._due[namespace]

    async def _go_on(self, plan: Plan) -> None:
        failures = self._failures.pop(plan, 0)
        if self._scheduler.preemptions.plans.get(plan.uid) is not plan:
            self._executions.pop(plan, None)
        elif not self._may_write():
            self._look_at(plan, self._cache.clock() + _RETRY_SECONDS)
        else:
            if plan not in self._executions:
                self._executions[plan] = Execution(self._client, self._scheduler, plan, self._may_write)
            try:
                self._look_at(plan, await self._executions[plan].go_on())
            except Exception as error:  # One bad plan must not stop the others.
                is_known = isinstance(error, errors.KubeError)
                if not (failures or (isinstance(error, errors.KubeError) and errors.is_stale(error))):
                    log.warning(
                        "cannot go on with a preemption in %s: %r", plan.namespace, str(error), exc_info=not is_known
                    )
                self._failures[plan] = failures + 1
                self._look_at(plan, self._cache.clock() + max(tasks.backoff(failures + 1), errors.told_to_wait(error)))
