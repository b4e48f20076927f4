"""Who goes, what they are told, and when a preemption is called off. Each test runs its scenarios side by side."""

import asyncio
import json
import time

import pytest

from podgate.api import names
from podgate.core import fields, times
from podgate.kube import errors, resources
from podgate.kube.client import Patch
from podgate.sandbox import kubelet
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster import jobs, workloads
from tests.cluster.helpers import Tenant, our_gates, refusing_updates, succeeds
from tests.cluster.preemption import pools
from tests.cluster.preemption.pools import annotation, names_of
from tests.monitoring import Scrape

CPU = "requests.cpu"
LONG = 3600


async def test_workloads_give_a_loan_back(podgate, make_pool):
    async def from_a_deployment():
        pool = await (await make_pool()).lend(3)
        pods = await pool.start("Deployment", 3)
        assert all(annotation(pod, names.BORROWED_ANNOTATION) for pod in pods)
        await pool.owner.create("preemptor", cpu="1")
        await pool.owner.running("preemptor")
        newest = max(annotation(pod, names.RELEASED_ANNOTATION) for pod in pods)
        await jobs.pods(pool.borrower, 1, our_gates, but=pods)
        (victim,) = await pool.seen("evicted")
        assert victim in names_of(pod for pod in pods if annotation(pod, names.RELEASED_ANNOTATION) == newest)
        labels = {"tenant": pool.borrower.namespace, "reason": "Reclaim"}
        assert (await Scrape.of(podgate.port)).value("podgate_preemptions_total", **labels) == 1
        await pool.owner.delete("preemptor")
        await workloads.until_pods(pool.borrower, "job", "Running", 3)

    async def from_a_job():
        pool = await (await make_pool()).lend(1)
        (victim,) = await pool.start("Job", 1, annotations=pools.LINGERS)
        await pool.owner.create("preemptor", cpu="1")
        await pool.evicted(jobs.name(victim))
        await jobs.pods(pool.borrower, 1, our_gates, but=[victim])
        await pool.owner.waits("preemptor", "Preempting")  # The victim is charged until it has gone.
        await pools.stop(pool.borrower, jobs.name(victim))
        await jobs.succeed(pool.owner, [await pool.owner.running("preemptor")])
        await jobs.succeed(pool.borrower, await jobs.pods(pool.borrower, 1, jobs.runs, but=[victim]))
        assert await jobs.ends(pool.borrower) == ("Complete", 1, 0)

    async def from_a_gang():
        pool = await (await make_pool()).lend(3)
        victims = await pool.start("gang", 3)
        await pool.owner.create("preemptor", cpu="1")
        await pool.evicted(*names_of(victims))
        preemptor = await pool.owner.running("preemptor")
        for pod in await jobs.pods(pool.borrower, 3, but=victims):  # There is room for two of them.
            await pool.borrower.waits(jobs.name(pod), "WaitingForQuota", "needed 3")
        await jobs.succeed(pool.owner, [preemptor])
        await jobs.succeed(pool.borrower, await jobs.pods(pool.borrower, 3, jobs.runs, but=victims))
        assert await jobs.ends(pool.borrower) == ("Complete", 3, 0)

    async def from_a_job_whose_failure_policy_ignores_disruptions():
        pool = await (await make_pool()).lend(1)
        rules = [
            {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]},
            {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}},
        ]
        stops_slowly = {kubelet.SLOW_STOP_ANNOTATION: "true"}
        (victim,) = await pool.start("Job", 1, spec={"podFailurePolicy": {"rules": rules}}, annotations=stops_slowly)
        await pool.owner.create("preemptor", cpu="1")
        await jobs.pods(pool.borrower, 1, our_gates, but=[victim])  # The Job has seen the victim's exit code.
        await jobs.succeed(pool.owner, [await pool.owner.running("preemptor")])
        await jobs.succeed(pool.borrower, await jobs.pods(pool.borrower, 1, jobs.runs, but=[victim]))
        assert await jobs.ends(pool.borrower) == ("Complete", 1, 0)

    async def from_a_gang_that_has_only_the_first_releases_records():
        pool = await (await make_pool()).lend(3, minRunSeconds=1)
        victims, admin = await pool.start("gang", 3), Tenant(pool.borrower.plane, pool.borrower.namespace)
        newer = names.RELEASED_ANNOTATION, names.GROUP_RUN_ANNOTATION, names.BORROWED_ANNOTATION
        await jobs.annotate(admin, victims, dict.fromkeys(newer))
        await jobs.pods(pool.borrower, 3, lambda pod: annotation(pod, names.BORROWED_ANNOTATION))
        await pool.owner.create("preemptor", cpu="1")
        await pool.evicted(*names_of(victims))
        await pool.owner.running("preemptor")

    async def to_a_gang():
        pool = await (await make_pool()).lend(3)
        await pool.borrow("stays", "second", "third")
        await jobs.create(pool.owner, size=2, gang=True, cpu="1")
        await jobs.pods(pool.owner, 2, jobs.runs)
        await pool.evicted("second", "third")

    async def to_a_deployment_from_a_deployment():
        pool = await (await make_pool()).lend(12)
        pods = await pool.start("Deployment", 12)
        await workloads.apply(pool.owner, builders.deployment(replicas=10, cpu="1"))
        await jobs.pods(pool.owner, 10, jobs.runs)
        await jobs.pods(pool.borrower, 10, our_gates, but=pods)
        assert len(await pool.seen("evicted")) == len(await pool.seen("told")) == 10

    async def though_a_rollout_has_replaced_the_pods():
        pool = await (await make_pool()).lend(3, minRunSeconds=600)
        old, since = await pool.start("Deployment", 2), times.show_micro(time.time() - 900)
        admin = Tenant(pool.borrower.plane, pool.borrower.namespace)
        await jobs.annotate(admin, old, {names.RELEASED_ANNOTATION: since})
        await workloads.roll(pool.borrower, builders.deployment("job"))
        await workloads.rolled_out(pool.borrower, builders.deployment("job"))
        new = await jobs.pods(pool.borrower, 2, jobs.runs, but=old)
        assert {annotation(pod, names.RUNNING_SINCE_ANNOTATION) for pod in new} == {since}
        await pool.owner.create("preemptor", cpu="3")
        await pool.owner.running("preemptor")
        await pool.evicted(*names_of(new))

    await pools.run_all(
        [
            from_a_deployment,
            from_a_job,
            from_a_gang,
            from_a_job_whose_failure_policy_ignores_disruptions,
            from_a_gang_that_has_only_the_first_releases_records,
            to_a_gang,
            to_a_deployment_from_a_deployment,
            though_a_rollout_has_replaced_the_pods,
        ]
    )


