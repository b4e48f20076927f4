"""The cluster is the only store: podgate may die, or lose its watch, at any moment."""

import asyncio
import signal

from podgate.api import names
from podgate.kube import resources, tasks
from podgate.kube.informer import Informer
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import our_gates, status_of

NEVER_SCHEDULED = {"schedulerName": "none"}


async def test_kill_9_in_the_middle_of_a_drain_neither_overshoots_nor_strands(tenant, podgate, client):
    await tenant.quota(hard={"pods": "0"})
    await tenant.burst(300, **NEVER_SCHEDULED)
    await tenant.quota_shows(waitingPods=300)

    draining = asyncio.Event()
    watch = Informer(
        client, resources.PODS, lambda pod: our_gates(pod) or draining.set(), lambda _: None, namespace=tenant.namespace
    )
    async with tasks.background(watch.run()):
        await watch.synced.wait()
        await client.apply(builders.pod_quota(namespace=tenant.namespace, hard={"pods": "250"}), manager="test")
        await draining.wait()
        await podgate.kill()
    try:
        assert 0 < len(await tenant.released_now()) < 250
    finally:
        await podgate.start()

    await tenant.quota_shows(used={"pods": "250"}, waitingPods=50)

    async def all_landed():
        return len(await tenant.released_now()) == 250

    await eventually(all_landed)


async def test_pods_deleted_while_the_watch_was_down_free_their_quota(tenant, podgate, plane):
    await tenant.quota(hard={"pods": "2"})
    for name in ("a", "b", "c", "d", "e"):
        await tenant.create(name, **NEVER_SCHEDULED)
    await tenant.quota_shows(waitingPods=3)

    podgate.send_signal(signal.SIGSTOP)
    try:
        await plane.restart_api_server()  # Cuts the watch before the deletions,
        await tenant.delete("a", "b")
        await plane.compact()  # and then leaves no history to resume from.
    finally:
        podgate.send_signal(signal.SIGCONT)

    await tenant.released("d")
    await tenant.quota_shows(used={"pods": "2"}, waitingPods=1)
    assert await tenant.released_now() == {"c", "d"}
    await status_of(plane.client, resources.PODGATES, names.PODGATE, Available="True")


async def test_a_deleted_podgate_is_made_again(podgate, client):
    await client.delete(resources.PODGATES, names.PODGATE)
    await eventually(lambda: client.find(resources.PODGATES, names.PODGATE))
    status = await status_of(client, resources.PODGATES, names.PODGATE, Available="True", Progressing="False")
    assert status["leader"].endswith(f":{podgate.port}")


async def test_the_namespace_selector_is_followed_and_survives_a_restart(new_tenant, settings, podgate):
    await settings(namespaceSelector={"matchLabels": {"team": "a"}})
    await podgate.stop()
    assert podgate.status == 0
    await podgate.start()
    chosen, labelled = await new_tenant(enabled=False, labels={"team": "a"}), await new_tenant()
    assert our_gates(await chosen.create())
    assert not our_gates(await labelled.create())
