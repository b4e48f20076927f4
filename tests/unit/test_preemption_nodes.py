"""A waiter evicts only if some node could then take it, and is not refused if one could."""

import random

import pytest

from podgate.api import names
from podgate.controller.placement import fit
from podgate.controller.placement.clusters.cluster import ConnectionState
from podgate.controller.pricing import device_selectors
from podgate.controller.scheduler.preemption import search, sweeps
from podgate.controller.scheduler.preemption.trial import Trial
from podgate.core import attempts
from tests import builders
from tests import device_builders as dra
from tests.storage_builders import having, using
from tests.unit.pools import HOST, ZONE, Pools, apart, near
from tests.unit.sharing import SharingWorld, asking
from tests.unit.test_device_placement import GpuPools

NO_NODE = "it evicts no pod, since no node could then take it: "


class Nodes(SharingWorld):
    """Namespace a is guaranteed the whole pool, and b borrows. `out` is under no quota."""

    storage, bound_claim, bind, _released, _edit = (
        Pools.storage,
        Pools.bound_claim,
        Pools.bind,
        Pools._released,
        Pools._edit,
    )
    device_class, devices, claim, unschedulable = (
        GpuPools.device_class,
        GpuPools.devices,
        GpuPools.claim,
        Pools.unschedulable,
    )

    def __init__(self, hard, *nodes, cpu="4"):
        super().__init__("a", "b", "out")
        self.cache.clusters.set_node("node", None)
        self.cache.fleet.slices.select = device_selectors.select
        self.share("pool", "ab", hard=hard, preemption={})
        self.share("a", "a", guaranteed=hard)
        for name in nodes:
            self.add(name, cpu=cpu)

    def add(self, name, **fields):
        self.node(name, labels={HOST: name, "pool": name[0], ZONE: name[0]}, **fields)

    def borrowers(self, *nodes, cpu=1, **fields):
        """b0 is on the first of the nodes, and is the first to go."""
        for number, node in enumerate(nodes):
            self.running(f"b{number}", "b", cpu, age=1000 + number, nodeName=node, **fields)

    def placed_waiter(self, name, cpu, constraints="", **fields):
        self.placed(name, constraints, **asking({"cpu": cpu}), **fields)

    def placed_borrower(self, name, cpu, cluster, node, *, age=1000, **fields):
        self.running(name, "b", cpu, age=age, nodeName=node, labels={names.CLUSTER_LABEL: cluster, **fields})

    def victims(self, uid="w"):
        assert uid not in self.decide()
        return sorted(self.plans().get(uid, ()))


def test_scattered_borrowers_go_from_one_node():
    world = Nodes(8, "x", "y")
    world.borrowers(*"xyxyxyxy")
    world.waiter("w", "a", 4)
    assert world.victims() == ["b0", "b2", "b4", "b6"]


@pytest.mark.parametrize(
    "spec", [{"unschedulable": True}, {"taints": [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]}]
)
def test_a_node_that_takes_no_pod_is_not_cleared(spec):
    world = Nodes(8, "y")
    world.add("x", **spec)
    world.borrowers("x", "y", cpu=4)
    world.waiter("w", "a", 4)
    assert world.victims() == ["b1"]


def test_nobody_is_evicted_until_the_volume_can_be_reached():
    world = Nodes(8, "x", "y")
    world.borrowers("x", "y", cpu=4)
    world.waiter("w", "a", 4, **using("data"))
    assert not world.victims()
    assert NO_NODE + "the PersistentVolumeClaim of the pod's volume v0 does not exist; create it" in world.message("w")
    world.bound_claim("data", having(ZONE, "nowhere"))
    assert not world.victims()
    assert NO_NODE + "no node that could take the pod can reach its volume v0" in world.message("w")
    world.bound_claim("data", having(ZONE, "y"))
    assert world.victims() == ["b1"]


def test_volumes_that_podgate_may_not_read_stop_no_eviction():
    world = Nodes(4, "x")
    world.cache.fleet.volumes.set_problem(None, "forbidden")
    world.borrowers("x", cpu=4)
    world.waiter("w", "a", 4, **using("data"))
    assert world.victims() == ["b0"]


def test_a_plan_outlasts_volumes_that_are_read_again():
    world = Nodes(4, "x")
    world.borrowers("x", cpu=4)
    world.bound_claim("data", having(ZONE, "x"))
    world.waiter("w", "a", 4, **using("data"))
    assert world.victims() == ["b0"]
    world.cache.fleet.volumes.set_problem("they have not been read")
    assert world.victims() == ["b0"]


