"""What the tests of rollouts share: a class to edit, and a watch of a workload that is apart from podgate."""

import contextlib
from collections import Counter

from podgate.api import names
from podgate.kube import resources, tasks
from podgate.kube.informer import Informer
from podgate.sandbox.kubelet import READY_ANNOTATION
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import condition, status_of

CLASSES = resources.PLACEMENT_CLASSES
NOT_READY = {"annotations": {READY_ANNOTATION: "false"}}


class Class:
    """The PlacementClass of one tenant's pods, named after its namespace."""

    def __init__(self, tenant, name=None):
        self.tenant = tenant
        self.name = name or tenant.namespace
        self.labels = {names.CLASS_LABEL: self.name}

    async def put(self, region=None, **spec):
        cluster = {"nodeSelector": {"region": region}} if region else {"strategy": "Spread"}
        body = {"apiVersion": names.API_VERSION, "kind": CLASSES.kind, "metadata": {"name": self.name}}
        await self.tenant.client.apply(body | {"spec": {"cluster": cluster, **spec}})
        await self.shows(Ready="True")

    async def shows(self, **expected):
        return await status_of(self.tenant.client, CLASSES, self.name, **expected)

    async def says(self, reason, *phrases):
        """Wait until the condition Progressing has that reason and all of `phrases`, and return the status."""

        async def check():
            found = condition(status := await self.shows(), "Progressing")
            assert found["reason"] == reason and all(phrase in found["message"] for phrase in phrases), found
            return status

        return await eventually(check, timeout=60)

    async def deploy(self, replicas, name="app", **fields):
        client, namespace = self.tenant.client, self.tenant.namespace
        body = builders.deployment(name, namespace=namespace, replicas=replicas, labels=self.labels, **fields)
        await client.create(resources.DEPLOYMENTS, body)
        await status_of(client, resources.DEPLOYMENTS, name, namespace, readyReplicas=replicas)


class Watch:
    def __init__(self):
        self.pods = {}
        self.left = []
        """The pods that were evicted or deleted, in order."""
        self.fewest_ready = float("inf")

    @property
    def ready(self):
        """How many Ready pods each cluster has."""
        ready = (pod for pod in self.pods.values() if condition(pod["status"], "Ready").get("status") == "True")
        return Counter(pod["metadata"]["labels"][names.CLUSTER_LABEL] for pod in ready)

    async def until(self, **ready):
        async def check():
            assert self.ready == ready, self.ready
            return True

        await eventually(check, timeout=60)

    def see(self, pod):
        if "deletionTimestamp" in pod["metadata"]:
            self.drop(pod["metadata"]["name"])
        else:
            self.pods[pod["metadata"]["name"]] = pod
            self.fewest_ready = min(self.fewest_ready, self.ready.total())

    def drop(self, name):
        if self.pods.pop(name, None):
            self.left.append(name)
            self.fewest_ready = min(self.fewest_ready, self.ready.total())


@contextlib.asynccontextmanager
async def watching(tenant):
    watch = Watch()
    informer = Informer(
        tenant.client, resources.PODS, watch.see, lambda ref: watch.drop(ref.name), namespace=tenant.namespace
    )
    async with tasks.background(informer.run()):
        await informer.synced.wait()
        watch.fewest_ready = watch.ready.total()
        yield watch
