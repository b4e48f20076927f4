"""The order that `podgate queue` and a quota's status show is the order in which the scheduler releases."""

import random

from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.scheduler import quota_view
from tests.unit.sharing import SharingWorld

POOL = QuotaKey("", "pool")


def full_pool(seed):
    """Return an organisation with waiters, whose pool the pod `filler` has filled."""
    rng, world = random.Random(seed), SharingWorld(*"abcdefgz")
    world.share("pool", "abcdefgz", hard=1000)
    for namespaces, most in (("abcd", 24), ("ab", 10), ("a", 5), ("c", 8), ("e", 8), ("fg", 8)):
        spec = rng.choice([{}, {"weight": rng.randint(1, 3)}]) | rng.choice([{}, *[{"guaranteed": most}] * 3])
        world.share(namespaces, namespaces, **spec)
    for number in range(rng.randint(0, 12)):
        world.running(
            f"r{number}", rng.choice("abcdefg"), rng.randint(1, 4), age=99 - number, priority=rng.randint(0, 2)
        )
    world.share("z", "z", weight=1)  # So that the filler counts for no team that has waiters.
    world.running("filler", "z", 1000)
    for number in range(rng.randint(2, 24)):
        world.now += 1
        size, fields = rng.choice([1, 1, 1, 2]), {"priority": rng.randint(0, 2)}
        namespace, cpus = rng.choice("abcdefg"), rng.randint(1, 4)
        for member in range(size):
            world.waiter(f"w{number}-{member}", namespace, cpus, group=size > 1 and (f"g{number}", size), **fields)
    assert world.decide() == []
    return world


def shown(world):
    places = quota_view.places(world.scheduler, world.cache.ledger.accounts[POOL])
    return [(each.pod.uid, each.cover and each.cover.name) for each in places]


def test_the_order_that_is_shown_is_the_order_of_release():
    """In the last three, a waiter that has lost or gained its cover decides a tie between teams."""
    for seed in (*range(100), 397, 565, 1329):
        world, released = full_pool(seed), []
        expected = shown(world)
        world.delete("filler")
        while reservations := world.scheduler.schedule(most=1):
            units = [world.scheduler.sharing().unit_of(each.pod.uid) for each in reservations]
            cover = units[0] and units[0].cover and units[0].cover.key.name
            released += [(each.pod.uid, cover) for each in reservations]
            world.now += 0.001
        assert released == expected, f"seed {seed}"


def test_a_waiter_that_gains_a_cover_by_a_release_elsewhere_goes_before_borrowers():
    world = SharingWorld(*"abcz")
    world.share("pool", "abcz", hard=100)
    world.share("ab", "ab", guaranteed=4)
    world.share("z", "z", weight=1)
    world.running("large", "a", 4)
    world.running("filler", "z", 96)
    world.waiter("borrower", "c", 1)
    world.waiter("small", "b", 1)
    world.waiter("urgent", "a", 1, priority=1)
    world.decide()
    assert shown(world) == [("urgent", "ab"), ("small", "ab"), ("borrower", None)]
    world.delete("filler")
    assert world.decide() == ["urgent", "small", "borrower"]


def test_looking_at_the_order_changes_no_cover_and_wakes_nobody():
    for seed in range(10):
        world, woken = full_pool(seed), []
        running = [uid for uid in world.cache.pods if world.scheduler.sharing().unit_of(uid)]
        before = list(map(world.cover_of, running))
        world.scheduler.cover_changed.subscribe(woken.append)
        unfinished = quota_view.in_order(world.scheduler, world.cache.ledger.accounts[POOL])
        assert next(unfinished).uid == shown(world)[0][0]
        assert (list(map(world.cover_of, running)), woken) == (before, [])
