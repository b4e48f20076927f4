"""Nodes without a kubelet: they keep a Lease, and run, finish and delete their pods in name only."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Mapping, Sequence
from typing import Self

from podgate.api.raw import Json, Labels, dig
from podgate.core import fields, times
from podgate.kube import errors, resources, tasks
from podgate.kube.client import Client, Patch
from podgate.kube.informer import Lister, Ref
from podgate.sandbox import kubelet
from podgate.sandbox.waiting import eventually

log = logging.getLogger(__name__)

CAPACITY = {"cpu": "1000", "memory": "4Ti", "ephemeral-storage": "100Ti", "pods": "2000"}
"""So large that a node is full only when it is meant to be."""

_LEASE_NAMESPACE = "kube-node-lease"
_RENEW_SECONDS = 10
_WORKERS = 8


class SimulatedNodes:
    """Plays the kubelet of the nodes added here, and of no others, for the length of an `async with` block."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._names: set[str] = set()
        self._touched: asyncio.Queue[Ref] = asyncio.Queue()
        self._pods = Lister(client, resources.PODS, self._touched.put_nowait, fields="spec.nodeName!=")
        self._cleanup = contextlib.AsyncExitStack()

    async def __aenter__(self) -> Self:
        workers = (self._tend_pods() for _ in range(_WORKERS))
        await self._cleanup.enter_async_context(tasks.background(self._pods.run(), self._keep_leases(), *workers))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cleanup.aclose()

    async def add(
        self,
        name: str,
        *,
        labels: Labels | None = None,
        taints: Sequence[Json] = (),
        capacity: Mapping[str, str] | None = None,
    ) -> Json:
        """Create a node that is Ready and can take pods at once. `capacity` is laid over `CAPACITY`."""
        await self._client.create(resources.NODES, _node(name, labels or {}, capacity or {}))
        self._names.add(name)
        await self._renew(name)
        for pod in self._pods.objects.values():
            if pod["spec"]["nodeName"] == name:
                self._touched.put_nowait(Ref.of(pod))
        # Admission taints a new node as not ready. Replacing the list saves waiting for the controller-manager.
        return await self._client.patch(resources.NODES, name, {"spec": {"taints": list(taints)}})

    async def remove(self, name: str) -> None:
        """Delete a node. Its pods are left to the controller-manager, as those of a real one are."""
        self._names.discard(name)
        await self._client.delete(resources.NODES, name)
        await self._client.delete(resources.LEASES, name, _LEASE_NAMESPACE)

    async def finish(self, namespace: str, pod: str, exit_code: int = 0) -> None:
        """End a pod that is, or will soon be, on one of these nodes, and return once its status says so."""
        patch = {"metadata": {"annotations": {kubelet.EXIT_CODE_ANNOTATION: str(exit_code)}}}
        await self._client.patch(resources.PODS, pod, patch, namespace)

        async def has_ended() -> bool:
            body = await self._client.find(resources.PODS, pod, namespace)
            return body is None or fields.has_finished(body)

        await eventually(has_ended)

    async def _keep_leases(self) -> None:
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            for name in list(self._names):
                try:
                    await self._renew(name)
                except errors.KubeError as error:
                    log.debug("cannot renew the Lease of node %r: %s", name, error)

    async def _renew(self, name: str) -> None:
        lease = {
            "apiVersion": resources.LEASES.api_version,
            "kind": resources.LEASES.kind,
            "metadata": {"name": name, "namespace": _LEASE_NAMESPACE},
            "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": times.show_micro(time.time())},
        }
        await self._client.apply(lease, manager="sandbox")

    async def _tend_pods(self) -> None:
        while True:
            ref = await self._touched.get()
            pod = self._pods.get(ref.name, ref.namespace)
            if pod is None or pod["spec"]["nodeName"] not in self._names:
                continue
            try:
                await self._tend(pod)
            except (errors.NotFound, errors.Conflict):
                pass  # The pod has changed, and the watch will bring it back.
            except errors.KubeError as error:
                log.debug("cannot update pod %r: %s", f"{ref.namespace}/{ref.name}", error)
                asyncio.get_running_loop().call_later(1, self._touched.put_nowait, ref)

    async def _tend(self, pod: Json) -> None:
        namespace, name, uid = Ref.of(pod)
        if fields.is_deleting(pod) and kubelet.ignores_stop(pod):
            return
        if fields.is_deleting(pod) and not kubelet.stops_slowly(pod):
            if dig(pod, "metadata", "deletionGracePeriodSeconds"):
                await self._client.delete(resources.PODS, name, namespace, uid=uid, grace_seconds=0)
        elif status := kubelet.next_status(pod, times.now()):
            patch = {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status}
            await self._client.patch(
                resources.PODS, name, patch, namespace, kind=Patch.STRATEGIC, subresource="status", metadata_only=True
            )


def _node(name: str, labels: Labels, capacity: Mapping[str, str]) -> Json:
    now = times.now()
    ready = {"type": "Ready", "status": "True", "reason": "Simulated", "lastHeartbeatTime": now}
    hostname = name[:63].rstrip("-.")  # A node's name may be longer than a label's value.
    return {
        "metadata": {
            "name": name,
            "labels": {"kubernetes.io/hostname": hostname, "kubernetes.io/os": "linux", **labels},
        },
        "status": {"capacity": {**CAPACITY, **capacity}, "conditions": [{**ready, "lastTransitionTime": now}]},
    }
