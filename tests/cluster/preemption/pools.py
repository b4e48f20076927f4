"""Teams that share a pool, each with an editor's rights in its namespace, and a record of what befalls their pods."""

import asyncio
import time
from collections import defaultdict

from podgate.api import names
from podgate.api.raw import dig
from podgate.core import fields
from podgate.kube import resources
from podgate.kube.client import Client
from podgate.kube.informer import Lister
from podgate.kube.resources import Resource
from podgate.sandbox import kubelet
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster import jobs, workloads
from tests.cluster.helpers import Tenant, events_of, our_gates, status_of, succeeds
from tests.unit.sharing import quota_of

PRIORITY_CLASSES = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", False)
PRIORITIES = (-10, -1, 0, 1, 2)
GPU = "example.com/gpu"
LINGERS = {kubelet.IGNORE_STOP_ANNOTATION: "true"}


def priority(value):
    return {"priorityClassName": f"priority{value}"}


def annotation(pod, key):
    return dig(pod, "metadata", "annotations", key)


def names_of(pods):
    return set(map(jobs.name, pods))


async def side_by_side(**scenarios):
    """Run all to their end, and name each that fails."""
    outcomes = await asyncio.gather(*scenarios.values(), return_exceptions=True)
    for name, outcome in zip(scenarios, outcomes, strict=True):
        if isinstance(outcome, Exception):
            outcome.add_note(f"in scenario {name!r}")
    if failures := [each for each in outcomes if isinstance(each, Exception)]:
        raise ExceptionGroup(f"{len(failures)} of {len(scenarios)} scenarios failed", failures)


class Observer:
    """Sees every version of every pod. It keeps when each was first seen released, with a notice, and evicted."""

    def __init__(self, client):
        self.seen = defaultdict(dict)
        """By what happened and the namespace, and then by the pod's name."""
        self.evict_at = defaultdict(set)
        """By namespace, each time that a notice has named."""
        self.pods = Lister(client, resources.PODS, self._note)
        self.run = self.pods.run

    def _note(self, ref):
        if pod := self.pods.get(ref.name, ref.namespace):
            happened = {
                "released": not our_gates(pod),
                "told": fields.condition_holds(pod, names.NOTICE_CONDITION),
                "evicted": fields.is_deleting(pod) and fields.condition_holds(pod, "DisruptionTarget"),
            }
            for what in filter(happened.get, happened):
                self.seen[what, ref.namespace].setdefault(ref.name, time.time())
            self.evict_at[ref.namespace] |= {annotation(pod, names.EVICT_AT_ANNOTATION)} - {None}


class Pool:
    """Each team is an attribute."""

    def __init__(self, plane, observer, name):
        self.name = name
        self.teams = {}
        self.admin = plane.client
        self._plane = plane
        self._observer = observer

    def __getattr__(self, team):
        return self.teams[team]

    async def open(self, teams, clients):
        for name in teams:
            self.teams[name] = team = Tenant(self._plane, namespace := f"{self.name}-{name}")
            metadata = builders.metadata(namespace, labels={names.ENABLED_LABEL: "true"})
            await self.admin.create(resources.NAMESPACES, {"metadata": metadata})
            binding = {
                "metadata": builders.metadata("edit", namespace),
                "roleRef": {"kind": "ClusterRole", "name": "edit"},
                "subjects": [{"kind": "ServiceAccount", "name": "default"}],
            }
            await self.admin.create(resources.ROLE_BINDINGS, binding)
            team.client = await clients.enter_async_context(Client(self.admin.as_service_account(namespace, "default")))
        for team in self.teams.values():
            await eventually(
                lambda it=team: succeeds(it.client.get(resources.SERVICE_ACCOUNTS, "default", it.namespace))
            )

    async def share(self, name, namespaces, **spec):
        """Create or change a quota over some teams, and wait until the controller has seen that."""
        namespace, spec = quota_of({"namespaces": [self.teams[each].namespace for each in namespaces], **spec})
        metadata = builders.metadata(f"{self.name}-{name}", namespace or None)
        body = {"apiVersion": names.API_VERSION, "kind": "PodQuota" if namespace else "SharedPodQuota"}
        await self.admin.apply(body | {"metadata": metadata, "spec": spec})
        await status_of(self.admin, resources.of(body), metadata["name"], namespace or None)

    async def lend(self, amount, key="requests.cpu", **preemption):
        """Cap all teams together, and guarantee all of that to the owner."""
        await asyncio.gather(
            self.share("pool", self.teams, hard={key: amount}, preemption=preemption),
            self.share("owner", ["owner"], guaranteed={key: amount}),
        )
        return self

    async def borrow(self, *pods, **fields):
        """Start pods of one CPU, in this order. So the last is the first to go."""
        for name in pods:
            await self.borrower.create(name, **{"cpu": "1"} | fields)
            await self.borrower.running(name)

    async def start(self, kind, size, **fields):
        """Start a "Deployment", a "Job" or a "gang" of the borrower's, as app `job`, and return its pods."""
        if kind == "Deployment":
            await workloads.apply(self.borrower, builders.deployment("job", replicas=size, **{"cpu": "1"} | fields))
        else:
            await jobs.create(self.borrower, size=size, gang=kind == "gang", **{"cpu": "1"} | fields)
        return await jobs.pods(self.borrower, size, jobs.runs, app="job")

    async def seen(self, what):
        """Return when each pod was first seen "released", "told" or "evicted", once the observer is up to date."""

        async def has_caught_up():
            for pod in listed:
                latest = self._observer.pods.get(jobs.name(pod), pod["metadata"]["namespace"])
                if latest is None:
                    assert not await self.admin.find(resources.PODS, jobs.name(pod), pod["metadata"]["namespace"])
                else:
                    assert int(latest["metadata"]["resourceVersion"]) >= int(pod["metadata"]["resourceVersion"])
            return True

        listed = [pod for team in self.teams.values() for pod in await team.pods()]
        await eventually(has_caught_up)
        return {pod: at for it in self.teams.values() for pod, at in self._observer.seen[what, it.namespace].items()}

    async def evicted(self, *pods):
        """Wait until just these have been evicted."""

        async def check():
            assert set(await self.seen("evicted")) == set(pods)
            return True

        await eventually(check)

    def evict_at(self):
        return {each for team in self.teams.values() for each in self._observer.evict_at[team.namespace]}

    async def disturbed_nobody(self):
        assert not await self.seen("told") and not await self.seen("evicted")


async def has_notice(team, name):
    return await team.until(name, lambda pod: fields.condition_holds(pod, names.NOTICE_CONDITION))


async def is_spared(team, name):
    """Wait until a pod's notice has been withdrawn."""
    await event(team, name, "PreemptionWithdrawn")
    pod = await team.running(name)
    assert not (fields.condition(pod, names.NOTICE_CONDITION) or annotation(pod, names.EVICT_AT_ANNOTATION))
    assert not fields.is_deleting(pod)


async def event(team, name, reason):
    async def recorded():
        return (await events_of(team, reason)).get(name)

    return await eventually(recorded)


async def stop(team, *pods):
    """Let pods that linger go."""
    for name in pods:
        await team.patch(name, {"metadata": {"annotations": dict.fromkeys(LINGERS)}})


async def run_all(scenarios, *arguments):
    await side_by_side(**{each.__name__: each(*arguments) for each in scenarios})
