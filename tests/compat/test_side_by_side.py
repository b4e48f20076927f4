"""A rolling upgrade, and the way back: today's manifests, with replicas of a release and of today's code at once.

The tests are the steps of one upgrade, and run in their order.
"""

import json
import re
from types import SimpleNamespace

import aiohttp
import pytest

from podgate.api import names
from podgate.kube import errors, resources
from podgate.kube.client import Patch
from podgate.sandbox import processes
from podgate.sandbox.processes import LOOPBACK
from podgate.sandbox.waiting import eventually
from tests.cluster.helpers import minor_version, our_gates, status_of, until_gated_for_certain
from tests.compat import scenes
from tests.compat.installation import TODAY, Installation, Version, assert_record_is_guarded, until_narrowed
from tests.guides import DOCS
from tests.monitoring import Scrape

pytestmark = pytest.mark.timeout(600)

GUIDE = DOCS / "compatibility.md"
RECORDS = (names.ENTRY_ANNOTATION, names.JUDGED_ANNOTATION)
ONE_GOLD_CPU = {"cpu": "1", "labels": scenes.GOLD}


@pytest.fixture(scope="module")
def old(release):
    return Version(release.name, release.python)


@pytest.fixture(scope="module")
async def install(old):
    async with Installation(old) as install:
        yield install


@pytest.fixture(scope="module")
async def rollout(install, old):
    """Today's manifests are applied, and its replicas are ready. The release still leads."""
    await install.apply(TODAY)
    webhook, standby = await install.start_both(TODAY)
    return SimpleNamespace(webhooks={old: install.webhook, TODAY: webhook}, standby=standby)


async def test_every_route_of_the_release_answers_as_it_did(install, old, rollout):
    async def status(replica, method, path):
        url = f"https://{LOOPBACK}:{replica.port}" if method == "POST" else f"http://{LOOPBACK}:{replica.port + 1}"
        async with aiohttp.ClientSession() as http, http.request(method, url + path, ssl=False) as response:
            return response.status

    replicas = {"webhook": rollout.webhooks.values(), "controller": (install.leader, rollout.standby)}
    called = [hook["clientConfig"]["service"] for body in await old.manifests() for hook in body.get("webhooks", ())]
    routes = [(service["name"].removeprefix("podgate-"), "POST", service["path"]) for service in called]
    routes += [(component, "GET", path) for component in replicas for path in ("/healthz", "/readyz", "/metrics")]
    for component, method, path in routes:
        before, now = [await status(replica, method, path) for replica in replicas[component]]
        assert before == now and now not in (404, 405), path


async def test_pods_of_every_term_keep_their_records_as_the_lease_goes_back_and_forth(install, old, rollout):
    tenant, records = await install.tenant("terms"), {}
    for term, version in enumerate((old, TODAY, old, TODAY)):
        other = TODAY if version is old else old
        if term:
            await install.hand_over(rollout.standby)
            rollout.standby = await install.start(other, "controller")
        assert (install.leader.version, rollout.standby.version) == (version, other)
        await until_gated_for_certain(tenant)

        # Each webhook gates a pod, which this leader releases. Then the pod loses the label that it is charged by.
        count = len(records) + len(rollout.webhooks)
        await tenant.quota(hard={"requests.cpu": str(count)}, podSelector={"matchLabels": scenes.GOLD})
        for gater, webhook in rollout.webhooks.items():
            await create_through(install, webhook, tenant, name := f"{term}-{gater.name}")
            records[name] = records_of(await tenant.running(name))
            await scenes.relabel(tenant, name, tier="tin")

        await tenant.create("extra", **ONE_GOLD_CPU)
        await tenant.waits("extra", "WaitingForQuota")
        await tenant.quota_shows(used={"requests.cpu": str(count)}, waitingPods=1)
        await assert_standby_has_growth_refused(install, rollout.standby, tenant, name)
        await assert_only_a_bypass_is_reported(tenant, "extra")
        assert {pod["metadata"]["name"]: records_of(pod) for pod in await tenant.pods()} == records
    for name in records:
        await assert_record_is_guarded(tenant, name)


