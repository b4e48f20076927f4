"""Whatever fails at whichever step, no pod runs twice, none is lost and no delegate is left behind.

Each pod is offered to east, which does not bind it, is withdrawn, runs in west, and is deleted. A pilot shows which
steps that takes; then one pod goes that way for each step and fault. $PODGATE_FAULT_SEEDS is how many rounds to run.
The same goes for gangs of two, of which one member gets the fault.
"""

import asyncio
import itertools
import os
import random
from collections import Counter

import pytest

from podgate.api import names
from podgate.core import fields
from podgate.kube import resources, tasks
from podgate.sandbox.instance import Instance
from podgate.sandbox.proxy import Proxy
from podgate.sandbox.waiting import eventually
from tests.cluster.helpers import condition, status_of
from tests.cluster.remote.observer import Observer, source_of
from tests.cluster.remote.saboteur import Fault, Saboteur, faults_for
from tests.cluster.remote.targets import binding_of, kubeconfig, token_of, wanting

PILOT = "pod-0-x"
REGION = "topology.kubernetes.io/region"
PATIENCE_SECONDS = 90


@pytest.fixture
async def home_proxy(plane):
    async with Proxy(plane) as proxy:
        yield proxy


@pytest.fixture
async def victim(plane, podgate, home_proxy, namespace):
    """Takes the place of the session's podgate, and reaches its own cluster through a proxy as well."""
    binding = {
        "metadata": {"name": namespace},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}],
    }
    await plane.client.create(resources.CLUSTER_ROLE_BINDINGS, binding)
    path = plane.directory / "proxied.kubeconfig"
    path.write_text(kubeconfig(plane, home_proxy.url, await token_of(plane, namespace, "default")))
    await podgate.stop()
    try:
        async with Instance(path, plane.directory) as instance:
            yield instance
    finally:
        await plane.client.delete(resources.CLUSTER_ROLE_BINDINGS, namespace)
        await podgate.start()


class Round:
    def __init__(self, seed, tenant, victim, home_proxy, east, west):
        self.random = random.Random(seed)
        self.tenant, self.victim, self.targets = tenant, victim, (east, west)
        self.observer = Observer(tenant.namespace, tenant.client, self.targets)
        proxies = {"home": home_proxy, "east": east.proxy, "west": west.proxy}
        self.saboteur = Saboteur(self.random, proxies, self._bind_in_east)
        self.faults = {}
        self._deleted = set()

    async def create(self, pods, first="east"):
        for pod in pods:
            await self.tenant.create(pod, nodeSelector={REGION: "west"}, **wanting(first=first))

    async def delete(self, pods):
        self._deleted.update(pods)
        for pod in pods:
            await self.tenant.client.delete(resources.PODS, pod, self.tenant.namespace)

    def has_arrived(self, pod):
        """Whether it is Ready, or gone if it was deleted."""
        source = self.observer.sources.get(pod)
        if pod in self._deleted:
            return source is None
        return source and condition(source["status"], "Ready").get("status") == "True"

    async def tend(self):
        """Do what the pods' owner would."""

    async def rehearse(self, act):
        """Return pairs of a fault and a step that the pilot takes after `act`."""
        self.saboteur.plan({})
        await act([PILOT])
        await self.until([PILOT])
        if PILOT not in self._deleted:
            await binding_of(self.tenant, PILOT, "Bound", "west")
        return faults_for(self.saboteur.steps[PILOT], self.random)

    async def until(self, pods, *, stopped_by=()):
        """Wait until the pods have arrived, but for those that one of these faults has stopped."""

        def is_stopped(pod):
            return pod in self.saboteur.struck and self.faults[pod][1] in stopped_by

        async def check():
            self.check_that_none_ran_twice()
            await self.tend()
            behind = [pod for pod in pods if not (self.has_arrived(pod) or is_stopped(pod))]
            assert not behind, [(pod, self.faults.get(pod), self.saboteur.steps[pod][-3:]) for pod in behind[:5]]
            return True

        await eventually(check, PATIENCE_SECONDS)

    async def cut_the_links(self):
        for target in self.targets:
            target.proxy.cut()
        await self._links_are(Connected="False")
        self.saboteur.end(Fault.CUT)
        for target in self.targets:
            target.proxy.restore()
            target.proxy.delay = self.random.uniform(0, 0.03)
        await self._links_are(Connected="True")

    async def kill(self):
        await self.victim.kill()
        self.saboteur.end(Fault.KILL)
        await self.victim.start()

    async def only_delegates_of(self, pods):
        async def check():
            found = Counter([source_of(pod) for target in self.targets for pod in await target.delegates()])
            wrong = (found - Counter(pods)) + (Counter(pods) - found)
            assert not {pod: (found[pod], self.faults.get(pod)) for pod in wrong}
            return True

        await eventually(check, PATIENCE_SECONDS)

    def check_that_none_ran_twice(self):
        for pod, runs in self.observer.runs.items():
            if len(runs) > 1:
                pytest.fail(f"{pod} ran on {list(runs.values())} after {self.faults.get(pod)}")

    async def _links_are(self, **expected):
        for target in self.targets:
            await status_of(self.tenant.client, resources.TARGET_CLUSTERS, target.name, **expected)

    async def _bind_in_east(self, pod):
        east = self.targets[0]
        for delegate in await east.delegates(self.observer.sources[pod]):
            await east.bind(delegate)


