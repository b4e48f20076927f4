"""One real control plane, two simulated nodes and one podgate for the session; a fresh namespace for each test."""

import contextlib

import pytest

from podgate.api import names
from podgate.kube import errors, resources
from podgate.sandbox.control_plane import ControlPlane
from podgate.sandbox.instance import Instance
from podgate.sandbox.nodes import SimulatedNodes

LOG_LINES = 60


@pytest.fixture(scope="session")
async def plane():
    async with ControlPlane() as plane:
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
    async with Instance(plane.kubeconfig, plane.directory) as instance:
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
