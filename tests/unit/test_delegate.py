import copy
import re

import pytest

from podgate.api import names
from podgate.api.cluster import TargetClusterSpec
from podgate.controller.remote import delegate, needs
from podgate.core import constraints, portable
from podgate.webhook import mutate
from tests.builders import container, pod
from tests.scheduling import DEFAULT_TOLERATIONS, PREFERRED, REQUIRED, SPOT, SPREAD, required, term

ORIGIN = "0a1b2c3d-origin"
TOKEN = {"name": "kube-api-access-x7k2p", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
MOUNT = {"name": TOKEN["name"], "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}


def source(name="p", namespace="team", **fields):
    body = pod(name, namespace=namespace, **fields)
    body["metadata"]["uid"] = "uid-1"
    return body


def build(body, **spec):
    before = copy.deepcopy(body)
    built = delegate.build(body, TargetClusterSpec.model_validate(spec), ORIGIN, "p-1", "there")
    assert body == before
    return built


def recording(**resolved):
    return {names.RESOLVED_ANNOTATION: constraints.Resolved(**resolved).dumps()}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"nodeName": "n"}, "nodeName"),
        ({"annotations": {names.NODE_NAME_ANNOTATION: "n"}}, "nodeName"),
        ({"volumes": [{"name": "v", "persistentVolumeClaim": {}}]}, "PersistentVolumeClaim"),
        ({"volumes": [{"name": "v", "ephemeral": {}}]}, "ephemeral"),
        ({"volumes": [{"name": "v", "hostPath": {}}]}, "hostPath"),
        ({"volumes": [{"name": "v", "csi": {}}]}, "csi"),
        ({"resourceClaims": [{"name": "gpu"}]}, "resource claim"),
        ({"hostNetwork": True}, "hostNetwork"),
        ({"hostPID": True}, "hostPID"),
        ({"containers": [container(ports=[{"hostPort": 80}])]}, "hostPort"),
        ({"initContainers": [container(securityContext={"privileged": True})]}, "privileged"),
    ],
)
def test_what_ties_a_pod_to_home(fields, words):
    assert words in portable.stays_home(pod(**fields))


def test_an_ordinary_pod_can_leave():
    volumes = [TOKEN, {"name": "v", "emptyDir": {}}]
    assert not portable.stays_home(pod(volumes=volumes, containers=[container(ports=[{"containerPort": 80}])]))


def test_a_delegate_has_what_its_author_wrote_and_nothing_of_home():
    brief = DEFAULT_TOLERATIONS[0] | {"tolerationSeconds": 20}
    for_ever = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}
    body = source(
        labels={"app": "a", names.CLUSTER_LABEL: "east", names.GROUP_LABEL: "g"},
        annotations={"note": "n", names.ATTEMPTS_ANNOTATION: "{}", f"{names.ADMIRALTY_PREFIX}elect": ""},
        containers=[container(volumeMounts=[MOUNT], newerField=1)],
        volumes=[TOKEN],
        nodeName="podgate-east",
        nodeSelector={"disk": "ssd", names.VIRTUAL_NODE_LABEL: "east"},
        tolerations=[SPOT, brief, for_ever, *DEFAULT_TOLERATIONS],
        schedulerName="volcano",
        schedulingGates=[{"name": names.PLACEMENT_GATE}],
        readinessGates=[{"conditionType": "lb"}],
        priority=9,
        priorityClassName="high",
        preemptionPolicy="Never",
        overhead={"cpu": "1"},
        serviceAccount="admin",
        serviceAccountName="admin",
        newerField=2,
    )
    body["metadata"] |= {"finalizers": [names.FINALIZER], "ownerReferences": [{"kind": "Job"}]}
    built = build(body)
    assert built["metadata"] == {
        "name": "p-1",
        "namespace": "there",
        "labels": {"app": "a", names.ORIGIN_LABEL: ORIGIN, names.SOURCE_UID_LABEL: "uid-1"},
        "annotations": {"note": "n", names.SOURCE_ANNOTATION: "team/p"},
    }
    assert built["spec"] == {
        "containers": [container(newerField=1)],
        "hostname": "p",
        "nodeSelector": {"disk": "ssd"},
        "tolerations": [SPOT, brief],
        "schedulerName": "volcano",
        "schedulingGates": [{"name": names.DELEGATE_GATE}],
        "serviceAccountName": "default",
        "automountServiceAccountToken": False,
        "newerField": 2,
    }


