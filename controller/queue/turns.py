"""Whose turn it is: the fair order of namespaces, and each one's share of the controller's CPU.

Namespaces go in the order of their teams, and of their first lanes. One that has used up its slice of CPU sits out the
rest of the round, so that its flood delays no other. Those that pass it meanwhile may not take shared quota that its
pods could want.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from podgate.controller.cache.demand import Demand
from podgate.controller.cache.snapshot import Snapshot
from podgate.controller.queue import order
from podgate.controller.queue.lanes import Lane, Ticket
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.quota.sharing.teams import Team, Teams
from podgate.core import quantity
from podgate.core.quantity import Amounts

SLICE_SECONDS = 0.01
LONGEST_VAIN_SECONDS = 2
"""Once a namespace's CPU that released no pod exceeds its CPU that did by this much, others may take its place."""
_LONGEST_SEARCH_SECONDS = 0.02


class Turn(NamedTuple):
    namespace: str
    lane: Lane | None
    """None if the namespace has changes to enqueue first. Until then nobody knows its place, so it goes before all."""


_BEFORE_ALL: order.Rank = -1, 0, 0, Ticket(0, 0, ())


class Turns:
    def __init__(
        self,
        snapshot: Snapshot,
        head_of: Callable[[str], Turn | None],
        wanted_by: Callable[[str], Amounts],
        stopwatch: Callable[[], float],
        teams: Callable[[], Teams],
    ) -> None:
        """`head_of` says what a namespace would do with a turn, and `wanted_by` what all its waiting pods cost."""
        self._snapshot = snapshot
        self._head_of = head_of
        self._wanted_by = wanted_by
        self._stopwatch = stopwatch
        self._teams = teams
        self._changed: dict[str, None] = {}
        self._lining_up: list[str] = []
        """The changed namespaces that the search for the next turn has yet to look at."""
        self._was_cut_short = False
        self._heads = order.Heads()
        self._spent: defaultdict[str, float] = defaultdict(float)
        self._spent_in_vain: defaultdict[str, float] = defaultdict(float)
        self._sitting_out: set[str] = set()
        self._claims: defaultdict[QuotaKey, dict[str, int]] = defaultdict(dict)
        """What those that sit out could want of each shared quota."""

    @property
    def idle(self) -> bool:
        return not (self._changed or self._lining_up or self._heads or self._sitting_out)

    def wake(self, namespace: str) -> None:
        """Note that a namespace may have something to do, or have moved up."""
        self._changed[namespace] = None

    def next(self) -> Turn | None:
        """Return None if nobody has anything to do, or if the search takes so long that it must go on later.

        A search that goes on leaves newer changes to the next one, or a stream of them could keep it from ending.
        """
        known: dict[str, Turn | None] = {}
        end = self._stopwatch() + _LONGEST_SEARCH_SECONDS
        while not self.idle:
            if not self._was_cut_short:
                self._lining_up, self._changed = list(self._changed), {}
            self._was_cut_short = False
            while self._lining_up or self._heads:
                if self._lining_up:
                    if self._stopwatch() > end:
                        self._was_cut_short = True
                        return None
                    if (namespace := self._lining_up.pop()) not in self._sitting_out:
                        known[namespace] = self._line_up(namespace)
                    continue
                namespace = self._heads.first(self._excess)
                if namespace not in known:  # Others may have taken the room that its lane was to have.
                    self._lining_up.append(namespace)
                elif (turn := known[namespace]) and turn.lane and self._would_overtake(turn.lane.demand):
                    self._sit_out(namespace)
                else:
                    return turn
            self._start_round()
        return None

    def spend(self, namespace: str, seconds: float, *, released: bool) -> None:
        """End a turn."""
        self._spent[namespace] += seconds
        self._spent_in_vain[namespace] = max(self._spent_in_vain[namespace] + (-seconds if released else seconds), 0)
        if self._spent[namespace] > SLICE_SECONDS:
            self._sit_out(namespace)
        self.wake(namespace)

    def _line_up(self, namespace: str) -> Turn | None:
        turn = self._head_of(namespace)
        if turn is None:
            self._heads.remove(namespace)
            self._spent_in_vain.pop(namespace, None)
            return None
        if lane := turn.lane:
            rank = order.between_namespaces(lane, lane.tickets[0], self._snapshot.share(namespace))
            self._heads.set(namespace, self._teams().path_of(namespace), rank)
        else:
            self._heads.set(namespace, (), _BEFORE_ALL)
        return turn

    def _excess(self, team: Team) -> float:
        return self._teams().excess(team, self._snapshot.account)

    def _sit_out(self, namespace: str) -> None:
        self._heads.remove(namespace)
        self._sitting_out.add(namespace)
        if self._spent_in_vain.get(namespace, 0) < LONGEST_VAIN_SECONDS:
            for account in self._snapshot.accounts_in(namespace):
                if account.quota.key.shared:
                    quantity.add(self._claims[account.quota.key], self._wanted_by(namespace))

    def _start_round(self) -> None:
        self._changed |= dict.fromkeys(self._sitting_out)
        for each in (self._sitting_out, self._spent, self._claims):
            each.clear()

    def _would_overtake(self, demand: Demand) -> bool:
        """Whether a demand fits only by taking room that a namespace which sits out could want."""
        if not self._claims or demand.exempt:
            return False
        cost = demand.cost
        return any(
            0 <= account.available(resource) - amount < claims.get(resource, 0)
            for account in self._snapshot.accounts_in(demand.namespace)
            if (claims := self._claims.get(account.quota.key))
            for resource, amount in cost.items()
            if resource in account.quota.hard
        )
