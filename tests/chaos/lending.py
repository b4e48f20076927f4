"""Teams with guarantees and weights, under a pool of their own that preempts. They borrow, and take back.

Each user runs one workload after the other: a Deployment, a Job or bare pods, at some priority. The first team starts
alone and borrows. When the faults are over all stand still, and each team asks for its whole guarantee.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable
from functools import partial
from random import Random
from typing import NamedTuple

from podgate.api.raw import Json
from podgate.core import fields
from podgate.kube import errors, resources, tasks
from podgate.kube.resources import DEPLOYMENTS, DISRUPTION_BUDGETS, JOBS, PODS, Resource
from podgate.sandbox.kubelet import EXIT_CODE_ANNOTATION, IGNORE_STOP_ANNOTATION
from podgate.sandbox.waiting import eventually
from tests.chaos.books import Cap
from tests.chaos.history import History, Record, cpus
from tests.chaos.jobs import TIMEOUT_SECONDS
from tests.chaos.observer import Observer
from tests.chaos.preemptions import SETTLING_SECONDS, Rules, owed
from tests.chaos.rig import PATIENCE_SECONDS, Rig
from tests.chaos.workload import Workload, among, insist, new_pod, until

RULES = Rules(9, {"lab-a": 2, "lab-b": 4, "lab-c": 3}, min_run=1, notice=2, start_timeout=TIMEOUT_SECONDS)
TEAMS = tuple(RULES.guaranteed)
POOL = Cap("lab", TEAMS, pods=RULES.hard, cpus=RULES.hard)
CAPS = (POOL, *(Cap(team, (team,), pods=7, cpus=7) for team in TEAMS))

_PRIORITY_CLASSES = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)
_PRIORITIES = (0, 10, 20)
_BUDGET_LABEL = "chaos.podgate.dev/budget"
_SHIFT_SECONDS, _AWAY_SECONDS = 9, 3
"""In each shift one team ends its work and stays away for a moment. The others borrow, and it comes back to reclaim."""
_STOPPING_SECONDS = 1.5
_POLL_SECONDS = 0.2
_HOPELESS_SECONDS = 2
"""A user whose workload has no claim tries another after this long, so that preemptors keep coming."""


class _Work(NamedTuple):
    kind: Resource
    pods: int
    cpus: int = 1
    is_a_gang: bool = False
    priority: int = 0
    is_slow: bool = False
    has_budget: bool = False
    seconds: float = 8
    """How long its user keeps it once it has run."""
    gives_up: bool = False
    """Whether its user deletes it as soon as it has a plan."""


_FIRST = (
    _Work(DEPLOYMENTS, 3, has_budget=True, is_slow=True),
    _Work(JOBS, 2, is_a_gang=True),
    _Work(JOBS, 1, cpus=2),
)
"""What the first team's users start with. A team has that many users."""


def _draw(random: Random) -> _Work:
    kind, (pods, size) = (
        random.choice([DEPLOYMENTS, JOBS, PODS]),
        random.choice([(1, 1), (1, 2), (1, 3), (2, 1), (3, 1)]),
    )
    return _Work(
        kind,
        pods,
        size,
        is_a_gang=pods > 1 and kind is not DEPLOYMENTS and random.random() < 0.7,
        priority=random.choice(_PRIORITIES),
        is_slow=random.random() < 0.3,
        has_budget=kind is DEPLOYMENTS and random.random() < 0.5,
        seconds=random.uniform(*random.choice([(0.5, 2), (10, 25), (10, 25)])),
        gives_up=kind is not JOBS and random.random() < 0.25,
    )


