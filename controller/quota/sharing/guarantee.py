"""The *fill* of one guarantee: which of the units that are offered to it, it takes.

It goes through them in order, and takes each that fits what is left. The units are kept in blocks, and each block knows
for how much room its answer holds. So a change costs a look at each block, and a pass over only a few.
"""

import bisect
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import add, attrgetter, le, lt, sub
from typing import NamedTuple

from podgate.controller.quota.quotas import QuotaKey, SharedClaim, count_pods, with_claims
from podgate.core import quantity
from podgate.core.quantity import Amounts

Vector = tuple[int, ...]
"""An amount for each resource that a guarantee names."""

_LARGEST_BLOCK = 48


class Rank(NamedTuple):
    """The order of the fill: protected, higher priority, released earlier."""

    is_preemptible: bool
    minus_priority: int
    since: float = math.inf
    uid: str = ""


@dataclass(eq=False, slots=True)
class Unit:
    """A pod or a whole group. It is covered, and evicted, as one."""

    namespace: str
    pods: tuple[str, ...]
    rank: Rank
    cost: Amounts
    """Without its shared claims."""
    claims: tuple[SharedClaim, ...] = ()
    team: "Guarantee | None" = None
    """The innermost guarantee over its namespace."""
    cover: "Guarantee | None" = None
    """The guarantee that has taken it. With none, it is borrowed."""

    @property
    def priority(self) -> int:
        return -self.rank.minus_priority

    @property
    def whole_cost(self) -> Amounts:
        return with_claims(self.cost, self.claims)


by_rank = attrgetter("rank")


@dataclass(eq=False, slots=True)
class _Block:
    units: list[Unit]
    needs: list[Vector]
    taken: list[Vector] = field(default_factory=list)
    """What is taken before each unit, and at last after all. Empty if the units have changed since."""
    below: Sequence[float] = ()
    """With this much of a resource left before the block, some unit that was skipped might fit."""
    before: Vector = ()
    after: Vector = ()
    """What is left of the guarantee before and after the block."""


class Guarantee:
    def __init__(self, key: QuotaKey, amounts: Amounts, outer: "Guarantee | None") -> None:
        self.key = key
        self.amounts = amounts
        self.outer: tuple[Guarantee, ...] = (outer, *outer.outer) if outer else ()
        self.keys: tuple[QuotaKey, ...] = (key, *(outer.keys if outer else ()))
        """Its own key, and those of the guarantees around it."""
        self._blocks: list[_Block] = []
        self._held_inside: dict[str, int] = {}
        self._claims_inside: dict[SharedClaim, int] = {}
        self._free = self.vector(amounts)

    def vector(self, cost: Amounts) -> Vector:
        return tuple([cost.get(resource, 0) for resource in self.amounts])

    def room_for(self, rank: Rank) -> Vector:
        """Return what would be left for a unit of this rank."""
        if not self._blocks:
            return self._free
        block = self._blocks[self._index_of(rank)]
        return tuple(map(sub, block.before, block.taken[bisect.bisect(block.units, rank, key=by_rank)]))

    def would_take(self, rank: Rank, cost: Amounts) -> bool:
        need = self.vector(cost)
        return any(need) and all(map(le, need, self.room_for(rank)))

    def offer(self, unit: Unit) -> None:
        if not self._blocks:
            self._blocks.append(_Block([unit], [self.vector(unit.cost)]))
            return
        block = self._blocks[index := self._index_of(unit.rank)]
        place = bisect.bisect(block.units, unit.rank, key=by_rank)
        block.units.insert(place, unit)
        block.needs.insert(place, self.vector(unit.cost))
        block.taken = []
        if len(block.units) > _LARGEST_BLOCK:
            half = len(block.units) // 2
            self._blocks.insert(index + 1, _Block(block.units[half:], block.needs[half:]))
            del block.units[half:], block.needs[half:]

    def withdraw(self, unit: Unit) -> None:
        block = self._blocks[index := self._index_of(unit.rank)]
        place = block.units.index(unit)
        del block.units[place], block.needs[place]
        block.taken = []
        if not block.units:
            del self._blocks[index]

    def count_inside(self, unit: Unit, times: int) -> None:
        """Count a unit that a guarantee within this one has taken, or with -1 cease to."""
        turned = count_pods(self._claims_inside, unit.claims, times)
        quantity.add(self._held_inside, with_claims(unit.cost, turned), times)

    def refill(self) -> list[Unit]:
        """Return the units that it takes and did not before, or the reverse. The caller gives them their cover."""
        room = tuple([max(amount - self._held_inside.get(name, 0), 0) for name, amount in self.amounts.items()])
        self._free, counted, turned = room, set(self._claims_inside), list[Unit]()
        for block in self._blocks:
            if not (block.taken and block.below):
                turned += self._fill(block, room, counted)
            elif block.before == room:
                room = block.after
                continue
            elif not (all(map(le, block.taken[-1], room)) and all(map(lt, room, block.below))):
                turned += self._fill(block, room, counted)
            block.before, block.after = room, (room := tuple(map(sub, room, block.taken[-1])))
        return turned

    def _fill(self, block: _Block, room: Vector, counted: set[SharedClaim]) -> Iterator[Unit]:
        """A shared claim counts for the first unit that is taken with it. So a block that has one is always filled."""
        taken, below, has_claims = (0,) * len(room), [math.inf] * len(room), False
        block.taken = [taken]
        for unit, own in zip(block.units, block.needs, strict=True):
            need, takes = own, any(own)
            if unit.claims:
                need = self.vector(with_claims(unit.cost, [each for each in unit.claims if each not in counted]))
                takes, has_claims = any(self.vector(unit.whole_cost)), True
            total = tuple(map(add, taken, need))
            if not all(map(le, total, room)):
                takes, short = False, list(map(le, total, room)).index(False)
                below[short] = min(below[short], total[short])
            elif takes:
                taken = total
                counted.update(unit.claims)
            block.taken.append(taken)
            if takes != (unit.cover is self):
                yield unit
        block.below = () if has_claims else below

    def _index_of(self, rank: Rank) -> int:
        return bisect.bisect_left(self._blocks, rank, hi=len(self._blocks) - 1, key=lambda block: block.units[-1].rank)
