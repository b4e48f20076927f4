import pytest

from podgate.api import names
from podgate.webhook import admiralty, mutate, restore
from tests.builders import pod
from tests.scheduling import NO_SCHEDULE, SELECTS_CLUSTERS, SPOT, gates, named, required, term


def stored(**fields):
    return mutate.mutate(pod(**fields), mutate.Requester(), mutate.Settings()).pod


def patched(body, **spec):
    return {**body, "spec": {**body["spec"], **spec}, "status": {"phase": "Pending"}}


PINNED = stored(nodeName="n1", affinity=required(term(zone="a")))
MOVED = stored(annotations=SELECTS_CLUSTERS, nodeSelector={"region": "eu"}, affinity=required(term(tier="a")))


def test_a_patch_that_removes_a_gate_is_not_undone():
    assert gates(restore.restore(PINNED, patched(PINNED, schedulingGates=[])).pod) == []


def test_another_node_name_is_left_for_kubernetes_to_refuse():
    sent = patched(PINNED, nodeName="n2")
    assert restore.restore(PINNED, sent).pod == sent


def test_a_changed_term_stays_changed():
    result = restore.restore(PINNED, patched(PINNED, nodeName="n1", affinity=required(term(zone="b")))).pod
    assert result["spec"]["affinity"] == required(term(zone="b") | named("n1"))


def test_a_toleration_can_be_added_to_the_manifest():
    result = restore.restore(PINNED, patched(PINNED, nodeName="n1", tolerations=[SPOT])).pod
    assert result["spec"]["tolerations"] == [SPOT, NO_SCHEDULE]


@pytest.mark.parametrize("change", [{"nodeSelector": {"region": "us"}}, {"affinity": required(term(tier="b"))}])
def test_a_changed_cluster_constraint_is_not_swallowed(change):
    result = restore.restore(MOVED, patched(MOVED, **change))
    assert result.pod == patched(MOVED, **change)
    assert "concerns nodes, not clusters" in result.warnings[0]


def test_replacing_a_placed_pod_keeps_its_cluster():
    placed = patched(MOVED, nodeSelector={"pool": "a"})
    del placed["spec"]["schedulingGates"], placed["status"]
    placed["metadata"] = {**placed["metadata"], "labels": {names.CLUSTER_LABEL: "a"}}
    manifest = pod(annotations=SELECTS_CLUSTERS, nodeSelector={"region": "eu"}, affinity=required(term(tier="a")))
    assert restore.restore(placed, manifest).pod == placed


@pytest.mark.parametrize(
    "asked",
    [
        {names.CONSTRAINTS_ANNOTATION: "nodeSelector: {area: mars}", names.GROUP_SIZE_ANNOTATION: "3"},
        SELECTS_CLUSTERS,
        {admiralty.ELECT: "", admiralty.CONSTRAINTS: "nodeSelector: {area: mars}", names.CONSTRAINTS_ANNOTATION: "x"},
    ],
)
def test_annotations_that_are_written_whole_keep_what_the_author_asked_for(asked):
    old = stored(annotations=asked | {"other": "1"}, nodeSelector={"region": "eu"})
    sent = patched(old | {"metadata": old["metadata"] | {"annotations": {"mine": "1"}}})
    kept = {key: value for key, value in old["metadata"]["annotations"].items() if key != "other"}
    assert restore.restore(old, sent, reads_admiralty=True).pod["metadata"]["annotations"] == kept | {"mine": "1"}


def test_labels_that_are_written_whole_keep_a_released_pod_in_its_group():
    ours = {names.GROUP_LABEL: "g", names.GUARDED_LABEL: "true"}
    old, sent = (patched(pod(labels=labels)) for labels in (ours | {"other": "1"}, {"mine": "1"}))
    assert restore.restore(old, sent).pod["metadata"]["labels"] == ours | {"mine": "1"}


def test_a_manifest_that_replaces_the_pod_may_leave_out_what_its_author_asked_for():
    old = stored(annotations={names.CONSTRAINTS_ANNOTATION: "{}"})
    assert list(restore.restore(old, pod()).pod["metadata"]["annotations"]) == [names.RESOLVED_ANNOTATION]
