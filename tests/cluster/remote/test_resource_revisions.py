"""Snapshots of what follows remote pods, and how they reach the clusters."""

import json

import pytest

from podgate.api import names
from podgate.kube.resources import (
    CONFIG_MAPS,
    CONTROLLER_REVISIONS,
    NAMESPACES,
    PLACEMENT_CLASSES,
    POD_BINDINGS,
    PODS,
    SECRETS,
)
from podgate.sandbox.kubelet import READY_ANNOTATION
from podgate.sandbox.waiting import eventually
from tests.cluster.helpers import condition, status_of
from tests.cluster.remote.targets import wanting
from tests.cluster.remote.test_copies import USING, encoded, holds, put


class Shop:
    """A namespace with a class of the same name, a ConfigMap and a Secret."""

    def __init__(self, tenant):
        self.tenant, self.client, self.name = tenant, tenant.client, tenant.namespace

    async def edit_class(self, **spec):
        await self.client.patch(PLACEMENT_CLASSES, self.name, {"spec": spec})

    async def configure(self, mode):
        await self.client.patch(CONFIG_MAPS, "settings", {"data": {"mode": mode}}, self.name)

    async def start(self, name, cluster, **fields):
        labels = {names.CLASS_LABEL: self.name}
        await self.tenant.create(name, **{"labels": labels, **USING, **fields}, **wanting(cluster))
        return await self.tenant.running(name)

    async def shows(self, state, latest, **clusters):
        async def check():
            status = await status_of(self.client, PLACEMENT_CLASSES, self.name)
            (line,) = status.get("resources") or [{}]
            found = {each["name"]: each["revision"] for each in line.get("clusters", ())}
            assert (line.get("state"), line.get("latestRevision"), found) == (state, latest, clusters), line
            return status

        return await eventually(check)

    async def bindings_name(self, **revisions):
        async def check():
            bindings = await self.client.items(POD_BINDINGS, self.name)
            assert {each["metadata"]["name"]: each["spec"].get("resourceRevision") for each in bindings} == revisions
            return True

        await eventually(check)

    async def stored(self, resource):
        return await self.client.items(resource, names.NAMESPACE, labels=f"{names.NAMESPACE_LABEL}={self.name}")

    async def keeps(self, numbers, secrets):
        async def check():
            assert sorted(each["revision"] for each in await self.stored(CONTROLLER_REVISIONS)) == numbers
            assert len(await self.stored(SECRETS)) == secrets
            assert numbers or not await self.stored(CONFIG_MAPS)
            return True

        await eventually(check)


@pytest.fixture
async def shop(tenant, client):
    await client.create(PLACEMENT_CLASSES, {"metadata": {"name": tenant.namespace}, "spec": {"cluster": {}}})
    await status_of(client, PLACEMENT_CLASSES, tenant.namespace, Ready="True")
    await put(client, CONFIG_MAPS, tenant.namespace, "settings", data={"mode": "good"})
    await put(client, SECRETS, tenant.namespace, "login", data={"password": encoded("first password")})
    yield Shop(tenant)
    await client.delete(PLACEMENT_CLASSES, tenant.namespace)


async def test_a_bad_configuration_stops_at_the_first_cluster_and_is_rolled_back(shop, podgate, join, east, west):
    first, second = await join(west, labels={"name": "west"}), await join(east, labels={"name": "east"})
    await shop.edit_class(rollout={"resources": {"strategy": "Staged", "order": ["west"], "soakSeconds": 3600}})
    canary = await shop.start("w", "west")
    await shop.start("e", "east")
    policy = (await shop.shows("Complete", 1, west=1, east=1))["policyRevision"]

    await shop.configure("bad")
    await holds(first.client, CONFIG_MAPS, shop.name, {"mode": "bad"})
    await podgate.kill()
    await first.edit(canary, annotations={READY_ANNOTATION: "false"})
    await podgate.start()
    status = await shop.shows("Halted", 2, west=2, east=1)
    assert "cluster west: pod w did not stay Ready" in condition(status, "ResourcesProgressing")["message"]
    await shop.start("late", "east")
    await shop.bindings_name(w=2, e=1, late=1)
    await holds(second.client, CONFIG_MAPS, shop.name, {"mode": "good"})

    await shop.tenant.cli("rollout", "undo", shop.name, "--resource-revision", "1")
    status = await shop.shows("Pinned", 2, west=1, east=1)
    assert (status["policyRevision"], status["resources"][0]["pinnedRevision"]) == (policy, 1)
    await holds(first.client, CONFIG_MAPS, shop.name, {"mode": "good"})
    await shop.bindings_name(w=1, e=1, late=1)
    assert (await shop.client.get(CONFIG_MAPS, "settings", shop.name))["data"] == {"mode": "bad"}

    await first.edit(canary, annotations={READY_ANNOTATION: None})
    await shop.configure("better")
    await shop.edit_class(pinnedResourceRevisions={shop.name: 9})
    await shop.shows("UnknownRevision", 3, west=1, east=1)
    await shop.edit_class(pinnedResourceRevisions=None)
    await shop.shows("Progressing", 3, west=3, east=1)
    await shop.edit_class(rollout={"resources": {"soakSeconds": 1}})
    await shop.shows("Complete", 3, west=3, east=3)
    await holds(second.client, CONFIG_MAPS, shop.name, {"mode": "better"})
    assert (await first.delegate(canary))["metadata"]["name"].endswith("-1"), "it was placed again"


async def test_snapshots_are_shared_keep_secrets_in_secrets_and_are_pruned(shop, client, join, east):
    await join(east)
    await shop.start("a", None)
    await shop.start("done", None)
    await shop.edit_class(cluster={"strategy": "Pack"})
    await shop.bindings_name(a=1, done=1)
    (snapshot,) = await shop.stored(CONTROLLER_REVISIONS)
    assert [(each["kind"], each["name"]) for each in snapshot["data"]["objects"]] == [
        ("ConfigMap", "settings"),
        ("Secret", "login"),
    ]
    assert encoded("first password") not in json.dumps([snapshot, await shop.stored(CONFIG_MAPS)])
    assert [each["immutable"] for each in await shop.stored(SECRETS)] == [True]

    (delegate,) = [each for each in await east.client.items(PODS, shop.name) if "done" in each["metadata"]["name"]]
    await east.nodes.finish(shop.name, delegate["metadata"]["name"])
    await shop.tenant.until("done", lambda pod: pod["status"]["phase"] == "Succeeded")
    await shop.edit_class(revisionHistoryLimit=0)
    for password in ("second", "x" * 1024 * 1024):
        await client.patch(SECRETS, "login", {"data": {"password": encoded(password)}}, shop.name)
        await holds(east.client, SECRETS, shop.name, {"password": encoded(password)})
    await shop.bindings_name(a=3, done=1)
    await shop.keeps([1, 3], secrets=2)
    await shop.tenant.delete("done")
    await shop.keeps([3], secrets=1)

    await client.delete(PLACEMENT_CLASSES, shop.name)  # Its pod goes on in the line of the pods that have no class.
    await shop.keeps([1], secrets=1)
    await shop.bindings_name(a=1)
    await shop.configure("classless")
    await holds(east.client, CONFIG_MAPS, shop.name, {"mode": "classless"})
    await client.delete(NAMESPACES, shop.name)
    await shop.tenant.delete("a")
    await shop.keeps([], secrets=0)
