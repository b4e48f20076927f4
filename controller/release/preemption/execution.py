"""One plan, carried out: commit to it, give the victims notice, and evict them when that ends.

What has been written is all that a new leader needs. It repeats the steps, and finds those done that were done.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

from podgate.api.names import Reason
from podgate.api.raw import Json
from podgate.controller import events
from podgate.controller.cache.pods import Pod
from podgate.controller.release import evictions, writes
from podgate.controller.release.preemption import writes as preemption_writes
from podgate.controller.release.preemption.writes import NOTICE, PRIORITY, RECLAIM
from podgate.controller.scheduler.preemption.plans import Plan
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.core import times
from podgate.core.preemption import Notice, StoredPlan
from podgate.kube import errors, tasks
from podgate.kube.client import Client

Item = TypeVar("Item")

_QUIET_SECONDS = 1
"""A plan with no victims is stored only after this long. Most have ended by then."""
_LAG_SECONDS = 0.1
_CHECK_SECONDS = 1


class _Refused(Exception):
    def __init__(self, pods: Iterable[Pod], error: errors.KubeError) -> None:
        super().__init__(f"an eviction was refused: {error}")
        self.uids = [pod.uid for pod in pods]


class Execution:
    def __init__(self, client: Client, scheduler: Scheduler, plan: Plan, may_write: Callable[[], bool]) -> None:
        self._client = client
        self._scheduler = scheduler
        self._cache = scheduler.cache
        self._plan = plan
        self._may_write = may_write
        self._stored: StoredPlan | None = None
        self._evict_at: float | None = None
        self._told: dict[str, Notice] = {}
        self._evicted: set[str] = set()
        self._bodies: dict[str, Json | None] = {}
        """The victims as their notice left them, for as long as that is recent."""

    async def go_on(self) -> float:
        """Take the steps that are due. Return when the next is, or infinity if that takes a change to the plan."""
        try:
            return await self._steps()
        except _Refused as refusal:
            self._scheduler.preemptions.give_up(self._plan, refusal.uids, str(refusal))
            return math.inf
        finally:
            self._bodies.clear()
            self._plan.is_evicting = bool(self._evicted) and not self._victims()

    async def _steps(self) -> float:
        plan, now = self._plan, self._cache.clock
        if not (self._stands() and plan.wait):
            return math.inf
        if not plan.record.victims and not self._stored and now() < plan.since + _QUIET_SECONDS:
            return plan.since + _QUIET_SECONDS
        if any(pod.gated for pod in self._victims()):  # Its release is on its way, and may yet fail.
            return now() + _LAG_SECONDS
        is_first = self._stored is None
        if not await self._commit():
            return math.inf
        announce = [self._announce()] if is_first and plan.record.victims else []
        try:
            told = await self._give_notice()
        except BaseException:
            await asyncio.gather(*announce)
            raise
        announce += [events.record(self._client, pod, NOTICE, self._notice_for(pod)[1], warning=True) for pod in told]
        if (evict_at := self._evict_at or 0) > now() or not self._victims():
            await _in_batches(lambda each: each, announce)
            return evict_at if self._victims() else math.inf
        try:
            return await self._evict()
        finally:
            await _in_batches(lambda each: each, announce)

    # 1. The commit.

    async def _commit(self) -> bool:
        """A pod whose release would be refused must evict nobody, so that is tried first, as a dry run."""
        plan, record = self._plan, self._plan.record
        if self._stored == record:
            return True
        assert plan.wait
        pod = self._cache.pods[plan.uid]
        store = preemption_writes.store_plan(self._client, pod, record, plan.wait.message)
        is_new = self._stored is None and bool(self._victims())
        pods = [self._cache.pods[uid] for uid in plan.pods if uid in self._cache.pods] if is_new else []
        try:
            await _all(store, _in_batches(lambda each: writes.try_release(self._client, self._cache, each), pods))
        except errors.KubeError as error:
            if not errors.is_refusal(error):
                raise
            writes.note_refusal(self._cache, pod, str(error))
            self._scheduler.preemptions.give_up(plan, (), "")
            return False
        self._stored = record
        return True

    async def _announce(self) -> None:
        if (pod := self._cache.pods.get(self._plan.uid)) and self._plan.wait:
            await events.record(self._client, pod, Reason.PREEMPTING, self._plan.wait.message)

    # 2. The notice.

    async def _give_notice(self) -> list[Pod]:
        """Return the pods to which that is news. A notice that a pod already has goes on, and is not begun again."""
        untold = [pod for pod in self._victims() if pod.uid not in self._told]
        if not untold:
            return []
        seconds = self._scheduler.sharing().notice_seconds(pod.uid for pod in untold)
        latest = self._cache.clock() + seconds
        moments = (min(pod.notice.evict_at, latest) if pod.notice else latest for pod in untold)
        self._evict_at = evict_at = max(self._evict_at or 0, *moments)
        if seconds:
            await self._dry_run(untold)
        sizes = {pod.uid: len(unit) for unit in self._units() if not seconds and len(unit) > 1 for pod in unit}
        await _in_batches(lambda pod: self._tell(pod, Notice(evict_at, sizes.get(pod.uid, 0))), untold)
        return [pod for pod in untold if pod.notice is None]

    async def _tell(self, pod: Pod, notice: Notice) -> None:
        if not self._is_victim(pod.uid):
            return
        if pod.notice and pod.notice.members > notice.members and not self._scheduler.queue.sharing.would_stay(pod.uid):
            notice = pod.notice
        try:
            self._bodies[pod.uid] = await preemption_writes.give_notice(
                self._client, pod, notice, *self._notice_for(pod), self._cache.clock()
            )
        except errors.KubeError as error:
            raise _Refused([pod], error) if errors.is_refusal(error) else error from None
        self._told[pod.uid] = notice

    def _notice_for(self, victim: Pod) -> tuple[str, str]:
        """Return the reason and the message. The preemptor is named only within its own namespace."""
        plan, teams = self._plan, self._scheduler.queue.sharing.fill.teams
        start = f"it will be evicted from {times.show(self._evict_at or 0)}"
        if teams.get(victim.namespace) is not teams.get(plan.namespace):
            return RECLAIM, f"{start}, since it runs on borrowed quota, which its owner takes back"
        preemptor = self._cache.pods.get(plan.uid)
        whom = f"pod {preemptor.name}" if preemptor and victim.namespace == plan.namespace else "a pod of its team"
        return PRIORITY, f"{start}, to make room for {whom}, which has a higher priority"

    # 3. The evictions.

    async def _evict(self) -> float:
        plan = self._plan
        if len(self._victims()) > 1:  # One eviction is its own test.
            await self._dry_run(self._victims())
        if not await self._is_confirmed():
            return self._cache.clock() + _LAG_SECONDS
        plan.is_evicting = True
        units = self._units()
        counted = [unit for unit in units if len(unit) > 1 or self._cache.budgets.of(unit[0])]
        for unit in counted:  # Each eviction writes to its budget, so these go one by one.
            await self._evict_unit(unit)
        await _in_batches(self._evict_unit, [unit for unit in units if len(unit) == 1 and unit not in counted])
        return self._cache.clock() if self._victims() else math.inf

    async def _is_confirmed(self) -> bool:
        """Have the plan checked against what is known now. It must still be the one that was stored and told."""
        plan, reviews = self._plan, self._plan.reviews
        self._scheduler.preemptions.plans.look_at(plan)
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                await tasks.until(lambda: plan.reviews > reviews or not self._stands(), self._scheduler.plan_changed)
        except TimeoutError:
            return False
        return self._stands() and self._stored == plan.record and all(pod.uid in self._told for pod in self._victims())

    async def _evict_unit(self, unit: list[Pod]) -> None:
        """A group's size goes on its members first, so that whoever finds fewer knows that the rest must follow."""
        first, *rest = unit
        unmarked = [pod for pod in unit if rest and not self._told[pod.uid].members]
        await _in_batches(lambda pod: self._tell(pod, self._told[pod.uid]._replace(members=len(unit))), unmarked)
        if not self._is_victim(first.uid):
            return
        try:
            is_evicted = await preemption_writes.evict(self._client, first, self._bodies.get(first.uid))
        except errors.KubeError as error:
            raise _Refused(unit, error) if errors.is_refusal(error) else error from None
        if is_evicted:
            self._evicted.update(pod.uid for pod in unit)
        else:  # The withdrawal of an earlier notice crossed with this one.
            del self._told[first.uid]

    async def _dry_run(self, pods: Sequence[Pod]) -> None:
        by_namespace = defaultdict[str, list[Pod]](list)
        for pod in pods:
            by_namespace[pod.namespace].append(pod)
        for its_pods in by_namespace.values():
            try:
                await evictions.dry_run(self._client, its_pods)
            except evictions.Refused as error:
                raise _Refused(error.pods or its_pods, error) from None

    # What is known now.

    def _stands(self) -> bool:
        pod = self._cache.pods.get(self._plan.uid)
        return bool(pod and pod.gated and pod.alive) and self._scheduler.preemptions.plans.stands(self._plan)

    def _is_victim(self, uid: str) -> bool:
        return self._may_write() and self._stands() and uid in self._plan.victims

    def _victims(self) -> list[Pod]:
        """Return those that have yet to be evicted. The rest of a group that is begun is left to `Leftovers`."""
        would_stay = self._scheduler.queue.sharing.would_stay
        return [self._cache.pods[uid] for uid in self._plan.victims if uid not in self._evicted and would_stay(uid)]

    def _units(self) -> list[list[Pod]]:
        units = defaultdict[object, list[Pod]](list)
        for pod in self._victims():
            units[(pod.namespace, pod.released_group) if pod.released_group else pod.uid].append(pod)
        return [sorted(unit, key=lambda pod: pod.name) for unit in units.values()]


async def _all(*steps: Awaitable[object]) -> None:
    """Let each step end before the first failure is raised, so that no write is left in doubt by being cancelled."""
    for outcome in await asyncio.gather(*steps, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


async def _in_batches(step: Callable[[Item], Awaitable[object]], items: Sequence[Item]) -> None:
    for start in range(0, len(items), evictions.AT_A_TIME):
        await _all(*map(step, items[start : start + evictions.AT_A_TIME]))
