"""One plan, carried out: commit to it, give the victims notice, and evict them when that ends.

What has been written is all that a new leader needs. It repeats the steps, and finds those done that were done.
The scheduler may spare a victim or end the plan during any wait, so each write asks again whether it is still wanted.
"""

import asyncio
import contextlib
import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from podgate.api.names import Reason
from podgate.api.raw import Json
from podgate.controller.cache.pods import Pod
from podgate.controller.release import evictions
from podgate.controller.release import writes as releases
from podgate.controller.release.preemption import notices
from podgate.controller.release.preemption.writes import Writer, in_batches, side_by_side
from podgate.controller.scheduler.preemption.plans import Plan
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.core.preemption import Notice, StoredPlan
from podgate.kube import errors, tasks

log = logging.getLogger(__name__)

_QUIET_SECONDS = 1
"""A plan with no victims is stored only after this long. Most have ended by then."""
_LAG_SECONDS = 0.1
"""About how long a watch takes to show a write."""
_RETRY_SECONDS = 1
_MOST_CONFLICTS = 10


class Execution:
    def __init__(self, writer: Writer, scheduler: Scheduler, plan: Plan) -> None:
        self.reviewed = asyncio.Event()
        """The caller sets it whenever the scheduler has checked or ended the plan."""
        self._writer = writer
        self._scheduler = scheduler
        self._cache = scheduler.cache
        self._plan = plan
        self._stored: StoredPlan | None = None
        self._conflicts: set[str] = set()
        """The preemptor's versions that were out of date when the commit named them."""
        self._is_accepted = False
        """Whether its remote cluster has passed a dry run."""
        self._evict_at: float | None = None
        self._told: dict[str, Notice] = {}
        self._evicted: dict[str, str] = {}
        """Each member of a unit that is begun, with the member that was evicted."""
        self._bodies: dict[str, Json | None] = {}
        """The victims as their notice has just left them, which saves each eviction a read."""
        self._events: list[tuple[Pod, str, str]] = []
        """They are recorded last, so that no eviction waits for one."""

    async def go_on(self) -> float:
        """Take the steps that are due. Return the seconds until the next, or infinity if the plan must change first."""
        try:
            return await self._steps()
        except evictions.Refused as refusal:
            self._look_for_others(refusal)
            return math.inf
        finally:
            self._plan.is_evicting = bool(self._evicted) and not self._victims()
            self._bodies.clear()
            events, self._events = self._events, []
            if self._writer.may_write():
                await in_batches(lambda event: self._writer.record(*event), events)

    async def _steps(self) -> float:
        plan, now = self._plan, self._cache.clock
        if not (self._stands() and plan.wait):
            return math.inf
        if not self._writer.may_write():
            return _RETRY_SECONDS
        if not (plan.record.victims or self._stored) and (quiet := plan.since + _QUIET_SECONDS - now()) > 0:
            return quiet
        if any(pod.gated for pod in self._victims()):  # Its release is on its way, and may yet fail.
            return _LAG_SECONDS

        if not await self._commit():
            return _LAG_SECONDS
        is_fresh = await self._give_notice()
        if not self._victims():  # Until the cache shows each eviction, it is open whether its group will follow.
            return _RETRY_SECONDS if self._staying() else math.inf
        if (rest_of_notice := (self._evict_at or 0) - now()) > 0:
            return rest_of_notice
        if self._scheduler.preemptions.plans.ahead_of(plan):  # It counts on their victims, who may yet be spared.
            return math.inf
        await self._evict(needs_dry_run=not is_fresh)
        return _LAG_SECONDS

    def _look_for_others(self, refusal: evictions.Refused) -> None:
        pod, message = refusal.pods[0], f"an eviction was refused: {refusal}"
        log.warning("cannot preempt pod %s/%s: %r", pod.namespace, pod.name, str(refusal))
        self._events.append((pod, evictions.REFUSED, f"it is to be preempted, and cannot be evicted: {refusal}"))
        self._scheduler.preemptions.give_up(self._plan, [each.uid for each in refusal.pods], message)

    # 1. The commit.

    async def _commit(self) -> bool:
        """Return whether the plan is stored. A preemptor that could not be released must evict nobody."""
        pod = self._cache.pods[self._plan.uid]
        if self._stored == self._plan.record:
            return True
        if pod.version in self._conflicts:
            return False
        try:
            if not await self._target_would_take_it():
                return False
            await self._store(pod)
        except errors.KubeError as error:
            if errors.is_refusal(error):
                self._refuse(pod, str(error))
            elif not errors.is_stale(error):
                raise
            elif len(self._conflicts) < _MOST_CONFLICTS:
                self._conflicts.add(pod.version)
            else:  # Its release names a version too. Meanwhile it would keep its victims from other preemptors.
                self._refuse(pod, "the pod changes too often for podgate to write to it; stop whatever edits it")
            return False
        self._conflicts.clear()
        return True

    async def _target_would_take_it(self) -> bool:
        """Dry-run the delegates of a preemptor that is bound for a remote cluster, once."""
        plan, cluster = self._plan, self._cache.fleet.clusters.get(self._plan.record.cluster or "")
        if self._is_accepted or not (cluster and cluster.target.remote and self._victims()):
            return True
        answers: set[bool] = set()

        async def ask(pod: Pod) -> None:
            answers.add(True in answers or await self._writer.is_refused_by(cluster, pod))

        await in_batches(ask, self._pods(plan.pods))
        self._is_accepted = True not in answers
        if not self._is_accepted:
            await asyncio.sleep(_LAG_SECONDS)  # So that the next plan is made with the refusal in sight.
            self._scheduler.preemptions.plans.end(plan)
        return self._stands()

    async def _store(self, pod: Pod) -> None:
        """The first time, dry runs of the release and the evictions go with the write, so they cost no round trip."""
        plan, record, victims = self._plan, self._plan.record, self._victims()
        assert plan.wait
        message, is_new = plan.wait.message, self._stored is None and bool(victims)
        steps = [self._writer.store_plan(pod, record, message)]
        if is_new:
            steps.append(in_batches(self._writer.try_release, self._pods(plan.pods)))
        if is_new and (len(victims) > 1 or self._notice_seconds(victims)):  # One eviction, made now, is its own test.
            steps.append(self._writer.try_evictions(victims))
        await side_by_side(*steps)
        self._stored = record
        if is_new:
            self._events.append((pod, Reason.PREEMPTING, message))

    def _refuse(self, pod: Pod, message: str) -> None:
        releases.note_refusal(self._cache, pod, message)
        self._scheduler.preemptions.plans.end(self._plan)

    # 2. The notice.

    async def _give_notice(self) -> bool:
        """Return whether it has just begun.

        Its end is fixed once all have been told. So a failed write shortens no notice, and a pod that joins a group
        later cannot put it off.
        """
        untold, is_fresh = [pod for pod in self._victims() if pod.uid not in self._told], self._evict_at is None
        if not (untold or (is_fresh and self._told)):
            return False
        evict_at = self._end_of_notice(untold) if self._evict_at is None else self._evict_at
        is_over = evict_at <= self._cache.clock()  # Then a group's size can go into the same write.
        sizes = {pod.uid: len(unit) for unit in self._units() if is_over and len(unit) > 1 for pod in unit}
        await in_batches(lambda pod: self._tell(pod, Notice(evict_at, sizes.get(pod.uid, 0))), untold)
        self._evict_at = evict_at
        return is_fresh

    def _end_of_notice(self, untold: list[Pod]) -> float:
        """A notice that a pod has from an earlier try, plan or leader goes on."""
        latest = self._cache.clock() + self._notice_seconds(untold)
        ends = [min(pod.notice.evict_at, latest) if pod.notice else latest for pod in untold]
        return max(ends + [notice.evict_at for notice in self._told.values()])

    async def _tell(self, victim: Pod, notice: Notice) -> None:
        if not self._is_victim(victim.uid):
            return
        if victim.notice and victim.notice.members > notice.members:  # An earlier eviction may have landed, unseen.
            notice = notice._replace(members=victim.notice.members)
        teams, preemptor = self._scheduler.queue.sharing.fill.teams, self._cache.pods[self._plan.uid]
        is_own = teams.get(victim.namespace) is teams.get(preemptor.namespace)
        cause = notices.priority(victim, preemptor) if is_own else notices.reclaim()
        with _blaming([victim]):
            self._bodies[victim.uid] = await self._writer.give_notice(victim, notice, cause)
        if victim.notice is None and victim.uid not in self._told:
            self._events.append((victim, notices.TOLD, notices.message(notice, cause)))
        self._told[victim.uid] = notice

    def _notice_seconds(self, victims: list[Pod]) -> int:
        return self._scheduler.sharing().notice_seconds(pod.uid for pod in victims)

    # 3. The evictions.

    async def _evict(self, *, needs_dry_run: bool) -> None:
        if needs_dry_run and len(victims := self._victims()) > 1:
            await self._writer.try_evictions(victims)
        if not await self._is_confirmed():
            return
        self._plan.is_evicting = True
        one_by_one, others = list[list[Pod]](), list[list[Pod]]()
        for unit in self._units():  # Each eviction writes to its budget, and a group takes a write for each member.
            (one_by_one if len(unit) > 1 or self._cache.budgets.of(unit[0]) else others).append(unit)
        for unit in one_by_one:
            await self._begin(unit)
        await in_batches(self._begin, others)

    async def _is_confirmed(self) -> bool:
        """Have the plan checked against what is known now. It must still be the one that was stored and told."""
        plans, plan, reviews = self._scheduler.preemptions.plans, self._plan, self._plan.reviews
        self.reviewed.clear()
        plans.look_at(plan)
        await tasks.pause(self.reviewed, _RETRY_SECONDS)
        is_same = self._stored == plan.record and all(pod.uid in self._told for pod in self._victims())
        return plan.reviews > reviews and self._stands() and is_same and not plans.ahead_of(plan)

    async def _begin(self, unit: list[Pod]) -> None:
        """Evict a unit's first pod. A group's size goes on its members before, so that `Leftovers` evicts the rest."""
        first, size = unit[0], len(unit) if len(unit) > 1 else 0
        unmarked = [pod for pod in unit if self._told[pod.uid].members < size]
        await in_batches(lambda pod: self._tell(pod, self._told[pod.uid]._replace(members=size)), unmarked)
        if not self._is_victim(first.uid):
            return
        with _blaming(unit):
            is_evicted = await self._writer.evict(first, self._bodies.get(first.uid))
        if is_evicted:
            self._evicted |= {pod.uid: first.uid for pod in unit}
        else:  # The withdrawal of an earlier notice has crossed with this one.
            del self._told[first.uid]

    # What is known now.

    def _stands(self) -> bool:
        pod = self._cache.pods.get(self._plan.uid)
        return bool(pod and pod.gated and pod.alive) and self._scheduler.preemptions.plans.stands(self._plan)

    def _is_victim(self, uid: str) -> bool:
        return self._stands() and uid in self._plan.victims and self._scheduler.queue.sharing.would_stay(uid)

    def _staying(self) -> list[Pod]:
        """Return the victims of which the cache does not show that they, or a member of their group, are going."""
        return self._pods(filter(self._scheduler.queue.sharing.would_stay, self._plan.victims))

    def _victims(self) -> list[Pod]:
        """Return those that have yet to be evicted.

        A group that is begun is left to `Leftovers`, unless the cache shows its first pod going and the group still
        whole. Then a late member has made up the number, and it is begun again.
        """
        would_stay, evicted = self._scheduler.queue.sharing.would_stay, self._evicted
        return [pod for pod in self._staying() if not (pod.uid in evicted and would_stay(evicted[pod.uid]))]

    def _units(self) -> list[list[Pod]]:
        units = defaultdict[object, list[Pod]](list)
        for pod in self._victims():
            units[(pod.namespace, pod.released_group) if pod.released_group else pod.uid].append(pod)
        return [sorted(unit, key=lambda pod: pod.name) for unit in units.values()]

    def _pods(self, uids: Iterable[str]) -> list[Pod]:
        return list(filter(None, map(self._cache.pods.get, uids)))


@contextlib.contextmanager
def _blaming(pods: list[Pod]) -> Iterator[None]:
    try:
        yield
    except errors.KubeError as error:
        if errors.is_refusal(error):
            raise evictions.Refused(str(error), pods) from None
        raise
