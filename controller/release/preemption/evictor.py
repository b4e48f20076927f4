"""Carry out each of the scheduler's plans, and see to what plans leave behind."""

import math
from collections.abc import Callable

from podgate.controller.release.preemption.execution import Execution
from podgate.controller.release.preemption.leftovers import Leftovers
from podgate.controller.release.preemption.runner import Runner
from podgate.controller.release.preemption.writes import AskTarget, Writer
from podgate.controller.scheduler.preemption.plans import Plan
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.kube.client import Client


class PreemptionEvictor:
    def __init__(
        self, client: Client, scheduler: Scheduler, may_write: Callable[[], bool], ask_target: AskTarget | None = None
    ) -> None:
        self._scheduler = scheduler
        self._writer = Writer(client, scheduler.cache, may_write, ask_target)
        self._runner = Runner("go on with a preemption", self._go_on, self._namespaces_of)
        self._executions: dict[Plan, Execution] = {}

    async def run(self) -> None:
        try:
            with self._scheduler.plan_changed.listening(self._on_plan):
                for plan in self._scheduler.preemptions.plans.values():
                    self._on_plan(plan)
                await Leftovers(self._writer, self._scheduler).run()
        finally:
            await self._runner.stop()
            self._executions.clear()

    def _on_plan(self, plan: Plan) -> None:
        if plan not in self._executions:
            self._executions[plan] = Execution(self._writer, self._scheduler, plan)
        self._executions[plan].reviewed.set()
        self._runner.wake(plan)

    async def _go_on(self, plan: Plan) -> float:
        if self._scheduler.preemptions.plans.get(plan.uid) is plan:
            return await self._executions[plan].go_on()
        self._executions.pop(plan, None)
        return math.inf

    def _namespaces_of(self, plan: Plan) -> set[str]:
        victims = filter(None, map(self._scheduler.cache.pods.get, plan.victims))
        return {plan.namespace, *(pod.namespace for pod in victims)}