def test_pods_with_labels_and_claims_of_their_own_share_a_lane():
    world = Nodes(4, "x")
    world.running("own", "a", 4, nodeName="x")
    for name in "pqr":
        world.bound_claim(name, having(ZONE, "x"))
        world.waiter(name, "a", 1, labels={"name": name, "app": "db"}, **using(name), **apart("db"))
    world.decide()
    assert len({world.scheduler.queue.lane_of(name) for name in "pqr"}) == 1


def test_affinity_that_no_pod_meets_evicts_nobody():
    world = Nodes(8, "x", "y")
    world.borrowers("x", "y", cpu=4)
    world.waiter("w", "a", 3, **near("db"))
    assert not world.victims()
    assert "with a pod that its required pod affinity asks for" in world.message("w")
    world.running("db", "a", 0, nodeName="y", labels={"app": "db"})
    world.now += 5
    assert world.victims() == ["b1"]


def test_the_partner_that_it_needs_is_spared():
    world = Nodes(2, "x")
    world.running("partner", "b", 1, age=1, nodeName="x", labels={"app": "db"})
    world.borrowers("x")
    world.waiter("w", "a", 1, **near("db", namespaces=["b"]))
    assert world.victims() == ["b0"]


@pytest.mark.parametrize("is_placed", [False, True])
@pytest.mark.parametrize("whose", ["the waiter's", "the victim's"])
def test_anti_affinity_is_met_by_evicting_the_rival(whose, is_placed):
    world, term = Nodes(2, "x"), apart("db", namespaces=["a", "b"])
    world.cluster("x", nodeSelector={})
    own, theirs = (term, {}) if whose == "the waiter's" else ({}, term)
    world.borrowers("x")
    world.running("rival", "b", 1, age=5000, nodeName="x", labels={"app": "db"}, **theirs)
    if is_placed:
        world.placed_waiter("w", 1, labels={"app": "db"}, **own)
    else:
        world.waiter("w", "a", 1, labels={"app": "db"}, **own)
    assert world.victims() == ["rival"]
    world.terminate("rival")
    assert world.victims() == ["rival"]
    world.delete("rival")
    assert world.decide() == ["w"]


def test_a_rival_that_stays_keeps_it_from_evicting():
    world = Nodes(1, "x")
    world.borrowers("x")
    world.waiter("w", "a", 2, labels={"app": "db"})
    world.share("pool", "ab", hard=2, preemption={})
    world.share("a", "a", guaranteed=2)
    world.running("rival", "out", 1, nodeName="x", **apart("db", namespaces=["a"]))
    assert not world.victims()
    assert "has required anti-affinity to it" in world.message("w")


def test_a_waiter_learns_of_a_term_that_reads_its_labels_only_later():
    world = Nodes(8, "x", "y")
    world.borrowers("x", "y", cpu=4)
    world.share("pool", "ab", hard=8, preemption={"minRunSeconds": 2000})
    world.waiter("w", "a", 4, labels={"app": "db"})
    assert not world.victims()
    world.running("rival", "out", 0, nodeName="x", **apart("db", namespaces=["a"]))
    world.now += 2000
    assert world.victims() == ["b1"]


def test_two_preemptors_that_repel_each_other_clear_a_node_each():
    world = Nodes(8, "x", "y")
    world.borrowers(*"xxyy", cpu=2)
    for name in "vw":
        world.waiter(name, "a", 2, labels={"app": "db"}, **apart("db"))
    assert (world.victims("v"), world.victims("w")) == (["b0"], ["b2"])


def with_devices(**held):
    """Each node has two devices, and each borrower holds one on its node."""
    world = Nodes(len(held), "x", "y")
    world.device_class("gpu")
    for node in "xy":
        world.devices(node, 2)
    for number, (name, (node, device)) in enumerate(held.items()):
        world.claim(name, on=node, devices=[device], namespace="b")
        world.running(name, "b", 1, age=1000 + number, nodeName=node, **dra.named(name))
    return world


def test_the_victims_are_those_whose_devices_it_can_have():
    world = with_devices(p=("x", 0), q=("y", 0), r=("y", 1), s=("x", 1))
    world.claim("w", dra.exactly(2))
    world.waiter("w", "a", 1, **dra.named("w"))
    assert world.victims() == ["q", "r"]


def test_devices_that_no_node_has_evict_nobody():
    world = with_devices(p=("x", 0), q=("y", 0))
    world.claim("w", dra.exactly(3))
    world.waiter("w", "a", 1, **dra.named("w"))
    assert not world.victims()
    assert "has the devices of DeviceClass gpu" in world.message("w")


def test_a_device_is_not_freed_while_another_pod_shares_its_claim():
    world = with_devices(p=("x", 0), q=("y", 0))
    world.running("sharer", "b", 0, nodeName="x", **dra.named("p"))
    world.claim("w", dra.exactly(2))
    world.waiter("w", "a", 1, **dra.named("w"))
    assert world.victims() == ["q"]


