"""A control plane for these tests alone, so that their many namespaces need not be deleted.

Its podgate reaches it through a proxy, which can stop podgate at an exact write.
"""

import contextlib
import itertools

import pytest

from podgate.kube import resources, tasks
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.instance import Instance
from podgate.sandbox.nodes import SimulatedNodes
from podgate.sandbox.proxy import Proxy
from tests.cluster.preemption import pools
from tests.cluster.preemption.traffic import Traffic
from tests.cluster.remote.targets import kubeconfig, token_of

_NUMBERS = itertools.count()


@pytest.fixture(scope="package")
async def plane():
    async with ControlPlane() as plane:
        for value in pools.PRIORITIES:
            body = {"metadata": {"name": pools.priority(value)["priorityClassName"]}, "value": value}
            await plane.client.create(pools.PRIORITY_CLASSES, body)
        yield plane


@pytest.fixture(scope="package")
def client(plane):
    return plane.client


@pytest.fixture(scope="package")
async def nodes(client):
    async with SimulatedNodes(client) as nodes:
        await nodes.add("node", capacity={pools.GPU: "100"})
        yield nodes


@pytest.fixture(scope="package")
async def proxy(plane):
    async with Proxy(plane) as proxy:
        yield proxy


@pytest.fixture(scope="package")
async def podgate(plane, nodes, proxy):
    binding = {
        "metadata": {"name": "installer"},
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": "kube-public"}],
    }
    await plane.client.create(resources.CLUSTER_ROLE_BINDINGS, binding)
    path = plane.directory / "proxied.kubeconfig"
    path.write_text(kubeconfig(plane, proxy.url, await token_of(plane, "kube-public", "default")))
    async with Instance(path, plane.directory) as instance:
        yield instance


@pytest.fixture
def traffic(proxy):
    proxy.hook = traffic = Traffic()
    yield traffic
    proxy.hook = None


@pytest.fixture
async def new_pool(plane, podgate):
    """Makes a `Pool` with no quotas yet. Its namespaces begin with a number, and have the given ends."""
    observer = pools.Observer(plane.client)
    async with tasks.background(observer.run()), contextlib.AsyncExitStack() as clients:

        async def make(*teams):
            pool = pools.Pool(plane, observer, f"p{next(_NUMBERS)}")
            await pool.open(teams or ("owner", "borrower"), clients)
            return pool

        yield make
