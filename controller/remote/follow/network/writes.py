"""The writes to a target for what follows a pod. Each raises `Refused` or `KubeError`."""

from collections.abc import Collection

from podgate.api import names
from podgate.api.raw import Json
from podgate.controller.remote import delegate, needs
from podgate.controller.remote.clusters.remote_cluster import RemoteCluster
from podgate.controller.remote.follow import copy_store
from podgate.controller.remote.follow.copy_store import Copy
from podgate.controller.remote.follow.network import translate
from podgate.core import fields
from podgate.kube.client import Client, Patch
from podgate.kube.informer import Ref
from podgate.kube.resources import PODS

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


async def relabel(remote: RemoteCluster, pod: Json, source: Json, keys: Collection[str]) -> bool:
    """Give a delegate its source's values for the labels in `keys`, so that the same objects select both.

    A delegate that was made before anything followed also gets the label of its source's namespace. Return whether
    anything was written.
    """
    labels, there = source["metadata"]["labels"], pod["metadata"]["labels"]
    wanted = {
        key: delegate.label_value(key, labels[key], remote.origin) if key in labels else None
        for key in (*labels, *there)
        if key in keys and delegate.carries(key)
    }
    wanted[names.SOURCE_NAMESPACE_LABEL] = source["metadata"]["namespace"]
    if change := {key: value for key, value in wanted.items() if there.get(key) != value}:
        namespace, name, uid = Ref.of(pod)
        patch = {"metadata": {"uid": uid, "labels": change}}
        reply = await copy_store.client_of(remote).patch(PODS, name, patch, namespace)
        remote.delegates.written((namespace, name), reply)
    return bool(change)
