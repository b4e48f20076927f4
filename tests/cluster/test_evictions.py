"""Evictions with podgate's own rights, against the real Job and disruption controllers. Scenarios run side by side."""

import time

import pytest

from podgate.api import names
from podgate.cli.uninstall import steps
from podgate.controller.cache import pods as pod_records
from podgate.controller.cache.cache import Cache
from podgate.controller.manager.informers import Informers
from podgate.controller.release import backoff_store, evictions
from podgate.controller.release.start_timeout import StartTimeout
from podgate.core import fields
from podgate.kube import errors, resources, tasks
from podgate.kube.client import Client
from podgate.sandbox import kubelet
from podgate.sandbox.waiting import eventually
from tests.cluster import jobs
from tests.cluster.helpers import events_of, our_gates
from tests.guides import Guide

SLOW_STOP = {kubelet.SLOW_STOP_ANNOTATION: "true"}
FAIL_ON_ANY_CODE = {"rules": [{"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}]}
SPECS = [
    {},
    {"podReplacementPolicy": "Failed"},
    {"completionMode": "Indexed"},
    {"completionMode": "Indexed", "backoffLimitPerIndex": 0, "maxFailedIndexes": 0},
    {"podFailurePolicy": {"rules": [{"action": "Count", "onPodConditions": [{"type": "DisruptionTarget"}]}]}},
    Guide("evictions.md").read("failure-policy")[0],
]


@pytest.fixture
async def account(client, podgate):
    async with Client(client.as_service_account(names.NAMESPACE, names.SERVICE_ACCOUNT)) as account:
        yield account


def is_tracked(pod):
    return evictions.JOB_TRACKING in pod["metadata"].get("finalizers", ()) and not pod_records.is_untracked(pod)


async def untrack(tenant, pod):
    """Leave a pod as a leader does that dies between its two writes."""
    marked = {"finalizers": None, "annotations": {names.UNTRACKED_ANNOTATION: jobs.uid(pod)}}
    await tenant.patch(jobs.name(pod), {"metadata": marked})
    return await tenant.get(jobs.name(pod))


async def test_a_job_survives_an_eviction_and_a_budget_holds(account, new_tenant):
    async def survives(tenant, spec):
        await jobs.create(tenant, spec=spec, annotations=SLOW_STOP)
        (pod,) = await jobs.pods(tenant, 1, jobs.runs)
        await evictions.dry_run(account, [pod_records.read(pod)])
        assert (await tenant.get(jobs.name(pod)))["metadata"] == pod["metadata"]
        await evictions.evict(account, pod)
        stopped = await tenant.until(jobs.name(pod), fields.has_finished)
        assert fields.condition_holds(stopped, "DisruptionTarget")
        await jobs.succeed(tenant, await jobs.pods(tenant, 1, but=[pod]))
        assert await jobs.ends(tenant) == ("Complete", 1, 0), spec

    async def fails_by_a_plain_eviction(tenant):
        await jobs.create(tenant)
        (pod,) = await jobs.pods(tenant, 1, jobs.runs)
        path = resources.PODS.path(tenant.namespace, jobs.name(pod), "eviction")
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": jobs.name(pod)}}
        await account.request("POST", path, eviction)
        assert await jobs.ends(tenant) == ("Failed", 0, 1)

    async def leaves_no_exit_code_if_nothing_ran(tenant, after_a_crash=False):
        await jobs.create(tenant, spec={"podFailurePolicy": FAIL_ON_ANY_CODE}, annotations=SLOW_STOP | jobs.NO_IMAGE)
        (pod,) = await jobs.pods(tenant, 1, jobs.is_on_a_node)
        if after_a_crash:
            pod = await untrack(tenant, pod)
        await evictions.evict(account, pod)
        await jobs.succeed(tenant, await jobs.pods(tenant, 1, but=[pod]))
        assert await jobs.ends(tenant) == ("Complete", 1, 0)

    async def keeps_to_a_budget(tenant):
        await jobs.create(tenant, size=2)
        both = await jobs.pods(tenant, 2, jobs.runs)
        records = list(map(pod_records.read, both))
        await jobs.budget(tenant, min_available=1, allows=1)
        await evictions.dry_run(account, records[:1])
        with pytest.raises(evictions.Refused, match="PodDisruptionBudget budget allows 1 disruption, and this needs 2"):
            await evictions.dry_run(account, records)
        await jobs.budget(tenant, min_available=2, allows=0)
        with pytest.raises(evictions.Refused, match="disruption budget"):
            await evictions.dry_run(account, records[:1])
        with pytest.raises(errors.ApiError, match="disruption budget"):  # As if the budget had changed after a dry run.
            await evictions.evict(account, both[0])
        assert is_tracked(await tenant.get(jobs.name(both[0])))
        await jobs.succeed(tenant, both)
        assert await jobs.ends(tenant) == ("Complete", 2, 0)
        await jobs.pods(tenant, 0, but=both)

    async def spares_a_pod_that_has_changed(tenant):
        await jobs.create(tenant, annotations=jobs.NO_IMAGE)
        (pod,) = await jobs.pods(tenant, 1, jobs.is_on_a_node)
        await jobs.let_start(tenant, [pod])
        with pytest.raises(errors.Conflict):
            await evictions.evict(account, pod)
        assert is_tracked(await tenant.running(jobs.name(pod)))

    scenarios = fails_by_a_plain_eviction, leaves_no_exit_code_if_nothing_ran, keeps_to_a_budget
    await tasks.together(
        *[survives(await new_tenant(enabled=False), spec) for spec in SPECS],
        leaves_no_exit_code_if_nothing_ran(await new_tenant(enabled=False), after_a_crash=True),
        *[scenario(await new_tenant(enabled=False)) for scenario in (*scenarios, spares_a_pod_that_has_changed)],
    )


async def test_a_pod_that_ended_without_its_finalizer_is_counted_after_the_repair_of_uninstall(client, new_tenant):
    tenant = await new_tenant(enabled=False)
    await jobs.create(tenant)
    (pod,) = await jobs.pods(tenant, 1, jobs.runs)
    await untrack(tenant, pod)
    await jobs.succeed(tenant, [pod])
    await jobs.pods(tenant, 1, but=[pod])
    await steps.repair_evictions(client)
    # Kubernetes 1.30 counts the replacement, which the Job no longer needs, as failed. The Job completes all the same.
    assert (await jobs.ends(tenant))[:2] == ("Complete", 1)


TIMEOUT = 600


class LateCache(Cache):
    """Has a start timeout, and a clock by which it has run out. The session's podgate, which releases, has none."""

    def __init__(self):
        super().__init__(lambda: time.time() + TIMEOUT + 2)

    def set_settings(self, body):
        super().set_settings(body and body | {"spec": body["spec"] | {"startTimeoutSeconds": TIMEOUT}})


class Dying(Client):
    """Gets no answer to the last write that it may make for a namespace, and no request through after that."""

    def __init__(self, credentials, writes):
        super().__init__(credentials)
        self.writes_left = writes

    async def request(self, method, path, body=None, **options):
        namespace = next((name for name in self.writes_left if name in f"{path} {body}"), None)
        if namespace is None:
            return await super().request(method, path, body, **options)
        if self.writes_left[namespace]:
            reply = await super().request(method, path, body, **options)
            is_dry_run = "dryRun" in (options.get("params") or ())
            is_write = method != "GET" and not is_dry_run and not path.endswith("/events")
            self.writes_left[namespace] -= is_write
            if self.writes_left[namespace]:
                return reply
        raise errors.Unreachable("the leader is dead")


@pytest.fixture
async def lead(account, client, monkeypatch):
    """Runs the start timeout of a new leader in this process, until a check passes."""
    monkeypatch.setattr(names, "BACKOFF_LABEL", "test.podgate.dev/backoff")  # Or the session's podgate deletes them.

    async def run(writer, check):
        cache = LateCache()
        informers = Informers(account, cache)
        async with tasks.background(informers.run()):
            await informers.until_synced()
            work = StartTimeout(writer, cache, lambda: True).run(), evictions.repair_survivors(writer, cache)
            async with tasks.background(*work):
                await check(cache)

    yield run
    path = resources.CONTROLLER_REVISIONS.path(names.NAMESPACE)
    await client.request("DELETE", path, params={"labelSelector": names.BACKOFF_LABEL})


async def half_started_gang(tenant, size):
    """Return the pods of a Job, of which all but the last run. No replacement is released."""
    await tenant.quota(hard={"pods": size})
    await jobs.create(tenant, size=size, gang=True, annotations=jobs.NO_IMAGE)
    gang = await jobs.pods(tenant, size, jobs.is_on_a_node)
    await jobs.let_start(tenant, gang[:-1])
    await tenant.quota(hard={"pods": 0})
    await jobs.pods(tenant, size - 1, jobs.runs, but=gang[-1:])
    return gang


async def test_a_crash_after_any_write_leaves_a_gang_whole_or_gone_and_its_job_unharmed(account, lead, new_tenant):
    # The writes are the back-off, and then a patch and an eviction for each of two pods.
    cases = [(writes, False) for writes in range(1, 6)] + [(writes, True) for writes in range(1, 5)]
    tenants, gangs = {case: await new_tenant() for case in cases}, {}

    async def prepare(case):
        gangs[case] = await half_started_gang(tenants[case], 2)

    async def until_dead(_):
        async def check():
            return not any(dying.writes_left.values())

        await eventually(check)

    async def recovers(case, cache):
        (writes, starts_meanwhile), tenant, gang = case, tenants[case], gangs[case]
        is_spared = starts_meanwhile and writes < 3

        async def has_the_backoffs_due():
            return [each.rounds for each in cache.backoffs.in_namespace(tenant.namespace)] == [1] * (not is_spared)

        if is_spared:
            await eventually(has_the_backoffs_due)
            assert jobs.uids(await jobs.pods(tenant, 2, is_tracked)) == jobs.uids(gang), case
        else:
            await jobs.pods(tenant, 2, our_gates)
            assert await has_the_backoffs_due(), case

    async def completes(tenant):
        await jobs.succeed(tenant, await jobs.pods(tenant, 2))
        await tenant.quota(hard={"pods": 2})
        assert await jobs.ends(tenant) == ("Complete", 2, 0)

    await tasks.together(*map(prepare, cases))
    async with Dying(account.credentials, {tenants[case].namespace: case[0] for case in cases}) as dying:
        await lead(dying, until_dead)
    for case in cases:
        if case[1]:
            await jobs.let_start(tenants[case], gangs[case][-1:])
            await tenants[case].running(jobs.name(gangs[case][-1]))
    await lead(account, lambda cache: tasks.together(*(recovers(case, cache) for case in cases)))
    await tasks.together(*map(completes, tenants.values()))


async def test_a_full_store_drops_a_backoff_only_once_it_has_ended(account, lead, tenant, monkeypatch):
    monkeypatch.setattr(backoff_store, "MOST_BACKOFFS", 1)
    await tenant.quota(hard={"pods": 2})
    for name in ("a", "b"):
        await jobs.create(tenant, name, annotations=jobs.NO_IMAGE)
    first = await jobs.pods(tenant, 2, jobs.is_on_a_node)
    await tenant.quota(hard={"pods": 0})

    async def check(cache):
        ((spared, message),) = (await eventually(lambda: events_of(tenant, "EvictionRefused"))).items()
        assert "more than 1 workloads of its namespace would be backing off" in message
        (kept,) = cache.backoffs.in_namespace(tenant.namespace)
        assert spared in map(jobs.name, first) and spared not in kept.message
        cache.clock = lambda: kept.until + 1
        cache.signals.namespace.send(tenant.namespace)
        await jobs.pods(tenant, 2, our_gates)
        (kept,) = cache.backoffs.in_namespace(tenant.namespace)
        assert spared in kept.message

        async def is_empty():
            return not cache.backoffs.has_any(tenant.namespace)

        cache.clock = lambda: kept.until + backoff_store.MEMORY_SECONDS
        cache.signals.namespace.send(tenant.namespace)
        await eventually(is_empty)

    await lead(account, check)
