"""A busy API server answers 429 to ordinary service accounts first. podgate's Leases must not wait among them."""

import re

import pytest

from podgate.api import names
from podgate.kube import resources
from podgate.kube.client import Client
from podgate.sandbox.waiting import eventually

LEVELS = "/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations"
DRY_RUN = {"dryRun": "All"}


async def test_the_leaders_renewals_are_served_as_leader_election(plane, podgate):
    async def dispatched():
        metrics = (await plane.kubectl("get", "--raw", "/metrics")).stdout
        labels = 'flow_schema="podgate-leader-election",priority_level="leader-election"'
        return re.search(rf"^apiserver_flowcontrol_dispatched_requests_total{{{labels}}} [1-9]", metrics, re.MULTILINE)

    await eventually(dispatched)


@pytest.fixture
async def level_of(client, podgate):
    """Sends a request as the controller, and names the priority level that the API server says it was given."""
    levels = (await client.request("GET", LEVELS))["items"]
    by_uid = {level["metadata"]["uid"]: level["metadata"]["name"] for level in levels}
    async with Client(client.as_service_account(names.NAMESPACE, names.SERVICE_ACCOUNT)) as controller:

        async def ask(method, path):
            patch = {"body": {}, "params": DRY_RUN, "headers": {"Content-Type": "application/merge-patch+json"}}
            async with controller.stream(method, path, **(patch if method == "PATCH" else {})) as response:
                return by_uid[response.headers["X-Kubernetes-PF-PriorityLevel-UID"]]

        yield ask


async def test_only_leases_and_heartbeats_go_ahead(level_of):
    lease, heartbeat = resources.LEASES.path(names.NAMESPACE, names.LEASE), resources.LEASES.path("kube-node-lease")
    expected = {
        ("GET", lease): "leader-election",
        ("PATCH", lease): "leader-election",
        ("PATCH", f"{heartbeat}/node01"): "node-high",
        ("PATCH", resources.NODES.path(name="node01", subresource="status")): "node-high",
        ("GET", resources.NODES.path()): "workload-low",
        ("GET", resources.PODS.path(names.NAMESPACE)): "workload-low",
    }
    assert {request: await level_of(*request) for request in expected} == expected
