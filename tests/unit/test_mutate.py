import copy
import json
from pathlib import Path

import jsonpatch
import pytest
from hypothesis import given
from hypothesis import strategies as st

from podgate.api import names
from podgate.api.gate import NodeNameSettings, PodGateSpec
from podgate.core import constraints, nodes
from podgate.webhook import mutate, restore, review
from tests.builders import pod
from tests.scheduling import (
    DEFAULT_TOLERATIONS,
    NO_SCHEDULE,
    REQUIRED,
    SELECTS_CLUSTERS,
    SPOT,
    SPREAD,
    asking,
    gates,
    named,
    preferred,
    required,
    term,
)

CASES = Path(__file__).parents[1] / "cases"
USER = mutate.Requester("ada", ["system:authenticated"])
KATA = {"nodeSelector": {"runtime": "kata"}, "tolerations": [{"key": "kata", "operator": "Exists"}]}
SETTINGS = mutate.Settings(runtime_classes={"kata": KATA})


def mutation(body, requester=USER, settings=SETTINGS):
    """Mutate, and check on the way that the input is untouched and that the patch leads to the result."""
    before = copy.deepcopy(body)
    result = mutate.mutate(body, requester, settings)
    assert body == before
    assert jsonpatch.apply_patch(body, review.diff(body, result.pod)) == result.pod
    return result


def resolved(body):
    return json.loads(body["metadata"]["annotations"][names.RESOLVED_ANNOTATION])


def test_a_plain_pod_gets_one_gate_and_nothing_else():
    body = pod(nodeSelector={"disk": "ssd"})
    assert review.diff(body, mutation(body).pod) == [
        {"op": "add", "path": "/spec/schedulingGates", "value": [{"name": names.QUOTA_GATE}]}
    ]


def test_other_gates_are_kept():
    result = mutation(pod(annotations=asking(""), schedulingGates=[{"name": "example.com/hold"}]))
    assert gates(result.pod) == ["example.com/hold", *names.GATES]


PINS = {
    "no affinity": (None, required(named("n1"))),
    "every term is narrowed": (
        required(term(zone="a"), term(zone="b")),
        required(term(zone="a") | named("n1"), term(zone="b") | named("n1")),
    ),
    "an empty term stays empty": (required({}, term(zone="a")), required({}, term(zone="a") | named("n1"))),
    "a pin is not doubled": (required(named("n1")), required(named("n1"))),
    "other affinity is kept": (
        preferred(zone="a") | {"podAffinity": {"newer": 1}},
        {
            "nodeAffinity": preferred(zone="a")["nodeAffinity"] | required(named("n1"))["nodeAffinity"],
            "podAffinity": {"newer": 1},
        },
    ),
    "an empty list of terms stays invalid": (required(), required()),
    "a missing list of terms stays invalid": ({"nodeAffinity": {REQUIRED: {}}}, required()),
}


@pytest.mark.parametrize(("before", "after"), PINS.values(), ids=PINS)
def test_node_name_becomes_affinity(before, after):
    result = mutation(pod(nodeName="n1", affinity=before)).pod
    assert "nodeName" not in result["spec"]
    assert result["spec"]["affinity"] == after
    assert result["spec"]["tolerations"] == [NO_SCHEDULE]
    assert result["metadata"]["annotations"] == {names.NODE_NAME_ANNOTATION: "n1"}


def test_a_pod_that_tolerates_everything_needs_no_more():
    everything = [{"operator": "Exists"}]
    assert mutation(pod(nodeName="n1", tolerations=everything)).pod["spec"]["tolerations"] == everything


def node_name_cases():
    cases = map(json.loads, (CASES / "node-match.jsonl").read_text().splitlines())
    return [pytest.param(case, id=case["name"]) for case in cases if "nodeName" in case["pod"]["spec"]]


@pytest.mark.parametrize("case", node_name_cases())
@pytest.mark.parametrize(("tolerate", "answer"), [(False, "nodes"), (True, "nodesIgnoringTaints")])
def test_the_rewritten_pod_fits_the_nodes_that_the_scheduler_chose(case, tolerate, answer):
    settings = mutate.Settings(PodGateSpec(node_name=NodeNameSettings(tolerate_no_schedule=tolerate)))
    spec = mutation(case["pod"], settings=settings).pod["spec"]

    def fits(node):
        taints = node["spec"].get("taints", []) + [nodes.CORDON] * node["spec"].get("unschedulable", False)
        allowed = nodes.selects(spec, node["metadata"]["name"], node["metadata"].get("labels", {}))
        return allowed and not nodes.untolerated(taints, spec.get("tolerations", []))

    every_node = json.loads((CASES / "nodes.json").read_text())["items"]
    assert [node["metadata"]["name"] for node in every_node if fits(node)] == case[answer]


