"""The lanes of one namespace and priority, indexed so that the next worth evaluating is found without trying the rest.

A lane is *active* until it is evaluated. If it must wait for quota, it is then *parked* under the amounts it needs.
Freed room finds the oldest lane that fits by a search, not by evaluating all that are ahead of it.
"""

import bisect
import math
from collections.abc import Callable, Iterator
from operator import le
from typing import NamedTuple

from podgate.controller.cache.snapshot import Snapshot
from podgate.controller.queue.lanes import Lane, Ticket
from podgate.controller.queue.waitlist import Vector, Waitlist
from podgate.controller.quota.kept import Contender
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.quota.result import Needs


class _Shape(NamedTuple):
    """What the lanes of one waitlist have in common. That of the active lanes has no caps, so they always fit."""

    caps: tuple[tuple[QuotaKey, str], ...] = ()
    """The quotas and resources that they need."""
    levels: tuple[int, ...] = ()
    """For each, how many of its `_limits` they exceeded when they were evaluated. With 0 there was enough."""
    may_hold: bool = False


class Line:
    def __init__(self, contender: Contender, snapshot: Snapshot) -> None:
        self.contender = contender
        self._snapshot = snapshot
        self._waitlists: dict[_Shape, Waitlist[Lane]] = {}
        self._entries: dict[Lane, tuple[Ticket, list[_Shape]]] = {}

    def __bool__(self) -> bool:
        return bool(self._entries)

    def activate(self, lane: Lane) -> None:
        self._add(lane, {_Shape(): ()})

    def park(self, lane: Lane, alternatives: tuple[Needs, ...], *, may_hold: bool) -> None:
        """Keep a lane until one of the alternatives fits. Room can be held only for the first."""
        entries: dict[_Shape, Vector] = {}
        for needs in alternatives:
            levels = tuple(bisect.bisect_left(self._limits(key, resource), amount) for key, resource, amount in needs)
            amounts = tuple(amount for _, _, amount in needs)
            shape = _Shape(tuple(need[:2] for need in needs), levels, may_hold and not entries)
            entries[shape] = (*amounts, *(-amount for amount in amounts))  # The least of a negative is the greatest.
        self._add(lane, entries)

    def remove(self, lane: Lane) -> None:
        ticket, shapes = self._entries.pop(lane)
        for shape in shapes:
            self._waitlists[shape].remove(ticket)
            if not self._waitlists[shape]:
                del self._waitlists[shape]

    def head(self, overdue_before: float) -> tuple[Lane | None, float]:
        """Return the oldest lane that is active, fits, or is due a hold. And the age of one that will be, if any.

        A lane is due a hold if it was created by `overdue_before`, and lacks a resource that nobody keeps from it.
        """
        found: list[Lane] = []
        upcoming = math.inf
        for shape, waitlist in self._waitlists.items():
            if lane := self._first_that_fits(shape, waitlist):
                found.append(lane)
            if shape.may_hold and self._lacks_what_nobody_keeps(shape):
                oldest = next(waitlist.matching(bool))
                if self.contender.urgent or oldest.tickets[0].created <= overdue_before:
                    found.append(oldest)
                else:
                    upcoming = min(upcoming, oldest.tickets[0].created)
        if self.contender.kept_number < math.inf:  # A holder must at once keep what else it has come to lack.
            found += self.outdated()
        return min(found, key=lambda lane: lane.tickets[0], default=None), upcoming

    def outdated(self) -> Iterator[Lane]:
        """Yield the parked lanes whose message would name other quotas or causes now."""
        for shape, waitlist in self._waitlists.items():
            limits = [(-math.inf, *self._limits(*cap), math.inf) for cap in shape.caps]
            above = [each[level] for each, level in zip(limits, shape.levels, strict=True)]
            up_to = [-each[level + 1] - 1 for each, level in zip(limits, shape.levels, strict=True)]
            yield from waitlist.matching(_any_within((*above, *up_to)))

    def _add(self, lane: Lane, entries: dict[_Shape, Vector]) -> None:
        self._entries[lane] = lane.tickets[0], list(entries)
        for shape, amounts in entries.items():
            if shape not in self._waitlists:
                self._waitlists[shape] = Waitlist()
            self._waitlists[shape].add(lane.tickets[0], amounts, lane)

    def _first_that_fits(self, shape: _Shape, waitlist: Waitlist[Lane]) -> Lane | None:
        account = self._snapshot.account
        room = [account(key).available(resource, self.contender) for key, resource in shape.caps]
        return next(waitlist.matching(lambda amounts: all(map(le, amounts, room))), None)

    def _lacks_what_nobody_keeps(self, shape: _Shape) -> bool:
        lacking = (cap for cap, level in zip(shape.caps, shape.levels, strict=True) if level)
        return any(self._snapshot.account(key).may_keep(self.contender, resource) for key, resource in lacking)

    def _limits(self, key: QuotaKey, resource: str) -> tuple[int, ...]:
        """Return, in rising order, the amounts past which a waiter's message changes."""
        account = self._snapshot.account(key)
        own, free = account.available(resource, self.contender), account.available(resource)
        limits = own, max(own, free - account.kept_for_others(self.contender, resource)), free
        return (
            (*limits, account.available(resource, used=account.used_by_parents))
            if self.contender.has_parent
            else limits
        )


def _any_within(bounds: tuple[float, ...]) -> Callable[[Vector], bool]:
    return lambda amounts: any(map(le, amounts, bounds))