def test_two_preemptors_do_not_count_on_the_same_devices():
    world = with_devices(p=("x", 0), q=("x", 1), r=("y", 0), s=("y", 1))
    for name in "vw":
        world.claim(name, dra.exactly(2))
        world.waiter(name, "a", 2, **dra.named(name))
    assert (world.victims("v"), world.victims("w")) == (["p", "q"], ["r", "s"])


def test_a_group_of_several_sizes_needs_room_for_all_at_once():
    world = Nodes(8, "x", "y", "z")
    world.running("other", "out", 4, nodeName="z")
    world.borrowers("z", "x", "y", cpu=3)
    world.share("pool", "ab", hard=11, preemption={})
    world.waiter("w", "a", 3, group=("g", 2))
    world.waiter("w2", "a", 2, group=("g", 2))
    assert world.victims() == ["b1", "b2"]


def test_a_pod_on_its_way_to_a_node_has_the_free_room():
    world = Nodes(12, "x", "y", "z")
    world.borrowers(*"xyxyxyxy")
    world.waiter("first", "a", 4)
    world.waiter("w", "a", 4)
    assert world.victims() == ["b0", "b2", "b4", "b6"]
    world.bind("first", "z")
    assert world.victims() == ["b0", "b2", "b4", "b6"]


def test_a_pod_that_is_stuck_has_no_room():
    world = Nodes(12, "x", "y", "z")
    world.borrowers(*"xyxyxyxy")
    world.waiter("first", "a", 4)
    world.decide()
    world.unschedulable("first")
    world.waiter("w", "a", 4)
    assert world.victims() == ["b0", "b1", "b2", "b3"]


def test_a_released_preemptor_keeps_its_node_until_it_is_bound():
    world = Nodes(12, "x", "y", "z")
    world.running("large", "b", 4, age=1, nodeName="z")
    world.borrowers(*"xyxyxyxy")
    world.waiter("first", "a", 4)
    assert world.victims("first") == ["large"]
    world.delete("large")
    world.waiter("w", "a", 4)
    assert world.victims() == ["b0", "b2", "b4", "b6"]


@pytest.mark.parametrize(("priority", "expected"), [(-10, ["b0"]), (0, [])])
def test_what_the_scheduler_would_preempt_is_room(priority, expected):
    world = Nodes(4, "x")
    world.borrowers("x")
    world.running("placeholder", "out", 3, nodeName="x", priority=priority)
    world.waiter("w", "a", 4)
    assert world.victims() == expected


@pytest.mark.parametrize("is_placed", [False, True])
def test_a_pool_that_grows_needs_no_room_but_its_volume(is_placed):
    world = Nodes(8, "x")
    world.cluster("big", nodeSelector={"pool": "big"}, growsFromZero=True)
    world.borrowers("x")
    (world.placed_waiter if is_placed else lambda *both, **fields: world.waiter(both[0], "a", both[1], **fields))(
        "w", 8, **using("data")
    )
    assert not world.victims()
    world.bound_claim("data", having(HOST, "gone"))
    assert not world.victims()
    world.bound_claim("data")
    assert world.victims() == ["b0"]


def two_pools(hard, **spec):
    world = Nodes(hard, "x", "y")
    for name in "xy":
        world.cluster(name, nodeSelector={"pool": name}, **spec)
        world.placed_borrower(f"in-{name}", 4, name, name, age=1000 + ord(name))
    return world


def test_a_cluster_that_waits_for_room_is_cleared_of_borrowers():
    world = two_pools(8, waitForRoom=True)
    world.placed_waiter("w", 4, f"nodeSelector: {{{names.CLUSTER_LABEL}: 'y'}}")
    assert world.victims() == ["in-y"]
    world.delete("in-y")
    assert world.decide() == ["w"]


def test_full_nodes_alone_evict_nobody_and_the_pod_says_so():
    world = two_pools(12, waitForRoom=True)
    world.placed_waiter("w", 4)
    assert not world.victims()
    assert "pods are evicted only for lack of quota" in world.message("w")


def test_a_full_cluster_does_not_hide_one_whose_quota_can_be_taken_back():
    world = two_pools(100, waitForRoom=True)
    world.share("in-y", "ab", hard=4, clusters=["y"], preemption={})
    world.placed_waiter("w", 4)
    assert world.victims() == ["in-y"]


