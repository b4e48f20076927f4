"""docs/devices.md, with the real ResourceClaim controller and scheduler, and ResourceSlices that stand for a driver.

The tests share a control plane of their own, which has the feature gate DRAExtendedResource. Scenarios that need only a
namespace run side by side.
"""

import asyncio
import contextlib
import json
import sys
import time

import pytest

from podgate.api import names
from podgate.controller.cache.cache import Cache
from podgate.controller.manager.informers import Informers
from podgate.controller.pricing.device_informers import RESOURCE_CLAIMS
from podgate.kube import resources, tasks
from podgate.kube.resources import Resource
from podgate.sandbox import kubelet, processes
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.instance import Instance, is_ready
from podgate.sandbox.nodes import SimulatedNodes
from podgate.sandbox.waiting import eventually
from tests import builders
from tests import device_builders as dra
from tests.cluster.helpers import Tenant, cli, condition, message, our_gates, status_of
from tests.device_builders import exactly, first_available, from_template, named, requesting, way
from tests.guides import Guide

pytestmark = pytest.mark.kubernetes("1.34")

guide = Guide("devices.md")
GPUS, BY_NAME, BY_CLASS = dra.key(), "requests.example.com/gpu", f"requests.{dra.implicit()}"


def test_every_example_is_run():
    guide.assert_all_used(__file__)


async def create(client, *bodies):
    for body in bodies:
        plural = body["kind"].lower() + ("es" if body["kind"].endswith("s") else "s")
        await client.create(Resource(body["apiVersion"], body["kind"], plural, "namespace" in body["metadata"]), body)


@pytest.fixture(scope="module")
async def own(kubernetes_minor):
    if kubernetes_minor < 34:
        pytest.skip("needs Kubernetes 1.34")
    async with ControlPlane(feature_gates=["DRAExtendedResource"]) as plane, SimulatedNodes(plane.client) as nodes:
        await nodes.add("node")
        await create(plane.client, *guide.read("class"), dra.resource_slice("gpu.example.com", "node", 64))
        yield plane


@pytest.fixture(scope="module")
async def controller(own):
    async with Instance(own.kubeconfig, own.directory) as instance:
        yield instance


async def new_team(plane, name, **labels):
    metadata = builders.metadata(name, labels={names.ENABLED_LABEL: "true", **labels})
    await plane.client.create(resources.NAMESPACES, {"metadata": metadata})
    await eventually(lambda: plane.client.find(resources.SERVICE_ACCOUNTS, "default", name))
    return Tenant(plane, name)


async def claim(team, name, *requests):
    await create(team.client, dra.claim(name, *requests, namespace=team.namespace))


async def template(team, name, *requests):
    await create(team.client, dra.template(name, *requests, namespace=team.namespace))


async def finish(team, name):
    await team.patch(name, {"metadata": {"annotations": {kubelet.EXIT_CODE_ANNOTATION: "0"}}})


async def allocated(team):
    claims = await team.client.items(RESOURCE_CLAIMS, team.namespace)
    return sum(len(each["status"]["allocation"]["devices"]["results"]) for each in claims if each["status"])


async def until_running(team, count, waiting):
    """Wait until so many pods run and so many others say that they wait. Return the names of both."""

    async def check():
        pods = await team.pods()
        running = [pod["metadata"]["name"] for pod in pods if pod["status"]["phase"] == "Running"]
        gated = [pod["metadata"]["name"] for pod in pods if our_gates(pod) and " needed " in message(pod)]
        assert (len(running), len(gated)) == (count, waiting), [message(pod) for pod in pods]
        return running, gated

    return await eventually(check)


async def a_job_takes_turns(team):
    await guide.apply("cap", team)
    await team.quota_shows("gpus")
    await guide.apply("job", team)
    running, (third,) = await until_running(team, 2, 1)
    guide.assert_says(await team.waits(third, "WaitingForQuota"))
    await team.quota_shows("gpus", used={GPUS: "2"}, waitingPods=1)
    assert await team.client.items(resources.RESOURCE_QUOTAS, team.namespace) == []
    would = await team.cli("why", "-f", "-", stdin=json.dumps(guide.read("job", team.namespace)[0]))
    assert f"{GPUS} needed 1, free 0 of 2" in would.stdout
    assert all(f"{name} (1)" in would.stdout for name in running)
    await finish(team, running[0])
    await team.running(third)


async def two_waiters_with_templates_do_not_block_each_other(team):
    await team.quota(hard={"requests.cpu": 0, GPUS: 1})
    await template(team, "t")
    await team.create("older", cpu="1", **from_template("late"))
    await team.create("younger", cpu="1", **from_template("t"))
    await team.waits("older", "WaitingForQuota", "ResourceClaimTemplate late")
    await team.waits("younger", "ExceedsQuota")
    await team.quota(hard={"requests.cpu": 1, GPUS: 1})
    await team.running("younger")
    await template(team, "late")
    await finish(team, "younger")
    await team.running("older")


