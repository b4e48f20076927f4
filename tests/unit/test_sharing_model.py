"""Random histories of preemption, against the five invariants. The checks go by the oracle, and by what is stored.

Each world has fixed work, whose evicted pods are made again. There are groups, budgets, minimum runs, notices and slow
victims. The watch lags, writes are lost or late, and the leader crashes.
"""

import asyncio
import itertools
import json
import random
import sys
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from podgate.api import names
from podgate.controller.quota.result import Admit
from podgate.core import faults, times
from podgate.kube import errors
from tests import builders
from tests import sharing_oracle as oracle
from tests.unit.model import SteppedLoop
from tests.unit.sharing import PROTECTED, asking
from tests.unit.sharing_model import Leader, Store, group_of, has_budget, is_gated, is_running, is_terminating, note

NEVER = 10**7
CPU = "requests.cpu"


class History:
    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.clock, self.store, self.seen, self.numbers = (
            asyncio.get_running_loop(),
            Store(),
            Counter(),
            itertools.count(),
        )
        self.quotas, units = oracle.world(rng)
        pool = self.quotas[-1]
        pool["hard"] = {key: amount + rng.choice([0, 0, 3]) for key, amount in pool["hard"].items()}
        pool["preemption"] |= {"minRunSeconds": rng.choice([0, 0, 20]), "noticeSeconds": rng.choice([0, 0, 10])}
        self.store.least_available = {name: rng.randint(0, 2) for name in "abcd" if rng.random() < 0.4}
        self.work = {f"w{number}": self.vary(rng.choice(units)) for number in range(rng.randint(8, 14))}
        self.wanted, self.evicted, self.chosen_for, self.excused = set(), [], {}, set()
        self.told_at = {}
        self.holds = rng.random() < 0.3
        self.store.on_request = self.check_request
        self.lead()

    def vary(self, unit):
        rng, namespace = self.random, self.random.choice("aabbcdd")
        pods = ("",) * rng.choice([1, 1, 1, 2, 3])
        cost = tuple((key, rng.choice([0, 1, 1, 1, 2, 2, 3]) if len(pods) == 1 else 1) for key, _ in unit.cost)
        budget = "pdb" if namespace in self.store.least_available and rng.random() < 0.5 else None
        return unit._replace(
            namespace=namespace,
            priority=rng.randint(0, 2),
            pods=pods,
            cost=cost,
            budget=budget,
            protected=rng.random() < 0.07,
        )

    def lead(self):
        self.leader = Leader(self.store, self.quotas, queue={"reserveAfterSeconds": 40 if self.holds else NEVER})
        scheduler, answer = self.leader.scheduler, self.leader.scheduler.preemptions.answer

        def checked(lane, result):
            uids, known = lane.tickets[0].uids, dict(self.leader.plans)
            is_new = lane.demand.members and not lane.demand.preemptor
            before = self.as_planned() if is_new else None
            given = answer(lane, result)
            if is_new:
                self.check_decision(uids, before, known, given)
            return given

        scheduler.preemptions.answer = checked

    # What users and their controllers do.

    def want(self):
        if idle := sorted(self.work.keys() - self.wanted):
            self.wanted.add(self.random.choice(idle))
            self.make_missing()

    def make_missing(self):
        have = Counter(work_of(pod) for pod in self.store.pods.values() if not is_terminating(pod))
        for name in sorted(self.wanted):
            for _ in range(len(self.work[name].pods) - have[name]):
                self.create(name, self.work[name])

    def create(self, work, unit):
        labels, notes = {"work": work, "budget": unit.budget or ""}, dict(PROTECTED) if unit.protected else {}
        if len(unit.pods) > 1:
            labels[names.GROUP_LABEL], notes[names.GROUP_SIZE_ANNOTATION] = work, str(len(unit.pods))
        fields = {"priority": unit.priority, "schedulingGates": [{"name": names.QUOTA_GATE}], **asking(dict(unit.cost))}
        name = f"{work}-{next(self.numbers):03}"
        pod = builders.pod(name, namespace=unit.namespace, labels=labels, annotations=notes, **fields)
        pod["metadata"] |= {"uid": name, "creationTimestamp": times.show(self.clock.now)}
        self.store.write(pod | {"status": {"phase": "Pending", "conditions": []}})

    def give_up(self):
        """Delete some work, be it running, a victim or a preemptor. Any plan may lose its point by that."""
        if self.wanted:
            self.wanted.remove(work := self.random.choice(sorted(self.wanted)))
            for name in [name for name, pod in self.store.pods.items() if work_of(pod) == work]:
                self.store.delete(name)
            self.leader.see()
            self.excused |= {uid for plan in self.leader.plans.values() if plan.is_evicting for uid in plan.victims}
            self.excused |= {write.name for write in self.store.in_flight}
            self.chosen_for.clear()

    def stop(self):
        """A victim is slow: it stays until this is called."""
        if leaving := [name for name, pod in self.store.pods.items() if is_terminating(pod)]:
            self.store.delete(self.random.choice(leaving))

    def wait(self, seconds=None):
        self.clock.now += seconds or self.random.choice([0.5, 0.5, 3, 12])

    # What befalls the controller.

    def see(self):
        self.leader.see(self.random.randint(1, 4))

    def land(self, fault=None):
        if not self.store.in_flight:
            return
        write = self.random.choice(self.store.in_flight)
        if fault:
            self.store.answer(write, errors.Unreachable("no answer"))
            self.seen[fault] += 1
        if fault != "late":
            self.store.in_flight.remove(write)
        if not fault and (before := self.store.land(write)):
            self.check_write(before, self.store.pods[write.name])

    def fail(self):
        self.land(self.random.choice(["lost", "late"]))

    async def restart(self):
        self.seen["restarts with a plan"] += any(plan.victims for plan in self.leader.plans.values())
        await self.leader.crash()
        while self.store.in_flight:  # The Lease leaves time for these.
            self.land(self.random.choice([None, "lost"]))
        self.lead()

    async def settle(self, after_write=None, *, briefly=False):
        """Let everything land, and every notice and minimum run end, until nothing more happens."""
        quiet, rounds = 0, itertools.count()
        while quiet < (1 if briefly else 8):
            await self.turn(4 if self.store.in_flight else 30)
            assert not self.leader.task.done(), self.leader.task.exception()
            assert next(rounds) < 1500, "it does not come to rest"
            self.make_missing()
            if self.store.in_flight or self.store.watch or not self.leader.scheduler.settled:
                had_writes, quiet = bool(self.store.in_flight), 0
                self.land()
                self.leader.see()
                if had_writes and after_write:
                    await after_write()
            elif any(map(is_terminating, self.store.pods.values())) and quiet == 3:
                self.stop()
            else:
                self.wait((0.3, 0.3, 1, 1, 11, 21, 61, 1)[quiet])
                quiet += 1

    async def turn(self, times):
        for _ in range(times):
            await asyncio.sleep(0)

    # The checks.

    def units(self, pods, since):
        """Return the oracle's units. `since` has the release time of those that have none stored."""

        def entry(pod):
            name, work = pod["metadata"]["name"], self.work[work_of(pod)]
            released = since[name] if is_gated(pod) else running_since(pod)
            fields = {"namespace": work.namespace, "priority": work.priority, "preemptible": not work.protected}
            budget = work.namespace if has_budget(pod) else None
            return fields | {
                "name": name,
                "group": group_of(pod),
                "requests": dict(work.cost),
                "budget": budget,
                "age": self.clock.now - released,
            }

        return oracle.units_of(map(entry, pods))

    def as_planned(self, without=None):
        """Return the units that run and those that leave, as the leader has seen them and by what it has decided."""
        plans = [plan for plan in self.leader.plans.values() if plan is not without and self.leader.plans.stands(plan)]
        since = {uid: plan.since for plan in plans for uid in plan.pods}
        since |= {uid: each.running_since or each.decided for uid, each in self.leader.cache.reservations.items()}
        pods = [pod for name, pod in self.leader.seen.items() if name in since or not is_gated(pod)]
        live = Counter(group_of(pod) for pod in pods if not is_terminating(pod))
        begun = {
            group_of(pod)
            for pod in pods
            if is_running(pod) and int(note(pod, names.EVICTING_ANNOTATION) or 0) > live[group_of(pod)]
        }
        victims = [uid for plan in plans for uid in plan.victims]
        assert len(victims) == len(set(victims)), "a victim serves two preemptors"

        def leaves(pod):
            return (
                is_terminating(pod)
                or pod["metadata"]["name"] in victims
                or (is_running(pod) and group_of(pod) in begun)
            )

        return self.units(itertools.filterfalse(leaves, pods), since), self.units(filter(leaves, pods), since)

    def waiter(self, uids):
        (unit,) = self.units((self.leader.seen[uid] for uid in uids), dict.fromkeys(uids, self.clock.now + 1))
        return unit

    def check_decision(self, uids, before, known, result):
        """Invariants 1 and 2, and that the victims are the oracle's."""
        plan, (running, leaving), waiter = self.leader.plans.get(uids[0]), before, self.waiter(uids)
        if any(unit.name == waiter.name for unit in running) or not (plan or isinstance(result, Admit)):
            return
        after = self.as_planned()[0] if plan else [*running, waiter]
        assert oracle.progress(self.quotas, after) > oracle.progress(self.quotas, running), "no progress"
        self.seen["decisions"] += 1
        if displaced := known.keys() - self.leader.plans.keys():
            self.seen["preemptors displaced"] += 1
            self.chosen_for = {uid: each for uid, each in self.chosen_for.items() if each not in displaced}
        elif plan:
            victims = {unit for unit in running if unit.pods[0] in plan.victims}
            assert {uid for unit in victims for uid in unit.pods} == plan.victims.keys(), "a group is split"
            self.check_victims(running, waiter, victims)
            if not known and not leaving:
                assert oracle.decide(self.quotas, running, waiter, (), self.leader.budgets) == ("evicts", victims)
                self.seen["as the oracle"] += 1

    def check_victims(self, running, waiter, victims):
        quotas, rest = self.quotas, [unit for unit in running if unit not in victims]
        assert not oracle.short(quotas, rest, waiter), "the preemptor would not fit"
        reclaims = any(oracle.team(quotas, unit) != oracle.team(quotas, waiter) for unit in victims)
        for victim in victims:
            assert not victim.protected
            is_own = oracle.team(quotas, victim) == oracle.team(quotas, waiter)
            assert oracle.short(quotas, [*rest, victim], waiter) or (is_own and reclaims), "a needless victim"
            assert not is_own or victim.priority < waiter.priority
            for each in oracle.guarantees(quotas):
                guaranteed = each["guaranteed"]
                if (
                    oracle.includes(each, victim)
                    and not oracle.includes(each, waiter)
                    and any(map(victim.uses, guaranteed))
                ):
                    assert any(oracle.use(each, key, running) > guaranteed[key] for key in guaranteed), (
                        "a guarantee is broken"
                    )

    def check_request(self, write):
        """An eviction that is sent is still needed, and a stored plan names it, unless it finishes a group."""
        pod = self.store.pods.get(write.name)
        if not write.is_eviction and note(write.body, names.EVICT_AT_ANNOTATION):
            self.told_at.setdefault(write.name, self.clock.now)
        if write.dry_run or not write.is_eviction or not pod or is_terminating(pod):
            return
        peers = [each for each in self.store.pods.values() if work_of(each) == work_of(pod) and is_running(each)]
        if len(peers) < int(note(pod, names.EVICTING_ANNOTATION) or 0):
            return
        (plan,) = (
            (each for each in self.leader.plans.values() if write.name in each.victims)
            if write.name not in self.excused
            else (None,)
        )
        if plan and plan.uid in self.store.pods:
            assert write.name in json.loads(note(self.store.pods[plan.uid], names.PLAN_ANNOTATION))["victims"]
            self.chosen_for[write.name] = plan.uid

    def check_write(self, before, pod):
        name = pod["metadata"]["name"]
        if is_gated(before) and not is_gated(pod):  # Invariant 4.
            charged = self.units((each for each in self.store.pods.values() if not is_gated(each)), {})
            assert all(
                oracle.use(quota, key, charged) <= cap for quota in self.quotas for key, cap in quota["hard"].items()
            )
            self.chosen_for = {uid: each for uid, each in self.chosen_for.items() if each != name}
        elif is_terminating(pod) and not is_terminating(before):
            self.evicted.append(name)
            self.seen.update(
                ["evictions", *(["of groups"] if group_of(pod) else []), *(["under budgets"] * has_budget(pod))]
            )
            policy = self.quotas[-1]["preemption"]
            peers = [each for each in self.store.pods.values() if work_of(each) == work_of(pod) and not is_gated(each)]
            is_first = sum(map(is_running, peers)) + 1 == len(self.work[work_of(pod)].pods)
            assert not is_first or self.clock.now >= min(map(running_since, peers)) + policy["minRunSeconds"]
            assert self.clock.now >= times.parse(note(pod, names.EVICT_AT_ANNOTATION)) - 1e-5
            assert self.clock.now >= self.told_at[name] + policy["noticeSeconds"] - 0.01
        elif note(before, names.EVICT_AT_ANNOTATION) and not note(pod, names.EVICT_AT_ANNOTATION):
            self.seen["notices withdrawn"] += 1

    def check_taken_over(self):
        """A new search often finds the same victims, so these alone would not show that a stored plan was dropped."""
        self.leader.scheduler.sharing()
        self.leader.scheduler.preemptions.review()
        notes = {name: note(pod, names.PLAN_ANNOTATION) for name, pod in self.store.pods.items()}
        stored = {name: set(json.loads(text)["victims"]) for name, text in notes.items() if text}
        assert {uid: set(plan.record.victims) for uid, plan in self.leader.plans.items()} == stored

    async def check_at_rest(self):
        await self.settle()
        pods, plans = self.store.pods.values(), self.leader.plans
        assert not plans and not self.leader.cache.reservations
        assert not any(note(pod, key) for pod in pods for key in (names.PLAN_ANNOTATION, names.EVICT_AT_ANNOTATION))
        assert self.chosen_for.keys().isdisjoint(self.evicted), "a preemptor has not got its victims' room"
        self.chosen_for.clear()
        running = self.units(filter(is_running, pods), {})
        for work in self.wanted:
            members = [pod for pod in pods if work_of(pod) == work]
            assert len(set(map(is_gated, members))) == 1, f"a group is split: {members}"
            if is_gated(members[0]):
                self.check_waits(running, self.waiter([pod["metadata"]["name"] for pod in members]))

    def check_waits(self, running, waiter):
        """Invariant 3. With no holds, whoever waits at rest does so by the rule."""
        outcome, _ = oracle.decide(self.quotas, running, waiter, (), self.store.budgets())
        assert outcome == "waits" or (self.holds and outcome == "starts"), waiter
        own = next((each for each in oracle.guarantees(self.quotas) if oracle.includes(each, waiter)), None)
        is_owed = own and oracle.promised(self.quotas) and any(map(waiter.uses, own["guaranteed"]))
        if is_owed and all(oracle.use(own, key, [*running, waiter]) <= n for key, n in own["guaranteed"].items()):
            assert any(unit.budget for unit in running) or outcome == "starts", "a guarantee is not kept"
        self.seen["waiters at rest"] += 1