class GangRound(Round):
    """Each pod has a mate. The round plays their owner, which replaces a member that podgate deletes."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.members = {}
        self._numbers = itertools.count()

    async def create(self, pods, first="east"):
        for pod in pods:
            self.members[pod] = []
            for name in (pod, self._new_name(pod)):
                await self._add(pod, name)

    def has_arrived(self, pod):
        members = [self.observer.sources.get(name) for name in self.members[pod]]
        nodes = {each["spec"].get("nodeName") for each in members if each and not fields.is_deleting(each)}
        return all(map(super().has_arrived, self.members[pod])) and len(nodes) == 1

    async def tend(self):
        for pod, members in self.members.items():
            for name in (self.observer.runs.keys() - self.observer.sources.keys()).intersection(members):
                members.remove(name)
                await self._add(pod, self._new_name(pod))

    def _new_name(self, pod):
        return f"mate-{next(self._numbers)}-of-{_number(pod)}"

    async def _add(self, pod, name):
        wish = wanting(first="east", annotations={names.GROUP_SIZE_ANNOTATION: "2"})
        await self.tenant.create(name, labels={names.GROUP_LABEL: _number(pod)}, nodeSelector={REGION: "west"}, **wish)
        self.members[pod].append(name)


def _number(pod):
    """A write that has a pod's name counts as its step, so its group and its mate have only this."""
    return pod.split("-")[1]


@pytest.fixture
def kind():
    return Round


@pytest.fixture(params=range(int(os.environ.get("PODGATE_FAULT_SEEDS", "1"))))
async def round(request, kind, victim, home_proxy, tenant, join, east, west):
    targets = await asyncio.gather(
        join(east, labels={"name": "east"}, proxied=True, serverless=True, schedulingTimeoutSeconds=2),
        join(west, labels={"name": "west"}, proxied=True),
    )
    round = kind(request.param, tenant, victim, home_proxy, *targets)
    async with tasks.background(*(informer.run() for informer in round.observer.informers)):
        for informer in round.observer.informers:
            await informer.synced.wait()
        yield round


async def test_no_pod_runs_twice_none_is_lost_and_no_orphan_stays(round, tenant):
    numbered = (f"pod-{number}-x" for number in itertools.count(1))
    coming = {next(numbered): pair for pair in await round.rehearse(round.create)}
    going = {next(numbered): pair for pair in await round.rehearse(round.delete)}
    assert {("east", "DELETE"), ("west", "POST")} <= {step[:2] for step, _ in coming.values()}
    await round.create(going, first="west")
    await round.until(going)

    # Each fault must be got over before the next can help.
    round.faults = pods = coming | going
    round.saboteur.plan(pods)
    await asyncio.gather(round.create(coming), round.delete(going))
    await round.until(pods, stopped_by=(Fault.CUT, Fault.KILL))
    await round.cut_the_links()
    await round.until(pods, stopped_by=(Fault.KILL,))
    await round.kill()
    await round.until(pods)
    assert len(round.saboteur.struck) > len(pods) / 2  # The pilot may have taken a step twice, after a conflict.

    await round.only_delegates_of(list(coming))
    for pod in coming:
        [(uid, node)] = round.observer.runs[pod].items()
        cluster = node.partition("-")[0]
        assert round.observer.sources[pod]["spec"]["nodeName"] == names.virtual_node(cluster)
        assert (await binding_of(tenant, pod, "Bound", cluster))["status"]["delegate"]["uid"] == uid

    await round.delete(coming)
    await round.until(pods)
    await round.saboteur.land_everything()
    await round.only_delegates_of([])
    round.check_that_none_ran_twice()


@pytest.mark.parametrize("kind", [GangRound])
async def test_a_gang_ends_up_whole_in_one_cluster_and_no_member_runs_twice(round):
    pairs = await round.rehearse(round.create)
    others = {step: fault for step, fault in pairs if fault not in (Fault.KILL, Fault.OVERTAKEN)}  # One for each step.
    pairs = [pair for pair in pairs if pair[1] in (Fault.KILL, Fault.OVERTAKEN)] + list(others.items())
    round.faults = gangs = {f"pod-{number}-x": pair for number, pair in enumerate(pairs, 1)}
    round.saboteur.plan(gangs)
    await round.create(gangs)
    await round.until(gangs, stopped_by=(Fault.CUT, Fault.KILL))
    await round.cut_the_links()
    await round.until(gangs, stopped_by=(Fault.KILL,))
    await round.kill()
    await round.until(gangs)
    assert len(round.saboteur.struck) > len(gangs) / 2
    assert any(pod not in members for pod, members in round.members.items()), "no bound member was withdrawn"

    await round.saboteur.land_everything()
    await round.only_delegates_of(everyone := [name for members in round.members.values() for name in members])
    await round.delete(everyone)
    await round.only_delegates_of([])
    round.check_that_none_ran_twice()
