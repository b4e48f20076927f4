"""The real scheduler, release loop and evictor around a store that the test runs step by step.

The store stands for what preemption relies on: guarded patches, the Eviction API with its budgets, and a watch that
lags. Time moves only when the test says so.
"""

import asyncio
import copy
import itertools
from collections import deque
from dataclasses import dataclass

from podgate.api import names
from podgate.controller.release.loop import ReleaseLoop
from podgate.controller.release.preemption.evictor import PreemptionEvictor
from podgate.core import times
from podgate.kube import errors, tasks
from tests.unit.sharing import SharingWorld


@dataclass(eq=False)
class Write:
    name: str
    body: dict
    """A patch, or an eviction's options."""
    is_eviction: bool
    dry_run: bool
    reply: asyncio.Future


class Store:
    """Pods by name, which is also their UID. It is the controller's client too."""

    def __init__(self):
        self.pods, self.in_flight, self.watch, self.events = {}, [], deque(), []
        self.least_available = {}
        """For each namespace with a budget. It covers the pods with a label budget=pdb."""
        self.on_request = lambda write: None
        self._versions = itertools.count(1)

    def write(self, pod):
        pod["metadata"]["resourceVersion"] = str(next(self._versions))
        self.pods[pod["metadata"]["uid"]] = pod
        self.watch.append((pod["metadata"]["uid"], pod, self.budgets()))

    def delete(self, name):
        del self.pods[name]
        self.watch.append((name, None, self.budgets()))

    def budgets(self):
        healthy = [pod["metadata"]["namespace"] for pod in self.pods.values() if is_running(pod) and has_budget(pod)]
        return {name: max(healthy.count(name) - least, 0) for name, least in self.least_available.items()}

    async def patch(self, resource, name, patch, namespace, *, dry_run=False, **_):
        return await self._send(name, patch, False, dry_run)

    async def request(self, method, path, body, **_):
        return await self._send(
            body["metadata"]["name"], body["deleteOptions"], True, "dryRun" in body["deleteOptions"]
        )

    async def find(self, resource, name, namespace):
        return self.pods.get(name)

    async def items(self, resource, namespace):
        budget = {"metadata": {"name": "pdb"}, "spec": {"selector": {"matchLabels": {"budget": "pdb"}}}}
        allowed = self.budgets().get(namespace)
        return [] if allowed is None else [budget | {"status": {"disruptionsAllowed": allowed}}]

    async def create(self, resource, event):
        self.events.append((event["involvedObject"]["name"], event["reason"]))

    async def _send(self, name, body, is_eviction, dry_run):
        write = Write(name, copy.deepcopy(body), is_eviction, dry_run, asyncio.get_running_loop().create_future())
        self.in_flight.append(write)
        self.on_request(write)
        return await write.reply

    def land(self, write):
        """Apply a write and answer it, unless it has been answered. Return the pod as it was, if that changed it."""
        before = self.pods.get(write.name)
        if error := self._objection(write, before):
            self.answer(write, error)
            return None
        pod = copy.deepcopy(before)
        (_evict if write.is_eviction else _patch)(pod, write.body)
        if not write.dry_run and pod != before:
            self.write(pod)
        self.answer(write, None, pod)
        return before if self.pods[write.name] is not before else None

    def answer(self, write, error, pod=None):
        if not write.reply.done():
            write.reply.set_exception(error) if error else write.reply.set_result(pod)

    def _objection(self, write, pod):
        if pod is None:
            return errors.from_body(404, {"reason": "NotFound", "details": {"name": write.name}}, "")
        version = write.body["preconditions" if write.is_eviction else "metadata"].get("resourceVersion")
        if version not in (None, pod["metadata"]["resourceVersion"]):
            return errors.from_body(409, {"reason": "Conflict"}, "")
        is_counted = write.is_eviction and is_running(pod) and has_budget(pod)
        if is_counted and self.budgets().get(pod["metadata"]["namespace"]) == 0:
            details = {"causes": [{"reason": "DisruptionBudget", "message": "the budget allows none"}]}
            return errors.from_body(429, {"reason": "TooManyRequests", "details": details}, "")
        return None


def _evict(pod, _):
    deleting = {"deletionTimestamp": times.show(asyncio.get_running_loop().now), "deletionGracePeriodSeconds": 10**6}
    pod["metadata"] = deleting | pod["metadata"]


def _patch(pod, patch):
    for section in ("labels", "annotations"):
        merged = pod["metadata"].get(section, {}) | patch["metadata"].get(section, {})
        pod["metadata"][section] = {key: value for key, value in merged.items() if value is not None}
    if "spec" in patch:
        pod["spec"]["schedulingGates"], pod["status"]["phase"] = [], "Running"
        pod["status"]["conditions"] = [{"type": "Ready", "status": "True"}]
    for change in patch.get("status", {}).get("conditions", ()):
        others = [each for each in pod["status"]["conditions"] if each["type"] != change["type"]]
        pod["status"]["conditions"] = others + ([] if "$patch" in change else [change])


class Leader:
    """A controller that has just started. It knows what is stored, and nothing else."""

    def __init__(self, store, quotas, **settings):
        loop = asyncio.get_running_loop()

        def clock():
            loop.now += 0.00001  # No two pods are released at the same moment.
            return loop.now

        self.world, self.seen = SharingWorld(clock=clock, leads=False, **settings), {}
        self.cache, self.budgets, self._store = self.world.cache, {}, store
        for quota in quotas:
            self.world.share(**copy.deepcopy(quota))
        store.watch = deque((name, pod, store.budgets()) for name, pod in store.pods.items())
        self.see()
        self.scheduler = self.world.lead()
        self.plans = self.scheduler.preemptions.plans
        self.task = asyncio.create_task(self._lead())

    async def _lead(self):
        loop = ReleaseLoop(self._store, self.scheduler, asyncio.Event(), lambda: True)
        await tasks.together(loop.run(), PreemptionEvictor(self._store, self.scheduler, lambda: True).run())

    def see(self, events=None):
        for _ in range(min(len(self._store.watch), events or len(self._store.watch))):
            name, pod, self.budgets = self._store.watch.popleft()
            self.seen.pop(name, None)
            self.seen |= {name: pod} if pod else {}
            self.cache.set_pod(name, copy.deepcopy(pod))
            for namespace, allowed in self.budgets.items():
                self.world.budget("pdb", namespace, allowed)

    async def crash(self):
        assert not self.task.done(), self.task.exception()
        await tasks.cancel(self.task)


def is_gated(pod):
    return bool(pod["spec"]["schedulingGates"])


def is_terminating(pod):
    return "deletionTimestamp" in pod["metadata"]


def is_running(pod):
    return not (is_gated(pod) or is_terminating(pod))


def has_budget(pod):
    return pod["metadata"]["labels"].get("budget") == "pdb"


def note(pod, key):
    return pod["metadata"].get("annotations", {}).get(key)


def group_of(pod):
    return pod["metadata"]["labels"].get(names.GROUP_LABEL)