OWN = {
    "nodeSelector": {"region": "eu"},
    "affinity": required(term(tier="gold")),
    "tolerations": [SPOT],
    "topologySpreadConstraints": [SPREAD],
}


def test_by_default_the_spec_goes_on_selecting_nodes():
    result = mutation(pod(annotations=asking("nodeSelector: {gpu: true}"), **OWN)).pod
    assert resolved(result) == {"annotation": {"nodeSelector": {"gpu": "true"}}}
    assert OWN.items() <= result["spec"].items()


def test_a_spec_that_selects_clusters_is_moved_and_kept_apart_from_the_annotation():
    result = mutation(pod(annotations=SELECTS_CLUSTERS | asking("nodeSelector: {gpu: true}"), **OWN)).pod
    assert resolved(result) == {"annotation": {"nodeSelector": {"gpu": "true"}}, "spec": OWN}
    assert set(result["spec"]) == {"containers", "schedulingGates"}


def test_what_kubernetes_and_node_name_added_stays_at_node_level():
    added = {
        "nodeSelector": OWN["nodeSelector"] | KATA["nodeSelector"],
        "tolerations": [SPOT, *DEFAULT_TOLERATIONS, *KATA["tolerations"]],
    }
    result = mutation(pod(annotations=SELECTS_CLUSTERS, runtimeClassName="kata", nodeName="n1", **OWN | added)).pod
    assert resolved(result) == {"spec": OWN}
    assert result["spec"]["nodeSelector"] == KATA["nodeSelector"]
    assert result["spec"]["tolerations"] == [*DEFAULT_TOLERATIONS, *KATA["tolerations"], NO_SCHEDULE]
    assert result["spec"]["affinity"] == required(named("n1"))


def test_a_pin_stays_at_node_level_when_a_later_webhook_asks_for_clusters():
    first = mutation(pod(nodeName="n1", **OWN)).pod
    first["metadata"]["annotations"] |= SELECTS_CLUSTERS
    assert mutation(first).pod == mutation(pod(annotations=SELECTS_CLUSTERS, nodeName="n1", **OWN)).pod


def test_a_second_call_moves_nothing_more():
    first = mutation(pod(annotations=SELECTS_CLUSTERS, **OWN)).pod
    first["spec"]["nodeSelector"] = {"added": "later"}
    assert mutation(first).pod == first


def test_the_copy_of_a_placed_pod_is_new_again():
    first = mutation(pod(labels={"app": "a"}, annotations=SELECTS_CLUSTERS, **OWN)).pod
    placed = copy.deepcopy(first)
    placed["metadata"]["labels"][names.CLUSTER_LABEL] = "eu"
    placed["metadata"]["annotations"][names.NARROWED_ANNOTATION] = "pool=eu"
    placed["spec"] |= {"nodeSelector": {"pool": "eu"}, "schedulingGates": []}
    assert mutation(placed).pod == first

    edited = copy.deepcopy(placed)
    edited["spec"]["nodeSelector"] = {"region": "mars"}
    saved = json.loads(mutation(edited).pod["metadata"]["annotations"][names.RESOLVED_ANNOTATION])["spec"]
    assert saved["nodeSelector"] == {"region": "mars"}

    del edited["metadata"]["annotations"][names.SPEC_SELECTS_ANNOTATION]
    assert mutation(edited).pod["spec"]["nodeSelector"] == {"region": "mars"}


def test_a_copy_keeps_its_own_tolerations_beside_those_that_its_cluster_added():
    own, granted = ({"key": key, "operator": "Exists"} for key in ("own", "granted"))
    placed = mutation(pod(annotations=SELECTS_CLUSTERS, tolerations=[own])).pod
    placed["metadata"]["labels"] = {names.CLUSTER_LABEL: "eu"}
    placed["spec"]["tolerations"] = [granted]
    saved = json.loads(mutation(placed).pod["metadata"]["annotations"][names.RESOLVED_ANNOTATION])["spec"]
    assert own in saved["tolerations"]


def test_records_that_no_longer_hold_are_dropped():
    stale = {names.RESOLVED_ANNOTATION: '{"spec":{}}', names.NODE_NAME_ANNOTATION: "n1"}
    result = mutation(pod(annotations=stale, schedulingGates=[{"name": names.PLACEMENT_GATE}])).pod
    assert (result["metadata"]["annotations"], gates(result)) == ({}, [names.QUOTA_GATE])


