"""The remote clusters, as `podgate uninstall` reaches them: with no controller, and perhaps no Secret."""

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from podgate.api import names
from podgate.api.cluster import SecretKey
from podgate.api.raw import Json, dig
from podgate.cli.uninstall import objects
from podgate.cli.uninstall.objects import Thing
from podgate.controller.placement.clusters import cluster
from podgate.controller.remote import edits
from podgate.controller.remote.clusters.connection import Connection
from podgate.controller.remote.follow import copy_store
from podgate.controller.remote.pods import delegate_writes
from podgate.kube import errors, identity, resources
from podgate.kube.client import Client, Patch

_BEYOND_GRACE_SECONDS = 60


@dataclass
class Target:
    name: str
    expected_id: str | None = None
    abandoned: bool = False
    client: Client | None = None
    """None if it cannot be used."""
    problem: str = ""
    ids: tuple[str, ...] = ()
    delegates: list[Thing] = field(default_factory=list)
    copies: list[Thing] = field(default_factory=list)


class Targets:
    def __init__(self, home: Client, given: Mapping[str, Client], abandoned: tuple[str, ...]) -> None:
        """`given` are clients from --target-context, which are used in place of those clusters' kubeconfig Secrets."""
        self._home = home
        self._given = given
        self._abandoned = abandoned
        self._connections: list[Connection] = []

    async def close(self) -> None:
        for connection in self._connections:
            await connection.close()

    async def visit(self, bodies: Mapping[str, Json | None], origin: str) -> list[Target]:
        """Look into each cluster. `bodies` has their TargetClusters, or None for one that is gone."""
        bodies = dict.fromkeys(self._given) | dict(bodies)
        return await asyncio.gather(*(self._visit(name, bodies[name], origin) for name in sorted(bodies)))

    async def _visit(self, name: str, body: Json | None, origin: str) -> Target:
        written = cluster.read_target(body) if body else None
        abandoned = name in self._abandoned or bool(written and written.abandoned)
        target = Target(name, written.expected_id if written else None, abandoned)
        try:
            client = await self._connect(name, body)
            ids = await identity.cluster_ids(client)
            if wrong := cluster.mismatch(target.expected_id, ids):
                raise errors.ConfigError(wrong)
            delegates = await client.items(resources.PODS, labels=f"{names.ORIGIN_LABEL}={origin}")
            namespaces = {pod["metadata"]["namespace"] for pod in delegates}
            namespaces.update((dig(body, "spec", "namespaces") or {}).values())
            copies = [Thing(*each) for each in await copy_store.inventory(client, origin, self._home, namespaces)]
        except errors.KubeError as error:
            target.problem = str(error)
        else:
            target.client, target.ids, target.copies = client, ids, copies
            target.delegates = [Thing(resources.PODS, pod) for pod in delegates]
        return target

    async def _connect(self, name: str, body: Json | None) -> Client:
        if name in self._given:
            return self._given[name]
        if not (secret := dig(body, "spec", "kubeconfigSecretRef")):
            raise errors.ConfigError("its TargetCluster is gone")
        self._connections.append(connection := Connection(self._home, allowed_plugins=()))
        connection.permitted.set()
        return await connection.candidate(SecretKey.model_validate(secret))


async def empty(target: Target) -> None:
    """Delete our delegates, wait until their containers have ended, and delete the copies that they used."""
    if (client := target.client) is None:
        return
    await objects.delete(client, target.delegates)
    for each in target.delegates:
        if delegate_writes.is_being_withdrawn(each.body):
            patch = edits.without_finalizer(names.WITHDRAWAL_FINALIZER)
            with contextlib.suppress(errors.NotFound):
                await client.patch(resources.PODS, each.name, patch, each.namespace, kind=Patch.STRATEGIC)
    grace = max((each.body["spec"].get("terminationGracePeriodSeconds", 0) for each in target.delegates), default=0)
    await objects.until_gone(client, target.delegates, grace + _BEYOND_GRACE_SECONDS)
    await objects.delete(client, target.copies)
