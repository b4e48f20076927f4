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


def both_kinds(metadata, spec):
    shared = {"selector": {"labels": {}}, "quota": spec}
    return importing.namespaced({**metadata, "namespace": "team"}, spec), importing.cluster_wide(metadata, shared)


def test_it_says_that_count_pods_no_longer_bounds_pod_objects_and_how_to_keep_that():
    for imported in both_kinds({"name": "q"}, {"hard": {"count/pods": "3"}}):
        [note] = imported.notes
        assert "no longer bounds" in note and "keep a ResourceQuota with count/pods: 3" in note


def test_labels_and_annotations_carry_over_but_not_those_by_which_a_tool_owns_the_original():
    kept = {"labels": {"team": "a", "app.kubernetes.io/name": "b"}, "annotations": {"example.com/helm.sh": "c"}}
    tools = {
        "labels": """app.kubernetes.io/instance app.kubernetes.io/managed-by applyset.kubernetes.io/part-of
            kustomize.toolkit.fluxcd.io/name helm.sh/chart hnc.x-k8s.io/inherited-from kapp.k14s.io/app""",
        "annotations": """kubectl.kubernetes.io/last-applied-configuration argocd.argoproj.io/tracking-id
            meta.helm.sh/release-name config.k8s.io/owning-inventory""",
    }
    metadata = {field: kept[field] | dict.fromkeys(tools[field].split(), "x") for field in kept}
    for imported in both_kinds({"name": "q", "uid": "u", "finalizers": ["f"], **metadata}, PODS):
        assert {**imported.manifest["metadata"], "namespace": ""} == {"name": "q", "namespace": "", **kept}
        assert "argocd.argoproj.io/tracking-id" in imported.notes[0]
