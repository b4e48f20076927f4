"""What a real API server's errors are taken for, whatever the names and the messages in them say."""

import base64
import ssl

import pytest
from aiohttp import test_utils, web

from podgate.cli import main
from podgate.kube import errors, resources
from podgate.kube.resources import PODS, Resource
from podgate.sandbox.waiting import eventually
from tests import builders

MISLEADING = "is being terminated; ValidatingAdmissionPolicy 'x' failed calling webhook \"x\": x509: too large"
UNBOUND = {"schedulingGates": [{"name": "example.com/never"}]}


async def failure(call):
    try:
        await call
    except errors.ApiError as error:
        return error
    raise AssertionError("the API server accepted it")


@pytest.fixture(scope="module")
async def home(client):
    """A namespace that podgate does not gate, with one pod."""
    name = "api-errors"
    await client.create(resources.NAMESPACES, {"metadata": {"name": name}})
    await eventually(lambda: client.find(resources.SERVICE_ACCOUNTS, "default", name))
    await client.create(PODS, builders.pod("access-denied-page-1", namespace=name, **UNBOUND))
    yield name
    await client.request("DELETE", PODS.path(name), {"gracePeriodSeconds": 0})
    await client.delete(resources.NAMESPACES, name)


def config_map(namespace, name="c", labels=None, **data):
    return {"metadata": builders.metadata(name, namespace, labels), "data": data}


def matching(namespace, label):
    return {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "objectSelector": {"matchExpressions": [{"key": label, "operator": "Exists"}]},
    }


RULE = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE", "DELETE"], "resources": ["configmaps"]}


