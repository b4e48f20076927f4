"""A group in remote clusters: when its delegates may be ungated, when it is withdrawn, and where it goes next."""

import copy
import itertools

import pytest

from podgate.api import names
from podgate.controller.release import patches
from podgate.controller.remote.pods import source_pods
from podgate.controller.remote.pods.gangs import Gangs
from podgate.core import attempts, groups
from podgate.core.attempts import Attempts
from tests.unit.pools import Pools


class Sites(Pools):
    """Makes the hand-over's writes by hand."""

    def __init__(self, *sites, size=3):
        super().__init__()
        self.size, self._numbers = size, itertools.count()
        for site in sites:
            self.remote(site, growsFromZero=True)
        self.restart()

    def restart(self):
        self.gangs, self.woken = Gangs(self.cache.groups), []
        self.gangs.due.subscribe(self.woken.append)
        self.cache.signals.group.subscribe(self.gangs.review)

    def add(self, count):
        self.now += 1
        size = {names.GROUP_SIZE_ANNOTATION: str(self.size)}
        for _ in range(count):
            self.placed(f"p{next(self._numbers)}", "{}", labels={names.GROUP_LABEL: "g"}, annotations=size)

    def send(self):
        reservations = self.scheduler.settle()
        self.cache.commit(reservations)
        for reservation in reservations:
            uid, patch = reservation.pod.uid, patches.release(reservation)
            self.edit(uid, patch, [names.FINALIZER], schedulingGates=[{"name": names.PLACEMENT_GATE}])
        return [reservation.pod.uid for reservation in reservations]

    def source(self, uid):
        return source_pods.read(self.bodies[uid])

    def ready(self, *uids):
        for uid in uids:
            record = self.source(uid).attempts._replace(with_gang=self.gangs.is_gathering(self.source(uid)))
            self.edit(uid, {"metadata": {"annotations": {names.ATTEMPTS_ANNOTATION: record.dumps()}}})
            self.gangs.note_ready(self.source(uid))

    def bind(self, uid, phase="Running"):
        self.bodies[uid]["status"] = {"phase": phase}
        self.edit(uid, {"metadata": {}}, schedulingGates=[], nodeName=names.virtual_node(self.source(uid).cluster))

    def give_up(self, uid):
        with_gang = self.gangs.falls_with(self.source(uid))
        self.edit(uid, source_pods.queued_again(self.source(uid), "it is full", self.now, with_gang=with_gang), [])
        self.gangs.forget(uid)
        return with_gang

    def edit(self, uid, patch, finalizers=None, **spec):
        body = copy.deepcopy(self.bodies[uid])
        for section in ("labels", "annotations"):
            merged = body["metadata"][section] | patch["metadata"].get(section, {})
            body["metadata"][section] = {key: value for key, value in merged.items() if value is not None}
        body["metadata"] |= {} if finalizers is None else {"finalizers": finalizers}
        self.store(body | {"spec": body["spec"] | spec})


@pytest.fixture
def world():
    world = Sites("east", "west")
    world.add(3)
    assert world.send() == ["p0", "p1", "p2"]
    return world


def test_no_member_may_be_ungated_until_all_are_ready_and_a_restart_asks_each_again(world):
    world.ready("p0", "p1")
    assert world.gangs.wait_of(world.source("p0")) == "not all 3 pods of group g have a delegate"
    world.restart()
    world.ready("p2", "p1")
    assert (bool(world.gangs.wait_of(world.source("p2"))), world.woken) == (True, [])
    world.ready("p0")
    assert sorted(world.woken) == ["p0", "p1", "p2"]
    assert not any(world.gangs.wait_of(world.source(uid)) for uid in world.woken)


def test_a_restart_among_the_ungatings_lets_the_rest_follow(world):
    world.ready("p0", "p1", "p2")
    world.restart()
    world.ready("p1")
    world.gangs.note_ungated(world.source("p0"))
    assert "p1" in world.woken
    assert not world.gangs.wait_of(world.source("p1"))


