import pytest

from podgate.api import names
from podgate.webhook import mutate, restore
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