async def a_group_shares_a_claim(team):
    await team.quota("gpus", hard={GPUS: 2})
    group = {"labels": {names.GROUP_LABEL: "g"}, "annotations": {names.GROUP_SIZE_ANNOTATION: "2"}}
    await team.burst(2, **group, **named("shared"))
    guide.assert_says(await team.waits("p0", "WaitingForQuota", "does not exist"))
    await claim(team, "shared", first_available(way(2), way(1)))
    await team.create("rider", **named("shared"))
    await until_running(team, 3, 0)
    await claim(team, "all", exactly("All"))
    await team.create("greedy", **named("all"))
    await team.waits("greedy", "ExceedsQuota", "needed 32")
    await team.quota_shows("gpus", used={GPUS: "2"})
    assert await allocated(team) == 2


async def three_ways_to_ask_take_turns(team):
    await team.quota(hard={BY_NAME: 1})
    await team.quota("others", hard={GPUS: 9, BY_CLASS: 9})
    await claim(team, "mine")
    await team.create("name", **requesting("example.com/gpu"))
    await team.create("class", **requesting(dra.implicit()))
    await team.create("claim", **named("mine"))
    for waiting in (2, 1, 0):
        (running,), _ = await until_running(team, 1, waiting)
        await team.quota_shows(used={BY_NAME: "1"}, waitingPods=waiting)
        await team.quota_shows("others", used={GPUS: "1", BY_CLASS: "1"})
        await team.delete(running)


async def the_schedulers_own_claim_is_charged_once_and_in_full(team):
    await team.quota(hard={GPUS: 9, BY_NAME: 9})
    asking = requesting("example.com/gpu", 2)
    await team.create(**asking, initContainers=[asking["containers"][0] | {"name": "init"}])
    await team.running("p")
    count = await allocated(team)
    assert count >= 2
    await team.quota_shows(used={GPUS: str(count), BY_NAME: str(count)})


async def namespaces_share_a_cap(team):
    other = await new_team(team.plane, "sharer", sharing="yes")
    await team.client.patch(resources.NAMESPACES, team.namespace, {"metadata": {"labels": {"sharing": "yes"}}})
    spec = {"namespaceSelector": {"matchLabels": {"sharing": "yes"}}, "hard": {GPUS: 3}}
    await team.client.create(resources.SHARED_POD_QUOTAS, {"metadata": {"name": "org"}, "spec": spec})
    await status_of(team.client, resources.SHARED_POD_QUOTAS, "org", namespaceCount=2)
    for each in (team, other):
        await claim(each, "mine", exactly(2))
        await each.create(**named("mine"))
        await team.running("p")
    await other.waits("p", "WaitingForQuota", f"SharedPodQuota org: {GPUS} needed 2, free 1 of 3")
    await team.delete("p")
    await other.running("p")


async def a_claim_that_is_made_again_must_fit(team):
    await team.quota("gpus", hard={GPUS: 2})
    await claim(team, "mine")
    await team.create(nodeSelector={"opened": "yes"}, **named("mine"))
    await team.released("p")
    await team.client.delete(RESOURCE_CLAIMS, "mine", team.namespace)
    await claim(team, "mine", exactly(3))
    await team.client.patch(resources.NODES, "node", {"metadata": {"labels": {"opened": "yes"}}})
    refused = message(await team.until("p", lambda pod: "released with" in message(pod)))
    guide.assert_says(refused.partition("denied the request: ")[2])
    assert await allocated(team) == 0
    await team.quota("gpus", hard={GPUS: 3})
    await team.running("p")
    await team.quota_shows("gpus", used={GPUS: "3"})


async def a_resource_quota_on_devices_is_reported_and_an_owned_one_loses_the_key(team):
    await team.quota(hard={"requests.cpu": 1, GPUS: 1, "secrets": 5})
    await team.quota_shows(Ready="True")
    as_released = {"spec": {"hard": {GPUS: "1"}}}
    await team.client.patch(resources.RESOURCE_QUOTAS, "quota.podgate", as_released, team.namespace)

    async def has_lost_it():
        owned = await team.client.get(resources.RESOURCE_QUOTAS, "quota.podgate", team.namespace)
        return owned["spec"]["hard"] == {"secrets": "5"}

    await eventually(has_lost_it)
    await team.quota_shows(NativeOverlap="False")
    theirs = {"metadata": builders.metadata("theirs", team.namespace), "spec": {"hard": {dra.key("nic"): "1"}}}
    await team.client.create(resources.RESOURCE_QUOTAS, theirs)

    async def about_theirs():
        said = condition(await team.quota_shows(NativeOverlap="True"), "NativeOverlap")["message"]
        return "/theirs" in said and said

    advice = await eventually(about_theirs)
    assert "can deadlock" in advice and f"cap {dra.key('nic')} in a PodQuota" in advice
    assert advice.partition("; ")[0] in (await cli(team.plane.kubeconfig, "doctor", check=False)).stdout


