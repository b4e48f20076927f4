"""The writes to a target for what follows a pod. Each raises `Refused` or `KubeError`."""

from podgate.api.raw import Json
from podgate.controller.remote import delegate, needs
from podgate.controller.remote.clusters.remote_cluster import RemoteCluster
from podgate.controller.remote.follow import copy_store
from podgate.controller.remote.follow.copy_store import Copy
from podgate.controller.remote.follow.network import translate
from podgate.controller.remote.follow.network.kinds import SERVICE
from podgate.core import fields
from podgate.kube import errors
from podgate.kube.client import Client, Patch

_CERTIFICATE_KEYS = ("tls.crt", "tls.key", "ca.crt")


async def put(remote: RemoteCluster, copy: Copy, wanted: Json, stored_as: str | None) -> str:
    """Make a Service, NetworkPolicy or Ingress as wanted, and return its resourceVersion.

    A copy that still has the version `stored_as` is left alone: any difference is the target's own doing.
    """
    resource, found = copy_store.FOLLOWED[copy.kind], await copy_store.find(remote, copy)
    wanted = _as_ours(remote, copy, wanted)
    if found:
        version: str = found["metadata"]["resourceVersion"]
        if fields.is_deleting(found):
            raise delegate.Refused("its earlier copy is still being deleted in the target; see its finalizers there")
        patch = [] if version == stored_as else translate.changes(copy.kind, found, wanted)
        if patch == []:
            return version
        if patch:
            return await _edit(remote, copy, found, patch)
        await copy_store.delete(remote, copy, found)
    return str((await copy_store.client_of(remote).create(resource, wanted))["metadata"]["resourceVersion"])


async def try_create(remote: RemoteCluster, copy: Copy, wanted: Json) -> None:
    """Dry-run the creation of a copy that the target does not have yet."""
    if not await copy_store.find(remote, copy):
        body = _as_ours(remote, copy, wanted)
        await copy_store.client_of(remote).create(copy_store.FOLLOWED[copy.kind], body, dry_run=True)


def _as_ours(remote: RemoteCluster, copy: Copy, wanted: Json) -> Json:
    ours = copy_store.metadata(remote, copy, f"{copy.home}/{copy.name}")
    ours |= {section: wanted["metadata"][section] | ours[section] for section in ("labels", "annotations")}
    return wanted | {"metadata": ours}


async def _edit(remote: RemoteCluster, copy: Copy, found: Json, patch: list[Json]) -> str:
    """A copy whose edit is refused stays as it is, unless that keeps it exposed against the admin's will."""
    resource, client = copy_store.FOLLOWED[copy.kind], copy_store.client_of(remote)
    guard = {"op": "replace", "path": "/metadata/resourceVersion", "value": found["metadata"]["resourceVersion"]}
    try:
        reply = await client.patch(resource, copy.name, [guard, *patch], copy.namespace, kind=Patch.JSON)
    except errors.ApiError as error:
        allowed = remote.spec.allowed_service_types or ()
        if errors.is_refusal(error) and copy.kind == SERVICE and translate.is_overexposed(found["spec"], allowed):
            await copy_store.delete(remote, copy, found)
        raise
    return str(reply["metadata"]["resourceVersion"])


async def put_certificate(home: Client, remote: RemoteCluster, copy: Copy, name: str) -> None:
    """Copy the certificate and key of an Ingress's TLS Secret, and nothing else that it may hold."""
    need = needs.Need(needs.SECRET, copy.home, name)
    content = await copy_store.content(home, need) or {}
    if data := {key: value for key, value in content.get("data", {}).items() if key in _CERTIFICATE_KEYS}:
        await copy_store.put(remote, copy, need, content | {"data": data})
    else:
        await copy_store.remove(remote, copy)
