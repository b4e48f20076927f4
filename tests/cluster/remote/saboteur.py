"""Gives each pod one fault at one step of its way. A step is a write of podgate's that names the pod."""

import asyncio
import contextlib
import enum
import re
from collections import Counter, defaultdict
from functools import partial
from typing import NamedTuple

from podgate.kube import errors

POD_NAME = re.compile(r"pod-\d+-x")


class Fault(enum.Enum):
    KILL = "the write lands, and podgate does nothing more for the pod before it is killed"
    CUT = "the write is lost, as is every later one, until the link has been down and come back"
    UNANSWERED = "the write lands, and its reply is lost"
    THROTTLED = "the write gets 429"
    LATE = "the write fails, and lands within moments"
    STALE = "the write fails, and lands when all is over"
    OVERTAKEN = "the target's scheduler binds the delegate just before the write, whose reply may be lost"


class Step(NamedTuple):
    cluster: str
    method: str
    resource: str
    number: int
    """How many such writes came before it."""


def faults_for(steps, random):
    """Pair every step with a kill, a cut, a write that comes late and one that seems to fail."""
    pairs = []
    for step in steps:
        late, failing = random.choice([Fault.LATE, Fault.STALE]), random.choice([Fault.UNANSWERED, Fault.THROTTLED])
        pairs += [(step, fault) for fault in (Fault.KILL, Fault.CUT, late, failing)]
        if step.cluster == "east":
            pairs.append((step, Fault.OVERTAKEN))
    return random.sample(pairs, len(pairs))


class Saboteur:
    def __init__(self, random, proxies, bind):
        self.struck = set()
        """The pods whose fault has happened."""
        self.steps = defaultdict(list)
        """By pod, since the last `plan`."""
        self._random = random
        self._bind = bind
        self._plan = {}
        self._frozen = set()
        self._over = asyncio.Event()
        self._late = []
        for cluster, proxy in proxies.items():
            proxy.hook = partial(self._meddle, cluster)

    def plan(self, faults):
        """Count steps afresh, and give each of some pods a step and a fault."""
        self._plan = dict(faults)
        self.steps.clear()

    def end(self, fault):
        """Let the pods that this fault has stopped go on, and stop no more."""
        self._plan = {pod: planned for pod, planned in self._plan.items() if planned[1] is not fault}
        self._frozen &= self._plan.keys()

    async def land_everything(self):
        self._over.set()
        await asyncio.gather(*self._late)

    async def _meddle(self, cluster, call):
        # The body of a write to an Event or a node may name a pod too.
        place = re.search(r"/(pods|podbindings)(?:/[^/]+(/\w+)?)?$", call.path)
        named = POD_NAME.search(call.path) or POD_NAME.search(call.body.decode())
        if call.method == "GET" or not place or not named:
            return
        pod = named[0]
        if pod in self._frozen:
            call.drop()
            return
        kind = cluster, call.method, place[1] + (place[2] or "")
        step = Step(*kind, Counter(earlier[:3] for earlier in self.steps[pod])[kind])
        self.steps[pod].append(step)
        planned, fault = self._plan.get(pod, (None, None))
        if step == planned:
            self.struck.add(pod)
            await self._strike(fault, pod, call)

    async def _strike(self, fault, pod, call):
        if fault in (Fault.KILL, Fault.CUT):
            self._frozen.add(pod)
        match fault:
            case Fault.KILL | Fault.UNANSWERED:
                await call.land()
                call.drop()
            case Fault.CUT:
                call.drop()
            case Fault.THROTTLED:
                call.throttle()
            case Fault.LATE | Fault.STALE:
                call.drop()
                self._late.append(asyncio.current_task())
                await (self._over.wait() if fault is Fault.STALE else asyncio.sleep(self._random.uniform(0, 3)))
                await call.land()
            case Fault.OVERTAKEN:
                with contextlib.suppress(errors.Conflict, errors.NotFound):
                    await self._bind(pod)
                await call.land()
                if self._random.random() < 0.5:
                    call.drop()
