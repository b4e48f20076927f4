"""Every state that the pods of the teams with guarantees have been in. It imports nothing of podgate's."""

import json
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from tests.chaos.books import Pod, has_ended


class Notice(NamedTuple):
    given_at: float
    """In whole seconds, rounded down."""
    evict_at: float


class Record(NamedTuple):
    """What the rule reads of a pod."""

    uid: str
    name: str
    team: str
    """Its namespace."""
    unit: str
    """The name of its group, or else its own."""
    size: int
    cpus: int
    priority: int
    is_gated: bool
    has_started: bool
    has_ended: bool
    is_deleted: bool
    is_evicted: bool
    released_at: float
    """When podgate decided on the release, which may be long before the write landed."""
    running_since: float
    plan: frozenset[str] | None
    notice: Notice | None

    @property
    def waits(self) -> bool:
        return self.is_gated and not self.is_deleted

    @property
    def runs(self) -> bool:
        return not (self.is_gated or self.is_deleted or self.has_ended)

    @property
    def is_terminating(self) -> bool:
        return self.is_deleted and not (self.is_gated or self.has_ended)


class Moment(NamedTuple):
    at: float
    """When the observer saw it, which is never before it was so."""
    pods: dict[str, Record]
    """By UID."""
    changed: list[Record]
    """A pod that has gone is here in its last state."""
    horizon: int
    """The number of the latest moment that the controller has shown it knows of, by a write on top of that version."""

    @property
    def use(self) -> int:
        return cpus(pod for pod in self.pods.values() if pod.runs)

    @property
    def follows_a_gap(self) -> bool:
        return len(self.changed) > 1


class History(list[Moment]):
    """Group and pod names must be unique across namespaces and never used again."""

    def __init__(self, teams: Collection[str]) -> None:
        super().__init__([Moment(0, {}, [], 0)])
        self.names: set[str] = set()
        """Those of all pods that there have been."""
        self.left_behind: set[str] = set()
        """The UIDs of the pods that ran when a member of their group was preempted."""
        self._teams = teams
        self._last_seen: dict[str, int] = {}

    def see(self, present: Sequence[Pod], gone: Sequence[Pod], now: float) -> None:
        """Take in changes that the cluster showed at one moment. `now` is by the clock that podgate reads."""
        before, horizon = self[-1].pods, self[-1].horizon
        seen, left = (
            [_read(pod) for pod in pods if pod["metadata"]["namespace"] in self._teams] for pods in (present, gone)
        )
        changed = [pod for pod in seen if pod != before.get(pod.uid)]
        for pod in changed:
            if (old := before.get(pod.uid)) and old.is_gated and (not pod.is_gated or pod.plan != old.plan):
                horizon = max(horizon, self._last_seen[pod.uid])
        if changed or left:
            pods = before | {pod.uid: pod for pod in changed}
            for pod in left:
                pods.pop(pod.uid, None)
            self.append(Moment(now, pods, [*changed, *(pod._replace(is_deleted=True) for pod in left)], horizon))
        for victim in (pod for pod in (*changed, *left) if pod.is_evicted and pod.notice):
            if victim.uid not in self.left_behind:
                self.left_behind |= {pod.uid for pod in before.values() if pod.unit == victim.unit and pod.runs}
        self.names |= {pod.name for pod in changed}
        self._last_seen |= dict.fromkeys((pod.uid for pod in changed), len(self) - 1)

    def __str__(self) -> str:
        """One line for each change, to read a failure by."""
        name_of = {pod.uid: pod.name for moment in self for pod in moment.changed}
        return "".join(
            f"{number} {moment.at:.2f} horizon {moment.horizon}, {moment.use} CPUs run: "
            f"{pod.name} ({pod.cpus} CPUs, priority {pod.priority}) "
            f"{'gone' if pod.uid not in moment.pods else _state(pod)}{', evicted' * pod.is_evicted}"
            f"{f', notice until {pod.notice.evict_at:.2f}' if pod.notice else ''}"
            f"{'' if pod.plan is None else f', plan {sorted(name_of.get(uid, uid) for uid in pod.plan)}'}\n"
            for number, moment in enumerate(self)
            for pod in moment.changed
        )


def _state(pod: Record) -> str:
    if pod.runs:
        return "runs" if pod.has_started else f"released at {pod.released_at:.2f}"
    return "deleted" if pod.is_deleted else "waits" if pod.waits else "ended"


def cpus(pods: Iterable[Record]) -> int:
    return sum(pod.cpus for pod in pods)


def _read(pod: Pod) -> Record:
    metadata, spec = pod["metadata"], pod["spec"]
    notes = {key.removeprefix("podgate.dev/"): value for key, value in (metadata.get("annotations") or {}).items()}
    conditions = {each["type"]: each for each in pod["status"].get("conditions", ()) if each["status"] == "True"}
    told, released_at = conditions.get("podgate.dev/PreemptionNotice"), _seconds(notes.get("released-at"))
    has_notice = told and "evict-at" in notes
    return Record(
        uid=metadata["uid"],
        name=metadata["name"],
        team=metadata["namespace"],
        unit=(metadata.get("labels") or {}).get("podgate.dev/group", metadata["name"]),
        size=int(notes.get("group-size", 1)),
        cpus=sum(int(container["resources"]["requests"]["cpu"]) for container in spec["containers"]),
        priority=spec.get("priority", 0),
        is_gated=bool(spec.get("schedulingGates")),
        has_started=pod["status"]["phase"] != "Pending",
        has_ended=has_ended(pod),
        is_deleted="deletionTimestamp" in metadata,
        is_evicted=conditions.get("DisruptionTarget", {}).get("reason") == "EvictionByEvictionAPI",
        released_at=released_at,
        running_since=_seconds(notes.get("running-since")) or released_at,
        plan=frozenset(json.loads(notes["preempting"])["victims"]) if "preempting" in notes else None,
        notice=Notice(_seconds(told.get("lastTransitionTime")), _seconds(notes["evict-at"]))
        if told and has_notice
        else None,
    )


def _seconds(timestamp: str | None) -> float:
    return datetime.fromisoformat(timestamp).timestamp() if timestamp else 0
