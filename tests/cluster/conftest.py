"""One real control plane, two simulated nodes and one podgate for the session; a fresh namespace for each test."""

import contextlib

import pytest

from podgate.api import names
from podgate.kube import credentials, errors, resources
from podgate.kube.client import Client, Patch
from podgate.sandbox import binaries, processes
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.instance import Instance
from podgate.sandbox.nodes import SimulatedNodes
from podgate.sandbox.waiting import eventually
from tests import builders
from tests.cluster.helpers import Tenant, minor_version, status_of, succeeds

LOG_LINES = 60


@pytest.fixture(scope="session")
async def kubernetes_minor():
    """34 on Kubernetes 1.34."""
    return minor_version((await processes.run([await binaries.find() / "kube-apiserver", "--version"])).stdout)


@pytest.fixture(autouse=True)
def new_enough_kubernetes(request, kubernetes_minor):
    """Skips a test that is marked `kubernetes("1.33")`, say, on an older version."""
    marker = request.node.get_closest_marker("kubernetes")
    if marker and kubernetes_minor < minor_version(marker.args[0]):
        pytest.skip(f"needs Kubernetes {marker.args[0]}")


@pytest.fixture(scope="session")
async def plane():
    async with ControlPlane(api_server_flags=["--enable-admission-plugins=PodNodeSelector"]) as plane:
        yield plane


@pytest.fixture(scope="session")
def client(plane):
    return plane.client


@pytest.fixture(scope="session")
async def nodes(client):
    """node01 and node02, large and untainted. A test that adds others removes them."""
    async with SimulatedNodes(client) as nodes:
        await nodes.add("node01")
        await nodes.add("node02")
        yield nodes


@pytest.fixture(scope="session")
async def podgate(plane, nodes):
    """A test that stops it must leave it running."""
    async with Instance(plane.kubeconfig, plane.directory, "--log-level=debug") as instance:
        yield instance


@pytest.fixture
async def new_namespace(client):
    """Makes namespaces that can take pods at once, and empties them after the test."""
    made = []

    async def make(*, enabled=True, labels=None):
        labels = {**({names.ENABLED_LABEL: "true"} if enabled else {}), **(labels or {})}
        body = await client.create(resources.NAMESPACES, {"metadata": {"generateName": "test-", "labels": labels}})
        made.append(name := body["metadata"]["name"])
        with contextlib.suppress(errors.Conflict):  # The controller-manager was quicker.
            await client.create(resources.SERVICE_ACCOUNTS, {"metadata": {"name": "default", "namespace": name}})
        return name

    yield make
    for name in made:
        with contextlib.suppress(errors.Conflict):  # The test has deleted it already.
            await client.delete(resources.NAMESPACES, name)
        # The controller-manager would take seconds, during which the next test would see these pods.
        await client.request("DELETE", resources.PODS.path(name), {"gracePeriodSeconds": 0})


@pytest.fixture
async def namespace(new_namespace):
    return await new_namespace()


@pytest.fixture
def tenant(plane, podgate, namespace):
    return Tenant(plane, namespace)


@pytest.fixture
def new_tenant(plane, podgate, new_namespace):
    async def make(**options):
        return Tenant(plane, await new_namespace(**options))

    return make


@pytest.fixture
async def user(plane, tenant):
    """Makes a Tenant whose requests come from a user with one ClusterRole in the namespace, and any further rules."""
    clients = []

    async def make(role, *rules, groups=(), namespace=tenant.namespace):
        name = f"{role}-{len(clients)}"
        metadata = {"name": name, "namespace": namespace}
        await plane.client.create(resources.ROLES, {"metadata": metadata, "rules": list(rules)})
        for kind, bound in (("Role", name), ("ClusterRole", role)):
            binding = {"roleRef": {"kind": kind, "name": bound}, "subjects": [{"kind": "User", "name": name}]}
            await plane.client.create(
                resources.ROLE_BINDINGS, {"metadata": metadata | {"name": f"{name}-{kind.lower()}"}, **binding}
            )
        made = Tenant(plane, namespace)
        made.kubeconfig = plane.kubeconfig_for(name, groups)
        made.client = Client(await credentials.load(str(made.kubeconfig), None))
        clients.append(made.client)
        await eventually(lambda: succeeds(made.client.items(resources.POD_QUOTAS, namespace)))
        return made

    yield make
    for client in clients:
        await client.close()


@pytest.fixture
async def settings(client, podgate):
    """Changes the PodGate's spec for one test, and waits until that is in force."""
    original = (await client.get(resources.PODGATES, names.PODGATE))["spec"]

    async def change(**spec):
        patch = [{"op": "add", "path": "/spec", "value": original | spec}]
        await client.patch(resources.PODGATES, names.PODGATE, patch, kind=Patch.JSON)
        await status_of(client, resources.PODGATES, names.PODGATE, Available="True")

    yield change
    await change()


@pytest.fixture
async def new_pool(client, nodes, podgate):
    """Makes a TargetCluster over new simulated nodes, named `<name>-0` and so on, and removes it all afterwards."""
    clusters, added = [], []

    async def make(name, *, size=1, labels=None, node_labels=None, node_taints=(), capacity=None, **spec):
        for node in (f"{name}-{number}" for number in range(size)):
            await nodes.add(node, labels={"pool": name, **(node_labels or {})}, taints=node_taints, capacity=capacity)
            added.append(node)
        cluster = builders.target_cluster(name, labels=labels, nodeSelector={"pool": name}, **spec)
        await client.create(resources.TARGET_CLUSTERS, cluster)
        clusters.append(name)
        await status_of(client, resources.TARGET_CLUSTERS, name, readyNodes=f"{size}/{size}")

    yield make
    for name in clusters:
        await client.delete(resources.TARGET_CLUSTERS, name)
    for node in added:
        await nodes.remove(node)


@pytest.fixture
async def shared_quota(client, podgate):
    """Creates or changes the SharedPodQuota `shared`, and waits until the controller has seen that."""

    async def put(**spec):
        metadata = {"name": "shared"}
        await client.apply(
            {"apiVersion": names.API_VERSION, "kind": "SharedPodQuota", "metadata": metadata, "spec": spec}
        )
        await status_of(client, resources.SHARED_POD_QUOTAS, "shared")

    yield put
    await client.delete(resources.SHARED_POD_QUOTAS, "shared")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show the end of podgate's log beside a failure."""
    report = yield
    if report.failed:
        for value in (getattr(item, "funcargs", None) or {}).values():
            if isinstance(value, Instance) and value.log.exists():
                lines = value.log.read_text(errors="replace").splitlines()
                report.sections.append((value.log.name, "\n".join(lines[-LOG_LINES:])))
    return report
