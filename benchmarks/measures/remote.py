"""How fast waiting pods are handed to a second control plane, whose real scheduler binds their delegates.

The bare client's home is the clean plane. It decides nothing, and makes the same writes in the same order, with a
ConfigMap in place of each PodBinding and without podgate's one Event. Both have a service account in each cluster, and
are timed until a watch at home has seen every pod Running. They share the target, where what `podgate join` installs
matches no write to a pod. podgate watches the target, so it is stopped during the bare client's turn.
"""

import asyncio
import sys
from collections import defaultdict
from functools import partial

from benchmarks import counters, harness
from benchmarks.harness import Rig
from benchmarks.results import BARE, Result
from benchmarks.workload import Workload, delete_all, for_each, is_told, pod_names
from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.kube import resources
from podgate.kube.client import Client, Patch
from podgate.kube.resources import CONFIG_MAPS, PODS
from podgate.sandbox import processes
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.nodes import SimulatedNodes

_CLUSTER = "far"
_CONSTRAINTS = f"nodeSelector: {{{names.CLUSTER_LABEL}: {_CLUSTER}}}"
_SETTLE_SECONDS = 2
_OTHERS_WRITES = 2  # The scheduler's binding and the node's status.
_GATES = (names.QUOTA_GATE, names.PLACEMENT_GATE)
_MIRRORED = ("phase", "startTime", "conditions", "containerStatuses")


async def measure(rig: Rig) -> list[Result]:
    async with ControlPlane() as target, SimulatedNodes(target.client) as nodes:
        await nodes.add("big")
        await harness.add_bare_account(target.client)
        flags = ["--target-kubeconfig", str(target.kubeconfig), "--allow-all-namespaces"]
        command = [sys.executable, "-m", "podgate", "join", _CLUSTER, "--kubeconfig", str(rig.plane.kubeconfig), *flags]
        if (joined := await processes.run(command)).returncode:
            raise RuntimeError(joined.stderr)
        ours, bare = await rig.in_turns(partial(_by_podgate, rig, target), partial(_by_bare_client, rig, target))
        await delete_all(rig.client, resources.TARGET_CLUSTERS)
    (rates, writes), (bare_rates, bare_writes) = zip(*ours, strict=True), zip(*bare, strict=True)
    return [
        Result("Drain to a remote cluster", "pods/s", rates, bare_rates, BARE, at_least=0.7),
        Result("Writes for a remote pod, in both clusters", "per pod", writes, bare_writes, BARE),
    ]


def _size(rig: Rig) -> int:
    return rig.pods // 4


async def _by_podgate(rig: Rig, target: ControlPlane) -> tuple[float, float]:
    count = _size(rig)
    async with rig.workload(quota_cpus=0) as workload:
        await _add_namespace(target, workload.namespace)
        await workload.time(count, partial(workload.fill, count, constraints=_CONSTRAINTS), is_told)
        before = await _writes(rig.plane, target)
        timing = await workload.time(count, partial(workload.set_quota, count), _is_running)
        await asyncio.sleep(_SETTLE_SECONDS)
        writes = await _writes(rig.plane, target) - before
    await delete_all(target.client, PODS, workload.namespace)
    return timing.rate, writes / count - _OTHERS_WRITES


async def _by_bare_client(rig: Rig, target: ControlPlane) -> tuple[float, float]:
    count, no_finalizer = _size(rig), {"metadata": {"finalizers": None}}
    async with (
        rig.podgate_stopped(),
        rig.clean_workload(_GATES) as workload,
        harness.bare_client(target.client) as there,
    ):
        namespace = workload.namespace
        await _add_namespace(target, namespace)
        await workload.fill(count, constraints=_CONSTRAINTS)
        far, before = Workload(there, namespace, [names.DELEGATE_GATE]), await _writes(rig.clean, target)
        timing = await workload.time(count, partial(_hand_over, rig.bare, far, count), _is_running)
        writes = await _writes(rig.clean, target) - before
        await for_each(pod_names(count), lambda name: rig.bare.patch(PODS, name, no_finalizer, namespace))
        await delete_all(rig.bare, CONFIG_MAPS, namespace)
        await delete_all(target.client, PODS, namespace)
    return timing.rate, writes / count - _OTHERS_WRITES


async def _add_namespace(target: ControlPlane, name: str) -> None:
    await target.client.create(resources.NAMESPACES, {"metadata": {"name": name}})
    await Workload(target.client, name).add_service_account()


async def _writes(home: ControlPlane, target: ControlPlane) -> int:
    here, there = await counters.writes(home.client), await counters.writes(target.client)
    return here["pods"] + here["podbindings"] + here["configmaps"] + here["events"] + there["pods"]


def _is_running(pod: Json) -> bool:
    return bool(dig(pod, "status", "phase") == "Running")


async def _hand_over(home: Client, far: Workload, count: int) -> None:
    namespace, started = far.namespace, defaultdict[str, asyncio.Event](asyncio.Event)
    running: dict[str, Json] = {}

    async def patch(name: str, body: Json, subresource: str | None = None) -> Json:
        return await home.patch(PODS, name, body, namespace, kind=Patch.STRATEGIC, subresource=subresource)

    async def record(binding: Json, **status: str) -> Json:
        path = CONFIG_MAPS.path(namespace, binding["metadata"]["name"])
        return await home.request("PUT", path, binding | {"data": binding["data"] | status})

    async def one(name: str) -> None:
        reserved = {"metadata": {"finalizers": [names.FINALIZER]}, "spec": _without(names.QUOTA_GATE)}
        spec = {"podUID": (await patch(name, reserved))["metadata"]["uid"], "targetCluster": _CLUSTER}
        binding = {"metadata": {"name": name, "namespace": namespace}, "data": spec | {"state": "Scheduled"}}
        binding = await home.create(CONFIG_MAPS, binding)
        await far.create(name)
        binding = await record(binding, decision="created")
        await patch(name, {"metadata": {"annotations": {names.ATTEMPTS_ANNOTATION: "created"}}})
        await far.ungate(far.client, name, names.DELEGATE_GATE)
        await started[name].wait()
        await patch(name, {"spec": _without(names.PLACEMENT_GATE) | {"nodeSelector": {"virtual": _CLUSTER}}})
        to_node = {"metadata": {"name": name}, "target": {"name": names.virtual_node(_CLUSTER)}}
        await home.request("POST", PODS.path(namespace, name, "binding"), to_node)
        await record(binding, decision="bound")
        await patch(name, {"status": running[name]}, "status")

    def observe(pod: Json) -> None:
        if _is_running(pod):
            running[pod["metadata"]["name"]] = {key: pod["status"][key] for key in _MIRRORED}
            started[pod["metadata"]["name"]].set()

    async with far.watching(observe):
        await for_each(pod_names(count), one)


def _without(gate: str) -> Json:
    return {"schedulingGates": [{"$patch": "delete", "name": gate}]}
