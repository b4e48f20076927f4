"""Whether a cluster's nodes can meet the claims of some pods, and their required terms about other pods.

Those change with other objects than nodes, so unlike a `Fit` nothing here is kept. Nodes are checked only as far as
the answer needs, and pods that have neither cost a lookup.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial

from podgate.api.raw import Labels
from podgate.controller.placement import filters, fit, match, ties, variety
from podgate.controller.placement.clusters.cluster import Cluster, Node, Target
from podgate.controller.placement.clusters.overlay import FleetView
from podgate.controller.placement.nodes.claims import Claims
from podgate.controller.placement.nodes.neighbours import Neighbours
from podgate.controller.placement.nodes.places import Chance, requirement
from podgate.controller.placement.nodes.rules import CouldGo, Kind, Limit, Rule, Slots
from podgate.controller.placement.request import PlacementRequest
from podgate.controller.placement.topology import node_index, pod_affinity, terms
from podgate.controller.placement.topology.pod_index import PodInfo
from podgate.controller.placement.topology.terms import Pods
from podgate.core.frozen import EMPTY
from podgate.core.quantity import Amounts


class Checks:
    """For pods that go to one cluster together."""

    def __init__(
        self,
        fleet: FleetView,
        placements: Sequence[PlacementRequest],
        *,
        with_terms: bool = True,
        with_affinity: bool = False,
    ) -> None:
        """Without `with_terms`, `with_affinity` still checks their required affinity, which no pod meets by leaving."""
        self._with_affinity = with_affinity
        self._with_terms = with_terms
        self._fleet = fleet
        self._placements = placements
        self._has_own = any(each.needs or each.pod_info.terms.of_spec for each in placements)
        self._sites: dict[str, tuple[Counter[Kind], Claims, Neighbours] | None] = {}

    def in_cluster(self, cluster: Cluster) -> "Check | None":
        """Return None if there is nothing to check."""
        if cluster.has_unknown_nodes or not (self._has_own or self._fleet.repels):
            return None
        site = cluster.name if cluster.target.remote else ""
        if site not in self._sites:
            self._sites[site] = self._read(site, cluster.target)
        found = self._sites[site]
        return Check(self._fleet, cluster, *found, self._could_go) if found else None

    def _could_go(self, name: str, kind: Kind) -> bool:
        fleet, sample = self._fleet, self._placements[0]
        if not (cluster := fleet.clusters.get(name)) or cluster.closed or (cluster.target.remote and sample.stays_home):
            return False
        return not (
            filters.by_namespace(cluster, fleet.node_index.namespace_labels(sample.pod_info.namespace))
            or fit.of(cluster, kind.request, kind.requests, fleet.requested_on).objection
        )

    def _read(self, site: str, target: Target) -> tuple[Counter[Kind], Claims, Neighbours] | None:
        index, alike = self._fleet.node_index, Counter(self._placements)
        infos = {each.pod_info: seen_in(target, each.pod_info) for each in alike}
        near = pod_affinity.terms_near(index, infos.values()) if self._with_terms else {}
        if not (near or self._has_own):
            return None
        own = {rule.pods for each in {info.terms for info in infos.values()} for rule in each.rules}
        relevant, same, kinds = own.union(term.pods for term in near), variety.SameRequests(), Counter[Kind]()
        for each, number in alike.items():
            info = infos[each.pod_info]
            labels = index.namespace_labels(info.namespace)
            selected_by = frozenset(pods for pods in relevant if pods.include(info.namespace, info.labels, labels))
            its_terms = info.terms if self._with_terms else terms.NONE
            if self._with_affinity and not self._with_terms and info.terms.affinity:
                its_terms = terms.Terms(affinity=info.terms.affinity)
            priority = None if site else each.priority
            kinds[Kind(same[each.request], each.requests, each.needs, its_terms, selected_by, priority)] += number
        repelling = {term: tally for term, tally in near.items() if any(term.pods in k.selected_by for k in kinds)}
        if not (repelling or self._has_own):
            return None
        claims = Claims(self._fleet, self._placements[0].pod_info.namespace, kinds, is_remote=bool(site))
        return (
            kinds,
            claims,
            Neighbours(self._fleet, site, kinds, repelling, _revision_of(self._placements[0].pod_info)),
        )


def seen_in(target: Target, pod_info: PodInfo) -> PodInfo:
    """Return a waiting pod as the scheduler of that cluster would see it."""
    found = node_index.at_node_level(pod_info)
    return node_index.in_remote_cluster(target.name, found, target.namespaces) if target.remote else found


def _revision_of(pod_info: PodInfo) -> Pods | None:
    labels = pod_info.labels
    selector = frozenset(requirement(key, "In", [labels[key]]) for key in ties.REVISION_LABELS if key in labels)
    return Pods(selector, frozenset([pod_info.namespace])) if selector else None


class Check:
    def __init__(
        self,
        fleet: FleetView,
        cluster: Cluster,
        kinds: Counter[Kind],
        claims: Claims,
        neighbours: Neighbours,
        could_go: CouldGo,
    ) -> None:
        self.is_doubtful = False
        """Whether it passes only by a node that it may add, and only if that gets the right labels."""
        self._fleet = fleet
        self._cluster = cluster
        self.kinds = kinds
        self.objection = claims.objection(cluster, could_go)
        if self.objection:
            return
        by_terms, self._for_now, self._limits = neighbours.in_cluster(cluster, could_go)
        self._rules = {kind: claims.rules[kind] + by_terms[kind] for kind in kinds}
        self._limits += claims.limits(cluster, self._used_on)
        self.objection = self._among_its_nodes()
        if self.objection and (cluster.target.grows or cluster.target.serverless):
            chance = self._chance_of_new_nodes(cluster.target.labels_of_new_nodes)
            if chance is Chance.UNLIKELY:
                others = (name for name in fleet.clusters if name != cluster.name)
                has_choice = any(all(could_go(name, kind) for kind in kinds) for name in others)
                chance = Chance.MAYBE if cluster.target.grows and not has_choice else Chance.NO
            self.objection, self.is_doubtful = None if chance else self.objection, chance is Chance.MAYBE

    def has_room(self, taken: Callable[[Amounts], int]) -> bool:
        """Whether the pods could start now. `taken` gives the room that pods on their way take, in pods of a size."""
        for kind, number in self.kinds.items():
            if not _add_up_to(self._slots([kind], now=True), number + taken(kind.requests)):
                return False
        return self.holds(partial(self._slots, now=True))

    def holds(self, slots_of: Callable[[Collection[Kind]], Slots]) -> bool:
        """Whether the nodes that have room offer between them what the pods need."""
        for kind in self.kinds if self._for_now else ():
            if not any(all(rule.slots(node) for rule in self._for_now) for node, _ in slots_of([kind])):
                return False
        return all(limit.holds(slots_of(limit.kinds)) for limit in self._limits)

    def candidates(self, kind: Kind) -> Iterator[Node]:
        return iter(()) if self.objection else self._candidates(kind, self._rules[kind])

    def slots_on(self, kind: Kind, node: Node, *, now: bool) -> float:
        """Return how many such pods a node could take, now or when empty."""
        slots: float = fit.slots(node, kind.requests, self._used_on(node) if now else EMPTY)
        for rule in self._rules[kind]:
            slots = slots and min(slots, rule.slots(node, self._used_on if now else None))
        return slots

    def nodes(self) -> Iterable[Node]:
        """Yield the nodes that could take one of the pods when empty."""
        return (node for node, _ in self._slots(self.kinds, now=False))

    def _among_its_nodes(self) -> str | None:
        for kind in self.kinds:
            if objection := self._objection(kind, self._rules[kind] + self._for_now):
                return objection
        failing = (each for each in self._filters() if not each.holds(self._slots(each.kinds, now=False)))
        return next((limit.objection for limit in failing), None)

    def _objection(self, kind: Kind, rules: list[Rule]) -> str | None:
        """Blame the rule that refuses the node which gets furthest."""
        rules = sorted(rules, key=lambda rule: rule.labels is None)
        furthest = 0
        for node in self._candidates(kind, rules):
            failed = next((number for number, rule in enumerate(rules) if not rule.slots(node)), None)
            if failed is None:
                return None
            furthest = max(furthest, failed)
        return rules[furthest].objection if rules else "it has no node for the pod"

    def _chance_of_new_nodes(self, known: Labels) -> Chance:
        rules = (rule for its_rules in (*self._rules.values(), self._for_now) for rule in its_rules)
        chance = min((rule.chance(known) for rule in rules), default=Chance.YES)
        return min([chance, *(limit.chance(known) for limit in self._filters() if chance)])

    def _filters(self) -> Iterator[Limit]:
        return (limit for limit in self._limits if not limit.is_room)

    def _candidates(self, kind: Kind, rules: list[Rule]) -> Iterator[Node]:
        """Yield the nodes that the pod's selectors and size allow. A rule that names labels narrows the search."""
        cluster, its_match = self._cluster, match.of(self._cluster, kind.request)
        labels = next((rule.labels for rule in rules if rule.labels is not None), None)
        if labels is None or len(labels) > len(cluster.nodes):
            found = its_match.nodes()
        else:
            near = {node.key: node for key, value in labels for node in cluster.nodes_by(key).get(value, ())}
            found = filter(its_match.allows, near.values())
        return (node for node in found if not filters.too_little(node.allocatable, kind.requests))

    def _slots(self, kinds: Collection[Kind], *, now: bool) -> Slots:
        """Yield the nodes that can take a pod of these kinds, now or when empty, each with how many."""
        for kind in kinds:
            for node in self._candidates(kind, self._rules[kind]):
                if slots := self.slots_on(kind, node, now=now):
                    yield node, slots

    def _used_on(self, node: Node) -> Amounts:
        return fit.used_on(node, self._fleet.requested_on, self._fleet.load_changes.get(self._cluster.name))


def _add_up_to(slots: Slots, wanted: float) -> bool:
    for _, number in slots:
        wanted -= number
        if wanted <= 0:
            return True
    return False
