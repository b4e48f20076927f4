"""No tenant dodges a preemption or stalls another's, and the way to the first eviction stays short."""

import asyncio
import itertools

from podgate.api import names
from podgate.core import fields
from podgate.sandbox.waiting import eventually
from tests.cluster import jobs
from tests.cluster.helpers import succeeds
from tests.cluster.preemption import pools

ANNOTATION_BYTES = 256 * 1024


def editing(team):
    """Return a hook by which a team's edit gets in before each of podgate's writes."""
    numbers = itertools.count()

    async def edit(step, pod, call):
        if step != "read":
            await succeeds(team.patch(pod, {"metadata": {"annotations": {"edit": str(next(numbers))}}}))

    return edit


async def fill_annotations(team, name):
    used = sum(len(key + value) for key, value in (await team.get(name))["metadata"]["annotations"].items())
    await team.patch(name, {"metadata": {"annotations": {"a": "x" * (ANNOTATION_BYTES - used - 1)}}})


async def test_nobody_dodges_or_stalls(make_pool, traffic):
    async def victims_that_are_edited_all_the_time():
        pool = await (await make_pool()).lend(2)
        victims = await pool.start("gang", 2)
        traffic.intercept([pool.borrower], editing(pool.borrower))
        await pool.owner.create("preemptor", cpu="2")
        await pool.owner.running("preemptor")
        traffic.intercept([pool.borrower], None)
        await pool.owner.delete("preemptor")
        await jobs.succeed(pool.borrower, await jobs.pods(pool.borrower, 2, jobs.runs, but=victims))
        assert await jobs.ends(pool.borrower) == ("Complete", 2, 0)

    async def a_preemptor_that_is_edited_all_the_time_keeps_no_victim_from_another():
        pool, edited = await (await make_pool()).lend(1), asyncio.Event()
        await pool.borrow("victim")
        edit = editing(pool.owner)

        async def edit_one(step, pod, call):
            if pod == "restless":
                await edit(step, pod, call)
                edited.set()

        traffic.intercept([pool.owner], edit_one)
        await pool.owner.create("restless", cpu="1")
        await edited.wait()
        await pool.owner.create("calm", cpu="1")
        await pool.owner.running("calm")

    async def victims_with_no_room_for_an_annotation():
        pool = await (await make_pool()).lend(2, noticeSeconds=3600)
        victims = pools.names_of(await pool.start("gang", 2))
        for name in victims:
            await fill_annotations(pool.borrower, name)
        await pool.owner.create("brief", cpu="1")
        for name in victims:
            await pools.has_notice(pool.borrower, name)
        await pool.owner.delete("brief")
        for name in victims:
            await pools.is_spared(pool.borrower, name)
        await pool.lend(2)
        await pool.owner.create("preemptor", cpu="2")
        await pool.owner.running("preemptor")
        # With no room for podgate's mark, their Job counts the first as failed, and may delete the other itself.
        assert set(await eventually(lambda: pool.seen("evicted"))) <= set(victims)

    async def a_gang_that_grows_as_it_is_told():
        pool = await (await make_pool()).lend(3)
        member = {"labels": {names.GROUP_LABEL: "g"}, "annotations": {names.GROUP_SIZE_ANNOTATION: "2"}}
        await pool.borrower.burst(2, cpu="1", **member)
        await jobs.pods(pool.borrower, 2, jobs.runs)
        joining = []

        async def try_to_join():
            await pool.borrower.create("late", cpu="0", **member)
            await pool.borrower.waits("late", "WaitingForGroup", "preempted")

        async def join(step, pod, call):
            if step == "mark" and pod != "late":
                joining[:] = joining or [asyncio.create_task(try_to_join())]
                await joining[0]

        traffic.intercept([pool.borrower], join)
        await pool.owner.create("preemptor", cpu="3")
        await pool.evicted("p0", "p1")
        await pool.owner.running("preemptor")

    async def a_slow_namespace_holds_up_no_other():
        pool, answers, held = await (await make_pool("owner", "borrower", "slow")).lend(21), asyncio.Event(), set()
        await pool.borrow("victim")
        await pool.slow.burst(20, cpu="1")
        await jobs.pods(pool.slow, 20, jobs.runs)

        async def hold(step, pod, call):
            held.add(pod)
            await answers.wait()

        async def are_held():
            return len(held) >= 8

        traffic.intercept([pool.slow], hold)
        try:
            await pool.owner.burst(20, "waiter", cpu="1")
            await eventually(are_held)
            await pool.owner.create("last", cpu="1")
            await pool.evicted("victim")
            assert len(held) == 8
        finally:
            answers.set()
        await jobs.pods(pool.owner, 21, jobs.runs)

    async def a_plan_that_counts_on_a_slow_ones_victim_waits_for_it():
        pool, answers = await (await make_pool()).lend(5), asyncio.Event()
        await pool.borrow("oldest", "small")
        await pool.borrow("large", cpu="3")

        async def hold(step, pod, call):
            if pod == "large":
                await answers.wait()

        traffic.intercept([pool.borrower], hold)
        try:
            await pool.owner.create("first", cpu="1")
            await pool.owner.waits("first", "Preempting")
            await pool.owner.create("second", cpu="3")
            await pools.event(pool.borrower, "small", "PreemptionNotice")  # With no wait it would follow the eviction.
            await pool.evicted()
        finally:
            answers.set()
        await jobs.pods(pool.owner, 2, jobs.runs)
        await pool.evicted("small", "large")

    await pools.run_all(
        [
            a_plan_that_counts_on_a_slow_ones_victim_waits_for_it,
            victims_that_are_edited_all_the_time,
            a_preemptor_that_is_edited_all_the_time_keeps_no_victim_from_another,
            victims_with_no_room_for_an_annotation,
            a_gang_that_grows_as_it_is_told,
            a_slow_namespace_holds_up_no_other,
        ]
    )


async def test_the_first_eviction_is_the_third_round_trip(make_pool, traffic):
    async def requests_for(victims, dry_runs):
        pool, steps, together = await (await make_pool()).lend(victims), [], asyncio.Barrier(1 + dry_runs)
        await pool.borrow(*(f"victim{number}" for number in range(victims)))

        async def note(step, pod, call):
            steps.append(step)
            if len(steps) <= together.parties:  # None is answered before all have been sent.
                await together.wait()

        traffic.intercept(pool.teams.values(), note)
        await pool.owner.create("preemptor", cpu=str(victims))
        assert not fields.gates(await pool.owner.running("preemptor"))
        expected = ["commit", *["dry run"] * dry_runs, *["notice"] * victims, "eviction"]
        assert sorted(steps[: together.parties]) + steps[together.parties : len(expected)] == expected

    await pools.side_by_side(one=requests_for(1, dry_runs=1), several=requests_for(3, dry_runs=4))
