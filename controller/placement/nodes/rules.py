"""The two forms that every requirement on nodes is put into: a `Rule` for each node, and a `Limit` on all together."""

import math
from collections.abc import Callable, Collection, Iterable, Set
from typing import NamedTuple

from podgate.api.raw import Labels
from podgate.controller.placement.clusters.cluster import Node
from podgate.controller.placement.needs import Heading, Need
from podgate.controller.placement.nodes import places
from podgate.controller.placement.nodes.places import Chance, Places, Selector
from podgate.controller.placement.request import Request
from podgate.controller.placement.topology.terms import Pods, Terms
from podgate.core import quantity
from podgate.core.frozen import EMPTY, Frozen
from podgate.core.quantity import Amounts

Slots = Iterable[tuple[Node, float]]
"""Nodes, each with how many of the pods it could take."""
Used = Callable[[Node], Amounts]
"""What the pods on a node request now. Where it is optional, None asks about empty nodes."""

_MOST_COUNTED = 256


class Kind(NamedTuple):
    """Pods that the same nodes can take."""

    request: Request
    requests: Frozen[int]
    needs: tuple[Need, ...]
    terms: Terms
    """Their required terms about the pods on nodes."""
    selected_by: frozenset[Pods]
    """Which of the terms that matter, their own and other pods', select them."""
    priority: int | None
    """None if they preempt no pod."""


CouldGo = Callable[[str, Kind], bool]
"""Whether a cluster of this name would pass for such pods, their claims and terms aside."""


class Way(NamedTuple):
    """One way to meet a rule: to reach `needed` of some things."""

    things: Places
    needed: int = 1
    stock: str | None = None
    """If a pod uses the things up, their name in `Load.takes`."""
    is_free: Callable[[int], bool] | None = None
    """For things that come back when their pod ends, and so are room like CPU: whether nobody has this one."""
    comes_with_nodes: Chance = Chance.NO
    """Whether a new node may bring such things."""
    wants_all: bool = False
    """Whether a pod takes all that its node reaches. They then count as one."""
    resource: str | None = None
    """An extended resource that stands in for the things on a node that has any."""

    def reached(self, node: Node, now: Used | None) -> Set[object]:
        if self.resource and (amount := node.allocatable.get(self.resource)):
            left = (amount - (now(node).get(self.resource, 0) if now else 0)) // quantity.ONE
            return {(node.key, number) for number in range(min(left, _MOST_COUNTED * self.needed, 2**16))}
        found = self.things.reached_from(node)
        free = set(filter(self.is_free, found)) if now and self.is_free else found
        return {min(found)} if self.wants_all and found and free == found else set() if self.wants_all else free

    def slots(self, node: Node, now: Used | None) -> float:
        """How many pods on this node it would serve."""
        counted_on = now(node).get(self.stock, 0) if now and self.stock else 0  # By preemptors.
        served = max(len(self.reached(node, now)) - counted_on, 0) // self.needed
        return served if self.stock or not served else math.inf

    def chance(self, known: Labels) -> Chance:
        reaches = self.things.chance(known)
        return min(max(reaches, self.comes_with_nodes), Chance.MAYBE) if self.comes_with_nodes else reaches


class Rule(NamedTuple):
    objection: str
    """What to say of a cluster in which no node meets it."""
    ways: tuple[Way, ...]
    is_shared: bool = False
    """Whether what meets it for one pod does for any number."""

    @property
    def labels(self) -> Collection[tuple[str, str]] | None:
        """Labels of which a node needs one, if there is one such list."""
        return self.ways[0].things.labels if len(self.ways) == 1 and not self.ways[0].resource else None

    def slots(self, node: Node, now: Used | None = None) -> float:
        served = sum(way.slots(node, now) for way in self.ways)
        return math.inf if served and self.is_shared else served

    def chance(self, known: Labels) -> Chance:
        return max((way.chance(known) for way in self.ways), default=Chance.NO)


class Limit(NamedTuple):
    """What the nodes of some kinds of pod must offer between them, such as a zone for each of three pods."""

    objection: str
    kinds: Collection[Kind]
    holds: Callable[[Slots], bool]
    key: str | None = None
    """The topology key whose domains it counts."""
    is_room: bool = False
    """Whether it counts only what comes back when pods end, and so rules no cluster out."""

    def chance(self, known: Labels) -> Chance:
        if self.key in known:
            new = Node("", "", 0, known, [], EMPTY, ready=True, leaving=False)
            return Chance.YES if self.holds([(new, math.inf)]) else Chance.NO
        return Chance.YES if self.key == places.HOSTNAME else Chance.MAYBE


def leads(first: Heading, kind: Kind, could_go: CouldGo) -> bool:
    """Whether such pods must follow one that is on its way. If that is stuck, they may be what replaces it."""
    return not first.is_stuck or could_go(first.cluster, kind)


def selecting(objection: str, selector: Selector, comes_with_nodes: Chance = Chance.NO) -> Rule:
    return Rule(objection, (Way(Places([selector]), comes_with_nodes=comes_with_nodes),))