WARNINGS = {
    "a malformed annotation": (pod(annotations=asking("nodeSelecter: {}")), "did you mean 'nodeSelector'?"),
    "an unknown choice": (pod(annotations={names.SPEC_SELECTS_ANNOTATION: "both"}), "'both' is not a choice"),
    "a misspelt annotation": (
        pod(annotations={"podgate.dev/cluster-constraint": ""}),
        f"did you mean {names.CONSTRAINTS_ANNOTATION}?",
    ),
    "a wrong domain": (
        pod(annotations={"podgate.io/spec-selects": "clusters"}),
        f"did you mean {names.SPEC_SELECTS_ANNOTATION}?",
    ),
    "an invalid spec is not moved": (pod(annotations=SELECTS_CLUSTERS, affinity=required()), "the list is empty"),
    "an unknown runtime is not guessed at": (
        pod(annotations=SELECTS_CLUSTERS, runtimeClassName="new", nodeSelector={"runtime": "new"}),
        "RuntimeClass",
    ),
}


@pytest.mark.parametrize(("body", "expected"), WARNINGS.values(), ids=WARNINGS)
def test_a_mistake_is_a_warning_and_the_pod_is_only_gated(body, expected):
    result = mutation(body)
    (warning,) = result.warnings
    assert expected in warning
    assert names.QUOTA_GATE in gates(result.pod)
    assert body["spec"].items() <= result.pod["spec"].items()


@pytest.mark.parametrize("annotations", [{}, {names.GROUP_SIZE_ANNOTATION: "3"}])
def test_an_empty_group_label_is_said_to_mean_no_group(annotations):
    assert mutation(pod(labels={names.GROUP_LABEL: ""}, annotations=annotations)).warnings == (
        "the label podgate.dev/group is empty, so the pod is in no group and is released alone; "
        "set it to the group's name, or remove it",
    )


def test_a_copy_sent_to_another_node_is_told_of_its_old_pin():
    saved = mutation(pod(nodeName="n1")).pod
    saved["spec"]["nodeName"] = "n2"
    assert "still pinned to 'n1'" in mutation(saved).warnings[0]


SHARED_QUOTA_VIEW = pod(annotations={names.MIRROR_ANNOTATION: "x"}, nodeName="n1")


def test_a_kubelet_s_mirror_pod_is_left_alone():
    assert mutation(SHARED_QUOTA_VIEW, mutate.Requester("system:node:n1", ["system:nodes"])).pod == SHARED_QUOTA_VIEW


def test_anyone_else_s_mirror_pod_is_an_ordinary_pod():
    result = mutation(SHARED_QUOTA_VIEW)
    assert result.pod == mutation(pod(nodeName="n1")).pod
    assert "only a kubelet" in result.warnings[0]


OWNERS = {
    "its controller": ("system:serviceaccount:kube-system:daemon-set-controller", "DaemonSet", []),
    "the controller manager": ("system:kube-controller-manager", "DaemonSet", []),
    "another kind of owner": ("system:kube-controller-manager", "ReplicaSet", list(names.GATES)),
    "a user": ("ada", "DaemonSet", list(names.GATES)),
}


@pytest.mark.parametrize(("username", "kind", "expected"), OWNERS.values(), ids=OWNERS)
def test_a_daemon_set_s_pod_is_believed_only_from_its_controller(username, kind, expected):
    body = pod(annotations=asking(""), affinity=required(named("n1")))
    body["metadata"]["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": kind, "name": "d", "controller": True}]
    assert gates(mutation(body, mutate.Requester(username)).pod) == expected


INVALID = {
    "nothing": {},
    "null sections": {"metadata": None, "spec": None},
    "null fields": {
        "metadata": {"labels": None, "annotations": SELECTS_CLUSTERS},
        "spec": dict.fromkeys(["containers", "schedulingGates", *constraints.FIELDS]) | {"nodeName": "n1"},
    },
    "null entries": pod(
        annotations=SELECTS_CLUSTERS, nodeName="n1", affinity=required(None), tolerations=[None], schedulingGates=[{}]
    ),
}


@pytest.mark.parametrize("body", INVALID.values(), ids=INVALID)
def test_an_invalid_pod_is_gated_and_left_for_kubernetes(body):
    assert {"name": names.QUOTA_GATE} in mutation(body).pod["spec"]["schedulingGates"]