async def test_a_notice_is_given_and_withdrawn(make_pool):
    async def told(pool, team, reason):
        """Return what `victim` is told, which its condition and both its Events must agree on."""
        pod = await pools.has_notice(team, "victim")
        condition, at = fields.condition(pod, names.NOTICE_CONDITION), annotation(pod, names.EVICT_AT_ANNOTATION)
        start, _, why = condition["message"].partition(", ")
        assert (condition["reason"], start) == (
            reason,
            f"it will be evicted at {times.show(times.parse(at))} or soon after",
        )
        assert await pools.event(team, "victim", "PreemptionNotice") == condition["message"]
        assert await pools.event(team, "victim", "Preempted") == f"evicted {why}"
        await pool.owner.running("preemptor")
        await pool.evicted("victim")
        assert (await pool.seen("evicted"))["victim"] >= times.parse(at)
        return why, times.parse(at)

    async def a_borrower_learns_nothing_of_the_owner():
        pool = await (await make_pool()).lend(1, noticeSeconds=2)
        await pool.borrow("victim", annotations=pools.LINGERS)
        began = time.time()
        await pool.owner.create("preemptor", cpu="1")
        said = await pool.owner.waits("preemptor", "Preempting", "evicts 1 pod")
        assert "victim" not in said and pool.borrower.namespace not in said
        plan = json.loads(annotation(await pool.owner.get("preemptor"), names.PLAN_ANNOTATION))
        assert plan["victims"] == [jobs.uid(await pool.borrower.get("victim"))]
        telling = asyncio.create_task(told(pool, pool.borrower, "Reclaim"))
        await pool.evicted("victim")
        await pools.stop(pool.borrower, "victim")
        why, at = await telling
        assert why == "since it runs on borrowed quota, which its owner takes back" and at >= began + 2
        assert not annotation(await pool.owner.get("preemptor"), names.PLAN_ANNOTATION)

    async def outranked_in(team):
        pool = await make_pool()
        await pool.share("team", pool.teams, hard={CPU: 2}, preemption={"lowerPriority": True, "noticeSeconds": 2})
        await pool.teams[team].create("victim", cpu="1", **pools.priority(-1))
        await pool.teams[team].running("victim")
        await pool.borrow("newer")
        await pool.owner.create("preemptor", cpu="1", **pools.priority(1))
        return (await told(pool, pool.teams[team], "Priority"))[0]

    async def the_preemptor_is_named_in_its_own_namespace():
        assert await outranked_in("owner") == "to make room for pod preemptor, which has a higher priority"

    async def and_in_no_other():
        assert await outranked_in("borrower") == "to make room for a pod of its team, which has a higher priority"

    async def under_notice():
        pool = await (await make_pool()).lend(2, noticeSeconds=LONG)
        await pool.borrow("older", "victim")
        await pool.owner.create("preemptor", cpu="1")
        await pools.has_notice(pool.borrower, "victim")
        return pool

    async def is_called_off(pool):
        await pools.is_spared(pool.borrower, "victim")
        await pool.evicted()

    async def the_preemptor_is_deleted():
        pool = await under_notice()
        await pool.owner.delete("preemptor")
        await is_called_off(pool)

    async def the_preemptor_fits_without_its_victim():
        pool = await under_notice()
        await pool.borrower.create("eager", cpu="1")
        await pool.borrower.delete("older")
        await pool.owner.running("preemptor")
        await is_called_off(pool)

    async def the_preemptor_loses_its_guarantee():
        pool = await under_notice()
        await pool.share("owner", ["owner"], guaranteed={CPU: 0})
        await is_called_off(pool)
        await pool.owner.waits("preemptor", "WaitingForQuota")
        await pool.owner.until("preemptor", lambda pod: not annotation(pod, names.PLAN_ANNOTATION))

    async def the_pool_stops_preempting():
        pool = await under_notice()
        await pool.share("pool", pool.teams, hard={CPU: 2})
        await is_called_off(pool)
        await pool.owner.waits("preemptor", "WaitingForQuota", "has no spec.preemption")

    async def a_whole_gang_is_spared():
        pool = await (await make_pool()).lend(3, noticeSeconds=LONG)
        members = names_of(await pool.start("gang", 3))
        await pool.owner.create("preemptor", cpu="1")
        for name in members:
            await pools.has_notice(pool.borrower, name)
        await pool.owner.delete("preemptor")
        for name in members:
            await pools.is_spared(pool.borrower, name)

    await pools.run_all(
        [
            a_borrower_learns_nothing_of_the_owner,
            the_preemptor_is_named_in_its_own_namespace,
            and_in_no_other,
            the_preemptor_is_deleted,
            the_preemptor_fits_without_its_victim,
            the_preemptor_loses_its_guarantee,
            the_pool_stops_preempting,
            a_whole_gang_is_spared,
        ]
    )


