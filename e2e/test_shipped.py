"""The main job with real containers, and a restart of podgate that no user notices."""

import asyncio
import json
import time

import pytest

from podgate.api import names
from podgate.kube import errors, resources, tasks
from podgate.kube.client import Patch
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import cli, minor_version, our_gates

UNTIL_TOLD = "echo started; until [ -e /tmp/done ]; do sleep 0.2; done"
# The load: bursts, so that the API server holds several connections to the webhook.
BURST, BURST_SECONDS, MOST_PODS = 4, 0.5, 3000


def running(image, script):
    """The fields of a pod that runs a shell script."""
    container = builders.container(cpu="50m", image=image, imagePullPolicy="IfNotPresent", command=["sh", "-c", script])
    return {"containers": [container], "restartPolicy": "Never", "terminationGracePeriodSeconds": 1}


async def test_doctor_finds_nothing_wrong_with_a_fresh_install(cluster, tenant):
    async def all_is_well():
        result = await cli(cluster.kubeconfig, "doctor", check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return True

    await eventually(all_is_well)


async def test_a_pod_waits_for_quota_and_starts_when_a_container_ends(cluster, tenant, image):
    await tenant.quota(hard={"requests.cpu": "100m"})
    for name in ("first", "second"):
        await tenant.create(name, **running(image, UNTIL_TOLD))
        await tenant.running(name)
    await tenant.create("third", **running(image, UNTIL_TOLD))
    await tenant.waits("third", "WaitingForQuota", "requests.cpu")
    assert "requests.cpu" in (await tenant.cli("why", "third")).stdout

    await cluster.kubectl("-n", tenant.namespace, "exec", "first", "--", "touch", "/tmp/done")
    await tenant.running("third")
    assert (await tenant.get("first"))["status"]["phase"] == "Succeeded"
    await tenant.quota_shows(used={"requests.cpu": "100m"})


async def test_a_job_waits_for_its_cluster_and_runs_there(cluster, tenant, image):
    name = tenant.namespace
    asks = {names.CONSTRAINTS_ANNOTATION: f"nodeSelector: {{test: {name}}}"}
    job = builders.job(namespace=name, annotations=asks, **running(image, "echo placed"))
    await cluster.kubectl("create", "-f", "-", stdin=json.dumps(job))
    pod = (await eventually(tenant.pods))[0]["metadata"]["name"]
    await tenant.waits(pod, "WaitingForCluster")

    pool = builders.target_cluster(name, labels={"test": name}, nodeSelector={"kubernetes.io/os": "linux"})
    await cluster.client.create(resources.TARGET_CLUSTERS, pool)
    await cluster.kubectl("-n", name, "wait", "--for=condition=Complete", "job/job", "--timeout=2m")
    assert (await tenant.get(pod))["metadata"]["labels"][names.CLUSTER_LABEL] == name
    assert await cluster.kubectl("-n", name, "logs", pod) == "placed\n"


async def test_growth_is_judged_through_the_controllers_service(cluster, tenant, image):
    if minor_version((await cluster.client.request("GET", "/version"))["gitVersion"]) < 33:
        pytest.skip("needs Kubernetes 1.33")

    def resize(cpu):
        patch = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}}
        return tenant.patch("p", patch, kind=Patch.STRATEGIC, subresource="resize")

    await tenant.quota(hard={"requests.cpu": "100m"})
    await tenant.create(**running(image, UNTIL_TOLD))
    await tenant.running("p")
    with pytest.raises(errors.ApiError, match=r"PodQuota quota: requests\.cpu"):
        await resize("200m")
    await resize("100m")
    await tenant.quota_shows(used={"requests.cpu": "100m"})


async def test_a_rolling_restart_under_load_fails_no_pod(cluster, tenant):
    client, created, failures = cluster.client, [], []
    restarted = asyncio.Event()

    async def create(name):
        try:  # No scheduler takes it: the load is for podgate, and would drown one node.
            created.append(await tenant.create(name, schedulerName="none"))
        except errors.KubeError as error:
            failures.append(f"{time.strftime('%X')} {name}: {error}")

    async def load():
        for first in range(0, MOST_PODS, BURST):
            await asyncio.gather(asyncio.sleep(BURST_SECONDS), *(create(f"p{first + n}") for n in range(BURST)))
            if restarted.is_set():
                return
        pytest.fail(f"the restart outlasted {MOST_PODS} pods")

    async def replicas():
        pods = await client.items(resources.PODS, names.NAMESPACE)
        return {pod["metadata"]["name"]: pod for pod in pods}

    async def restart():
        old = await replicas()

        async def old_are_gone():
            return not old.keys() & await replicas()

        await cluster.kubectl("-n", names.NAMESPACE, "rollout", "restart", "deployment")
        await cluster.rolled_out()
        await eventually(old_are_gone, timeout=60)
        restarted.set()

    assert (await client.get(resources.PODGATES, names.PODGATE))["spec"]["failurePolicy"] == "Fail"
    await tenant.quota(hard={"pods": str(MOST_PODS)})
    start = time.monotonic()
    await tasks.together(load(), restart())
    print(f"{len(created)} pods created and {len(failures)} failed in {time.monotonic() - start:.0f} s")

    assert failures == []
    assert all(our_gates(pod) for pod in created)

    async def all_are_released():
        return len(await tenant.released_now()) == len(created)

    await eventually(all_are_released, timeout=60)
    await tenant.quota_shows(used={"pods": str(len(created))})
    assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in (await replicas()).values()] == [0] * 4
