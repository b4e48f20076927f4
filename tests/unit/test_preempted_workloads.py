"""How a group comes back after its preemption, and what becomes of a rolling update under a pool."""

import pytest

from podgate.api import names
from podgate.core import times
from tests.unit.owned import BY_OWNER
from tests.unit.sharing import PROTECTED, SharingWorld

LABELLED = {"labels": {names.GROUP_LABEL: "g"}, "annotations": {names.GROUP_SIZE_ANNOTATION: "3"}}


def pool(hard, *, evicts=True, **spec):
    """Namespace b is guaranteed all of it, so a borrows."""
    world = SharingWorld("a", "b")
    world.share("pool", "ab", hard=hard, **({"preemption": {}} if evicts else {}), **spec)
    world.share("b", "b", guaranteed=hard)
    return world


def members(world, *uids, size=3):
    for uid in uids:
        world.waiter(uid, "a", group=("g", size))


def reclaim(world, amount, victims, uid="owner"):
    world.waiter(uid, "b", amount)
    assert world.decide() == [] and sorted(world.plans()[uid]) == victims
    world.delete(*victims)
    assert world.start() == [uid]


# Groups.


@pytest.mark.parametrize("marks", [LABELLED, {"annotations": BY_OWNER}], ids=["label", "owner"])
@pytest.mark.parametrize(("completions", "new"), [(3, ["n0", "n1"]), (9, ["n0", "n1", "n2"])])
def test_a_job_of_which_a_member_has_succeeded_comes_back_whole(marks, completions, new):
    world = pool(3)
    world.owner("Job", "x", parallelism=3, completions=completions)
    world.make("Job", "x", "p0", "p1", "p2", **marks)
    world.end("Succeeded", world.start()[0])
    world.owner("Job", "x", parallelism=3, completions=completions, status={"succeeded": 1})
    reclaim(world, 2, ["p1", "p2"])
    world.make("Job", "x", *new, **marks)
    assert world.decide() == []
    assert f"whole group of {len(new)}" in world.message("n0")
    world.delete("owner")
    assert world.start() == new


@pytest.mark.parametrize("restart", [False, True])
def test_so_do_pods_without_a_known_owner(restart):
    world = pool(3)
    members(world, "p0", "p1", "p2")
    world.end("Succeeded", world.start()[0])
    for victims, new in ((["p1", "p2"], ["n1", "n2"]), (["n1", "n2"], ["m1", "m2"])):
        reclaim(world, 2, victims)
        world = world.restarted() if restart else world
        members(world, *new)
        assert world.decide() == []
        world.delete("owner")
        assert world.start() == new
    world.end("Succeeded", "m1")
    reclaim(world, 3, ["m2"])
    members(world, "last")
    world.delete("owner")
    assert world.start() == ["last"]


def test_a_member_that_succeeded_and_was_deleted_is_not_waited_for():
    world = pool(4)
    members(world, "p0", "p1", "p2", "p3", size=4)
    world.end("Succeeded", *world.start()[:2])
    world.delete("p0")
    reclaim(world, 3, ["p2", "p3"])
    world.delete("owner")
    members(world, "n2", size=4)
    assert world.decide() == []
    members(world, "n3", size=4)
    assert world.start() == ["n2", "n3"]


def test_nor_is_a_job_of_the_group_that_is_complete():
    world = pool(3)
    for name, pods in (("x", ["p0"]), ("y", ["p1", "p2"])):
        world.owner("Job", name, parallelism=len(pods), completions=len(pods))
        world.make("Job", name, *pods, **LABELLED)
    world.end("Succeeded", world.start()[0])
    world.owner("Job", "x", parallelism=1, completions=1, status={"succeeded": 1})
    reclaim(world, 2, ["p1", "p2"])
    world.make("Job", "y", "n1", "n2", **LABELLED)
    assert world.decide() == []
    world.delete("owner")
    assert world.start() == ["n1", "n2"]


def test_a_victim_that_exits_with_0_does_not_make_its_group_smaller():
    world = pool(3)
    world.owner("Job", "x", parallelism=3, completions=3)
    world.make("Job", "x", "p0", "p1", "p2", **LABELLED)
    world.terminate(world.start()[0], phase="Succeeded")
    world.delete("p1", "p2")
    world.make("Job", "x", "n0", "n1", **LABELLED)
    assert world.decide() == []
    world.make("Job", "x", "n2", **LABELLED)
    assert world.start() == ["n0", "n1", "n2"]


def test_a_pod_beyond_a_group_that_has_done_its_work_goes_alone():
    world = pool(4)
    members(world, "p0", "p1", "p2", "p3")
    world.end("Succeeded", *world.start(), *world.start())
    members(world, "further")
    assert world.start() == ["further"]


def test_without_preemption_the_rest_of_a_group_is_replaced_one_by_one():
    world = pool(3, evicts=False)
    members(world, "p0", "p1", "p2")
    world.end("Succeeded", world.start()[0])
    world.delete("p1", "p2")
    members(world, "n1")
    assert world.start() == ["n1"]


