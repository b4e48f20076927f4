"""The work that events leave behind. The State adds to it, and the task that does the work clears it."""

import heapq
from collections.abc import Callable, Iterable, Iterator

from podgate.controller.quota.quotas import QuotaKey

GroupKey = tuple[str, str]
"""A namespace and a group's name."""


class Agenda:
    def __init__(self, clock: Callable[[], float], on_change: Callable[[], None]) -> None:
        self.clock = clock
        self.unfiled: set[str] = set()
        """Waiting pods that may be in the wrong lane, or in none."""
        self.unfiled_groups: set[GroupKey] = set()
        self.undecided: set[str] = set()
        """Namespaces whose waiting pods must be judged again."""
        self.unrecorded: set[str] = set()
        """Released pods that a selector reads more of than their record holds."""
        self.placements: set[str] = set()
        """Placed pods whose bindings may be out of date."""
        self.touched: set[str] = set()
        """Namespaces whose quotas' status may be out of date."""
        self.touched_quotas: set[QuotaKey] = set()
        self._on_change = on_change
        self._timers: list[tuple[float, str]] = []

    def stir(self, namespaces: Iterable[str]) -> None:
        for namespace in namespaces:
            self.undecided.add(namespace)
            self.touched.add(namespace)
        self._on_change()

    def revisit_at(self, moment: float, uid: str) -> None:
        heapq.heappush(self._timers, (moment, uid))
        self._on_change()

    @property
    def seconds_to_next_timer(self) -> float | None:
        return self._timers[0][0] - self.clock() if self._timers else None

    def _take_due(self) -> Iterator[str]:
        while self._timers and self._timers[0][0] <= self.clock():
            yield heapq.heappop(self._timers)[1]