@pytest.fixture(scope="module")
async def webhooks(plane, client, home):
    """One denies with the code in the label `deny`, and all the looks of another error. One cannot be called."""

    async def deny(http):
        request = (await http.json())["request"]
        code = int((request["object"] or request["oldObject"])["metadata"]["labels"]["deny"])
        causes = [{"reason": "NamespaceTerminating"}, {"message": "ValidatingAdmissionPolicy 'x' denied request: no"}]
        details = {"retryAfterSeconds": 1, "causes": causes}
        status = {"code": code, "reason": "Conflict", "message": MISLEADING, "details": details}
        response = {"uid": request["uid"], "allowed": False, "status": status}
        return web.json_response({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})

    app, tls = web.Application(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    app.router.add_post("/", deny)
    tls.load_cert_chain(*plane.pki.server("denier"))
    server = test_utils.TestServer(app)
    await server.start_server(ssl=tls)
    url, trusted = str(server.make_url("/")), base64.b64encode(plane.pki.authority.certificate.read_bytes()).decode()
    calls = {
        "deny": {"url": url, "caBundle": trusted},
        "absent": {"url": f"{url}x509", "caBundle": trusted},
        "untrusted": {"url": url},
    }
    common = {"rules": [RULE], "sideEffects": "None", "admissionReviewVersions": ["v1"]}
    entries = [
        {"name": f"{label}.example.com", "clientConfig": call, **matching(home, label), **common}
        for label, call in calls.items()
    ]
    await client.create(resources.CONFIG_MAPS, config_map(home))
    await client.create(resources.VALIDATING_WEBHOOKS, {"metadata": {"name": home}, "webhooks": entries})

    def label(key, value=""):
        return failure(
            client.patch(resources.CONFIG_MAPS, "c", config_map(home, labels={key: value}), home, dry_run=True)
        )

    await eventually(lambda: label("deny", "400"))
    yield label
    await client.delete(resources.VALIDATING_WEBHOOKS, home)
    await server.close()


async def test_a_conflict_or_a_missing_object_is_stale_whatever_its_name(client, home):
    outdated = {"metadata": {"resourceVersion": "1", "labels": {"a": "b"}}}
    changed = await failure(client.patch(PODS, "access-denied-page-1", outdated, home))
    missing = await failure(client.patch(PODS, "access-denied-page-2", outdated, home))
    assert errors.is_stale(changed)
    assert errors.is_stale(missing)
    assert (changed.reason, changed.details["name"]) == ("Conflict", "access-denied-page-1")


@pytest.mark.parametrize("code", [429, 401, 403, 404, 408, 409, 500, 503])
async def test_a_webhook_that_borrows_a_code_has_only_refused(webhooks, code):
    error = await webhooks("deny", str(code))
    assert (error.status, error.refused) == (code, True)
    assert main._one_line(error) == str(error)
    predicates = [value for name, value in vars(errors).items() if name.startswith("is_")]
    assert [each for each in predicates if each(error)] == [errors.is_refusal, errors.is_admission_denial]


async def test_a_deletion_that_is_denied_with_404_has_not_happened(client, home, webhooks):
    await client.create(resources.CONFIG_MAPS, config_map(home, "kept", {"deny": "404"}))
    assert (await failure(client.delete(resources.CONFIG_MAPS, "kept", home))).refused


@pytest.mark.parametrize(("which", "is_certificate"), [("absent", False), ("untrusted", True)])
async def test_a_webhook_that_cannot_be_called(webhooks, which, is_certificate):
    error = await webhooks(which)
    assert error.refused
    assert errors.is_webhook_failure(error)
    assert errors.is_webhook_failure(error, f"{which}.example.com")
    assert not errors.is_webhook_failure(error, "another.example.com")
    assert errors.is_webhook_certificate_failure(error) == is_certificate


async def test_a_policy_refuses_with_each_of_its_reasons(client, home):
    codes = {"Invalid": 422, "Forbidden": 403, "RequestEntityTooLarge": 413}
    checks = [
        {"expression": f"object.metadata.labels.reason != '{reason}'", "reason": reason, "message": MISLEADING}
        for reason in codes
    ]
    policy = {"matchConstraints": {"resourceRules": [{**RULE, "operations": ["CREATE"]}]}, "validations": checks}
    binding = {"policyName": home, "validationActions": ["Deny"], "matchResources": matching(home, "reason")}
    await client.create(resources.POLICIES, {"metadata": {"name": home}, "spec": policy})
    await client.create(resources.POLICY_BINDINGS, {"metadata": {"name": home}, "spec": binding})
    try:
        for reason, code in codes.items():
            body = config_map(home, "judged", {"reason": reason})
            error = await eventually(
                lambda body=body: failure(client.create(resources.CONFIG_MAPS, body, dry_run=True))
            )
            assert main._one_line(error) == str(error)
            assert (error.status, error.reason, error.refused) == (code, reason, True)
            assert errors.is_policy_denial(error)
            assert errors.is_policy_denial(error, home)
            assert not errors.is_policy_denial(error, "x")
            assert not errors.is_webhook_failure(error)
            assert not errors.is_namespace_terminating(error)
    finally:
        await client.delete(resources.POLICY_BINDINGS, home)
        await client.delete(resources.POLICIES, home)


async def test_an_invalid_value_passes_for_nothing_else(client, home):
    error = await failure(client.create(resources.CONFIG_MAPS, config_map(home, labels={"a": MISLEADING})))
    assert {(cause.reason, cause.field) for cause in error.causes} == {("FieldValueInvalid", "metadata.labels")}
    assert [name for name, each in vars(errors).items() if name.startswith("is_") and each(error)] == ["is_refusal"]


@pytest.mark.parametrize("size", [2_500_000, 1_800_000], ids=["for the API server's client", "for etcd"])
async def test_an_object_too_large_to_store_is_refused(client, home, size):
    pod = builders.pod("large", namespace=home, containers=[builders.container(args=["x" * size])])
    error = await failure(client.create(PODS, pod))
    assert error.refused, error


async def test_a_namespace_that_is_being_deleted(client, new_namespace):
    namespace = await new_namespace(enabled=False)
    await client.delete(resources.NAMESPACES, namespace)
    error = await eventually(lambda: failure(client.create(resources.CONFIG_MAPS, config_map(namespace), dry_run=True)))
    assert main._one_line(error) == str(error)
    assert errors.is_namespace_terminating(error)


async def test_a_disruption_budget_refuses_an_eviction(client, home):
    await client.create(PODS, builders.pod("guarded", namespace=home, labels={"app": "guarded"}, **UNBOUND))
    await client.patch(PODS, "guarded", {"status": {"phase": "Running"}}, home, subresource="status")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "guarded"}}
    for name, code in (("one", 429), ("two", 500)):
        spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}
        await client.create(resources.DISRUPTION_BUDGETS, {"metadata": builders.metadata(name, home), "spec": spec})
        error = await failure(client.request("POST", PODS.path(home, "guarded", "eviction"), eviction))
        assert (error.status, error.refused) == (code, True)
        assert not errors.is_throttled(error)


async def test_a_missing_kind_is_told_from_a_missing_object(client, home, podgate):
    unserved = Resource(resources.POD_QUOTAS.api_version, "Nothing", "nothings")
    assert errors.is_not_served(await failure(client.get(unserved, "x", home)))
    assert not errors.is_not_served(await failure(client.get(resources.POD_QUOTAS, "x", home)))


async def test_a_version_that_the_server_does_not_have_yet(client, home):
    params = {"resourceVersion": str(2**40), "resourceVersionMatch": "NotOlderThan"}
    error = await failure(client.request("GET", PODS.path(home), params=params))
    assert errors.is_version_unavailable(error)
    assert not errors.is_throttled(error)