def test_a_pod_that_only_has_the_label_does_not_stand_in_for_an_evicted_member():
    world = pool(4)
    members(world, "p0", "p1", "p2")
    for uid in world.start():
        world.annotate(uid, {names.EVICT_AT_ANNOTATION: times.show(world.now), names.EVICTING_ANNOTATION: "3"})
    world.pod("bystander", gates=(), **LABELLED)
    group = world.cache.groups["a", "g"]
    assert "bystander" in group.members and not group.is_half_evicted
    world.delete("p0")
    assert group.is_half_evicted


# Rolling updates.

SURGE = {"surge": {"requests.cpu": 1}}


def begin_rollout(world, **fields):
    """Two old pods run, and a new one is made."""
    world.revision("old", 1, replicas=2, desired=2)
    world.make("ReplicaSet", "old", "old0", "old1", **fields)
    assert world.start() == ["old0", "old1"]
    world.now += 1
    world.revision("new", 2, replicas=1, desired=2)


@pytest.mark.parametrize("hard", [2, 4])
def test_a_protected_deployment_that_fills_its_guarantee_is_told_of_the_deadlock(hard):
    world = pool(hard, **SURGE)
    world.share("b", "b", guaranteed=0)
    world.share("a", "a", guaranteed=2)
    begin_rollout(world, annotations=PROTECTED)
    world.make("ReplicaSet", "new", "new0", annotations=PROTECTED)
    assert world.decide() == []
    message = world.message("new0")
    assert all(each in message for each in ("may not borrow", "Deployment web is in a deadlock", "maxUnavailable"))
    world.delete("old0")
    assert world.decide() == ["new0"]


def test_it_is_told_so_though_its_replica_set_is_seen_late():
    world = pool(4)
    world.share("b", "b", guaranteed=0)
    world.share("a", "a", guaranteed=2)
    begin_rollout(world, annotations=PROTECTED)
    world.make("ReplicaSet", "late", "new0", annotations=PROTECTED)
    world.decide()
    world.revision("late", 3, replicas=1, desired=2)
    world.decide()
    assert "deadlock" in world.message("new0")


def test_old_pods_that_are_not_protected_are_not_in_its_way():
    world = pool(4)
    world.share("b", "b", guaranteed=0)
    world.share("a", "a", guaranteed=2)
    world.running("other", "a", 2, protected=True)
    begin_rollout(world)
    world.make("ReplicaSet", "new", "new0", annotations=PROTECTED)
    assert world.decide() == []
    assert "may not borrow" in world.message("new0") and "deadlock" not in world.message("new0")


@pytest.mark.parametrize(("surge", "is_first"), [({}, False), (SURGE, False), (SURGE, True)])
def test_a_rollout_beside_a_preemptor_is_told_to_wait_for_that(surge, is_first):
    world = pool(2, **surge)
    begin_rollout(world)
    if is_first:
        world.make("ReplicaSet", "new", "new0", cpu="2")
        assert world.decide() == []
    world.waiter("owner", "b")
    world.decide()
    if not is_first:
        world.make("ReplicaSet", "new", "new0")
    world.now += 10
    assert world.decide() == []
    assert "room is kept for a pod that preempts" in world.message("new0") and "deadlock" not in world.message("new0")
    world.delete("owner")
    world.now += 10
    assert world.decide() == ["new0"] or "deadlock" in world.message("new0")


def test_a_deployment_that_has_lost_a_pod_is_not_told_that_one_unavailable_pod_would_do():
    world = pool(2)
    begin_rollout(world)
    reclaim(world, 1, ["old1"])
    world.make("ReplicaSet", "new", "new0")
    world.now += 3600
    assert world.decide() == []
    assert "a maxUnavailable that lets one more old pod go" in world.message("new0")


def test_a_surge_that_is_evicted_comes_back_only_after_the_preemptor_and_evicts_nobody():
    world = pool(2, **SURGE)
    begin_rollout(world)
    world.make("ReplicaSet", "new", "surged")
    assert world.start() == ["surged"]
    world.waiter("owner", "b")
    world.decide()
    victims = world.plans()["owner"]
    assert sorted(victims) == ["old1", "surged"]  # With one, use would pass `hard`.
    world.delete(victims[0])
    world.make("ReplicaSet", "new", "new1")
    world.make("ReplicaSet", "old", "old2")
    assert world.decide() == []
    world.delete(victims[1])
    assert world.decide() == ["owner"]  # If that write is lost, a surge made with it would cost a further victim.
    world.release("owner")
    world.now += 1
    assert world.start() == ["new1"]
    world.now += 3600
    assert not (world.decide() or world.plans())

    reclaim(world, 1, ["new1", "old0"], "second")
    world.make("ReplicaSet", "new", "new2")
    world.now += 3600
    assert not (world.decide() or world.plans())