def running_since(pod):
    return times.parse(note(pod, names.RUNNING_SINCE_ANNOTATION) or note(pod, names.RELEASED_ANNOTATION))


def work_of(pod):
    return pod["metadata"]["labels"]["work"]


WEIGHTS = {
    "want": 6,
    "make_missing": 8,
    "give_up": 3,
    "stop": 4,
    "wait": 6,
    "see": 40,
    "land": 40,
    "fail": 3,
    "restart": 1.5,
    "check_at_rest": 0.7,
}


@pytest.fixture
def run(monkeypatch, caplog):
    """Runs a coroutine on a loop whose clock the work queues go by too. A fault that podgate only logs fails it."""
    clock = SimpleNamespace(monotonic=lambda: asyncio.get_running_loop().time(), thread_time=time.thread_time)
    monkeypatch.setattr("podgate.kube.workqueue.time", clock)
    reported = []
    monkeypatch.setattr(faults, "report", lambda _: reported.append(sys.exception()))

    def run(play, seed, *arguments):
        loop = SteppedLoop()
        reported.clear()
        try:
            try:
                return loop.run_until_complete(play(seed, *arguments))
            finally:
                reported.extend(record.exc_info[1] for record in caplog.records if record.exc_info)
                caplog.clear()
                if reported:
                    raise reported[0]
        except Exception as error:
            error.add_note(f"seed {seed} {arguments}")
            raise
        finally:
            loop.close()

    return run


