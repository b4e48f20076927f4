"""Evict misplaced pods, one at a time, for the classes that ask for it."""

import asyncio
from collections.abc import Callable

from podgate.api.raw import Json, dig
from podgate.controller import events
from podgate.controller.cache.pods import Pod
from podgate.controller.cache.reservations import DOUBT_SECONDS
from podgate.controller.reconcilers.rollout import plan, replacement
from podgate.controller.reconcilers.rollout.misplaced import MisplacedPods
from podgate.controller.reconcilers.rollout.move import Move
from podgate.controller.reconcilers.rollout.plan import Halt
from podgate.controller.release import evictions
from podgate.controller.remote.dry_run import DelegateDryRun
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.controller.workloads import members
from podgate.core.owners import Workload
from podgate.core.signal import Signal
from podgate.kube import errors, resources, tasks
from podgate.kube.client import Client
from podgate.kube.resources import PODS, Resource
from podgate.kube.workqueue import WorkQueue

_REST_SECONDS = 0.1
_RETRY_SECONDS = 2
_ROOM_SECONDS = 5
_SCALABLE = {
    resource.kind: resource
    for resource in (
        resources.DEPLOYMENTS,
        resources.REPLICA_SETS,
        Resource("apps/v1", "StatefulSet", "statefulsets"),
        Resource("v1", "ReplicationController", "replicationcontrollers"),
    )
}


