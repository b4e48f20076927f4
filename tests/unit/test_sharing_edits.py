"""Random edits of quotas and namespaces amid plans. A leader that followed them must know what a new one would."""

import itertools
import random
import sys
from collections import Counter

import pytest

from podgate.controller.quota.quotas import QuotaKey
from podgate.core import faults
from tests.unit.sharing import GPU, SharingWorld

KEYS = "requests.cpu", GPU


class Edited(SharingWorld):
    def __init__(self, seed):
        super().__init__(queue={"reserveAfterSeconds": 10**7})
        self.random, self.numbers, self.seen = random.Random(seed), itertools.count(), Counter()
        for name in "abcd":
            self.namespace(name, pool="in", department="in" if name in "ab" else "out")
        for name in ("pool", "department", *"abc"):
            self.edit(name)

    def amounts(self, least, most):
        return {key: self.random.randint(least, most) for key in self.random.choice([KEYS, KEYS, KEYS[:1], KEYS[1:]])}

    def edit(self, name=None):
        rng = self.random
        name = name or rng.choice(["pool", "pool", "department", "other", *"abc"])
        policy = {"preemption": {"lowerPriority": rng.random() < 0.7, "minRunSeconds": rng.choice([0, 0, 5])}}
        if len(name) == 1:
            spec = {"guaranteed": self.amounts(0, 4)} | ({"hard": self.amounts(4, 6)} if rng.random() < 0.2 else {})
        elif name == "pool":
            spec = {"hard": self.amounts(4, 9)} | policy
        else:
            spec = rng.choice(
                [{"guaranteed": self.amounts(2, 7)}, {"weight": 2}, {"hard": self.amounts(3, 8)} | policy]
            )
        if len(name) > 1:
            spec["namespaceSelector"] = {"matchLabels": {name: "in"}}
        self.quota(name, name if len(name) == 1 else "", **spec)

    def remove(self):
        name = self.random.choice(["pool", "department", "other", *"abc"])
        self.cache.set_quota(QuotaKey(name if len(name) == 1 else "", name), None)
        if name == "pool":
            self.turn()
            self.edit(name)

    def relabel(self):
        chances = {"pool": 0.8, "department": 0.5, "other": 0.3}
        labels = {key: "in" for key, chance in chances.items() if self.random.random() < chance}
        self.namespace(self.random.choice("abcd"), **labels)

    def create(self):
        rng, size = self.random, self.random.choice([1, 1, 1, 2])
        namespace, group = rng.choice("abcd"), (rng.choice("gh"), 2) if size > 1 else None
        fields = {"priority": rng.randint(0, 2), "protected": rng.random() < 0.05, "group": group}
        requests = {"cpu": 0} | {key.removeprefix("requests."): n for key, n in self.amounts(0, 4 // size).items()}
        for _ in range(rng.randint(size, 2 * size - 1)):
            self.waiter(f"p{next(self.numbers)}", namespace, requests, **fields)

    def finish(self):
        if self.cache.pods:
            self.delete(self.random.choice(sorted(self.cache.pods)))

    def evict(self):
        """Carry out one plan, once it has been checked again."""
        self.turn()
        if plan := next((each for each in self.scheduler.preemptions.plans.values() if each.victims), None):
            self.scheduler.preemptions.plans.look_at(plan)
            self.turn()
            self.seen["evictions"] += len(plan.victims)
            self.delete(*plan.victims)

    def turn(self):
        self.now += 0.3
        while self.start():
            self.now += 0.001

    def check(self):
        quiet = 0
        for rounds in itertools.count():
            assert rounds < 300, "it does not come to rest"
            self.turn()
            if any(self.plans().values()):
                quiet = 0
                self.evict()
            elif (quiet := quiet + 1) > 3:
                break
            else:
                self.now += 31  # Past a minimum run, and the room that is kept for a replacement.
        covers = self.covers()
        assert not (self.plans() or self.scheduler.sharing().outlook.changes)
        assert not any(account.preemptors for account in self.cache.ledger.accounts.values())
        told = {uid: self.message(uid) for uids in self.cache.waiting.values() for uid in uids}
        evicted_for = self.scheduler.sharing()._evicted_for
        self.scheduler.rebuild()
        self.scheduler.sharing()._evicted_for |= evicted_for  # That alone is not stored.
        assert self.covers() == covers
        assert not {uid: told[uid] for uid in (*self.decide(), *self.plans())}

    def covers(self):
        return {uid: self.cover_of(uid) for uid in self.cache.pods if self.scheduler.sharing().unit_of(uid)}


WEIGHTS = {"create": 10, "finish": 5, "turn": 12, "evict": 3, "edit": 3, "remove": 0.5, "relabel": 2, "check": 1}


def play(seed):
    world = Edited(seed)
    for step in (*world.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=120), "check"):
        world.seen["edits amid a plan"] += step in ("edit", "remove", "relabel") and any(world.plans().values())
        getattr(world, step)()
    return world.seen


@pytest.fixture(autouse=True)
def faults_fail(monkeypatch):
    def report(_):
        raise sys.exception()

    monkeypatch.setattr(faults, "report", report)


def test_no_edit_strands_a_waiter_or_leaves_anything_behind():
    seen = Counter()
    for seed in range(30):
        try:
            seen += play(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert min(seen["evictions"], seen["edits amid a plan"]) > 30, seen
