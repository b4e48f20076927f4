"""Who goes first under a pool with guarantees or weights, and whom holds and replacements' room keep out."""

from collections import Counter

import pytest

from podgate.api import names
from podgate.core import times
from tests.unit.sharing import GPU, SharingWorld


def backlog(world, namespace, count, **fields):
    for number in range(count):
        world.waiter(f"{namespace}{number}", namespace, **fields)


def raise_pool(world, hard):
    world.share("pool", "abcd", hard=hard)
    return world.start()


def by_namespace(uids):
    return Counter(uid[0] for uid in uids)


@pytest.mark.parametrize(
    ("teams", "expected"),
    [
        ({"a": {"weight": 3}, "b": {"weight": 1}, "cd": {"weight": 2}}, {"a": 12, "b": 4, "c": 8}),
        ({"ab": {"weight": 1}, "c": {"weight": 1}}, {"a": 8, "c": 8, "d": 8}),
        ({"a": {"guaranteed": 12}, "b": {"guaranteed": 0}, "cd": {"guaranteed": 3}}, {"a": 15, "b": 3, "c": 6}),
        ({"abc": {"weight": 1}, "a": {"weight": 2}, "b": {"weight": 1}}, {"a": 6, "b": 3, "c": 3, "d": 12}),
        ({"a": {"weight": 1}}, {"a": 12, "b": 4, "c": 4, "d": 4}),
    ],
    ids=["by weight", "two namespaces earn no more", "above the guarantee", "level by level", "the rest is one team"],
)
def test_idle_quota_is_shared_by_team(teams, expected):
    world = SharingWorld()
    world.share("pool", "abcd", hard=0)
    for namespaces, spec in teams.items():
        world.share(namespaces, namespaces, **spec)
    for namespace in "abcd":
        backlog(world, namespace, 24)
    assert by_namespace(raise_pool(world, 24)) == expected


def test_priority_orders_a_team_and_outranks_no_other():
    world = SharingWorld()
    world.teams(0, None, a=0, b=0)
    backlog(world, "a", 3)
    backlog(world, "b", 3, priority=1000)
    world.waiter("a-urgent", "a", priority=1)
    assert raise_pool(world, 4) == ["b0", "a-urgent", "a0", "b1"]


def test_a_waiter_with_a_cover_goes_before_an_older_one_of_a_higher_priority():
    world = SharingWorld()
    world.teams(4, None, a=1)
    world.running("borrower", "b", 4)
    world.waiter("large", "a", 4, priority=9)
    world.waiter("small", "a", 1)
    assert world.start() == []
    world.delete("borrower")
    assert world.start() == ["small"]


def test_a_waiter_that_gains_a_cover_reclaims_and_costs_the_others_no_evaluation(monkeypatch):
    world = SharingWorld()
    world.teams({"requests.cpu": 2000}, a=1000)
    world.running("own", "a", 1000)
    world.running("borrower", "b", 1000)
    for number in range(200):
        world.waiter(f"w{number}", "a", 1000 - number)
    assert (world.start(), world.plans()) == ([], {})
    world.running("stowaway", "c", 1000, age=0)
    evaluated, evaluate = [], world.scheduler._evaluate
    monkeypatch.setattr(world.scheduler, "_evaluate", lambda lane: evaluated.append(lane) or evaluate(lane))
    world.delete("own")
    world.scheduler.schedule()
    assert world.plans() == {"w0": ["stowaway"]}
    assert len(evaluated) < 5


def held_by(namespace, requests, **fields):
    """Return a world in which 2 of 6 CPUs are free, and held."""
    world = SharingWorld(queue={"reserveAfterSeconds": 10})
    world.teams(6, None, a=3, b=1, c=2)
    world.running("running", "d", 4)
    world.waiter("holder", namespace, requests, **fields)
    world.now += 20
    assert world.start() == []
    return world


@pytest.mark.parametrize(
    ("holder", "comer", "priority", "passes"),
    [("b", "c", 0, True), ("b", "d", 9, False), ("a", "c", 0, True), ("a", "a", 0, False), ("a", "d", 9, False)],
    ids=["a cover passes a borrower", "no priority of another team", "another guarantee", "its own", "a borrower"],
)
def test_whom_a_hold_keeps_out(holder, comer, priority, passes):
    world = held_by(holder, 3)
    world.waiter("comer", comer, priority=priority)
    assert world.start() == ["comer"] * passes


def test_a_team_cannot_feed_its_urgent_pods_from_a_hold():
    world = held_by("b", 3)
    world.waiter("other", "d", 1)
    world.running("b-running", "b", 0)
    world.waiter("b-urgent", "b", 2, priority=5)
    assert world.start() == ["b-urgent"]
    world.delete("running", "b-urgent")
    world.running("b-more", "b", 5)
    assert world.start() == ["other"]


def deployment(world, *pods):
    world.revision("v1", 1, replicas=len(pods), desired=len(pods))
    world.make("ReplicaSet", "v1", *pods)
    assert world.start() == list(pods)
    return world.now


@pytest.mark.parametrize(("guaranteed", "starts"), [(0, "owner"), (1, "new")])
def test_a_replacements_room_is_kept_from_a_covered_waiter_only_if_it_is_no_loan(guaranteed, starts):
    world = SharingWorld()
    world.teams(1, {"minRunSeconds": 600}, a=guaranteed, b=1)
    deployment(world, "old")
    world.waiter("owner", "b")
    world.delete("old")
    started = world.start()
    world.make("ReplicaSet", "v1", "new")
    assert started + world.start() == [starts]


@pytest.mark.parametrize("surges", [False, True], ids=["after a loss", "in a rolling update"])
def test_a_rollout_does_not_renew_a_minimum_run(surges):
    world = SharingWorld()
    world.teams(2, {"minRunSeconds": 600}, b=2)
    began = deployment(world, "old")
    world.now += 590
    world.revision("v2", 2, replicas=1, desired=1)
    if not surges:
        world.delete("old")
    world.make("ReplicaSet", "v2", "new")
    assert world.start() == ["new"]
    assert times.parse(world.bodies["new"]["metadata"]["annotations"][names.RUNNING_SINCE_ANNOTATION]) == began
    world.delete("old")
    world.waiter("owner", "b", 2)
    assert (world.start(), world.plans()) == ([], {})
    assert "minRunSeconds of 600" in world.message("owner")
    world.now += 10
    assert (world.start(), world.plans()) == ([], {"owner": ["new"]})


def test_a_pod_that_comes_long_after_a_loss_has_a_minimum_run_of_its_own():
    world = SharingWorld()
    world.teams(2, {"minRunSeconds": 600}, b=2)
    deployment(world, "old")
    world.delete("old")
    world.now += 3600
    world.make("ReplicaSet", "v1", "new")
    assert world.start() == ["new"]
    assert names.RUNNING_SINCE_ANNOTATION not in world.bodies["new"]["metadata"]["annotations"]


def test_a_release_says_whether_the_pod_starts_on_a_loan():
    world = SharingWorld()
    world.teams({GPU: 8}, a={GPU: 1}, b={GPU: 4})
    for name, requests in {"covered": {GPU: 1}, "borrowed": {GPU: 1}, "no gpu": {"cpu": 1}}.items():
        world.waiter(name, "a", requests)
    marked = [uid for uid in world.start() if names.BORROWED_ANNOTATION in world.bodies[uid]["metadata"]["annotations"]]
    assert marked == ["borrowed"]