def test_no_constraint_reaches_the_target_if_the_spec_selected_clusters():
    fields = {"nodeSelector": {"a": "b"}, "affinity": required(term(a="b")), "topologySpreadConstraints": [SPREAD]}
    body = source(annotations=recording(spec={}), tolerations=[SPOT, *DEFAULT_TOLERATIONS], **fields)
    assert not build(body)["spec"].keys() & set(constraints.FIELDS)


def test_accounts_and_priorities_come_only_by_mapping():
    mapping = {"serviceAccounts": {"team/app": "guest"}, "priorityClasses": {"high": "visitors"}}
    spec = build(source(serviceAccountName="app", priorityClassName="high", volumes=[TOKEN]), **mapping)["spec"]
    assert (spec["serviceAccountName"], spec["priorityClassName"]) == ("guest", "visitors")
    assert not spec.keys() & {"automountServiceAccountToken", "volumes"}
    assert build(source(serviceAccountName="app"), **mapping)["spec"]["automountServiceAccountToken"] is False

    projecting = {"serviceAccountName": "app", "volumes": [TOKEN | {"name": "vault"}]}
    assert build(source(**projecting), **mapping)["spec"]["volumes"] == projecting["volumes"]
    with pytest.raises(delegate.Refused, match=r"volume vault .* other/app; map"):
        build(source(namespace="other", **projecting), **mapping)


def test_affinity_terms_name_the_targets_namespaces():
    def affinity(*namespaces):
        near = {"namespaces": list(namespaces), "topologyKey": "zone"}
        return {"podAffinity": {REQUIRED: [near]}, "podAntiAffinity": {PREFERRED: [{"podAffinityTerm": dict(near)}]}}

    built = build(source(affinity=affinity("team", "db")), namespaces={"team": "guests"})
    assert built["spec"]["affinity"] == affinity("guests", "db")


@pytest.mark.parametrize(
    ("fields", "hostname"),
    [({"hostname": "db-0"}, "db-0"), ({"name": "a.b"}, "a-b"), ({"name": "a" * 62 + "-b"}, "a" * 62)],
)
def test_the_hostname_is_the_sources(fields, hostname):
    assert build(source(**fields))["spec"]["hostname"] == hostname


def test_no_replica_set_of_the_target_matches_a_delegate():
    assert build(source(labels={"pod-template-hash": "5d4f"}))["metadata"]["labels"]["pod-template-hash"] != "5d4f"


def test_every_reference_leads_to_a_copy():
    def using(prefix):
        keys = [{"configMapKeyRef": {"name": f"{prefix}-c1"}}, {"secretKeyRef": {"name": f"{prefix}-s1"}}]
        whole = [{"configMapRef": {"name": f"{prefix}-c2"}}, {"secretRef": {"name": f"{prefix}-s2"}}]
        return [container(env=[{"valueFrom": key} for key in keys] + [{"value": "x"}], envFrom=whole)]

    volumes = [
        TOKEN | {"projected": {"sources": [{"configMap": {"name": "kube-root-ca.crt"}}]}},
        {"name": "a", "configMap": {"name": "v-c1"}},
        {"name": "b", "secret": {"secretName": "v-s1"}},
        {"name": "c", "projected": {"sources": [{"configMap": {"name": "v-c2"}}, {"secret": {"name": "v-s2"}}]}},
    ]
    body = source(
        containers=using("m"), initContainers=using("i"), volumes=volumes, imagePullSecrets=[{"name": "p-s1"}, {}]
    )
    copies = needs.of(body, ORIGIN)
    assert len(copies) == 13
    assert all(need.kind[0].lower() == need.name[2] for need in copies)
    assert needs.named(build(body)["spec"]) == {(need.kind, name) for need, name in copies.items()}


@pytest.mark.parametrize("name", ["a", "a" * 253, "a" * 235 + ".b"])
def test_a_copys_name_is_valid_and_tells_origins_namespaces_and_classes_apart(name):
    def copy_name(origin=ORIGIN, **fields):
        (found,) = needs.of(source(imagePullSecrets=[{"name": name}], **fields), origin).values()
        assert re.fullmatch(r"a+-[0-9a-f]+", found) and len(found) <= 253
        return found

    classed = recording(applied=constraints.Applied("gpu"))
    assert len({copy_name(), copy_name("other"), copy_name(namespace="other"), copy_name(annotations=classed)}) == 4
    assert copy_name(name="another-pod") == copy_name()


def test_a_delegate_brings_no_record_of_home_and_claims_no_protection_in_the_target():
    records = {key: "x" for section, key in mutate.RELEASE_RECORDS if section == "annotations"}
    built = build(source(annotations=records | {names.PREEMPTIBLE_ANNOTATION: "false"}))
    assert list(built["metadata"]["annotations"]) == [names.SOURCE_ANNOTATION]