async def a_misspelt_key_gets_a_warning(team):
    async def warnings(*keys):
        quota = builders.pod_quota(namespace=team.namespace, hard=dict.fromkeys(keys, 1), podSelector={})
        return (await team.plane.kubectl("apply", "--dry-run=server", "-f-", stdin=json.dumps(quota))).stderr

    assert await warnings(GPUS, BY_NAME, BY_CLASS) == ""
    wrong = f"requests.{GPUS}", GPUS.removesuffix("s")
    said = await warnings(*wrong)
    assert all(key in said for key in wrong) and "write CLASS.deviceclass.resource.k8s.io/devices" in said


SCENARIOS = (
    a_job_takes_turns,
    two_waiters_with_templates_do_not_block_each_other,
    a_group_shares_a_claim,
    three_ways_to_ask_take_turns,
    the_schedulers_own_claim_is_charged_once_and_in_full,
    namespaces_share_a_cap,
    a_claim_that_is_made_again_must_fit,
    a_resource_quota_on_devices_is_reported_and_an_owned_one_loses_the_key,
    a_misspelt_key_gets_a_warning,
)


@pytest.fixture(scope="module")
async def outcomes(own, controller):
    async def run(number, scenario):
        await scenario(await new_team(own, f"team-{number}"))

    results = await asyncio.gather(*(run(*each) for each in enumerate(SCENARIOS)), return_exceptions=True)
    return dict(zip(SCENARIOS, results, strict=True))


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_that(outcomes, scenario):
    if outcomes[scenario]:
        raise outcomes[scenario]


async def test_a_new_leader_trusts_no_claim_until_it_has_listed_them_again(own, controller):
    cache = Cache(time.time)
    informers, store = Informers(own.client, cache), cache.devices.store

    async def is_read():
        return informers.synced and store.classes and not store.problem

    async with tasks.background(informers.run()):
        await eventually(is_read)
        await claim(Tenant(own, "default"), "recent")
        await informers.catch_up()
        assert informers.synced and "yet to read" in store.problem
        await eventually(is_read)
        assert ("default", "recent") in store.claims


async def test_while_podgate_is_down_only_a_claim_under_a_cap_waits_for_it(own, controller, outcomes):
    await own.client.delete(resources.SHARED_POD_QUOTAS, "org")
    free, capped = await new_team(own, "free"), await new_team(own, "capped")
    await capped.quota(hard={GPUS: 1})
    for team in (free, capped):
        await claim(team, "mine")
        await team.create(nodeSelector={"late": "yes"}, **named("mine"))
        await team.released("p")

    async def is_narrowed():
        webhook = (await own.client.get(resources.VALIDATING_WEBHOOKS, "podgate"))["webhooks"][1]
        return "capped" in webhook["namespaceSelector"]["matchExpressions"][-1]["values"]

    await eventually(is_narrowed)
    await controller.stop()
    await own.client.patch(resources.NODES, "node", {"metadata": {"labels": {"late": "yes"}}})
    await free.running("p")
    await capped.until("p", lambda pod: "devices.podgate.dev" in message(pod))
    await controller.start()
    await capped.running("p")


async def test_a_restart_without_the_rights_holds_only_pods_that_ask_for_capped_devices(own, controller):
    team = await new_team(own, "restarted")
    await team.quota(hard={GPUS: 2})
    for name in ("before", "after", "last"):
        await claim(team, name)
    await team.create("before", **named("before"))
    await team.running("before")

    async def set_rules(rules):
        await own.client.patch(resources.CLUSTER_ROLES, "podgate", {"rules": rules})

    await controller.stop()
    rules = (await own.client.get(resources.CLUSTER_ROLES, "podgate"))["rules"]
    await set_rules([rule for rule in rules if rule["apiGroups"] != ["resource.k8s.io"]])
    async with without_installing(own, controller.port):
        await team.create("after", **named("after"))
        await team.create("plain")
        await team.running("plain")
        await team.waits("after", "WaitingForQuota", "may not list and watch resourceclaims", "apply the manifests")
        status = await team.quota_shows(Ready="False", used={GPUS: "1"})
        assert condition(status, "Ready")["reason"] == "DevicesUnreadable"

        await set_rules(rules)
        await team.create("last", **named("last"))
        await team.running("after")
        await team.waits("last", "WaitingForQuota", "needed 1, free 0 of 2")


@contextlib.asynccontextmanager
async def without_installing(plane, port):
    """`--install` would put the rights back."""
    command = [sys.executable, "-m", "podgate", "run", "--port", str(port)]
    server = processes.Server("podgate", command, plane.directory / "plain.log", {"KUBECONFIG": str(plane.kubeconfig)})
    try:
        await server.wait_until(lambda: is_ready(port))
        yield
    finally:
        server.kill()
