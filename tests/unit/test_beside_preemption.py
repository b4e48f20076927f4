"""Resizes, rollouts and the start timeout, under guarantees and beside a preemptor."""

import pytest

from podgate.api import names
from podgate.controller.reconcilers.resize import allocation, growth
from podgate.controller.reconcilers.rollout import replacement
from podgate.controller.workloads import timeouts
from podgate.core import preemption, usage
from podgate.core.frozen import freeze
from tests import device_builders as dra
from tests.unit.sharing import PROTECTED, SharingWorld, asking
from tests.unit.test_preemption_nodes import Nodes


def resize(world, uid, **requests):
    before = world.bodies[uid]
    asked = growth.read({"oldObject": before, "object": before | {"spec": before["spec"] | asking(requests)}})
    return growth.admit_or_refuse(world.cache, asked, lambda pod: freeze(usage.cost(pod)), world.scheduler)


@pytest.fixture
def world():
    world = SharingWorld("a", "b")
    world.teams(10, a=4)
    return world


def test_a_resize_evicts_nobody(world):
    world.running("own", "a", 1)
    world.running("borrower", "b", 9)
    assert "does not fit" in resize(world, "own", cpu=2)
    assert not (world.decide() or world.plans())


def test_a_resize_cannot_take_a_victims_room_before_the_next_cycle(world):
    world.running("stays", "b", 6)
    world.running("victim", "b", 4, age=1)
    world.waiter("w", "a", 4)
    world.decide()
    world.delete("victim")
    assert "does not fit" in resize(world, "stays", cpu=7)
    assert world.decide() == ["w"]


@pytest.mark.parametrize("uid", ["older", "newer"])
def test_a_protected_pod_grows_only_within_what_the_others_leave(world, uid):
    world.running("older", "a", 1, age=2, protected=True)
    world.running("newer", "a", 1, age=1, protected=True)
    world.running("plain", "a", 2)
    assert "the guarantee of PodQuota a has no room for the growth" in resize(world, uid, cpu=4)
    assert [world.cover_of(each) for each in ("older", "newer", "plain")] == ["a"] * 3
    assert resize(world, uid, cpu=3) is None
    assert world.cover_of("plain") is None


def test_a_resource_that_only_the_guarantee_names_counts_too(world):
    world.share("a", "a", guaranteed={"requests.cpu": 4, "requests.memory": 100})
    world.running("p", "a", {"cpu": 1, "memory": 50}, protected=True)
    assert "may not borrow" in resize(world, "p", cpu=1, memory=101)
    assert resize(world, "p", cpu=1, memory=100) is None


def test_a_protected_pod_without_a_guarantee_grows_only_in_what_is_not_lent(world):
    world.running("p", "b", 1, protected=True)
    assert "its namespace has no guarantee" in resize(world, "p", cpu=2)
    assert resize(world, "p", cpu=1, memory=100) is None


def test_protection_binds_nobody_where_nothing_evicts(world):
    world.teams(10, None, a=4)
    world.running("p", "a", 1, protected=True)
    assert resize(world, "p", cpu=6) is None


def test_a_borrowers_hold_binds_only_growth_beyond_the_guarantee(world):
    world.running("own", "a", 1)
    world.running("borrower", "b", 3)
    world.waiter("large", "b", 7)
    world.now += 3600
    world.decide()
    assert "held for an earlier pod" in resize(world, "own", cpu=5)
    assert resize(world, "own", cpu=4) is None


def test_so_does_the_room_of_a_borrowers_replacement():
    world = SharingWorld("a", "b")
    world.teams(6, b=4)
    world.running("own", "b", 1)
    world.owner("ReplicaSet", "web", replicas=1)
    world.make("ReplicaSet", "web", "lost", cpu="5")
    world.start()
    world.delete("lost")
    world.decide()
    assert "kept for a pod that replaces another" in resize(world, "own", cpu=5)
    assert resize(world, "own", cpu=4) is None


def allocate(world, name, namespace):
    asked = allocation.Allocation(namespace, name, name, frozenset([name]))
    return allocation.admit_or_refuse(world.cache, asked, world.scheduler)


def test_a_late_claim_takes_neither_a_preemptors_devices_nor_a_loan_that_is_protected():
    world = Nodes({dra.key(): 4}, "x")
    world.share("a", "a", guaranteed={dra.key(): 3})
    world.device_class("gpu")
    world.devices("x", 8)
    world.running("protected", "a", 0, protected=True, **dra.named("protected"))
    world.claim("protected", dra.exactly(4))
    assert "may not borrow" in allocate(world, "protected", "a")
    world.delete("protected")

    world.claim("victim", dra.exactly(2), namespace="b")
    world.waiter("victim", "b", 0, **dra.named("victim"))
    world.release(*world.decide())
    world.claim("w", dra.exactly(3))
    world.waiter("w", "a", 0, **dra.named("w"))
    assert world.victims() == ["victim"]
    world.running("late", "b", 0, **dra.named("late"))
    world.claim("late", dra.exactly(2), namespace="b")
    assert "held for an earlier pod" in allocate(world, "late", "b")


def movable(hard, namespace="b", **fields):
    """Pod p, of 2 CPUs, runs in pool x and could move to y."""
    world = Nodes(hard, "x", "y")
    world.cluster("x", nodeSelector={"pool": "x"})
    world.placed("p", "", namespace, cpu="2", **fields)
    world.decide()
    world.bind("p", "x")
    world.cluster("y", nodeSelector={"pool": "y"})
    assert obstacle(world) is None
    return world


def obstacle(world):
    return replacement.obstacle(world.scheduler, world.bodies["p"])


def test_a_rollout_does_not_count_on_quota_that_a_preemptor_would_take():
    world = movable(4)
    world.running("victim", "b", 2, age=-1, nodeName="x")
    world.waiter("w", "a", 2)
    assert world.victims() == ["victim"]
    assert obstacle(world) == "y: its quota has no room"


def test_nor_on_the_node_that_a_preemptor_counts_on():
    world = movable(100)
    world.share("few", "ab", hard={"requests.example.com/gpu": 1}, preemption={})
    world.share("a", "a", guaranteed={"requests.example.com/gpu": 1})
    world.big_node("y", {"pool": "y"}, cpu="4")
    world.running("victim", "b", {"example.com/gpu": 1}, nodeName="y")
    world.waiter("w", "a", {"cpu": 3, "example.com/gpu": 1})
    assert world.victims() == ["victim"]
    assert obstacle(world) == "y: it has no room"


def test_a_protected_pod_stays_if_its_replacement_could_not_start():
    world = movable(4, "a", annotations=PROTECTED)
    world.share("a", "a", guaranteed=1)
    assert "may not borrow" in obstacle(world)


def test_the_start_timeout_leaves_a_victim_to_its_preemption():
    world = SharingWorld("a", "b", startTimeoutSeconds=60)
    world.teams(10, a=4)
    world.running("p", "b", owner={"kind": "ReplicaSet", "name": "web", "uid": "web"})

    def why():
        return timeouts.why_it_stays(world.cache, pod := world.cache.pods["p"], [pod])

    assert why() is None
    world.annotate("p", {names.EVICT_AT_ANNOTATION: "2030-01-01T00:00:00Z"})
    assert preemption.read_notice(world.bodies["p"]["metadata"]["annotations"])
    assert why() == "it is being preempted"