async def play(seed):
    history = History(seed)
    try:
        for step in (*history.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=500), "check_at_rest"):
            if asyncio.iscoroutine(result := getattr(history, step)()):
                await result
            await history.turn(history.random.choice([0, 2, 6]))
    finally:
        await history.leader.crash()
    return history.seen


def test_no_history_breaks_an_invariant(run):
    seen = sum((run(play, seed) for seed in range(50)), Counter())
    met = ("as the oracle", "of groups", "under budgets", "notices withdrawn", "preemptors displaced")
    assert seen["evictions"] > 100 and all(seen[each] for each in (*met, "restarts with a plan", "lost", "late")), seen


async def reclaim(seed, crash_after=None):
    """Let all work but one start, and then want that one. Return the victims, and how many writes landed for it."""
    history, writes = History(seed), itertools.count(1)
    *earlier, last = sorted(
        history.work, key=lambda name: (history.work[name].namespace < "c", history.work[name].priority)
    )

    async def after_write():
        if next(writes) == crash_after:
            await history.restart()
            history.check_taken_over()

    try:
        for work in earlier:
            history.wanted.add(work)
            await history.settle(briefly=True)
        await history.settle()
        running, before = set(history.store.pods), len(history.evicted)
        history.wanted.add(last)
        await history.settle(after_write)
        await history.check_at_rest()
    finally:
        await history.leader.crash()
    return sorted(name for name in history.evicted[before:] if name in running), next(writes) - 1


