"""Whatever a tenant can get stored is read, and charged as a real ResourceQuota charges it."""

import asyncio
import json
import re
import subprocess
from random import Random

import pytest

from podgate.api import names
from podgate.core import quantity, usage
from podgate.kube import errors, resources
from podgate.kube.client import Patch
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import our_gates, status_of
from tests.fuzz import odd

COMPUTE = [f"{side}.{name}" for side in ("requests", "limits") for name in ("cpu", "memory")]
QUOTAS = {
    "all": (
        [],
        ["pods", *COMPUTE, "requests.ephemeral-storage", "limits.ephemeral-storage", "requests.example.com/gpu"],
    ),
    "best-effort": (["BestEffort"], ["pods"]),
    "not-best-effort": (["NotBestEffort"], ["pods", *COMPUTE]),
    "terminating": (["Terminating"], ["pods", *COMPUTE]),
    "across": (["CrossNamespacePodAffinity"], ["pods"]),
}
NEVER_SCHEDULED = {"schedulerName": "none"}


async def native_quota(client, namespace, name, hard, **spec):
    """Create a ResourceQuota, and return what Kubernetes counts against it."""
    body = {"metadata": {"name": name, "namespace": namespace}, "spec": {"hard": hard, **spec}}
    await client.create(resources.RESOURCE_QUOTAS, body)

    async def counted():
        used = (await client.get(resources.RESOURCE_QUOTAS, name, namespace)).get("status", {}).get("used", {})
        assert used.keys() == hard.keys()
        return quantity.parse_all(used)

    return await eventually(counted)


async def charges_as_kubernetes(tenant, quotas):
    """Both kinds of quota come after the pods, so that neither keeps one out. Return the use of each."""
    found = {}
    for name, (scopes, keys) in quotas.items():
        hard = dict.fromkeys(keys, "9E")
        native = await native_quota(tenant.client, tenant.namespace, name, hard, scopes=scopes)
        await tenant.client.delete(resources.RESOURCE_QUOTAS, name, tenant.namespace)

        async def agrees(name=name, hard=hard, scopes=scopes, native=native):
            status = await tenant.quota(name, hard=hard, **({"scopes": scopes} if scopes else {}))
            assert quantity.parse_all(status["used"]) == native, name
            return True

        await eventually(agrees)
        found[name] = native
    return found


async def test_odd_spellings_have_the_value_that_a_resource_quota_gives_them(client, new_namespace):
    free, full = await new_namespace(enabled=False), await new_namespace(enabled=False)
    await native_quota(client, full, "none", {"requests.cpu": "0"})

    def dry_run(namespace, text):
        # Kubernetes writes a sum in its plainest form, but may repeat a single amount as it was spelt.
        containers = [builders.container("a", cpu="1m"), builders.container("b", cpu=text)]
        return client.create(resources.PODS, builders.pod(namespace=namespace, containers=containers), dry_run=True)

    async def requested(text):
        with pytest.raises(errors.ApiError, match="exceeded quota") as refused:
            await dry_run(full, text)
        return quantity.parse(
            re.search(r"requested: requests.cpu=([0-9]+(e-?[0-9]{1,2}|[mkMGTPE])?),", str(refused.value))[1]
        )

    async def in_force():
        try:
            await dry_run(full, "1")
        except errors.ApiError as error:
            return "exceeded quota" in str(error)

    await eventually(in_force)
    rng = Random(1)
    for text in ["64e-4294967296", "0" * 1000 + "1", "9Ei", "1e-4294967305", *(odd.quantity(rng) for _ in range(150))]:
        stored, expected = await asyncio.gather(dry_run(free, text), requested(text))
        assert usage.cost(stored)["requests.cpu"] == expected, text
        assert quantity.parse(text) + 1 == expected, text


async def test_no_spelling_gets_a_pod_past_a_cap(tenant):
    await tenant.quota(hard={"requests.cpu": "1"})
    await tenant.create(cpu="64e-4294967296")
    await tenant.waits("p", "ExceedsQuota", "needed 64, free 1 of 1")


@pytest.mark.kubernetes("1.33")
async def test_a_running_pod_that_is_spelt_anew_or_resized_is_charged_the_same_by_both(tenant):
    rng, pods = Random(2), [f"p{number}" for number in range(10)]

    async def write(name, text, **options):
        patch = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": text}}}]}}
        await tenant.patch(name, patch, kind=Patch.STRATEGIC, **options)

    await tenant.quota("cap", hard={"requests.cpu": "20"})
    for name in pods:
        await tenant.create(name, cpu="1")
    for name in pods:
        await tenant.running(name)
        await write(name, "0" * 1000 + "1" if name == "p0" else odd.spelling(rng, 1000))
    quotas = {"all": ([], ["requests.cpu"])}
    assert await charges_as_kubernetes(tenant, quotas) == {"all": {"requests.cpu": 10_000}}

    for name in pods:
        await write(name, odd.spelling(rng, 2000), subresource="resize")
        with pytest.raises(errors.ApiError, match="the growth does not fit"):
            await write(name, odd.spelling(rng, 64_000), subresource="resize")
    assert await charges_as_kubernetes(tenant, quotas) == {"all": {"requests.cpu": 20_000}}


