"""The leader's work on remote clusters keeps nothing of a cluster or a pod that is gone."""

import asyncio
import time

from podgate.api import names
from podgate.controller.cache.cache import Cache
from podgate.controller.manager.informers import Informers
from podgate.controller.remote import reconciler
from podgate.kube import resources, tasks
from podgate.kube.client import Client
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.remote.targets import erase, wanting
from tests.cluster.remote.test_links import node_of


def workers():
    """The work queues' tasks in this process."""
    return sum(task.get_coro().__qualname__ == "WorkQueue._serve" for task in asyncio.all_tasks())


async def test_a_removed_cluster_and_a_made_up_one_leave_no_task_and_no_record(client, tenant, new_tenant, join, east):
    cache = Cache(time.time)
    async with Client(client.credentials) as own:
        informers = Informers(own, cache)
        async with tasks.background(informers.run()):
            target = await join(east, "short-lived", labels={"name": "east"})
            await tenant.create(**wanting("east"))
            source = await tenant.running("p")
            await informers.catch_up()

            # A second leader, which may be looked into. It agrees with the first on the node, and moves no pod.
            port = (await node_of(client, target))["status"]["daemonEndpoints"]["kubeletEndpoint"]["Port"]
            remote = reconciler.RemoteReconciler(
                own, cache, informers, reconciler.Options("127.0.0.1", port, ()), lambda: False
            )
            idle = workers() + 16 + 4 + 8 + 8 + 6  # The copies, their sweeps, the revisions, the followers and Events.

            async def has_found_the_delegate():
                return remote.locate(tenant.namespace, "p")

            async def nothing_is_kept():
                assert workers() == idle
                records = repr(vars(remote))
                assert [word for word in (target.name, "made-up", source["metadata"]["uid"]) if word in records] == []
                return True

            async with tasks.background(remote.run()):
                await eventually(has_found_the_delegate)
                stranger = await new_tenant(enabled=False)
                await stranger.create(nodeName=names.virtual_node("made-up"))
                await client.delete(resources.PODS, "p", stranger.namespace)
                await client.delete(resources.SECRETS, target.name, names.NAMESPACE)
                await erase(client, resources.TARGET_CLUSTERS, builders.target_cluster(target.name))
                await tenant.until("p", lambda pod: pod["status"]["phase"] == "Failed")
                await eventually(nothing_is_kept)
