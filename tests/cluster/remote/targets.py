"""A further control plane, and what joining it as a TargetCluster takes."""

import base64
import contextlib
from dataclasses import dataclass
from pathlib import Path

import yaml

from podgate.api import names
from podgate.kube import errors, resources
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.nodes import SimulatedNodes
from podgate.sandbox.proxy import Proxy


class Remote:
    """A control plane with two nodes, `<name>-0` and `<name>-1`, and no controller-manager."""

    def __init__(self, name):
        self.name = name
        self._cleanup = contextlib.AsyncExitStack()

    async def start(self):
        self.plane = await self._cleanup.enter_async_context(ControlPlane(controller_manager=False))
        self.client = self.plane.client
        self.nodes = await self._cleanup.enter_async_context(SimulatedNodes(self.client))
        for node in (f"{self.name}-0", f"{self.name}-1"):
            await self.nodes.add(node, labels={"topology.kubernetes.io/region": self.name})
        self.token = await self._make_account()

    async def stop(self):
        await self._cleanup.aclose()

    async def add_namespace(self, name):
        with contextlib.suppress(errors.Conflict):
            await self.client.create(resources.NAMESPACES, {"metadata": {"name": name}})
            await self.client.create(resources.SERVICE_ACCOUNTS, {"metadata": {"name": "default", "namespace": name}})

    def kubeconfig(self, server=None):
        """The text of a kubeconfig for podgate's account here."""
        authority = base64.b64encode(Path(self.client.credentials.ca_file).read_bytes()).decode()
        cluster = {"server": server or self.client.credentials.server, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": self.name, "cluster": cluster}],
            "users": [{"name": "podgate", "user": {"token": self.token}}],
            "contexts": [{"name": self.name, "context": {"cluster": self.name, "user": "podgate"}}],
            "current-context": self.name,
        }
        return yaml.safe_dump(config)

    async def _make_account(self):
        await self.add_namespace(names.REMOTE_NAMESPACE)
        binding = {
            "metadata": {"name": "tests"},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": names.REMOTE_NAMESPACE}],
        }
        await self.client.create(resources.CLUSTER_ROLE_BINDINGS, binding)
        path = resources.SERVICE_ACCOUNTS.path(names.REMOTE_NAMESPACE, "default", "token")
        return (await self.client.request("POST", path, {"spec": {"expirationSeconds": 86400}}))["status"]["token"]


@dataclass
class Target:
    """A remote cluster that is joined for one test."""

    name: str
    remote: Remote
    proxy: Proxy | None
    home: ControlPlane
    namespace: str
    """The tenant's, as it is called there."""

    @property
    def client(self):
        return self.remote.client

    @property
    def virtual_node(self):
        return names.virtual_node(self.name)

    async def change(self, **spec):
        await self.home.client.patch(resources.TARGET_CLUSTERS, self.name, {"spec": spec})

    async def delegates(self, source=None):
        """The pods that podgate has made there: all, or those for one pod at home."""
        labels = f"{names.SOURCE_UID_LABEL}={source['metadata']['uid']}" if source else names.ORIGIN_LABEL
        return await self.client.items(resources.PODS, self.namespace, labels=labels)


async def erase(client, resource, body):
    """Delete an object at once, whatever finalizers it has."""
    name, namespace = body["metadata"]["name"], body["metadata"].get("namespace")
    await client.delete(resource, name, namespace, grace_seconds=0)
    with contextlib.suppress(errors.NotFound):
        await client.patch(resource, name, {"metadata": {"finalizers": None}}, namespace)