async def test_the_commands_of_the_release_work_with_todays_controller(install, old, rollout):
    if install.leader.version is old:
        await install.hand_over(rollout.standby)
    await install.use_webhook(rollout.webhooks[TODAY])
    tenant = await scenes.relabelled(install, "commands")

    async def report(*arguments):
        return json.loads(await install.cli(old, *arguments, "-n", tenant.namespace, "-o", "json"))

    await tenant.quota_shows(used={"pods": "1"}, waitingPods=1)
    status = await report("status")
    assert (status["podgate"]["leader"], status["noLeader"]) == (install.leader.name, None)
    assert [quota["used"] for quota in status["quotas"]] == [{"pods": "1"}]
    assert (await report("why", "waiter"))["reason"] == "WaitingForQuota"

    await until_gated_for_certain(tenant)
    await tenant.create("urgent", labels=scenes.GOLD)
    await install.cli(old, "release", "urgent", "-n", tenant.namespace)
    records = records_of(await tenant.running("urgent"))
    await tenant.create("extra", labels=scenes.GOLD)
    await assert_only_a_bypass_is_reported(tenant, "extra")
    await scenes.relabel(tenant, "urgent", tier="tin")
    await tenant.delete("waiter")
    await tenant.quota_shows(used={"pods": "2"}, waitingPods=0)
    assert records_of(await tenant.get("urgent")) == records


async def test_the_release_takes_over_again_by_the_steps_in_the_guide(install, old, rollout):
    if install.leader.version is old:
        await install.hand_over(rollout.standby)
    tenant = await scenes.relabelled(install, "back")
    await until_narrowed(install.client)
    await install.stop()
    await install.deploy(old)
    (steps,) = re.findall(r"^## Roll back$.*?^```sh$(.*?)^```$", GUIDE.read_text(), re.MULTILINE | re.DOTALL)
    env = {"PATH": str(install.plane.binaries), "KUBECONFIG": str(install.plane.kubeconfig)}
    result = await processes.run(["/bin/sh", "-ec", steps], env=env | {"HOME": str(install.plane.directory)})
    assert result.returncode == 0, result.stderr

    await tenant.create("later", labels=scenes.GOLD)
    await tenant.quota_shows(used={"pods": "1"}, waitingPods=2)
    await tenant.delete("runner")
    await tenant.running("waiter")

    selector = {"matchLabels": {names.ENABLED_LABEL: None, "gated": "yes"}}
    await install.client.patch(resources.PODGATES, names.PODGATE, {"spec": {"namespaceSelector": selector}})
    await status_of(install.client, resources.PODGATES, names.PODGATE, Available="True")
    await assert_record_is_guarded(await scenes.relabelled(install, "newly-gated", {"gated": "yes"}), "runner")


def records_of(pod):
    return {key: pod["metadata"]["annotations"][key] for key in RECORDS}


async def create_through(install, webhook, tenant, name):
    async def reviews():
        return (await Scrape.of(webhook.port)).value("podgate_webhook_reviews_total", path="/mutate") or 0

    await install.use_webhook(webhook)
    before = await reviews()
    assert our_gates(await tenant.create(name, **ONE_GOLD_CPU))
    assert await reviews() > before


async def assert_only_a_bypass_is_reported(tenant, waiter):
    """Take the gates off a waiting pod by hand. Once the leader has reported that, it has looked at older pods too."""
    await tenant.patch(waiter, {"spec": {"schedulingGates": None}})
    uid = (await tenant.get(waiter))["metadata"]["uid"]

    async def reported():
        events = await tenant.client.items(resources.EVENTS, tenant.namespace, fields="reason=Ungated")
        assert uid in {event["involvedObject"]["uid"] for event in events}
        return {event["involvedObject"]["name"] for event in events}

    assert await eventually(reported) == {waiter}
    await status_of(tenant.client, resources.PODGATES, names.PODGATE, ungatedPods=1)
    await tenant.delete(waiter)


async def assert_standby_has_growth_refused(install, standby, tenant, pod):
    """The Service may choose the standby, which must ask a leader of the other version."""
    if minor_version((await install.client.request("GET", "/version"))["gitVersion"]) < 33:
        return
    await install.services["controller"].select(standby)
    growth = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "2"}}}]}}
    with pytest.raises(errors.ApiError, match=r"PodQuota quota: requests\.cpu needed 1, free 0"):
        await tenant.patch(pod, growth, kind=Patch.STRATEGIC, subresource="resize")
