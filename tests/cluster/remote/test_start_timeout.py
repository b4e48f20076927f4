"""A pod that has a node in a remote cluster, and does not start there."""

from podgate.api import names
from podgate.kube import resources
from podgate.sandbox.waiting import eventually
from tests.cluster import jobs
from tests.cluster.remote.targets import wanting
from tests.monitoring import Scrape


async def test_it_is_reported_and_then_evicted_from_both_clusters(podgate, tenant, join, east, settings):
    target = await join(east, labels={"name": "east"})
    await tenant.quota(hard={"pods": 1})
    await jobs.create(tenant, **wanting("east"), schedulerName="by-hand")
    (pod,) = await jobs.pods(tenant, 1, lambda pod: names.FINALIZER in pod["metadata"]["finalizers"])

    async def shows(reason):
        scrape = await Scrape.of(podgate.port)
        return scrape.value("podgate_unstarted_pods", tenant=tenant.namespace, reason=reason) == 1

    await eventually(lambda: shows("HandingOver"))
    delegate = await target.delegate(pod, lambda it: not it["spec"].get("schedulingGates"))
    await target.edit(pod, annotations=jobs.NO_IMAGE)
    await target.bind(delegate)
    await eventually(lambda: shows("ImagePull"))

    await settings(startTimeoutSeconds=2)
    await jobs.pods(tenant, 1, lambda _: True, but=[pod])
    back_offs = f"podgate.dev/backoff={tenant.namespace}"  # The new pod says so too briefly to wait for that.
    assert await tenant.client.items(resources.CONTROLLER_REVISIONS, names.NAMESPACE, labels=back_offs)
    await target.emptied(pod)
    assert not (await tenant.client.get(resources.JOBS, "job", tenant.namespace))["status"].get("failed")
