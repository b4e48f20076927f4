"""tests/cases/sharing.jsonl, each case with namespaces and quotas of its own."""

import asyncio
import json
import time
from collections import Counter

from podgate.api import names
from podgate.core import times
from podgate.kube import resources
from tests import conformance
from tests.cluster import jobs
from tests.cluster.helpers import message
from tests.cluster.preemption import pools
from tests.unit.sharing import PROTECTED, asking


async def create(pool, case, pod):
    labels, annotations = {"app": pod.get("budget", "")}, {}
    if group := pod.get("group"):
        labels[names.GROUP_LABEL] = group
        annotations[names.GROUP_SIZE_ANNOTATION] = str(sum(each.get("group") == group for each in case["running"]))
    annotations |= PROTECTED if pod.get("preemptible") is False else {}
    annotations |= pools.LINGERS if pod.get("terminating") else {}
    # As under a ResourceQuota, a pod must state what is capped.
    requests = {key: 0 for quota in case["quotas"] for key in quota["hard"]} | pod["requests"]
    fields = asking(requests) | pools.priority(pod["priority"])
    await pool.teams[pod["namespace"]].create(pod["name"], labels=labels, annotations=annotations, **fields)


async def arrange(pool, case):
    await asyncio.gather(*(pool.share(**quota) for quota in case["quotas"]))
    await asyncio.gather(*(create(pool, case, pod) for pod in case["running"]))
    for pod in case["running"]:
        team, name = pool.teams[pod["namespace"]], pod["name"]
        await team.running(name)
        aged = {"annotations": {names.RELEASED_ANNOTATION: times.show_micro(time.time() - pod["age"])}}
        await pool.admin.patch(resources.PODS, name, {"metadata": aged}, team.namespace)
        if pod.get("terminating"):
            await team.client.delete(resources.PODS, name, team.namespace, grace_seconds=100)
    covered = Counter((pod["namespace"], pod["budget"]) for pod in case["running"] if "budget" in pod)
    for (team, budget), pods in covered.items():
        allows = case["budgets"][budget]
        await jobs.budget(pool.teams[team], min_available=pods - allows, allows=allows, app=budget)


async def check(new_pool, case):
    pool = await new_pool(*{team: None for quota in case["quotas"] for team in quota["namespaces"]})
    await arrange(pool, case)
    await create(pool, case, case["incoming"])
    team, name, expected = pool.teams[case["incoming"]["namespace"]], case["incoming"]["name"], case["expect"]
    if expected["outcome"] == "waits":
        await team.until(name, lambda pod: message(pod).startswith(("WaitingForQuota: ", "ExceedsQuota: ")))
        for leaving in (pod for pod in case["running"] if pod.get("terminating")):
            await pools.stop(pool.teams[leaving["namespace"]], leaving["name"])
            await team.running(name)
    else:
        await team.running(name)
    await pool.evicted(*expected["victims"])
    assert sorted(await pool.seen("told")) == expected["victims"]


async def test_every_case(new_pool):
    cases = map(json.loads, (conformance.CASES / "sharing.jsonl").read_text().splitlines())
    await pools.side_by_side(**{case["name"]: check(new_pool, case) for case in cases})
