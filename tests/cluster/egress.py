"""Asks a sandbox's API server to dial addresses that are not loopback, and prints as JSON who was called.

It runs only in a network namespace that has nothing but the loopback device, so no call can leave. The foreign
addresses are added to that device, and this process listens on them. Nothing is forwarded.
"""

import asyncio
import contextlib
import fcntl
import json
import os
import socket
import struct

from podgate.kube import errors, resources
from podgate.kube.resources import Resource
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.processes import LOOPBACK
from podgate.sandbox.waiting import eventually
from tests import builders

FOREIGN = "192.0.2.1"  # Reserved for documentation.
CLUSTER_IP = "10.96.0.50"
ENDPOINTS = Resource("v1", "Endpoints", "endpoints")
SLICES = Resource("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")
_SIOCSIFFLAGS, _SIOCSIFADDR, _IFF_UP = 0x8914, 0x8916, 1


def set_up_network():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this under `unshare --net`"
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        for alias, address in ((b"lo:1", FOREIGN), (b"lo:2", CLUSTER_IP)):
            request = struct.pack("16sH2x4s16x", alias, socket.AF_INET, socket.inet_aton(address))
            fcntl.ioctl(control, _SIOCSIFADDR, request)


class Recorder:
    """Listens on every address of the namespace, notes which one was called, and hangs up."""

    def __init__(self):
        self.calls = []

    async def start(self):
        def note(_, writer):
            self.calls.append(writer.get_extra_info("sockname")[0])
            writer.close()

        self._server = await asyncio.start_server(note, "0.0.0.0", 0)
        return self._server.sockets[0].getsockname()[1]


async def call_webhook(client, name, target):
    """Register a webhook for the ConfigMap of that name, and return once the API server has tried it."""
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
    webhook = {
        "name": f"{name}.example.com",
        "clientConfig": target,
        "rules": [rule],
        "objectSelector": {"matchLabels": {"case": name}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    await client.create(resources.VALIDATING_WEBHOOKS, {"metadata": {"name": name}, "webhooks": [webhook]})

    async def was_tried():
        try:
            body = {"metadata": builders.metadata(name, "default", {"case": name})}
            await client.create(resources.CONFIG_MAPS, body, dry_run=True)
        except errors.ApiError as error:
            return "failed calling webhook" in str(error)

    await eventually(was_tried)


async def add_objects(client, port):
    """Three Services, and a pod on a node with a foreign address."""
    ports = [{"port": port}]
    specs = {
        "cluster-ip": {"clusterIP": CLUSTER_IP, "ports": ports},
        "external-name": {"type": "ExternalName", "externalName": FOREIGN},
        "endpoints": {"ports": ports},
    }
    for name, spec in specs.items():
        await client.create(resources.SERVICES, {"metadata": builders.metadata(name, "default"), "spec": spec})
    # Older API servers route by the first of these, and newer ones by the second.
    metadata = builders.metadata("endpoints", "default", {"kubernetes.io/service-name": "endpoints"})
    subsets = [{"addresses": [{"ip": FOREIGN}], "ports": ports}]
    await client.create(ENDPOINTS, {"metadata": metadata, "subsets": subsets})
    endpoints = {"addressType": "IPv4", "endpoints": [{"addresses": [FOREIGN]}], "ports": ports}
    await client.create(SLICES, {"metadata": metadata, **endpoints})

    address = {"type": "InternalIP", "address": FOREIGN}
    status = {"addresses": [address], "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}}
    await client.create(resources.NODES, {"metadata": {"name": "far"}, "status": status})
    await client.create(resources.SERVICE_ACCOUNTS, {"metadata": builders.metadata("default", "default")})
    await client.create(resources.PODS, builders.pod(namespace="default", nodeName="far"))


async def main():
    set_up_network()
    listener, proxy = Recorder(), Recorder()
    port, proxy_url = await listener.start(), f"http://{LOOPBACK}:{await proxy.start()}"
    for name, value in {"http_proxy": proxy_url, "https_proxy": proxy_url, "no_proxy": FOREIGN}.items():
        os.environ[name] = os.environ[name.upper()] = value

    async with ControlPlane(scheduler=False, controller_manager=False) as plane:
        client = plane.client
        await add_objects(client, port)

        def service(name):
            return call_webhook(client, name, {"service": {"namespace": "default", "name": name, "port": port}})

        async def get(path):
            with contextlib.suppress(errors.ApiError):
                await client.request("GET", path)

        cases = {
            "a webhook on loopback": call_webhook(client, "near", {"url": f"https://{LOOPBACK}:{port}"}),
            "a webhook's URL": call_webhook(client, "far", {"url": f"https://{FOREIGN}:{port}"}),
            "a Service with no endpoints": service("cluster-ip"),
            "an ExternalName Service": service("external-name"),
            "a Service with a foreign endpoint": service("endpoints"),
            "a pod's logs": get(resources.PODS.path("default", "p", "log")),
            "a node's proxy": get(resources.NODES.path(name="far", subresource="proxy/healthz")),
        }
        called = {}
        for name, case in cases.items():
            await case
            called[name] = sorted({*listener.calls, *("the proxy" for _ in proxy.calls)})
            listener.calls.clear()
            proxy.calls.clear()
    print(json.dumps(called))


if __name__ == "__main__":
    asyncio.run(main())
