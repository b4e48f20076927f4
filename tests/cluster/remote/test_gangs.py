"""A group's delegates are ungated together, and a group that its target does not take whole leaves it whole."""

import asyncio

import pytest

from podgate.api import names
from podgate.core import fields
from podgate.kube import resources
from podgate.sandbox.kubelet import EXIT_CODE_ANNOTATION
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import condition, events_of, message, status_of
from tests.cluster.remote.observer import source_of
from tests.cluster.remote.targets import wanting

BY_OWNER = {names.GROUP_BY_ANNOTATION: "owner"}


async def start_job(tenant, size, **pod):
    pod |= wanting(first="east", annotations=BY_OWNER)
    job = builders.job(namespace=tenant.namespace, completions=size, parallelism=size, **pod)
    job["spec"] |= {"completionMode": "Indexed", "backoffLimit": 0}
    await tenant.client.create(resources.JOBS, job)


async def delegates(target, count, holds=lambda pod: True):
    async def check():
        found = await target.delegates()
        assert len(found) == count and all(map(holds, found)), [(pod["metadata"], pod["status"]) for pod in found]
        return sorted(found, key=source_of)

    return await eventually(check)


async def running_in(tenant, target, count):
    async def check():
        pods = await tenant.pods()
        found = [(pod["spec"].get("nodeName"), pod["status"]["phase"]) for pod in pods]
        assert found == [(target.virtual_node, "Running")] * count, list(map(message, pods))
        return pods

    return await eventually(check)


def is_ungated(pod):
    return not fields.gates(pod)


def member(size, **fields):
    annotations = {names.GROUP_SIZE_ANNOTATION: str(size)}
    return {"labels": {names.GROUP_LABEL: "g"}, **wanting(first="east", annotations=annotations), **fields}


async def test_no_delegate_of_an_indexed_job_is_ungated_until_all_exist_and_the_job_completes(tenant, join, east):
    target = await join(east, labels={"name": "east"}, proxied=True)
    last_may_go = asyncio.Event()

    async def hold_the_last(call):
        if call.method == "POST" and call.path.endswith("/pods") and b'"job-2-' in call.body:
            await last_may_go.wait()

    target.proxy.hook = hold_the_last
    await start_job(tenant, 3, subdomain="workers")
    for delegate in await delegates(target, 2):
        await tenant.waits(source_of(delegate), "WaitingForCluster", "not all 3 pods of group Job/job have a delegate")
    assert not any(map(is_ungated, await target.delegates()))

    last_may_go.set()
    sources = await running_in(tenant, target, 3)
    found = [(pod["spec"]["hostname"], pod["spec"]["subdomain"]) for pod in await delegates(target, 3)]
    assert found == [(f"job-{index}", "workers") for index in range(3)]
    for source in sources:
        await target.edit(source, annotations={EXIT_CODE_ANNOTATION: "0"})
    await status_of_job(tenant, succeeded=3)


async def status_of_job(tenant, **expected):
    async def check():
        status = (await tenant.client.get(resources.JOBS, "job", tenant.namespace))["status"]
        assert {key: status.get(key) for key in expected} == expected, status
        return status

    return await eventually(check)


async def test_a_group_of_which_one_pod_is_refused_goes_whole_to_the_next_cluster(tenant, join, east, west):
    accounts = {f"{tenant.namespace}/special": "missing"}
    refusing, taking = await asyncio.gather(join(east, labels={"name": "east"}, serviceAccounts=accounts), join(west))
    await tenant.client.create(resources.SERVICE_ACCOUNTS, {"metadata": builders.metadata("special", tenant.namespace)})
    await tenant.quota(hard={"pods": "3"})
    created = [await tenant.create(name, **member(3)) for name in "ab"]
    created.append(await tenant.create("c", **member(3, serviceAccountName="special")))
    pods = await running_in(tenant, taking, 3)
    assert [pod["metadata"]["uid"] for pod in pods] == [pod["metadata"]["uid"] for pod in created]
    await refusing.emptied()
    said = await events_of(tenant, "WaitingForCluster")
    assert all("east: group g was withdrawn for pod c: it refused the pod" in said[name] for name in "abc"), said
    await tenant.quota_shows(used={"pods": "3"})


@pytest.mark.parametrize("bound", [0, 2])
async def test_a_job_that_is_not_all_bound_in_time_starts_elsewhere_and_no_pod_runs_twice(
    tenant, join, east, west, bound
):
    slow, other = await asyncio.gather(join(east, labels={"name": "east"}, schedulingTimeoutSeconds=600), join(west))
    await tenant.quota(hard={"pods": "3"})
    await start_job(tenant, 3, schedulerName="by-hand")
    first = await delegates(slow, 3, is_ungated)
    for delegate in first[:bound]:
        await slow.bind(delegate)
        await tenant.running(source_of(delegate))

    await slow.change(schedulingTimeoutSeconds=1)
    second = await delegates(other, 3, is_ungated)
    await slow.emptied()
    assert set(map(source_of, first)) & set(map(source_of, second)) == set(map(source_of, first[bound:]))
    said = await events_of(tenant, "GroupWithdrawn")
    assert said.keys() == set(map(source_of, first[:bound]))
    assert all("did not bind the pod within 1 s" in each for each in said.values())
    for delegate in second:
        await other.bind(delegate)
    await running_in(tenant, other, 3)
    assert not condition(await status_of_job(tenant, ready=3, failed=None), "Failed")


async def test_a_replacement_goes_alone_and_takes_no_running_group_down(tenant, join, east):
    target = await join(east, schedulingTimeoutSeconds=600)
    app = builders.deployment(
        namespace=tenant.namespace, replicas=2, schedulerName="by-hand", **wanting(annotations=BY_OWNER)
    )
    await tenant.client.create(resources.DEPLOYMENTS, app)
    lost, kept = await delegates(target, 2, is_ungated)
    for delegate in (lost, kept):
        await target.bind(delegate)
    await running_in(tenant, target, 2)

    await target.change(schedulingTimeoutSeconds=1)
    await tenant.client.delete(resources.PODS, source_of(lost), tenant.namespace)

    async def replacement_was_withdrawn():
        said = await events_of(tenant, "WaitingForCluster")
        return next((name for name, text in said.items() if "did not bind" in text and "group" not in text), None)

    replacement = await tenant.get(await eventually(replacement_was_withdrawn))
    await target.change(schedulingTimeoutSeconds=600)
    await target.bind(await target.delegate(replacement, lambda pod: is_ungated(pod) and not fields.is_deleting(pod)))
    await status_of(tenant.client, resources.DEPLOYMENTS, "app", tenant.namespace, readyReplicas=2)
    assert not fields.is_deleting(await tenant.get(source_of(kept)))
