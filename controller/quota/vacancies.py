"""The quota that one workload's lost pods have left behind, and that its next pods may have before any other."""

import math
from collections import Counter, deque

from podgate.controller.quota.quotas import QuotaKey

Room = Counter[tuple[QuotaKey, str]]
"""Amounts, by quota and resource."""


class Vacancies:
    """Room is taken, or runs out, oldest first. Running totals keep each step's cost apart from the number of pods."""

    def __init__(self) -> None:
        self.priority = 0
        """That of the pod which went last."""
        self._largest = Room()
        self._left = Room()
        """All that pods have ever left."""
        self._spent = Room()
        """The part of that which has been taken, or has run out."""
        self._expired = Room()
        self._departures: deque[tuple[float, Room]] = deque()
        """When each pod went, and `_left` after that."""

    def __bool__(self) -> bool:
        return bool(self._departures)

    @property
    def oldest(self) -> float:
        return self._departures[0][0] if self._departures else math.inf

    @property
    def newest(self) -> float:
        return self._departures[-1][0]

    def add(self, room: Room, when: float) -> None:
        self._largest |= room
        self._left = self._left + room
        self._departures.append((when, self._left))

    def renew(self, when: float) -> None:
        """Count all that is left as left at that time."""
        self._departures = deque([(when, self._left)])

    def kept(self, pods: int) -> Room:
        """Return what is left, but no more than that many of the lost pods could have had."""
        return (self._left - self._spent) & Room({key: pods * amount for key, amount in self._largest.items()})

    def take(self, needed: Room) -> Room:
        taken = (self._left - self._spent) & needed
        self._spent += taken
        return taken

    def give_back(self, taken: Room) -> None:
        self._spent = (self._spent - taken) | self._expired

    def expire(self, up_to: float) -> None:
        """Give up the room of the pods that had gone by then."""
        while self.oldest <= up_to:
            self._expired = self._departures.popleft()[1]
        self._spent |= self._expired