@pytest.mark.kubernetes("1.34")
async def test_any_pod_level_amount_is_enough_for_both(tenant):
    hard = {"requests.cpu": "9", "limits.memory": "9Gi"}
    await tenant.quota(hard=hard)
    await native_quota(tenant.client, tenant.namespace, "native", hard)
    huge_pages = {"limits": {"hugepages-2Mi": "2Mi", "cpu": "1"}}
    for number, stated in enumerate([{"requests": {"cpu": "1"}}, {"requests": {"memory": "1Mi"}}, huge_pages]):
        await tenant.create(f"p{number}", resources=stated)
        await tenant.released(f"p{number}")
    await tenant.client.delete(resources.RESOURCE_QUOTAS, "native", tenant.namespace)
    assert await charges_as_kubernetes(tenant, {"quota": ([], hard)}) == {
        "quota": {"requests.cpu": 2000, "limits.memory": 0}
    }


async def test_odd_pods_are_charged_as_by_a_resource_quota_and_the_commands_explain_them(tenant):
    rng = Random(3)
    # Two plain pods, so that each quota counts something whatever the random ones are.
    limits = {"cpu": "1", "memory": "1Mi", "ephemeral-storage": "1Mi", "example.com/gpu": "1"}
    term = {"topologyKey": "zone", "namespaceSelector": {}}
    across = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    sized = [builders.container(resources={"limits": limits})]
    await tenant.create("sized", containers=sized, affinity=across, activeDeadlineSeconds=3600, **NEVER_SCHEDULED)
    await tenant.create("best-effort", **NEVER_SCHEDULED)
    for number in range(58):
        body = odd.pod(rng, f"p{number}")
        body["metadata"]["namespace"] = tenant.namespace
        await tenant.client.create(resources.PODS, body)

    async def each_is_released_or_told_why():
        waiting = [pod for pod in await tenant.pods() if our_gates(pod)]
        assert all(names.ARRIVAL_ANNOTATION in pod["metadata"].get("annotations", {}) for pod in waiting)
        return [pod["metadata"]["name"] for pod in waiting]

    waiting = await eventually(each_is_released_or_told_why)
    assert 0 < len(waiting) < 30
    queue, _, why, _ = await asyncio.gather(
        tenant.report("queue"), tenant.cli("status"), tenant.cli("why", waiting[0]), tenant.cli("queue")
    )
    assert {pod["name"] for pod in queue["others"]} == set(waiting)
    assert " waits\n" in why.stdout

    await tenant.delete(*waiting)  # A ResourceQuota would charge them.
    used = await charges_as_kubernetes(tenant, QUOTAS)
    assert used["all"]["pods"] == (60 - len(waiting)) * quantity.ONE
    assert all(amount for amounts in used.values() for amount in amounts.values())
    await status_of(tenant.client, resources.PODGATES, names.PODGATE, Available="True", Degraded="False")


async def test_a_pod_that_is_not_utf_8_or_asks_for_too_much_to_count_stops_nothing(tenant):
    await tenant.quota(hard={"requests.cpu": "2"})
    body = builders.pod("bytes", cpu="1", **NEVER_SCHEDULED)
    entry = {"manager": "m", "operation": "Update", "apiVersion": "v1", "time": "0000-01-01T00:00:00Z"}
    body["metadata"]["managedFields"] = [entry | {"fieldsType": "FieldsV1", "fieldsV1": {"f:?": {}}}]
    raw, plane = json.dumps(body).encode().replace(b"f:?", b"f:\xff"), tenant.plane
    create = ["create", "--raw", resources.PODS.path(tenant.namespace), "-f", "-", "--kubeconfig", plane.kubeconfig]
    await asyncio.to_thread(
        subprocess.run, [plane.binaries / "kubectl", *create], input=raw, capture_output=True, check=True
    )
    assert "f:\ufffd" in json.dumps(await tenant.released("bytes"), ensure_ascii=False)

    await tenant.create("vast", cpu="1e5000")
    await tenant.waits("vast", "ExceedsQuota", "free 1 of 2")
    assert "ExceedsQuota" in (await tenant.cli("why", "vast")).stdout
    await tenant.cli("release", "vast", "--reason", "a test")
    await tenant.create("next", cpu="1")
    await tenant.waits("next", "WaitingForQuota", "free 0 of 2")
    assert "over" in (await tenant.cli("status")).stdout
