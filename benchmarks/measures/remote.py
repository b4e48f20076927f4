"""How fast waiting pods are handed to a second control plane, whose real scheduler binds their delegates.

The bare client decides nothing, and makes the same writes in the same order. Both are timed until a watch at home has
seen every pod Running.
"""

import asyncio
import contextlib
import sys
from collections import defaultdict

from benchmarks import counters
from benchmarks.harness import Rig
from benchmarks.results import Result
from benchmarks.workload import Workload, delete_all, for_each, pod_names
from podgate.api import names
from podgate.api.raw import Json, dig
from podgate.kube import errors, resources
from podgate.kube.client import Client, Patch
from podgate.kube.resources import POD_BINDINGS, PODS
from podgate.sandbox import processes
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.nodes import SimulatedNodes

_CLUSTER = "far"
_CONSTRAINTS = f"nodeSelector: {{{names.CLUSTER_LABEL}: {_CLUSTER}}}"
_SETTLE_SECONDS = 2
_MIRRORED = ("phase", "startTime", "conditions", "containerStatuses")


async def measure(rig: Rig) -> list[Result]:
    async with ControlPlane() as target, SimulatedNodes(target.client) as nodes:
        await nodes.add("big")
        flags = ["--target-kubeconfig", str(target.kubeconfig), "--allow-all-namespaces"]
        command = [sys.executable, "-m", "podgate", "join", _CLUSTER, "--kubeconfig", str(rig.plane.kubeconfig), *flags]
        if (joined := await processes.run(command)).returncode:
            raise RuntimeError(joined.stderr)
        ours, bare = await rig.in_turns(lambda: _round(rig, target, bare=False), lambda: _round(rig, target, bare=True))
        await delete_all(rig.client, resources.TARGET_CLUSTERS)
    (rates, writes), (bare_rates, bare_writes) = zip(*ours, strict=True), zip(*bare, strict=True)
    return [
        Result("Drain to a remote cluster", "pods/s", rates, bare_rates, "bare client", at_least=0.7),
        Result("Writes for a remote pod, in both clusters", "per pod", writes, bare_writes, "bare client"),
    ]


async def _round(rig: Rig, target: ControlPlane, *, bare: bool) -> tuple[float, float]:
    count = rig.pods // 2
    async with rig.workload(quota_cpus=0) as workload:
        far = Workload(target.client, workload.namespace)
        await target.client.create(resources.NAMESPACES, {"metadata": {"name": far.namespace}})
        with contextlib.suppress(errors.Conflict):  # The controller-manager was quicker.
            await far.add_service_account()
        await workload.fill(count, constraints=_CONSTRAINTS)
        await workload.until_quota_shows(waiting=count)
        before = await _writes(rig, target)
        if bare:
            async with rig.bare_client() as client:
                rate = await workload.rate(count, lambda: _hand_over(client, far, count), _is_running)
                writes = await _writes(rig, target) - before
        else:
            rate = await workload.rate(count, lambda: workload.set_quota(count), _is_running)
            await asyncio.sleep(_SETTLE_SECONDS)
            writes = await _writes(rig, target) - before
    await delete_all(target.client, PODS, far.namespace)
    return rate, writes / count - 2  # Less the scheduler's binding and the node's status.


async def _writes(rig: Rig, target: ControlPlane) -> int:
    both = await counters.writes(rig.client) + await counters.writes(target.client)
    return both["pods"] + both["podbindings"]


def _is_running(pod: Json) -> bool:
    return bool(dig(pod, "status", "phase") == "Running")


async def _hand_over(home: Client, far: Workload, count: int) -> None:
    namespace, started = far.namespace, defaultdict[str, asyncio.Event](asyncio.Event)
    running: dict[str, Json] = {}

    async def patch(name: str, body: Json, subresource: str | None = None) -> Json:
        return await home.patch(PODS, name, body, namespace, kind=Patch.STRATEGIC, subresource=subresource)

    async def record(binding: Json, **status: str) -> Json:
        path = POD_BINDINGS.path(namespace, binding["metadata"]["name"])
        return await home.request("PUT", path, binding | {"status": status})

    async def one(name: str) -> None:
        reserved = {"metadata": {"finalizers": [names.FINALIZER]}, "spec": _without(names.QUOTA_GATE)}
        spec = {"podUID": (await patch(name, reserved))["metadata"]["uid"], "targetCluster": _CLUSTER}
        binding = {"metadata": {"name": name, "namespace": namespace}, "spec": spec | {"state": "Scheduled"}}
        binding = await home.create(POD_BINDINGS, binding)
        await far.create(name, gate=names.DELEGATE_GATE)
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