class Evictor:
    def __init__(
        self,
        client: Client,
        scheduler: Scheduler,
        misplaced_pods: MisplacedPods,
        may_write: Callable[[], bool],
        delegate_dry_run: DelegateDryRun | None = None,
    ) -> None:
        self.changed = Signal[None]()
        """A move may have begun, advanced or ended."""
        self._client = client
        self._scheduler = scheduler
        self._cache = scheduler.cache
        self._misplaced_pods = misplaced_pods
        self._may_write = may_write
        self._delegate_dry_run = delegate_dry_run or DelegateDryRun(client)
        self._moves: dict[str, dict[tuple[str, Workload], Move]] = {}
        """By namespace, then by class and workload."""
        self._outdated: set[str] = set()
        """The namespaces whose moves must be worked out again."""
        self._rule_changes = self._rule_changes_seen = 0
        self._is_listening = False
        self._queue = WorkQueue[None]("evict misplaced pods", self._take_turn, workers=1)
        self._evicted: dict[str, float] = {}
        """The pods that were just evicted, each with a deadline.

        They count as gone until the watch shows that, or until the eviction request can no longer take effect.
        """

    async def run(self) -> None:
        signals = self._cache.signals
        with (
            signals.pod.listening(self._on_pod),
            signals.usage.listening(self._on_usage),
            self._misplaced_pods.pod_changed.listening(self._on_misplaced),
            tasks.listening(self._on_rules, signals.classes, signals.clusters, signals.namespace),
        ):
            self._on_rules(None)
            self._is_listening = True
            try:
                await self._queue.run()
            finally:
                self._is_listening = False

    def moves(self) -> list[Move]:
        """Return the moves under way, as things stand now. One ends when its last replacement is Ready."""
        self._misplaced_pods.refresh()
        if not self._is_listening:
            self._outdated.update(self._moves, self._misplaced_pods.namespaces)
        while self._step():
            pass
        return [move for namespace in sorted(self._moves) for move in self._moves[namespace].values()]

    async def catch_up(self) -> None:
        """Do the work of `moves` in advance, yielding to other tasks, so that the next call of it is cheap."""
        await self._misplaced_pods.catch_up()
        breather = tasks.Breather()
        while self._step():
            await breather.breathe()

    def _on_pod(self, uid: str) -> None:
        if self._moves and (pod := self._cache.pods.get(uid)):
            self._on_usage(pod.namespace)

    def _on_usage(self, namespace: str) -> None:
        """Mark a namespace's moves as outdated.

        A pod's deletion is noticed here, since `_on_pod` cannot look up the namespace of a pod that has left the cache.
        """
        if namespace in self._moves:
            self._outdate(namespace)

    def _on_misplaced(self, uid: str) -> None:
        if pod := self._cache.pods.get(uid):
            self._outdate(pod.namespace)

    def _on_rules(self, _: object) -> None:
        self._rule_changes += 1
        if self._moves or self._misplaced_pods.namespaces:
            self._queue.add(None)

    def _outdate(self, namespace: str) -> None:
        self._outdated.add(namespace)
        self._queue.add(None)

    async def _take_turn(self, _: None) -> None:
        """Try the move that has waited longest, or else requeue for the next deadline."""
        self._queue.rest(None, _REST_SECONDS)
        self._forget_evictions()
        await self.catch_up()
        moves, now = self.moves(), self._cache.clock()
        deadlines = list(self._evicted.values())
        if moves:
            # A halted move is tried again too: its owner's scale and its disruption budget are not watched.
            due_at = {move: move.tried_at + _RETRY_SECONDS if move.halt else 0 for move in moves}
            # After an eviction, pause until its replacement has a cluster, so that no other workload counts on the same
            # room. The pause is at most `_ROOM_SECONDS`.
            room_at = max(move.evicted_at + _ROOM_SECONDS if move.is_short else 0 for move in moves)
            deadlines.append(max(min(due_at.values()), room_at))
            if deadlines[-1] <= now and not self._may_write():
                deadlines[-1] = now + _RETRY_SECONDS
            elif deadlines[-1] <= now:
                move = min((move for move in moves if due_at[move] <= now), key=lambda move: move.tried_at)
                try:
                    await self._try(move)
                finally:
                    self._outdate(move.workload.namespace)
                return
        if deadlines:
            self._queue.add(None, after=min(deadlines) - now)

    def _forget_evictions(self) -> None:
        for uid, until in list(self._evicted.items()):
            pod = self._cache.pods.get(uid)
            if pod is None or until <= self._cache.clock():
                del self._evicted[uid]
                self._outdated.update([pod.namespace] if pod else ())

    def _step(self) -> bool:
        """Work out the moves of one namespace that needs it, and return whether there was one."""
        if not self._outdated and self._rule_changes_seen != self._rule_changes:
            self._rule_changes_seen = self._rule_changes
            self._outdated.update(self._moves, self._misplaced_pods.namespaces)
        if not self._outdated:
            return False
        namespace = self._outdated.pop()
        before = self._moves.pop(namespace, {})
        if after := self._moves_in(namespace, before):
            self._moves[namespace] = after
        if before or after:
            self.changed.send(None)
        return True

    def _moves_in(self, namespace: str, known: dict[tuple[str, Workload], Move]) -> dict[tuple[str, Workload], Move]:
        cache = self._cache
        misplaced = {
            (name, workload): pods
            for name, its_pods in members.by_class(self._misplaced_pods.in_namespaces([namespace])).items()
            if cache.classes.rollout(name).evict
            for workload, pods in members.by_workload(cache, its_pods, self._evicted).items()
            if not plan.why_it_stays(pods[0])
        }
        settling = (key for key, move in known.items() if move.evicted_at and move.replicas)
        keys = sorted(key for key in {*misplaced, *settling} if cache.classes.rollout(key[0]).evict)
        if not keys:
            return {}
        # One that has had notice of its preemption is as good as gone, and so counts against maxUnavailable.
        staying = (pod for pod in members.released_in(cache, [namespace]) if not pod.notice)
        released = members.by_workload(cache, staying, self._evicted)
        waiting = members.by_workload(cache, members.waiting_in(cache, [namespace]), ())
        moves = {key: known.get(key) or Move(*key) for key in keys}
        for key, move in moves.items():
            self._update(
                move, misplaced.get(key, []), released.get(move.workload, []), len(waiting.get(move.workload, []))
            )
        return {key: move for key, move in moves.items() if move.upcoming}

    def _update(self, move: Move, misplaced: list[Pod], released: list[Pod], waiting: int) -> None:
        if move.rule_changes != self._rule_changes:
            move.rule_changes, move.last_failure = self._rule_changes, None
        move.most_seen = max(move.most_seen, len(released) + waiting)
        if all(pod.uid in move.passed_over for pod in misplaced):
            move.passed_over.clear()
        size = move.most_seen if move.replicas is None else move.replicas
        move.is_short = len(released) < size
        move.upcoming = plan.next_to_go(
            [pod for pod in misplaced if pod.uid not in move.passed_over],
            released,
            size=size,
            max_unavailable=self._cache.classes.rollout(move.class_name).max_unavailable,
        )

    async def _try(self, move: Move) -> None:
        move.tried_at, pod = self._cache.clock(), move.upcoming
        try:
            move.replicas = await self._replicas(move.workload)
            move.last_failure = await self._evict(move, pod) if isinstance(pod, Pod) else None
        except errors.KubeError as error:
            if errors.is_throttled(error):
                await asyncio.sleep(error.retry_after)
                return
            move.last_failure = None if errors.is_stale(error) else Halt("EvictionRefused", str(error))
        if move.last_failure and isinstance(pod, Pod):
            move.passed_over.add(pod.uid)

    async def _replicas(self, workload: Workload) -> int | None:
        if workload.kind not in _SCALABLE:
            return None
        try:
            path = _SCALABLE[workload.kind].path(workload.namespace, workload.name, "scale")
            return dig(await self._client.request("GET", path), "spec", "replicas") or 0
        except errors.NotFound:  # Deleted, or a custom kind of the same name.
            return None

    async def _dry_run(self, pod: Pod) -> Halt | None:
        try:
            await evictions.dry_run(self._client, [pod])
        except evictions.Refused as error:
            return Halt("EvictionRefused", str(error))
        return None

    async def _ask(self, cluster: str, pod: Json) -> str | None:
        try:
            return await self._delegate_dry_run.refusal(cluster, pod)
        except errors.KubeError as error:
            return f"a dry run of the pod there failed: {error}"

    def _must_wait(self, pod: Pod) -> Halt | None:
        cluster = self._cache.fleet.clusters.get(pod.cluster or "")
        if cluster and cluster.is_out_of_sight:  # Its pods may be running, whatever their status says.
            return Halt(plan.UNREACHABLE, f"cluster {cluster.name} cannot be reached, so its pods stay")
        if pod.notice or pod.uid in self._scheduler.sharing().victims:
            return Halt(plan.WAITING, f"waiting for pod {pod.name} to be preempted")
        return None

    async def _evict(self, move: Move, pod: Pod) -> Halt | None:
        body = await self._client.get(PODS, pod.name, pod.namespace)
        refusal = await self._dry_run(pod)
        answers: dict[str, str | None] = {}  # Why each remote cluster that was asked would refuse, if it would.
        while True:  # Anything may change while a cluster is asked, so all is checked again after each answer.
            is_current = body["metadata"]["resourceVersion"] == pod.version
            if not (is_current and move in self.moves() and move.upcoming is pod and self._may_write()):
                return None
            if halt := self._must_wait(pod):
                return halt
            found = replacement.destination(self._scheduler, body, {name: why for name, why in answers.items() if why})
            if isinstance(found, str):
                return Halt(plan.NO_CLUSTER, f"no other cluster could take a replacement: {found}")
            if refusal:
                return refusal
            if found.cluster.name in answers or not found.cluster.target.remote:
                break
            answers[found.cluster.name] = await self._ask(found.cluster.name, found.pod)

        objection = self._misplaced_pods.of(pod).objection
        self._evicted[pod.uid] = self._cache.clock() + DOUBT_SECONDS
        self._outdate(pod.namespace)
        # Set before the request. Otherwise a status that is written before the reply would find nothing left to move,
        # and end the move.
        earlier, move.evicted_at = move.evicted_at, self._cache.clock()
        try:
            # Only as it is now: a pod that was not Ready, and so used no budget, may become Ready.
            await evictions.evict(self._client, body)
        except errors.ApiError as error:
            if error.status < 500 or error.refused:
                del self._evicted[pod.uid]
                move.evicted_at = earlier
            raise
        move.evicted_at = self._cache.clock()
        await events.record(self._client, pod, "Moved", f"evicted from cluster {pod.cluster}: {objection}")
        return None