@pytest.mark.parametrize("by_node", [False, True])
def test_a_remote_node_is_cleared_of_delegates(by_node, monkeypatch):
    if by_node:
        monkeypatch.setattr(search, "_effort_for", lambda _: 0)
    world = Nodes(8)
    world.cluster("far", kubeconfigSecretRef={"name": "far"}, namespaceSelector={})
    for node in "xy":
        body = {"metadata": {"name": node}, "status": {"allocatable": {"cpu": "4", "pods": "110"}}}
        world.cache.clusters.set_remote_node("far", node, body)
    world.cache.clusters.set_connection("far", ConnectionState(("far",), None, "v1.34.0"))
    for number, node in enumerate("xyxy"):
        world.placed_borrower(uid := f"b{number}", 2, "far", names.virtual_node("far"), age=1000 + number)
        world.bodies[uid]["metadata"]["finalizers"] = [names.FINALIZER]
        world.annotate(uid, {names.ATTEMPTS_ANNOTATION: attempts.Attempts(delegate_uid=f"d{number}").dumps()})
        world.cache.clusters.set_remote_pod("far", f"d{number}", builders.pod(namespace="b", cpu="2", nodeName=node))
    world.placed_waiter("w", 4)
    assert world.victims() == ["b0", "b2"]


def test_victims_that_are_needed_only_for_the_node_still_go_once_the_first_has():
    world = Nodes(5, "x")
    world.borrowers("x", "x", cpu=2)
    world.waiter("w", "a", 3)
    assert world.victims() == ["b0", "b1"]
    world.terminate("b0")
    assert world.victims() == ["b0", "b1"]


@pytest.mark.parametrize("by_node", [False, True])
def test_in_random_clusters_it_evicts_exactly_if_a_node_can_be_cleared_and_nobody_needlessly(by_node, monkeypatch):
    if by_node:
        monkeypatch.setattr(search, "_effort_for", lambda _: 0)
    outcomes = set()
    for rng in map(random.Random, range(150)):
        pods = {}
        for node in "xyz":
            for size in rng.choice([(1, 1, 1, 1), (2, 1, 1), (2, 2), (3,), (1, 2), (3, 1)]):
                pods[f"p{len(pods)}"] = node, size, rng.choice(["b", "b", "out"]), rng.random() < 0.2
        lent, wanted = sum(size for _, size, namespace, _ in pods.values() if namespace == "b"), rng.randint(1, 4)
        hard, is_picky = max(lent + rng.randrange(wanted), wanted), rng.random() < 0.5

        def fits(gone, pods=pods, wanted=wanted, is_picky=is_picky, free=hard - lent):
            left = [each for uid, each in pods.items() if uid not in gone]
            rooms = (
                4 - sum(size for on, size, _, _ in left if on == node)
                for node in "xyz"
                if not (is_picky and any(on == node and is_rival for on, _, _, is_rival in left))
            )
            return free + sum(pods[uid][1] for uid in gone) >= wanted and max(rooms, default=0) >= wanted

        world = Nodes(hard, *"xyz")
        for uid, (node, size, namespace, is_rival) in pods.items():
            labels = {"app": "db"} if is_rival else {}
            world.running(uid, namespace, size, age=rng.randrange(9999), nodeName=node, labels=labels)
        if hard - lent >= wanted:
            continue
        world.waiter("w", "a", wanted, **(apart("db", namespaces=["b", "out"]) if is_picky else {}))
        victims = set(world.victims())
        for _ in range(0 if victims else 2):
            world.now += 5
            victims = set(world.victims())
        assert bool(victims) == fits({uid for uid, each in pods.items() if each[2] == "b"})
        assert not victims or (fits(victims) and not any(fits(victims - {uid}) for uid in victims))
        outcomes.add(bool(victims))
    assert outcomes == {True, False}


def counting(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(None) or real(*arguments))
    return calls


def crowded(nodes):
    """The pods of one node are far apart in age, so none is cleared until three quarters of all pods have gone."""
    world = Nodes(4 * nodes, *(f"n{number}" for number in range(nodes)))
    world.borrowers(*(f"n{number % nodes}" for number in range(4 * nodes)))
    return world


def test_a_small_waiter_looks_only_at_its_victims_node(monkeypatch):
    world, looks = crowded(300), counting(monkeypatch, fit, "slots")
    world.waiter("w", "a", 1)
    assert world.victims() == ["b0"]
    assert len(looks) < 20


def test_a_large_cluster_is_searched_in_bounded_steps_until_a_node_is_found(monkeypatch):
    monkeypatch.setattr(sweeps, "_EFFORT_AT_A_TIME", 4000)
    world, tried = crowded(500), counting(monkeypatch, Trial, "evict")
    for number in range(499):
        world.running(f"other{number}", "out", {"cpu": "1m"}, nodeName=f"n{number}")
    world.waiter("w", "a", 4)
    assert not world.victims()
    assert "still looking for a node" in world.message("w")
    assert len(tried) < 1500  # It would be four for each of the 2,000 pods.
    for _ in range(6):
        world.now += 1
        world.decide()
    assert world.victims() == ["b1499", "b1999", "b499", "b999"]
