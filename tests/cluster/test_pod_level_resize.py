"""Which pod-level resizes reach the webhook, from Kubernetes 1.35.

An older API server drops a pod's `status.resources`. So the match condition is put to it in a policy on a custom
resource, which stores whatever it is given.
"""

import pytest

from podgate import manifests
from podgate.kube import errors, resources
from podgate.kube.resources import Resource
from podgate.sandbox.waiting import eventually
from tests.cluster.helpers import succeeds

NAME = "newpods.example.com"
NEW_PODS = Resource("example.com/v1", "NewPod", "newpods")
INFEASIBLE = [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]


def sized(cpu):
    return {"resources": {"requests": {"cpu": cpu}}}


@pytest.fixture(scope="module")
async def reaches_the_webhook(client):
    (configuration,) = (body for body in manifests.load() if body["kind"] == resources.VALIDATING_WEBHOOKS.kind)
    (grows,) = (each for each in configuration["webhooks"][0]["matchConditions"] if each["name"] == "grows")
    rule = {"apiGroups": ["example.com"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["newpods"]}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    specs = {
        resources.CRDS: {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "NewPod", "plural": "newpods"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
        resources.POLICIES: {
            "matchConstraints": {"resourceRules": [rule]},
            "matchConditions": [grows],
            "validations": [{"expression": "false", "message": "it grows"}],
        },
        resources.POLICY_BINDINGS: {"policyName": NAME, "validationActions": ["Deny"]},
    }
    for resource, spec in specs.items():
        await client.create(resource, {"metadata": {"name": NAME}, "spec": spec})
    await eventually(lambda: succeeds(client.items(NEW_PODS)))

    async def resize(wanted, actual, conditions, to):
        metadata, spec = {"generateName": "p", "namespace": "default"}, {"containers": [{"name": "main"}]}
        status = {"conditions": conditions, **sized(actual)}
        made = await client.create(NEW_PODS, {"metadata": metadata, "spec": spec | sized(wanted), "status": status})
        try:
            await client.patch(NEW_PODS, made["metadata"]["name"], {"spec": sized(to)}, "default")
        except errors.ApiError as error:
            return str(error).endswith("it grows")
        return False

    await eventually(lambda: resize("1", "1", [], to="2"))
    yield resize
    for resource in reversed(specs):
        await client.delete(resource, NAME)


CASES = {
    "growth": ("1", "1", [], "2", True),
    "shrinking": ("8", "8", [], "7", False),
    "less growth than is under way, and is charged already": ("8", "1", [], "7", False),
    "less growth than was infeasible": ("8", "1", INFEASIBLE, "7", True),
    "back to the size that it has": ("8", "1", INFEASIBLE, "1", False),
}


@pytest.mark.parametrize(("wanted", "actual", "conditions", "to", "expected"), CASES.values(), ids=CASES)
async def test_only_growth_over_what_is_charged_is_judged(
    reaches_the_webhook, wanted, actual, conditions, to, expected
):
    assert await reaches_the_webhook(wanted, actual, conditions, to) == expected
