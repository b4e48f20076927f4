"""What quotas and pods show of loans, as the covers change."""

import asyncio

import pytest

from podgate.api import names
from podgate.api.raw import dig
from podgate.kube import resources
from podgate.kube.resources import SHARED_POD_QUOTAS
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import condition, events_of, status_of

POOL = {"namespaceSelector": {"matchLabels": {"test": "loans"}}, "hard": {"cpu": 4}}


@pytest.fixture
async def teams(new_tenant, shared_quota):
    made = [await new_tenant(labels={"test": "loans"}) for _ in range(2)]
    await shared_quota(**POOL, preemption={})
    await made[0].quota(hard={}, guaranteed={"cpu": 1})
    return made


async def until_marked(tenant, count):
    async def check():
        marked = [pod for pod in await tenant.pods() if dig(pod, "metadata", "annotations", names.BORROWED_ANNOTATION)]
        assert len(marked) == count
        return True

    await eventually(check)


async def test_marks_and_status_follow_what_happens_in_other_namespaces(client, teams, shared_quota, user):
    first, second = teams
    await first.create("covered", cpu="1")
    await first.running("covered")
    await first.create("bare", cpu="1")
    await client.apply(builders.job(namespace=first.namespace, cpu="1"))
    status = await first.quota_shows(used={"cpu": "3"}, borrowed={"cpu": "2"}, Sharing="True", Ready="True")
    assert status["usage"] == "cpu: 3 (guaranteed 1, borrowed 2)"
    assert await client.items(resources.RESOURCE_QUOTAS, first.namespace) == []
    await until_marked(first, 0)  # Nobody could take it back yet.
    untouched = (await first.get("covered"))["metadata"]["resourceVersion"]

    await second.quota(hard={}, guaranteed={"cpu": 4})
    await until_marked(first, 2)
    status = await first.quota_shows(Sharing="False")
    assert condition(status, "Sharing")["reason"] == "Overcommitted"
    assert second.namespace not in str(status)
    viewer = await user("view", namespace=second.namespace)
    await viewer.quota_shows("shared.shared", borrowed={"cpu": "2"}, usedHere={"cpu": "0"})
    assert list(await eventually(lambda: events_of(first, "RunsOnLoan"))) == ["bare"]
    assert (await first.get("covered"))["metadata"]["resourceVersion"] == untouched

    await first.delete("covered")
    await asyncio.gather(until_marked(first, 1), first.quota_shows(borrowed={"cpu": "1"}))
    await shared_quota(**POOL)
    await until_marked(first, 0)


async def test_a_bare_pod_is_warned_once_when_it_starts_on_a_loan(teams):
    _, second = teams
    await second.create("bare", cpu="1")
    assert dig(await second.released("bare"), "metadata", "annotations", names.BORROWED_ANNOTATION) == "true"
    assert "no controller" in (await eventually(lambda: events_of(second, "RunsOnLoan")))["bare"]
    await second.patch("bare", {"metadata": {"labels": {"edited": "true"}}})
    await second.create("later", cpu="1")

    async def warned():
        found = await second.client.items(resources.EVENTS, second.namespace, fields="reason=RunsOnLoan")
        pods = sorted(event["involvedObject"]["name"] for event in found)
        return "later" in pods and pods

    assert await eventually(warned) == ["bare", "later"]


async def test_observe_mode_evicts_nobody_and_says_who_would_go(client, teams, settings):
    first, second = teams
    await settings(mode="Observe")
    await second.create("a-loan", cpu="4")
    await second.running("a-loan")
    await first.create("owner", cpu="1")
    await first.running("owner")
    await status_of(client, SHARED_POD_QUOTAS, "shared", wouldEvict=1)
    await second.quota_shows("shared.shared", wouldEvict=1)
    await first.quota_shows("shared.shared", wouldEvict=0)
    assert "borrowed quota" in (await eventually(lambda: events_of(second, "WouldEvict")))["a-loan"]
    assert "deletionTimestamp" not in (await second.get("a-loan"))["metadata"]
    await first.delete("owner")
    await status_of(client, SHARED_POD_QUOTAS, "shared", wouldEvict=0)
