"""Steady churn: users who each start some pods, wait until they run, end them and start again.

They ask for more than the quotas allow, so that there is always a pod that a mistake would release.
"""

import asyncio
import contextlib
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from random import Random

from podgate.api import names
from podgate.api.raw import Json
from podgate.kube import errors, resources, tasks
from podgate.kube.resources import PODS
from podgate.sandbox.kubelet import EXIT_CODE_ANNOTATION
from podgate.sandbox.waiting import eventually
from tests.chaos.books import GANG_ANNOTATION, Books, Cap, has_ended, source_uid
from tests.chaos.observer import Observer
from tests.chaos.rig import PATIENCE_SECONDS, POOLS, REMOTE, Rig

LABEL = "chaos.podgate.dev/churn"
NAMESPACES = ("team-a", "team-b", "team-c")
SHARED = Cap("shared", NAMESPACES, pods=10, cpus=15)
CAPS = (*(Cap(name, (name,), pods=4, cpus=7) for name in NAMESPACES), SHARED)

_USERS_PER_NAMESPACE = 6
_AT_A_TIME = 16
_PLACES = (None, None, POOLS, (REMOTE,), (REMOTE,), (REMOTE, *POOLS))


class Workload:
    def __init__(self, rig: Rig, books: Books, observer: Observer) -> None:
        self.made: Counter[str] = Counter()
        self.stopping = False
        """Once set, users see their present pods through and start no more."""
        self._rig = rig
        self._client = rig.home.client
        self._books = books
        self._observer = observer

    async def prepare(self, bystanders: int) -> None:
        """Make the namespaces and quotas, and pods that take no part but make the cluster a large one."""
        for name in NAMESPACES:
            await self._rig.add_namespace(name)
        for cap in CAPS:
            spec: Json = {"hard": {"pods": str(cap.pods), "requests.cpu": str(cap.cpus)}}
            if cap is SHARED:
                spec["namespaceSelector"] = among(NAMESPACES)
            kind, namespace = _place_of(cap)
            await self._client.create(kind, {"metadata": {"name": cap.name, "namespace": namespace}, "spec": spec})
        metadata, spec = {"generateName": "bystander-", "namespace": "default"}, _spec(1) | {"schedulerName": "none"}
        create = partial(self._client.create, PODS, {"metadata": metadata, "spec": spec})
        for made in range(0, bystanders, _AT_A_TIME):
            await tasks.together(*(insist(create) for _ in range(min(_AT_A_TIME, bystanders - made))))
        await eventually(self.uses_nothing, PATIENCE_SECONDS)

    async def run(self, seed: int) -> None:
        users = [(namespace, f"{namespace}-{n}") for namespace in NAMESPACES for n in range(_USERS_PER_NAMESPACE)]
        await tasks.together(*(self._use(namespace, user, Random(f"{seed}/{user}")) for namespace, user in users))

    async def uses_nothing(self) -> bool:
        for cap in CAPS:
            kind, namespace = _place_of(cap)
            status = (await self._client.get(kind, cap.name, namespace)).get("status", {})
            is_idle = status.get("used") == {"pods": "0", "requests.cpu": "0"} and not status.get("waitingPods")
            assert is_idle, f"quota {cap.name} uses {status.get('used')}, with {status.get('waitingPods')} waiting"
        return True

    async def _use(self, namespace: str, user: str, random: Random) -> None:
        turn = 0
        while not self.stopping:
            turn += 1
            await self._take_turn(namespace, f"{user}-{turn}", random)

    async def _take_turn(self, namespace: str, job: str, random: Random) -> None:
        places, cpus = random.choice(_PLACES), random.choice([1, 2])
        size = random.choice([1, 1, 1, 2, 3])
        is_impatient, finishes, seconds = random.random() < 0.1, random.random() < 0.3, random.uniform(0.5, 2.5)
        members, pods = [f"{job}-{number}" for number in range(size)], self._books.pods
        for name in members:
            await insist(partial(self._client.create, PODS, new_pod(namespace, name, job, size, places, cpus)))
        self.made.update(all=size, grouped=size * (size > 1), placed=size * bool(places))

        def is_broken() -> bool:
            """A member that was bound when its group was withdrawn is deleted, and no owner replaces it here."""
            return not self._books.withdrawn.isdisjoint(members)

        await until(lambda: is_broken() or all(name in pods for name in members))
        if not is_impatient:
            await until(lambda: is_broken() or all(pods[name]["status"]["phase"] != "Pending" for name in members))
            self.made["failed"] += 0 if is_broken() else sum(has_ended(pods[name]) for name in members)
        await asyncio.sleep(seconds)
        for name in members:
            await self._observer.watching.wait()
            if finishes and not (is_impatient or is_broken()):
                await insist(partial(self._finish, namespace, name))
                await until(partial(lambda name: has_ended(pods[name]), name))
            await insist(partial(self._client.delete, PODS, name, namespace))
        await until(lambda: not any(name in pods for name in members))

    async def _finish(self, namespace: str, name: str) -> None:
        client, uid = self._client, self._books.pods[name]["metadata"]["uid"]
        for delegate in self._books.delegates.values():
            if source_uid(delegate) == uid and delegate["spec"].get("nodeName"):
                client, name = self._rig.remote.client, delegate["metadata"]["name"]
        with contextlib.suppress(errors.NotFound):
            await client.patch(PODS, name, {"metadata": {"annotations": {EXIT_CODE_ANNOTATION: "0"}}}, namespace)


def among(namespaces: Sequence[str]) -> Json:
    return {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}]}


def _place_of(cap: Cap) -> tuple[resources.Resource, str | None]:
    return (resources.SHARED_POD_QUOTAS, None) if cap is SHARED else (resources.POD_QUOTAS, cap.name)


def new_pod(namespace: str, name: str, job: str, size: int, places: tuple[str, ...] | None, cpus: int) -> Json:
    labels, annotations = {LABEL: "true"}, {}
    if size > 1:
        labels[names.GROUP_LABEL], annotations[names.GROUP_SIZE_ANNOTATION] = job, str(size)
        annotations[GANG_ANNOTATION] = f"{job} {size}"
    if places:
        terms = [{"matchExpressions": [{"key": "name", "operator": "In", "values": places}]}]
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
        annotations[names.CONSTRAINTS_ANNOTATION] = json.dumps({"affinity": affinity})
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {"metadata": metadata, "spec": _spec(cpus)}


def _spec(cpus: int) -> Json:
    container = {"name": "main", "image": "registry.k8s.io/pause:3.10", "resources": {"requests": {"cpu": str(cpus)}}}
    return {"containers": [container], "restartPolicy": "Never", "automountServiceAccountToken": False}


async def insist(write: Callable[[], Awaitable[object]]) -> None:
    while True:
        try:
            await write()
        except errors.Conflict:  # An earlier try did land.
            return
        except errors.KubeError:
            await asyncio.sleep(0.5)
        else:
            return


async def until(holds: Callable[[], bool]) -> None:
    while not holds():  # noqa: ASYNC110
        await asyncio.sleep(0.1)