def test_a_restart_at_any_write_costs_no_further_victim(run):
    restarts = 0
    for seed in range(16):
        victims, writes = run(reclaim, seed)
        for write in range(1, writes + 1) if victims else ():
            assert run(reclaim, seed, write)[0] == victims, (seed, write)
            restarts += 1
    assert restarts > 80


async def two_teams(_):
    history = History(0)
    history.quotas = [{"name": name, "namespaces": [name], "hard": {}, "guaranteed": {CPU: 2}} for name in "ab"]
    policy = {"lowerPriority": True, "minRunSeconds": 0, "noticeSeconds": 0}
    history.quotas.append({"name": "pool", "namespaces": ["a", "b"], "hard": {CPU: 4}, "preemption": policy})
    history.work = {
        f"{name}{size}": oracle.Unit("", name, size - 2, -1, ((CPU, size),), pods=("",))
        for size in (3, 2)
        for name in "ab"
    }
    await history.restart()
    try:
        for work in history.work:
            history.wanted.add(work)
            await history.check_at_rest()
    finally:
        await history.leader.crash()
    return [name[:2] for name in history.evicted], sorted(map(work_of, filter(is_running, history.store.pods.values())))


def test_two_teams_with_a_small_and_a_large_pod_each_do_not_evict_each_other_for_ever(run):
    assert run(two_teams, 0) == (["a3"], ["a2", "b2"])
