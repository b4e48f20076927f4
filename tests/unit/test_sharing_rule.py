"""The rule for guarantees and victims, against recorded cases and against a brute-force oracle."""

import random
from collections import Counter

import pytest

from podgate.controller.quota.sharing import guarantee
from tests import conformance
from tests import sharing_oracle as oracle
from tests.unit.sharing import SharingWorld


def world_of(quotas):
    world = SharingWorld(*{name: None for quota in quotas for name in quota["namespaces"]})
    for quota in quotas:
        world.share(**quota)
    return world


def outcome(world, uid):
    if uid in world.decide():
        return "starts", []
    victims = sorted(world.plans().get(uid, ()))
    assert world.message(uid).startswith("Preempting: ") == bool(victims)
    return "evicts" if victims else "waits", victims


@conformance.each_case("sharing.jsonl")
def test_case(case):
    world, sizes = world_of(case["quotas"]), Counter(pod.get("group") for pod in case["running"])

    def fields(pod):
        labels = {"budget": pod["budget"]} if "budget" in pod else {}
        return {"priority": pod["priority"], "protected": pod.get("preemptible") is False, "labels": labels}

    for pod in case["running"]:
        group = (pod["group"], sizes[pod["group"]]) if "group" in pod else None
        world.running(pod["name"], pod["namespace"], pod["requests"], age=pod["age"], group=group, **fields(pod))
        if "budget" in pod:
            world.budget(pod["budget"], pod["namespace"], case["budgets"][pod["budget"]])
        if pod.get("terminating"):
            world.terminate(pod["name"])
    waiter = case["incoming"]
    world.waiter(waiter["name"], waiter["namespace"], waiter["requests"], **fields(waiter))
    assert outcome(world, waiter["name"]) == (case["expect"]["outcome"], case["expect"]["victims"])


def random_units(rng, quotas, work, count):
    """Return units that fit the quotas together, each of its own age."""
    units = []
    for number, age in enumerate(rng.sample(range(1, 10 * count), count)):
        like = rng.choice(work)
        members = tuple(f"u{number}-{each}" for each in range(rng.choice([1, 1, 1, 2])))
        cost = tuple((key, amount * len(members)) for key, amount in like.cost)
        unit = like._replace(name=f"u{number}", namespace=rng.choice("aabbcd"), age=age, cost=cost, pods=members)
        unit = unit._replace(priority=rng.randint(0, 2), budget=rng.choice([None, None, None, f"pdb-{unit.namespace}"]))
        if not oracle.short(quotas, units, unit):
            units.append(unit)
    return units


def run(world, unit):
    each = {key: amount // len(unit.pods) for key, amount in unit.cost}
    fields = {"priority": unit.priority, "protected": unit.protected, "age": unit.age}
    for name in unit.pods:
        group, labels = (unit.name, len(unit.pods)) if len(unit.pods) > 1 else None, {"budget": unit.budget or ""}
        world.running(name, unit.namespace, each, group=group, labels=labels, **fields)


def test_one_waiter_gets_the_oracles_answer():
    seen = Counter()
    for seed in range(1500):
        rng = random.Random(seed)
        quotas, (waiter, *work) = oracle.world(rng)
        quotas[-1]["hard"] = {key: amount + rng.choice([0, 4, 8]) for key, amount in quotas[-1]["hard"].items()}
        quotas[-1]["preemption"]["minRunSeconds"] = rng.choice([0, 0, 40])
        units = random_units(rng, quotas, work, 14)[:9]
        leaving = [unit for unit in units if rng.random() < 0.07]
        staying, budgets = (
            [unit for unit in units if unit not in leaving],
            {f"pdb-{n}": rng.randint(0, 2) for n in "abcd"},
        )
        try:
            expected, victims = oracle.decide(quotas, staying, waiter, leaving, budgets)
        except AssertionError:  # A tie, which the rule leaves open.
            continue
        world = world_of(quotas)
        for unit in units:
            run(world, unit)
        for name in (name for unit in leaving for name in unit.pods):
            world.terminate(name)
        for name, allowed in budgets.items():
            world.budget(name, name[-1], allowed)
        world.waiter(
            "waiter", waiter.namespace, dict(waiter.cost), priority=waiter.priority, protected=waiter.protected
        )
        assert outcome(world, "waiter") == (expected, sorted(name for unit in victims for name in unit.pods)), seed
        teams = {oracle.team(quotas, unit) == oracle.team(quotas, waiter) for unit in victims}
        seen.update([expected, *(["several"] if len(victims) > 1 else []), *(["own and others"] * (len(teams) > 1))])
    assert min(seen[each] for each in ("starts", "waits", "evicts", "several", "own and others")) > 3, seen


@pytest.mark.parametrize("seed", range(20))
def test_the_fill_follows_every_change(seed, monkeypatch):
    monkeypatch.setattr(guarantee, "_LARGEST_BLOCK", 3)
    rng = random.Random(seed)
    quotas, work = oracle.world(rng)
    for quota in quotas:
        quota["hard"] = {}
        quota["guaranteed"] = {key: 4 * amount for key, amount in quota.get("guaranteed", {}).items()}
    world, pool, units = world_of(quotas), random_units(rng, quotas, work, 40), []
    for _ in range(120):
        if rng.random() < 0.1 and (quota := rng.choice(quotas))["guaranteed"]:
            quota["guaranteed"] = {key: rng.randint(0, 20) for key in quota["guaranteed"]}
            world.share(**quota)
        elif (unit := rng.choice(pool)) in units:
            units.remove(unit)
            world.delete(*unit.pods)
        else:
            units.append(unit)
            run(world, unit)
        covers = {unit: quota["name"] for unit, quota in oracle.covers_of(quotas, units).items()}
        assert {unit: world.cover_of(unit.pods[0]) for unit in units} == {unit: covers.get(unit) for unit in units}
