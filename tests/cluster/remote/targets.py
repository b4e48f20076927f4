"""A further control plane, and what joining it as a TargetCluster takes."""

import contextlib
import json
from dataclasses import dataclass

from podgate.api import names
from podgate.cli.join import objects as join_objects
from podgate.cli.join import rights
from podgate.kube import errors, resources
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.nodes import SimulatedNodes
from podgate.sandbox.proxy import Proxy
from podgate.sandbox.waiting import eventually

_ORIGIN = "tests"
_EVERY_GRANT = rights.Grants(follow=rights.FOLLOW.keys(), exec=True, create_namespaces=True)


class RemoteReconciler:
    """A control plane with two nodes, `<name>-0` and `<name>-1`, and by default no controller-manager."""

    def __init__(self, name, **options):
        self.name = name
        self._options = {"controller_manager": False, **options}
        self._cleanup = contextlib.AsyncExitStack()

    async def start(self):
        self.plane = await self._cleanup.enter_async_context(ControlPlane(**self._options))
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
        """The text of a kubeconfig for the account that `podgate join` would make here."""
        return kubeconfig(self.plane, server or self.client.credentials.server, self.token)

    async def _make_account(self):
        for body in join_objects.account(_ORIGIN, grants=_EVERY_GRANT):
            await self.client.apply(body)
        return await token_of(self.plane, names.REMOTE_NAMESPACE, join_objects.account_name(_ORIGIN))


async def token_of(plane, namespace, account):
    path = resources.SERVICE_ACCOUNTS.path(namespace, account, "token")
    return (await plane.client.request("POST", path, {"spec": {"expirationSeconds": 86400}}))["status"]["token"]


def kubeconfig(plane, server, token):
    return join_objects.kubeconfig(server, plane.pki.authority.certificate.read_bytes(), token)


@dataclass
class Target:
    """A remote cluster that is joined for one test."""

    name: str
    remote: RemoteReconciler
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

    async def delegate(self, source, holds=lambda pod: True):
        """Wait until a pod at home has one delegate there, of which `holds` is true, and return it."""

        async def check():
            found = await self.delegates(source)
            assert len(found) == 1 and holds(found[0]), [(pod["metadata"], pod["status"]) for pod in found]
            return found[0]

        return await eventually(check)

    async def edit(self, source, **metadata):
        """Change the metadata of a pod's delegate."""
        name = (await self.delegate(source))["metadata"]["name"]
        await self.client.patch(resources.PODS, name, {"metadata": metadata}, self.namespace)

    async def bind(self, delegate, node=None):
        """Play the target's scheduler."""
        name = delegate["metadata"]["name"]
        binding = {"metadata": {"name": name}, "target": {"name": node or f"{self.remote.name}-0"}}
        await self.client.request("POST", resources.PODS.path(self.namespace, name, "binding"), binding)

    async def emptied(self, source=None):
        async def check():
            assert not [pod["metadata"] for pod in await self.delegates(source)]
            return True

        await eventually(check)


async def erase(client, resource, body):
    """Delete an object at once, whatever finalizers it has."""
    name, namespace = body["metadata"]["name"], body["metadata"].get("namespace")
    await client.delete(resource, name, namespace, grace_seconds=0)
    with contextlib.suppress(errors.NotFound):
        await client.patch(resource, name, {"metadata": {"finalizers": None}}, namespace)


def wanting(cluster=None, *, first=None, annotations=None):
    """The fields of a pod that must go to the cluster with the label name=`cluster`, or that prefers `first`."""
    constraints = {"nodeSelector": {"name": cluster}} if cluster else {}
    if first:
        term = {"matchExpressions": [{"key": "name", "operator": "In", "values": [first]}]}
        preferred = [{"weight": 100, "preference": term}]
        constraints["affinity"] = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    return {"annotations": {names.CONSTRAINTS_ANNOTATION: json.dumps(constraints), **(annotations or {})}}


async def binding_of(tenant, name, state, cluster):
    """Wait until a pod's PodBinding has that state and cluster, and return it."""

    async def check():
        binding = await tenant.client.find(resources.POD_BINDINGS, name, tenant.namespace)
        assert binding and (binding["spec"]["state"], binding["spec"]["targetCluster"]) == (state, cluster), binding
        return binding

    return await eventually(check)


async def gone(client, resource, name, namespace=None):
    async def check():
        body = await client.find(resource, name, namespace)
        assert body is None, body["metadata"]
        return True

    await eventually(check)