class Teams:
    def __init__(self, rig: Rig, history: History, observer: Observer, others: Workload) -> None:
        """They stop with the `others`, and add to their figures."""
        self.violations: list[str] = []
        self._rig = rig
        self._client = rig.home.client
        self._history = history
        self._observer = observer
        self._others = others
        self._has_rested = False
        self._began = time.monotonic()

    async def prepare(self) -> None:
        for value in _PRIORITIES:
            await self._client.create(_PRIORITY_CLASSES, {"metadata": {"name": f"lab-{value}"}, "value": value})
        for weight, cap in enumerate(CAPS[1:], 1):
            await self._rig.add_namespace(cap.name)
            metadata, share = {"name": cap.name, "namespace": cap.name}, {"requests.cpu": RULES.guaranteed[cap.name]}
            spec = {"hard": {"requests.cpu": cap.cpus}, "guaranteed": share, "weight": weight}
            await self._client.create(resources.POD_QUOTAS, {"metadata": metadata, "spec": spec})
            budget = {"selector": {"matchLabels": {_BUDGET_LABEL: "true"}}, "maxUnavailable": 1}
            await self._client.create(DISRUPTION_BUDGETS, {"metadata": metadata, "spec": budget})
        preemption = {"lowerPriority": True, "minRunSeconds": RULES.min_run, "noticeSeconds": RULES.notice}
        spec = {"namespaceSelector": among(TEAMS), "hard": {"requests.cpu": RULES.hard}, "preemption": preemption}
        await self._client.create(resources.SHARED_POD_QUOTAS, {"metadata": {"name": POOL.name}, "spec": spec})
        await eventually(self.uses_nothing, PATIENCE_SECONDS)

    async def uses_nothing(self) -> bool:
        status = (await self._client.get(resources.SHARED_POD_QUOTAS, POOL.name)).get("status", {})
        is_idle = status.get("used") == {"requests.cpu": "0"} and not status.get("keptRoom")
        assert is_idle, f"quota {POOL.name} uses {status.get('used')}, and keeps {status.get('keptRoom')}"
        return True

    async def run(self, seed: int) -> None:
        self._began = time.monotonic()
        async with tasks.background(self._stop_slow_pods()), asyncio.TaskGroup() as users:
            for team in TEAMS:
                for number, first in enumerate(_FIRST):
                    user, work = f"{team}-{number}", first if team == TEAMS[0] else None
                    users.create_task(self._use(team, user, work, Random(f"{seed}/{user}")))
                if team == TEAMS[0]:
                    await until(lambda: self._history[-1].use > RULES.guaranteed[TEAMS[0]])
            await until(lambda: self._others.stopping)
            await self._rest()

    async def _rest(self) -> None:
        """Nothing ends by itself now, so only preemption can meet the guarantees. No budget is left to prevent it."""
        claims = [(team, f"{team}-claim", _Work(PODS, amount)) for team, amount in RULES.guaranteed.items()]
        for team, name, work in claims:
            await insist(partial(self._client.delete, DISRUPTION_BUDGETS, team, team))
            await self._create(team, name, work)
        await until(lambda: all(self._has_seen(name, work.pods) for _, name, work in claims))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(SETTLING_SECONDS):
                await until(lambda: not owed(self._history[-1], RULES))
        self.violations += owed(self._history[-1], RULES)
        self._has_rested = True
        await tasks.together(*(self._remove(*claim) for claim in claims))

    async def _use(self, team: str, user: str, work: _Work | None, random: Random) -> None:
        turn = 0
        while not self._others.stopping:
            turn += 1
            await self._take_turn(team, f"{user}-{turn}", work or _draw(random))
            work = None
            await self._pause(random.uniform(0, 1), lambda: self._others.stopping)
            await until(lambda: not self._is_away(team))

    async def _take_turn(self, team: str, name: str, work: _Work) -> None:
        def is_whole() -> bool:
            return sum(pod.has_started and not pod.is_deleted for pod in self._pods(name)) >= work.pods

        def is_abandoned() -> bool:
            """A bare pod that is evicted does not come back."""
            is_lost = work.kind is PODS and sum(not pod.is_deleted for pod in self._pods(name)) < work.pods
            return self._has_rested or is_lost or (work.gives_up and any(pod.plan for pod in self._pods(name)))

        def is_hopeless() -> bool:
            has_room = (
                cpus(pod for pod in self._pods(team) if pod.runs) + work.pods * work.cpus <= RULES.guaranteed[team]
            )
            return not has_room and [pod.waits and pod.plan is None for pod in self._pods(name)] == [True] * work.pods

        await self._create(team, name, work)
        self._others.made["borrowing workloads"] += 1
        await until(lambda: self._has_seen(name, work.pods))
        end = time.monotonic() + _HOPELESS_SECONDS
        await until(lambda: is_whole() or is_abandoned() or (time.monotonic() > end and is_hopeless()))
        was_kept = not is_hopeless()
        if is_whole():
            await self._pause(work.seconds, lambda: self._has_rested or self._is_away(team))
        if team == TEAMS[0] and work in _FIRST:  # So that even a short run has a reclaim, at the latest at rest.
            await until(lambda: self._has_rested or self._has_lost_a_pod(team))
        await until(lambda: self._has_rested or not self._others.stopping)
        if work.kind is JOBS and was_kept:
            await self._complete(team, name)
        await until(lambda: not self._is_half_evicted(name))  # The rest is podgate's to evict.
        await self._remove(team, name, work)

    async def _create(self, team: str, name: str, work: _Work) -> None:
        pod = new_pod(team, name, name, work.pods if work.is_a_gang else 1, None, work.cpus)
        labels = pod["metadata"]["labels"] | {"app": name, _BUDGET_LABEL: str(work.has_budget).lower()}
        annotations = pod["metadata"]["annotations"] | {IGNORE_STOP_ANNOTATION: str(work.is_slow).lower()}
        metadata, spec = {"labels": labels, "annotations": annotations}, pod["spec"]
        spec["priorityClassName"] = f"lab-{work.priority}"
        if work.kind is PODS:
            for number in range(work.pods):
                body = {"metadata": metadata | {"name": f"{name}-{number}", "namespace": team}, "spec": spec}
                await insist(partial(self._client.create, PODS, body))
            return
        owner: Json = {"completions": work.pods, "parallelism": work.pods, "backoffLimit": 0}
        if work.kind is DEPLOYMENTS:
            owner, spec["restartPolicy"] = {"replicas": work.pods, "selector": {"matchLabels": {"app": name}}}, "Always"
        owner["template"] = {"metadata": metadata, "spec": spec}
        body = {"metadata": {"name": name, "namespace": team}, "spec": owner}
        await insist(partial(self._client.create, work.kind, body))

    async def _complete(self, team: str, name: str) -> None:
        """End each pod that runs, unless its gang is half evicted, until the Job is over."""
        patch = {"metadata": {"annotations": {EXIT_CODE_ANNOTATION: "0"}}}
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            await self._observer.watching.wait()
            with contextlib.suppress(errors.KubeError):
                for pod in () if self._is_half_evicted(name) else self._pods(name):
                    if pod.runs and pod.has_started:
                        await self._client.patch(PODS, pod.name, patch, team)
                if not any(pod.waits or pod.runs for pod in self._pods(name)):
                    job = await self._client.get(JOBS, name, team)
                    if any(fields.condition_holds(job, end) for end in ("Complete", "Failed")):
                        break
        if job["status"].get("failed") or not fields.condition_holds(job, "Complete"):
            self.violations.append(f"Job harmed: {name} counts {job['status'].get('failed')} failed pods")

    async def _remove(self, team: str, name: str, work: _Work) -> None:
        await self._observer.watching.wait()
        if work.kind is DEPLOYMENTS:  # Quicker than the garbage collector.
            await insist(partial(self._client.patch, DEPLOYMENTS, name, {"spec": {"replicas": 0}}, team))
            await until(lambda: not self._pods(name))
        if work.kind is not PODS:
            await insist(partial(self._delete, work.kind, team, name))
        for pod in self._pods(name):
            await insist(partial(self._client.delete, PODS, pod.name, team))
        await until(lambda: not self._pods(name))

    async def _delete(self, kind: Resource, team: str, name: str) -> None:
        with contextlib.suppress(errors.NotFound):  # An earlier try did land.
            await self._client.request("DELETE", kind.path(team, name), {"propagationPolicy": "Background"})

    async def _stop_slow_pods(self) -> None:
        """Play the kubelet for the pods that ignore their deletion."""
        due: dict[str, float] = {}
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            await self._observer.watching.wait()
            for pod in (pod for pod in self._pods() if pod.is_deleted):
                if self._has_rested or due.setdefault(pod.uid, time.monotonic() + _STOPPING_SECONDS) < time.monotonic():
                    with contextlib.suppress(errors.KubeError):
                        await self._client.delete(PODS, pod.name, pod.team, grace_seconds=0)

    async def _pause(self, seconds: float, is_cut_short: Callable[[], bool]) -> None:
        end = time.monotonic() + seconds
        await until(lambda: time.monotonic() > end or is_cut_short())

    def _has_lost_a_pod(self, team: str) -> bool:
        return any(pod.team == team and pod.is_evicted and pod.notice for each in self._history for pod in each.changed)

    def _is_away(self, team: str) -> bool:
        shift, second = divmod(time.monotonic() - self._began, _SHIFT_SECONDS)
        return shift > 0 and team == TEAMS[int(shift) % len(TEAMS)] and second < _AWAY_SECONDS

    def _pods(self, workload: str | None = None) -> list[Record]:
        return [pod for pod in self._history[-1].pods.values() if not workload or pod.name.startswith(f"{workload}-")]

    def _has_seen(self, workload: str, count: int) -> bool:
        return sum(name.startswith(f"{workload}-") for name in self._history.names) >= count

    def _is_half_evicted(self, workload: str) -> bool:
        return any(pod.runs and pod.uid in self._history.left_behind for pod in self._pods(workload))