async def refuse_eviction(pool, pod):
    team, name = pool.borrower, pool.name
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}
    check = {"expression": f"request.namespace != '{team.namespace}' || request.name != '{pod}'", "message": "pinned"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    await pool.admin.create(resources.POLICIES, {"metadata": {"name": name}, "spec": policy})
    binding = {"policyName": name, "validationActions": ["Deny"]}
    await pool.admin.create(resources.POLICY_BINDINGS, {"metadata": {"name": name}, "spec": binding})

    async def is_in_force():
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = resources.PODS.path(team.namespace, pod, "eviction")
        return not await succeeds(pool.admin.request("POST", path, body, params={"dryRun": "All"}))

    await eventually(is_in_force)


async def test_nobody_is_evicted_in_vain(make_pool, kubernetes_minor):
    async def a_refused_eviction_moves_the_choice():
        pool = await (await make_pool()).lend(2)
        await pool.borrow("older", "pinned")
        await refuse_eviction(pool, "pinned")
        await pool.owner.create("preemptor", cpu="1")
        await pool.owner.running("preemptor")
        await pool.evicted("older")
        assert "pinned" in await pools.event(pool.borrower, "pinned", "EvictionRefused")
        await pools.is_spared(pool.borrower, "pinned")

    async def one_refusal_spares_all_if_the_rest_are_too_few():
        pool = await (await make_pool()).lend(2)
        await pool.borrow("pinned", "newer")
        await refuse_eviction(pool, "pinned")
        await pool.owner.create("preemptor", cpu="2")
        await pool.owner.waits("preemptor", "WaitingForQuota", "the eviction of some pod has failed")
        await pool.disturbed_nobody()

    async def a_budget_that_comes_during_the_notice_holds():
        pool = await (await make_pool()).lend(2, noticeSeconds=3)
        await pool.start("Job", 2)
        await pool.owner.create("preemptor", cpu="2")
        await pool.owner.waits("preemptor", "Preempting")
        await jobs.budget(pool.borrower, min_available=1, allows=1)
        await pool.owner.waits("preemptor", "WaitingForQuota", "it cannot evict enough")
        await pool.evicted()

    async def a_preemptor_could_not_be_released():
        pool = await (await make_pool()).lend(1)
        await pool.borrow("borrowed")
        async with refusing_updates(Tenant(pool.owner.plane, pool.owner.namespace), "preemptor"):
            await pool.owner.create("preemptor", cpu="1")
            await pool.owner.waits("preemptor", "ReleaseRefused", "frozen")
            await pool.disturbed_nobody()

    async def a_waiter_never_preempts():
        never = {"metadata": {"name": "never"}, "value": 2, "preemptionPolicy": "Never"}
        pool = await (await make_pool()).lend(1, lowerPriority=True)
        await pool.admin.create(pools.PRIORITY_CLASSES, never)
        await pool.borrow("borrowed")
        await eventually(lambda: succeeds(pool.owner.create("patient", cpu="1", priorityClassName="never")))
        await pool.owner.waits("patient", "WaitingForQuota", "preemptionPolicy is Never")
        await pool.disturbed_nobody()

    async def a_pod_has_only_the_label_of_a_group_that_goes():
        pool = await (await make_pool()).lend(3)
        member = {"labels": {names.GROUP_LABEL: "g"}, "annotations": {names.GROUP_SIZE_ANNOTATION: "3"}}
        await pool.borrower.burst(3, cpu="1", **member)
        members = names_of(await jobs.pods(pool.borrower, 3, jobs.runs))
        await pool.borrow("apart", cpu="0")
        await pool.borrower.patch("apart", {"metadata": member})
        await pool.owner.create("preemptor", cpu="3")
        await pool.owner.running("preemptor")
        assert set(await pool.seen("told")) == members

    async def a_quota_is_lowered():
        pool = await (await make_pool()).lend(3)
        await pool.borrow("first", "second", "third")
        await pool.lend(1)
        await is_left_alone(pool)

    async def a_pod_is_resized():
        pool = await (await make_pool()).lend(2)
        await pool.borrow("borrowed")
        await pool.owner.create("grows", cpu="1")
        await pool.owner.running("grows")
        larger = {"spec": {"containers": [builders.container(cpu="2")]}}
        del larger["spec"]["containers"][0]["image"]
        with pytest.raises(errors.ApiError, match="pool"):
            await pool.admin.patch(
                resources.PODS, "grows", larger, pool.owner.namespace, kind=Patch.STRATEGIC, subresource="resize"
            )
        await is_left_alone(pool)

    await pools.run_all(
        [
            a_refused_eviction_moves_the_choice,
            one_refusal_spares_all_if_the_rest_are_too_few,
            a_budget_that_comes_during_the_notice_holds,
            a_preemptor_could_not_be_released,
            a_waiter_never_preempts,
            a_pod_has_only_the_label_of_a_group_that_goes,
            a_quota_is_lowered,
            *[a_pod_is_resized] * (kubernetes_minor >= 33),
        ]
    )


async def is_left_alone(pool):
    """A later waiter's message shows that the controller has had its chance."""
    await pool.borrower.create("later", cpu="1")
    await pool.borrower.waits("later", "WaitingForQuota")
    await pool.disturbed_nobody()


async def test_observe_mode_evicts_nobody_and_withdraws_a_notice(make_pool, settings):
    pool = await (await make_pool()).lend(2, noticeSeconds=LONG)
    await pool.borrow("older", "victim")
    await pool.owner.create("earlier", cpu="1")
    await pools.has_notice(pool.borrower, "victim")
    await settings(mode="Observe")
    await pool.lend(2)
    await pool.owner.create("later", cpu="1")
    for name in ("earlier", "later"):
        await pool.owner.running(name)
    await pools.is_spared(pool.borrower, "victim")
    assert set(await pool.seen("told")) == {"victim"} and not await pool.seen("evicted")
