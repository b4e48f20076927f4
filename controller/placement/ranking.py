"""Filter and score the clusters for a pod or a group, as the scheduler does nodes."""

from collections.abc import Sequence
from typing import NamedTuple

from podgate.api.raw import Labels
from podgate.controller.placement import filters, fit, match, room, variety
from podgate.controller.placement.clusters.cluster import Cluster
from podgate.controller.placement.clusters.overlay import FleetView
from podgate.controller.placement.fit import Fit
from podgate.controller.placement.nodes.check import Checks
from podgate.controller.placement.request import Backoff as Backoff
from podgate.controller.placement.request import PlacementRequest as PlacementRequest
from podgate.controller.placement.request import Request
from podgate.controller.placement.topology import neighbours
from podgate.controller.placement.topology.pod_index import PodInfo

# The default weights of the scheduler's score plugins.
_TAINTS, _NODE_AFFINITY, _SPREAD, _POD_AFFINITY = 3, 2, 2, 2
_ALL = _TAINTS + _NODE_AFFINITY + _SPREAD + _POD_AFFINITY


class Candidate(NamedTuple):
    cluster: Cluster
    has_room: bool
    score: float
    """From 0 to 100: how well it meets the pod's preferences, beside the other candidates."""
    share: float
    """The part of its allocatable that would be requested with the pod in it."""


class Ranking(NamedTuple):
    candidates: list[Candidate]
    """Best first."""
    objections: dict[str, str]
    """Why each of the other clusters is ruled out."""


def rank(
    fleet: FleetView,
    placements: Sequence[PlacementRequest],
    namespace_labels: Labels,
    only: str | None = None,
    *,
    with_terms: bool = True,
) -> Ranking:
    """Evaluate every cluster for pods that go together. With `only`, the rest of their group is in that cluster.

    Without `with_terms`, the terms in pods' specs are left out, as if the pods on the nodes could be chosen.
    """
    kinds = variety.sizes((each.request, each.requests) for each in placements)
    view = _view(fleet, [each.pod_info for each in placements], {request for request, _ in kinds}, namespace_labels)
    stays_home = next((each.stays_home for each in placements if each.stays_home), None)
    tried = {backoff for each in placements for backoff in each.backoffs}
    objections: dict[str, str] = {}
    passing: dict[Cluster, list[Fit]] = {}
    prospects: dict[Cluster, int] = {}
    requested_on, namespace = fleet.requested_on, placements[0].pod_info.namespace
    checks = Checks(fleet, placements, with_terms=with_terms)
    for name, cluster in fleet.clusters.items():
        objection = cluster.closed or filters.by_namespace(cluster, namespace_labels)
        if only and only != name:
            objection = f"the pod's group is in {only}"
        fits = []
        for request, requests in kinds:
            if objection:
                break
            fits.append(fit.of(cluster, request, requests, requested_on))
            objection = fits[-1].objection
        if cluster.target.remote:
            objection = objection or stays_home or _refusal(cluster, tried)
        objection = objection or (view.objection(name) if view else None)
        check = None if objection else checks.in_cluster(cluster)
        if not (objection := objection or (check.objection if check else None)):
            has_room = room.is_there(fleet, cluster, namespace, kinds, fits, check)
            objection = None if has_room else room.objection(fleet, cluster, namespace, kinds)
            prospects[cluster] = _prospect(cluster, has_room, bool(check and check.is_doubtful))
        if objection:
            objections[name] = objection
        else:
            passing[cluster] = fits

    candidates = []
    for (cluster, fits), score in zip(passing.items(), _scores(passing, view), strict=True):
        share = fits[0].share_after(fleet.load_changes.get(cluster.name))
        candidates.append(Candidate(cluster, not prospects[cluster], score, share))
    packs = any(request.resolved.strategy == "Pack" for request, _ in kinds)
    candidates.sort(key=lambda each: _order(each, prospects[each.cluster], packs))
    if tried:  # Try every cluster once before trying any again.
        times_tried = {each.cluster: each.times for each in sorted(tried, key=lambda each: each.times)}
        candidates.sort(key=lambda each: times_tried.get(each.cluster.name, 0))
    return Ranking(candidates, objections)


def too_varied(placements: Sequence[PlacementRequest]) -> str | None:
    """Say which limit of `variety` a group's pods exceed, and how to fix that.

    Do not `rank` a group that exceeds one.
    """
    return variety.problem((each.request, each.requests, each.pod_info.terms) for each in placements)


def _refusal(cluster: Cluster, tried: set[Backoff]) -> str | None:
    """Return the words of a refusal that still holds, for any of the pods."""
    its = (each for each in tried if each.cluster == cluster.name)
    holding = (each.message for each in its if each.spec_version in (None, cluster.target.spec_version))
    return min(filter(None, holding), default=None)


def _prospect(cluster: Cluster, has_room: bool, is_doubtful: bool) -> int:
    """Return how soon a pod would start there, from 0 for now. A wait is better than a node that may never come."""
    return 0 if has_room else 3 if is_doubtful else 1 if cluster.target.grows else 2


def _order(candidate: Candidate, prospect: int, packs: bool) -> tuple[int, float, bool, float, str]:
    """The sort key of a candidate.

    Room comes first, since a released pod cannot be moved. The name comes last, so ties always break one way.
    """
    cluster, has_room, score, share = candidate
    target = cluster.target
    return prospect, -score, target.serverless, -share if packs and has_room else share, target.name


def _view(
    fleet: FleetView, pod_infos: list[PodInfo], requests: set[Request], namespace_labels: Labels
) -> neighbours.View | None:
    if not neighbours.concerns(fleet.pod_index, pod_infos):
        return None
    requests = set({request.match_key: request for request in requests}.values())
    sites = {name: _site(cluster, requests, namespace_labels) for name, cluster in fleet.clusters.items()}
    return neighbours.view(fleet.pod_index, pod_infos, sites)


def _site(cluster: Cluster, requests: set[Request], namespace_labels: Labels) -> neighbours.Site:
    selected = tolerated = selected_by_class = True
    for request in requests:
        found = match.of(cluster, request)
        selected &= found.selected
        tolerated &= found.tolerated
        selected_by_class &= found.selected_by_class
    present = _is_present(cluster, namespace_labels)
    return neighbours.Site(cluster.labels, selected, tolerated and not cluster.closed, present, selected_by_class)


def _is_present(cluster: Cluster, namespace_labels: Labels) -> bool:
    has_nodes = cluster.nodes or cluster.has_unknown_nodes or cluster.target.serverless or cluster.target.grows
    return bool(has_nodes) and not cluster.mismatch and not filters.by_namespace(cluster, namespace_labels)


def _scores(fits: dict[Cluster, list[Fit]], view: neighbours.View | None) -> list[float]:
    aversions = _out_of_100([sum([each.match.aversion for each in its_fits]) for its_fits in fits.values()])
    preferences = _out_of_100([sum([each.match.preference for each in its_fits]) for its_fits in fits.values()])
    names = [cluster.name for cluster in fits]
    neighbours = view.scores(names) if view and names else dict.fromkeys(names, (0, 0))
    return [
        (_TAINTS * (100 - aversion) + _NODE_AFFINITY * liking + _SPREAD * spread + _POD_AFFINITY * company) / _ALL
        for aversion, liking, (spread, company) in zip(
            aversions, preferences, map(neighbours.__getitem__, names), strict=True
        )
    ]


def _out_of_100(values: list[int]) -> list[int]:
    largest = max(values, default=0)
    return [100 * value // largest for value in values] if largest else values
