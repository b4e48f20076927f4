"""The fair order of waiting pods.

Preemptors go first, then pods that a guarantee would cover, then replacements of a group's lost members. Among the
rest, the team with the least use above its guarantee goes first. Within a team it is priority and then age. Namespaces
that are in no team go by priority, the smaller share, and age.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from typing import NamedTuple

from podgate.controller.queue.lanes import Lane, Ticket
from podgate.controller.quota.sharing.teams import Path, Team

Rank = tuple[int, int, float, Ticket]
"""The lower goes first."""


def within_namespace(lane: Lane, ticket: Ticket, *, covered: bool) -> Rank:
    """Anyone can name a running pod as its parent, so that helps only here."""
    return _class_of(lane, covered), -lane.demand.priority, not lane.demand.has_parent, ticket


def of_lane(lane: Lane) -> Rank:
    return within_namespace(lane, lane.tickets[0], covered=bool(lane.cover))


def between_namespaces(lane: Lane, ticket: Ticket, share: float, *, covered: bool | None = None) -> Rank:
    """For each namespace's first ticket, among the namespaces of one team."""
    is_in_a_team = lane.team is not None and not lane.team.is_rest
    kind = _class_of(lane, bool(lane.cover) if covered is None else covered)
    return kind, -lane.demand.priority, 0 if is_in_a_team else share, ticket


def _class_of(lane: Lane, covered: bool) -> int:
    demand = lane.demand
    return 0 if demand.is_left_behind else 1 if demand.preemptor else (2 if covered else 4) + (not demand.urgent)


class Heads:
    """The rank of each namespace's first ticket."""

    def __init__(self) -> None:
        self._places: dict[str, tuple[Path, Rank]] = {}
        self._heaps: dict[Path, list[tuple[Rank, str]]] = {}  # An entry that differs from `_places` is out of date.

    def __bool__(self) -> bool:
        return bool(self._places)

    def set(self, namespace: str, path: Path, rank: Rank) -> None:
        if (previous := self._places.get(namespace)) != (path, rank):
            self._places[namespace] = path, rank
            heapq.heappush(self._heaps.setdefault(path, []), (rank, namespace))
            if previous:
                self._prune(previous[0])

    def remove(self, namespace: str) -> None:
        if previous := self._places.pop(namespace, None):
            self._prune(previous[0])

    def first(self, excess: Callable[[Team], float]) -> str:
        """Choose a team level by level. Between equals it is age, so that no priority outranks another team."""
        heaps = self._heaps
        if len(heaps) == 1:
            return next(iter(heaps.values()))[0][1]
        kind = min(heap[0][0][0] for heap in heaps.values())
        paths, level = [path for path, heap in heaps.items() if heap[0][0][0] == kind], 0
        while len(paths) > 1:
            teams: defaultdict[Path, list[Path]] = defaultdict(list)
            for path in paths:
                teams[path[level : level + 1]].append(path)
            places = {
                team: (excess(team[0]) if team else 0, min(heaps[path][0][0][-1] for path in its))
                for team, its in teams.items()
            }
            paths, level = teams[min(places, key=places.__getitem__)], level + 1
        return heaps[paths[0]][0][1]

    def _prune(self, path: Path) -> None:
        heap = self._heaps[path]
        while heap and self._places.get(heap[0][1]) != (path, heap[0][0]):
            heapq.heappop(heap)
        if not heap:
            del self._heaps[path]


class Fairness(NamedTuple):
    """What `turns` must know where there are teams. The answers may change after each ticket."""

    path_of: Callable[[str], Path] = lambda _: ()
    excess: Callable[[Team], float] = lambda _: 0
    is_covered: Callable[[Lane], bool] = lambda _: False
    displaced: Callable[[], Iterable[str]] = tuple
    """The namespaces in which the last ticket has pushed a unit out of a guarantee, so that others may gain a cover."""


def turns(
    lanes: Iterable[Lane],
    share: Callable[[str], float],
    following: Callable[[Lane, Ticket], Ticket | None],
    kept_for: Container[str] = (),
    fairness: Fairness | None = None,
) -> Iterator[tuple[Lane, Ticket]]:
    """Yield tickets in the order in which they would go, if there were room for each in its turn.

    After each, `following` says which ticket of that lane comes next, if any, and the namespace's share is read again.
    A pod in `kept_for` has room kept from the other namespaces, so their shares do not put them ahead of it.

    A namespace that has lost its cover can still break a tie between teams, until it is lined up again. So that must
    happen just when `Turns` does it: after its own ticket, after a displacement, and when it seems to be first.
    """
    lines: defaultdict[str, list[tuple[Rank, bool, Lane]]] = defaultdict(list)
    heads, (path_of, excess, is_covered, displaced) = Heads(), fairness or Fairness()

    def enter(lane: Lane, ticket: Ticket) -> None:
        covered = is_covered(lane)
        heapq.heappush(lines[lane.demand.namespace], (within_namespace(lane, ticket, covered=covered), covered, lane))

    def has_lost_its_cover(namespace: str) -> bool:
        _, covered, lane = lines[namespace][0]
        return covered and not is_covered(lane)

    def line_up(namespace: str) -> None:
        while has_lost_its_cover(namespace):
            (*_, ticket), _, lane = heapq.heappop(lines[namespace])
            enter(lane, ticket)
        (*_, ticket), covered, lane = lines[namespace][0]
        its_share = -1 if ticket.uids[0] in kept_for else share(namespace) if len(lines) > 1 else 0
        heads.set(namespace, path_of(namespace), between_namespaces(lane, ticket, its_share, covered=covered))

    def look_for_new_covers(namespace: str) -> None:
        if any(not covered and is_covered(lane) for _, covered, lane in lines[namespace]):
            for (*_, ticket), _, lane in lines.pop(namespace):
                enter(lane, ticket)
        line_up(namespace)

    for lane in lanes:
        enter(lane, lane.tickets[0])
    for namespace in lines:
        line_up(namespace)
    while heads:
        if not has_lost_its_cover(namespace := heads.first(excess)):
            (*_, ticket), _, lane = heapq.heappop(lines[namespace])
            yield lane, ticket
            if next_ticket := following(lane, ticket):
                enter(lane, next_ticket)
            for each in filter(lines.get, displaced()):
                look_for_new_covers(each)
        if lines[namespace]:
            line_up(namespace)
        else:
            heads.remove(namespace)
