"""The part of `podgate why` that shows how each cluster does for a pod."""

from collections import defaultdict

from podgate.api.names import Reason
from podgate.api.raw import Json
from podgate.cli import show
from podgate.cli.unread import UNKNOWN
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.pods import Pod
from podgate.controller.placement import room
from podgate.controller.placement.topology.pod_index import PodInfo
from podgate.controller.queue import demands
from podgate.controller.scheduler import evaluate, what_if
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.core import words
from podgate.kube import errors


def entries(scheduler: Scheduler, pod: Pod) -> list[Json]:
    """Return every cluster, best first, or none for a pod that is not waiting to be placed."""
    if (answer := what_if.clusters_for(scheduler, pod)) is None:
        return []
    if answer.demand.asks_for_placement and "podgate may not" in (
        refusal := scheduler.cache.claims.refusal_for(pod) or ""
    ):
        # The controller may read what this user may not, and so have another answer.
        raise errors.Forbidden(403, refusal.replace("podgate may not", "you may not").partition(";")[0])
    repelling = _repelling(scheduler.cache, [each.pod_info for each in answer.demand.placements])
    return [_entry(found, repelling) for found in answer.clusters]


def as_last_told(clusters: list[Json], message: str) -> Json:
    """Return the controller's own answer, if that may rest on a remote cluster's nodes, which a command cannot read."""
    reason = Reason.WAITING_FOR_CLUSTER
    is_better = message.startswith(f"{reason}: ") and any(each.get("nodesUnknown") for each in clusters)
    return {"waiting": True, "reason": reason, "message": message} if is_better else {}


def named(clusters: list[Json], verdict: str) -> list[str]:
    return [each["name"] for each in clusters if each["verdict"] == verdict]


def _repelling(cache: Cache, newcomers: list[PodInfo]) -> dict[tuple[str, str], set[str]]:
    """Name the pods whose required anti-affinity rules domains out for `newcomers`, by topology key and value.

    A pod's own message names none, since they may be another tenant's. Only whoever can list all pods gets here.
    """
    found = defaultdict(set)
    for pod in cache.pods.values() if newcomers else ():
        cluster = cache.fleet.clusters.get(pod.cluster or "")
        if cluster and not pod.is_over(cache.clock()):
            for term in cache.info_of(pod).terms.anti_affinity:
                selected = any(cache.fleet.pod_index.includes(term.pods, each) for each in newcomers)
                if selected and term.key in cluster.labels:
                    found[term.key, cluster.labels[term.key]].add(f"{pod.namespace}/{pod.name}")
    return found


def _entry(found: evaluate.Assessment, repelling: dict[tuple[str, str], set[str]]) -> Json:
    unknown = {"nodesUnknown": True} if found.cluster.has_unknown_nodes else {}
    if found.objection == demands.AS_TOLD:
        return {"name": found.cluster.name, "verdict": "RuledOut", "message": found.objection, **unknown}
    if found.objection == room.UNREAD:
        message = "it has waitForRoom, and only the controller reads its nodes"
        return {"name": found.cluster.name, "verdict": UNKNOWN, "message": message, **unknown}
    if found.objection:
        entry: Json = {"name": found.cluster.name, "verdict": "RuledOut", "message": found.objection}
        if pods := sorted({name for label in found.cluster.labels.items() for name in repelling.get(label, ())}):
            entry |= {"message": f"{found.objection}; kept out by pod {words.some(pods)}", "keptOutBy": pods}
        return entry
    entry = {
        "name": found.cluster.name,
        "verdict": found.quota.reason if found.quota else "Passes",
        "message": found.quota.message.removeprefix(f"{found.quota.reason}: ") if found.quota else "",
        "hasRoom": found.has_room,
        "score": found.score,
        "share": round(found.share, 4),
        **unknown,
    }
    if found.cluster.needs_reading:
        entry |= {"hasRoom": None, "share": None}
        if not found.quota:
            entry |= {"verdict": UNKNOWN, "message": "only the controller reads its nodes; all else passes"}
    return entry


def print_table(clusters: list[Json]) -> None:
    show.line()
    show.table(("CLUSTER", "VERDICT", "ROOM", "SCORE", "SHARE", "DETAILS"), map(_row, clusters))


def _row(entry: Json) -> tuple[object, ...]:
    figures: tuple[object, ...] = ("-", "-", "-")
    if "score" in entry and entry["hasRoom"] is None:
        figures = ("?", entry["score"], "?")
    elif "score" in entry:
        figures = ("yes" if entry["hasRoom"] else "no", entry["score"], f"{entry['share']:.0%}")
    return entry["name"], entry["verdict"], *figures, entry["message"]
