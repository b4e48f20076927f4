"""The part of `podgate why` that shows how each cluster does for a pod."""

from podgate.api.raw import Json
from podgate.cli import show
from podgate.controller import filing, judge
from podgate.controller.pods import Pod
from podgate.controller.state import State


def assess(state: State, pod: Pod) -> list[Json]:
    """Return every cluster, best first, or none for a pod whose cluster is not in question."""
    filing.file_changes(state)
    lane = state.queue.lane_of(pod.uid)
    if lane is None:
        return []
    demand = filing.demand_of(state, pod) if lane.demand.obstacle else lane.demand  # A lane knows the whole group.
    return list(map(_entry, judge.assess(state, demand)))


def _entry(found: judge.Assessment) -> Json:
    if found.objection:
        return {"name": found.cluster.name, "verdict": "RuledOut", "message": found.objection}
    return {
        "name": found.cluster.name,
        "verdict": found.quota.reason if found.quota else "Passes",
        "message": found.quota.message.removeprefix(f"{found.quota.reason}: ") if found.quota else "",
        "hasRoom": found.has_room,
        "score": found.score,
        "share": round(found.share, 4),
    }


def print_table(clusters: list[Json]) -> None:
    show.line()
    show.table(("CLUSTER", "VERDICT", "ROOM", "SCORE", "SHARE", "DETAILS"), map(_row, clusters))


def _row(entry: Json) -> tuple[object, ...]:
    figures: tuple[object, ...] = ("-", "-", "-")
    if "score" in entry:
        figures = ("yes" if entry["hasRoom"] else "no", entry["score"], f"{entry['share']:.0%}")
    return entry["name"], entry["verdict"], *figures, entry["message"]
