"""A remote cluster that throttles is slow, not out of reach."""

from podgate.kube import resources
from podgate.sandbox.waiting import eventually
from tests.cluster.helpers import condition, status_of


async def test_a_cluster_that_throttles_every_other_request_stays_connected(client, join, east):
    target, calls = await join(east, proxied=True), []
    before = condition(await status_of(client, resources.TARGET_CLUSTERS, target.name), "Connected")

    async def throttle_every_other(call):
        calls.append(call)
        if len(calls) % 2:
            call.throttle(1)

    async def has_been_watched():
        status = await status_of(client, resources.TARGET_CLUSTERS, target.name)
        assert condition(status, "Connected") == before
        return any("watch" in call.query and not call.throttled for call in calls)

    target.proxy.hook = throttle_every_other
    await eventually(has_been_watched)
    target.proxy.hook = None