node_names = st.sampled_from(["n1", "n2"])
labels = st.dictionaries(st.sampled_from(["zone", "disk"]), st.sampled_from(["a", "b"]))
some_labels = st.sampled_from([{"zone": "a"}, {"zone": "b"}, {"disk": "a"}, {"zone": "a", "disk": "b"}])
terms = st.just({}) | some_labels.map(lambda each: term(**each)) | node_names.map(named)
specs = st.fixed_dictionaries(
    {},
    optional={
        "nodeName": node_names,
        "nodeSelector": some_labels,
        "affinity": st.lists(terms, min_size=1, max_size=3).map(lambda each: required(*each))
        | st.just(preferred(zone="a")),
        "tolerations": st.lists(
            st.sampled_from([SPOT, NO_SCHEDULE, {"operator": "Exists"}, *DEFAULT_TOLERATIONS]), unique_by=str
        ).filter(bool),
        "topologySpreadConstraints": st.just([SPREAD]),
        "schedulingGates": st.sampled_from([[{"name": "other"}], [{"name": names.QUOTA_GATE}]]),
    },
)
node_level = st.sampled_from([None, {"a/b~c": "d"}, asking("nodeSelector: {a: b}"), asking("[")])
pods = st.builds(lambda spec, notes: pod(annotations=notes, **spec), specs, node_level | st.just(SELECTS_CLUSTERS))


@given(pods)
def test_the_result_is_valid_and_a_second_call_changes_nothing(body):
    result = mutation(body).pod
    assert "nodeName" not in result["spec"]
    assert names.QUOTA_GATE in gates(result)
    assert len(set(gates(result))) == len(gates(result))
    constraints.from_spec(result["spec"])
    assert review.diff(result, mutation(result).pod) == []


@given(specs, node_level, node_names, labels)
def test_the_pod_may_run_on_exactly_the_nodes_that_it_could_before(spec, annotations, node, node_labels):
    before = spec.get("nodeName", node) == node and nodes.selects(spec, node, node_labels)
    assert nodes.selects(mutation(pod(annotations=annotations, **spec)).pod["spec"], node, node_labels) == before


@given(pods)
def test_a_replacement_by_the_same_manifest_changes_nothing(body):
    stored = mutation(body).pod
    result = restore.restore(stored, body)
    assert (result.pod, result.warnings) == (stored, ())


def released(body, **spec):
    metadata = body["metadata"] | {
        "annotations": body["metadata"]["annotations"] | {names.ENTRY_ANNOTATION: "u released"}
    }
    return body | {"metadata": metadata, "spec": body["spec"] | {"schedulingGates": [], **spec}}


@pytest.mark.parametrize("annotations", [None, SELECTS_CLUSTERS])
@pytest.mark.parametrize("node", [{}, {"nodeName": "n1"}, {"nodeName": "n2"}])
def test_the_copy_of_a_released_pod_goes_by_the_node_name_that_it_has(annotations, node):
    own = {"annotations": annotations, "affinity": required(term(zone="a")), "tolerations": [SPOT]}
    result = mutation(released(mutation(pod(nodeName="n1", **own)).pod, **node))
    fresh = mutation(pod(**node, **own)).pod
    assert (result.pod["spec"], result.warnings) == (fresh["spec"], ())
    assert result.pod["metadata"]["annotations"] == fresh["metadata"].get("annotations", {})


def test_the_copy_of_a_waiting_pod_stays_pinned():
    saved = mutation(pod(nodeName="n1")).pod
    saved["metadata"]["annotations"][names.ARRIVAL_ANNOTATION] = "7"
    assert mutation(saved).pod["spec"]["affinity"] == required(named("n1"))


def test_what_an_admission_plugin_adds_again_is_about_nodes():
    defaults = {"nodeSelector": {"team": "a"}, "tolerations": [{"key": "team", "operator": "Exists"}]}
    sent = {"nodeSelector": {"team": "a", "region": "eu"}, "tolerations": [SPOT, *defaults["tolerations"]]}
    first = mutation(pod(annotations=SELECTS_CLUSTERS, **sent)).pod
    second = mutation(first | {"spec": first["spec"] | defaults}).pod
    assert resolved(second) == {"spec": {"nodeSelector": {"region": "eu"}, "tolerations": [SPOT]}}
    assert defaults.items() <= second["spec"].items()


@pytest.mark.parametrize("value", ["False", "no", "", "false "])
def test_a_value_of_preemptible_that_protects_nothing_gets_a_warning(value):
    (warning,) = mutation(pod(annotations={names.PREEMPTIBLE_ANNOTATION: value})).warnings
    assert f"{names.PREEMPTIBLE_ANNOTATION} is {value!r}, so the pod can be preempted" in warning


@pytest.mark.parametrize("value", ["true", "false"])
def test_preemptible_is_an_annotation_and_no_label(value):
    entries = {names.PREEMPTIBLE_ANNOTATION: value}
    assert not mutation(pod(annotations=entries)).warnings
    (warning,) = mutation(pod(labels=entries)).warnings
    assert "make it an annotation" in warning
