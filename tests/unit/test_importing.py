"""Other quotas as podgate's, and which keys are left to Kubernetes."""

import pytest

from podgate import manifests
from podgate.api import quota
from podgate.core import importing

PODS = {"hard": {"pods": "1"}}
CLUSTER_WIDE = {
    "an empty label selector means every namespace": (
        {"selector": {"labels": {}, "annotations": None}, "quota": PODS},
        {"namespaceSelector": {}, **PODS},
        "",
    ),
    "annotations alone": (
        {"selector": {"labels": None, "annotations": {"a": "b"}}, "quota": PODS},
        {"namespaceAnnotations": {"a": "b"}, **PODS},
        "",
    ),
    "no selector": ({"selector": {}, "quota": PODS}, None, "no selector"),
    "only native keys": ({"selector": {"labels": {}}, "quota": {"hard": {"secrets": "2"}}}, None, "secrets: 2"),
    "a short name for machines": (
        {"selector": {"labels": {}}, "quota": {"hard": {"cpu/vmi": "2"}}},
        {"namespaceSelector": {}, "hard": {"requests.cpu/vmi": "2"}},
        "UsageRule",
    ),
}


@pytest.mark.parametrize(("spec", "expected", "note"), CLUSTER_WIDE.values(), ids=CLUSTER_WIDE)
def test_a_cluster_wide_quota(spec, expected, note):
    imported = importing.cluster_wide({"name": "org"}, spec)
    assert (imported.manifest and imported.manifest["spec"]) == expected
    assert note in " ".join(imported.notes) if note else not imported.notes


def test_a_quota_of_a_system_namespace_is_left_out():
    assert importing.namespaced({"name": "q", "namespace": "kube-system"}, PODS).manifest is None


def test_the_policies_and_the_controller_agree_on_what_is_native():
    policies = [body["spec"] for body in manifests.load() if body["kind"] == "ValidatingAdmissionPolicy"]
    found = [each["expression"] for spec in policies for each in spec.get("variables", ()) if each["name"] == "native"]
    assert [f"r'{quota.NATIVE_PATTERN}'" in expression for expression in found] == [True, True]