def test_a_group_waits_until_all_have_left_and_then_goes_whole_to_the_next_cluster(world):
    world.ready("p0", "p1", "p2")
    world.bind("p0")
    world.woken.clear()
    assert world.give_up("p1")
    assert {"p0", "p2"} <= set(world.woken)
    world.restart()
    assert world.gangs.withdrawal(world.source("p0")) == "it is full"
    world.give_up("p2")
    world.add(1)
    assert world.send() == []
    assert "group g is being withdrawn from east" in world.message("p3")

    world.delete("p0")
    sent = [world.source(uid) for uid in world.send()]
    assert [(each.uid, each.cluster) for each in sent] == [("p1", "west"), ("p2", "west"), ("p3", "west")]
    assert not any(map(world.gangs.withdrawal, sent))


def test_a_replacement_that_is_not_taken_leaves_alone(world):
    world.ready("p0", "p1", "p2")
    for uid in ("p0", "p1", "p2"):
        world.bind(uid)
    world.delete("p0")
    world.add(1)
    world.restart()
    world.ready(*world.send())
    assert not world.gangs.wait_of(world.source("p3"))
    assert not world.give_up("p3")
    assert not world.gangs.withdrawal(world.source("p1"))


def test_a_member_that_leaves_after_a_success_takes_none_with_it_even_once_that_pod_is_deleted(world):
    world.ready("p0", "p1", "p2")
    world.bind("p0", "Succeeded")
    world.bind("p1")
    world.give_up("p2")
    world.delete("p0")
    assert not world.gangs.withdrawal(world.source("p1"))


def test_a_failed_member_and_its_replacement_do_not_count_as_two(world):
    world.ready("p0", "p1", "p2")
    world.bind("p0", "Failed")
    world.bind("p1")
    world.add(1)
    world.bind(*world.send())
    assert world.give_up("p2")


def rounds(world, count):
    """Each time the oldest pods get a node and are replaced, so that no pod sees more than two of the tries."""
    world.add(world.size)
    for _ in range(count):
        started = world.now
        while not (sent := world.send()):
            world.now += 1
        yield world.source(sent[0]).cluster, world.now - started
        world.ready(*sent)
        *bound, last = sent
        for uid in bound:
            world.bind(uid)
        world.give_up(last)
        world.delete(*bound)
        world.add(len(bound))


def test_a_group_tries_every_cluster_though_its_pods_are_replaced():
    assert [cluster for cluster, _ in rounds(Sites("a", "b", "c"), 3)] == ["a", "b", "c"]


def test_a_group_rests_longer_each_time_though_its_pods_are_replaced():
    assert [rest for _, rest in rounds(Sites("a"), 5)] == [0, 4, 9, 19, 39]


def test_nothing_is_kept_of_a_gang_that_has_gone(world):
    world.ready("p0", "p1", "p2")
    for uid in ("p0", "p1", "p2"):
        world.gangs.forget(uid)
    assert not (world.gangs._gangs or world.gangs._gang_of)


def test_a_refusal_holds_for_the_spec_that_was_tried_and_is_stored_with_it():
    first = Attempts().begun("1").refused("east", "no", 100).begun("7")._replace(delegate_uid="d", with_gang=True)
    second = first.refused("west", "nor here", 200).begun("2").refused("east", "still no", 300)
    assert second.refusals == (("west", 1, "nor here", 205, "7"), ("east", 2, "still no", 310, "2"))
    assert [attempts.read(each.dumps()) for each in (first, second)] == [first, second]


def test_attempts_that_an_earlier_release_stored_are_read():
    text = '{"made":2,"refusals":{"east":{"times":1,"words":"no","retryAt":5}},"delegateUID":"d"}'
    assert attempts.read(text) == Attempts(2, (attempts.Refusal("east", 1, "no", 5),), "d")


@pytest.mark.parametrize("refusals", ["1", "[1]", '{"east":1}', '{"east":{"times":0,"words":"","retryAt":1}}'])
def test_a_run_with_malformed_refusals_is_none(refusals):
    assert groups.read_run(f'{{"name":"g","size":2,"refusals":{refusals}}}') is None
