"""Which running pods are in a cluster that would no longer be chosen for them.

Only labels, taints, the namespaceSelector and Leaving count. As in Kubernetes, spread and pod affinity are not held
against a pod that runs. Pods that are alike share a seat, so a change to a cluster costs no pass over all pods.
"""

from typing import NamedTuple

from podgate.controller.placement import filters
from podgate.controller.pods import Pod
from podgate.controller.state import State
from podgate.core.constraints import Resolved


class Seat(NamedTuple):
    namespace: str
    resolved: Resolved
    cluster: str


class Standing(NamedTuple):
    objection: str | None = None
    known: bool = True
    """False while the labels that a remote cluster inherits from its nodes cannot be seen."""


class Standings:
    def __init__(self, state: State) -> None:
        self.changed: set[str] = set()
        """Pods whose bindings may be out of date, for the keeper to clear."""
        self._state = state
        self._seats: dict[Seat, Standing] = {}
        self._misplaced: set[str] = set()
        self._rule_changes = state.rule_changes
        state.placements.update(uid for uid, pod in state.pods.items() if pod.cluster)

    def of(self, pod: Pod) -> Standing:
        seat = _seat(pod)
        if seat and seat not in self._seats:
            self._seats[seat] = self._judge(seat)
        return self._seats[seat] if seat else Standing()

    def misplaced(self) -> list[Pod]:
        self.refresh()
        self._misplaced = {uid for uid in self._misplaced if uid in self._state.pods}
        return [self._state.pods[uid] for uid in self._misplaced]

    def refresh(self) -> None:
        state = self._state
        if self._rule_changes != state.rule_changes:
            self._rule_changes = state.rule_changes
            self._judge_again()
        touched, state.placements = state.placements, set()
        self.changed |= touched
        for uid in touched:
            (self._misplaced.add if self.of(state.pods[uid]).objection else self._misplaced.discard)(uid)

    def _judge_again(self) -> None:
        pods = self._state.pods
        if len(self._seats) > 2 * len(pods):
            self._seats = {seat: self.of(pod) for pod in pods.values() if (seat := _seat(pod))}
        before, self._seats = self._seats, {seat: self._judge(seat) for seat in self._seats}
        if moved := {seat for seat, standing in self._seats.items() if standing != before[seat]}:
            self._state.placements.update(uid for uid, pod in pods.items() if _seat(pod) in moved)

    def _judge(self, seat: Seat) -> Standing:
        state = self._state
        cluster = state.fleet.clusters.get(seat.cluster)
        if cluster is None:
            return Standing("its TargetCluster is gone")
        if cluster.leaving:
            return Standing("it is Leaving")
        resolved = state.classes.current(seat.resolved)
        labels = state.labels_of(seat.namespace)
        if why := filters.by_namespace(cluster, labels) or filters.by_taints(cluster, resolved):
            return Standing(why)
        why = filters.by_labels(cluster, resolved)
        return Standing(known=False) if why and cluster.is_out_of_sight else Standing(why)


def _seat(pod: Pod) -> Seat | None:
    return Seat(pod.namespace, pod.resolved, cluster) if (cluster := pod.placed_in) and pod.alive else None
