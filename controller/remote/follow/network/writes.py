"""The writes to a target for what follows a pod. Each raises `Refused` or `KubeError`."""

from podgate.api.raw import Json
from podgate.controller.remote import delegate, needs
from podgate.controller.remote.clusters.remote_cluster import RemoteCluster
from podgate.controller.remote.follow import copy_store
from podgate.controller.remote.follow.copy_store import Copy
from podgate.controller.remote.follow.network import translate
from podgate.core import fields
from podgate.kube.client import Client, Patch

_CERTIFICATE_KEYS = ("tls.crt", "tls.key", "ca.crt")


async def put(remote: RemoteCluster, copy: Copy, wanted: Json, stored_as: str | None) -> str:
    """Make a Service, NetworkPolicy or Ingress as wanted, and return its resourceVersion.

    A copy that still has the version `stored_as` is left alone: any difference is the target's own doing.
    """
    resource, found = copy_store.FOLLOWED[copy.kind], await copy_store.find(remote, copy)
    ours = copy_store.metadata(remote, copy, f"{copy.home}/{copy.name}")
    ours |= {section: wanted["metadata"][section] | ours[section] for section in ("labels", "annotations")}
    wanted = wanted | {"metadata": ours}
    if found:
        version: str = found["metadata"]["resourceVersion"]
        if fields.is_deleting(found):
            raise delegate.Refused("its earlier copy is still being deleted in the target; see its finalizers there")
        patch = [] if version == stored_as else translate.changes(copy.kind, found, wanted)
        if patch == []:
            return version
        if patch:
            guard = {"op": "replace", "path": "/metadata/resourceVersion", "value": version}
            client = copy_store.client_of(remote)
            reply = await client.patch(resource, copy.name, [guard, *patch], copy.namespace, kind=Patch.JSON)
            return str(reply["metadata"]["resourceVersion"])
        await copy_store.delete(remote, copy, found)
    return str((await copy_store.client_of(remote).create(resource, wanted))["metadata"]["resourceVersion"])


async def put_certificate(home: Client, remote: RemoteCluster, copy: Copy, name: str) -> None:
    """Copy the certificate and key of an Ingress's TLS Secret, and nothing else that it may hold."""
    need = needs.Need(needs.SECRET, copy.home, name)
    content = await copy_store.content(home, need) or {}
    if data := {key: value for key, value in content.get("data", {}).items() if key in _CERTIFICATE_KEYS}:
        await copy_store.put(remote, copy, need, content | {"data": data})
    else:
        await copy_store.remove(remote, copy)
