"""The controller's picture of the cluster: a cache that is rebuilt from the API, plus the releases under way.

Every event ends in `refile`, which derives a pod's charge, load and lane from what is known now. Nothing is counted
up or down per event, so events may repeat, or come in any order between resources.
"""

import functools
import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from podgate.api import names
from podgate.api.gate import PodGateSpec
from podgate.api.names import Reason
from podgate.api.raw import Json, Labels
from podgate.controller import pods
from podgate.controller.placement import fleet
from podgate.controller.placement.fleet import Cluster, Fleet, Load
from podgate.controller.pods import Gated, Pod
from podgate.controller.quota import quotas
from podgate.controller.quota.ledger import Ledger
from podgate.controller.quota.queue import Demand, Queue, Ticket
from podgate.controller.quota.quotas import Charge, QuotaKey
from podgate.controller.verdict import Wait
from podgate.core import usage
from podgate.core.frozen import Frozen, freeze

_FINISHED_COST = freeze(usage.FINISHED_COST)


@dataclass(eq=False)
class Reservation:
    """Room that is kept for a pod from the decision to release it until the watch shows what came of that.

    The release is guarded by the version of the pod that was judged. So once any other version is seen, the release
    has either happened or never can, and the reservation ends.
    """

    pod: Pod
    cluster: Cluster | None
    in_doubt_until: float = 0
    """Until then a patch that was sent, and not turned down, may yet land."""


@dataclass(frozen=True)
class Refusal:
    words: str
    count: int
    retry_at: float


class State:
    def __init__(self, clock: Callable[[], float], on_change: Callable[[], None] = lambda: None) -> None:
        self.clock = clock
        self.settings = PodGateSpec()
        self.pods: dict[str, Pod] = {}
        self.namespaces: dict[str, Labels] = {}
        self.ledger = Ledger()
        self.queue = Queue()
        self.fleet = Fleet()
        self.reservations: dict[str, Reservation] = {}
        self.refusals: dict[str, Refusal] = {}
        self.undecided: set[str] = set()
        """Namespaces whose waiting pods must be judged again."""
        self.touched: set[str] = set()
        """Namespaces whose quotas' status may be out of date."""
        self._on_change = on_change
        self._timers: list[tuple[float, str]] = []

    # What the informers saw. None stands for an object that is gone.

    def set_pod(self, uid: str, body: Json | None) -> None:
        previous = self.pods.get(uid)
        if body is None:
            if previous:
                self._forget(previous)
            return
        pod = self.pods[uid] = pods.read(body, previous)
        if uid in self.reservations and self.reservations[uid].pod.version != pod.version:
            del self.reservations[uid]
        if not pod.gated:
            self.refusals.pop(uid, None)
        if pod.charged_until and pod.charged_until != (previous and previous.charged_until):
            self._refile_at(pod.charged_until, uid)  # No event marks that moment.
        self.refile(pod)

    def set_quota(self, key: QuotaKey, body: Json | None) -> None:
        quota = quotas.read(body) if body else None
        account = self.ledger.accounts.get(key)
        if quota != (account and account.quota):
            self.ledger.set_quota(key, quota)
        self._stir([key.namespace])

    def set_namespace(self, name: str, body: Json | None) -> None:
        if body:
            self.namespaces[name] = body["metadata"].get("labels") or {}
        else:
            self.namespaces.pop(name, None)
        self._stir([name])

    def set_node(self, name: str, body: Json | None) -> None:
        if self.fleet.set_node(name, fleet.read_node(body) if body else None):
            self._stir_placement()

    def set_target(self, name: str, body: Json | None) -> None:
        self.fleet.set_target(name, fleet.read_target(body) if body else None)
        self._stir_placement()

    def set_settings(self, body: Json | None) -> None:
        """Take in the PodGate. If it is deleted, its settings stay in force until it has been made again."""
        if body and (settings := PodGateSpec.model_validate(body.get("spec") or {})) != self.settings:
            self.settings = settings
            for pod in self.waiting(self.queue.namespaces):
                self.refile(pod)

    # What the release loop did.

    def reserve(self, pod: Pod, cluster: str | None) -> Reservation:
        reservation = self.reservations[pod.uid] = Reservation(pod, self.fleet.clusters[cluster] if cluster else None)
        self.refile(pod)
        return reservation

    def stands(self, reservation: Reservation) -> bool:
        return self.reservations.get(reservation.pod.uid) is reservation

    def cancel(self, reservation: Reservation, refusal: Refusal | None = None) -> None:
        """Give reserved room back. The caller must know that no patch can land any more."""
        if self.stands(reservation):
            uid = reservation.pod.uid
            del self.reservations[uid]
            if refusal:
                self.refusals[uid] = refusal
                self._refile_at(refusal.retry_at, uid)
            self.refile(self.pods[uid])

    def run_timers(self) -> float | None:
        """Catch up with the clock, and return the seconds until that is next needed."""
        now = self.clock()
        while self._timers and self._timers[0][0] <= now:
            if pod := self.pods.get(heapq.heappop(self._timers)[1]):
                self.refile(pod)
        return self._timers[0][0] - now if self._timers else None

    # What follows from all that.

    def waiting(self, namespaces: Iterable[str]) -> list[Pod]:
        return [self.pods[ticket.uid] for lane in self.queue.lanes(namespaces) for ticket in lane.tickets]

    def refile(self, pod: Pod) -> None:
        now = self.clock()
        reservation = self.reservations.get(pod.uid)
        charge = Charge(pod.namespace, pod.cost, pod.scopes)
        if pod.gated and not reservation:
            changed = self._book(pod, None, None)
            if pod.finished or pod.charged_until:
                changed |= self.queue.remove(pod.uid)
            else:
                gated = pod.gated
                demand = Demand(charge, gated.priority, gated.placement, self._obstacle(pod, gated, now))
                changed |= self.queue.put(demand, Ticket(gated.created, gated.arrival, pod.uid))
        elif pod.is_over(now):
            changed = self._book(pod, charge._replace(cost=_FINISHED_COST), None) | self.queue.remove(pod.uid)
        else:
            cluster = reservation.cluster.name if reservation and reservation.cluster else pod.cluster
            load = Load(requests_of(pod.cost), pod.node, cluster) if pod.node or cluster else None
            changed = self._book(pod, charge, load) | self.queue.remove(pod.uid)
        if changed:
            self._stir([pod.namespace])
        elif self.fleet.touched:
            self._on_change()

    def _obstacle(self, pod: Pod, gated: Gated, now: float) -> Wait | None:
        if gated.placement and (problem := gated.placement.resolved.problem):
            return Wait(Reason.INVALID_CONSTRAINTS, problem)
        if others := [gate for gate in gated.gates if gate not in (*names.GATES, *self.settings.ignored_gates)]:
            return Wait(Reason.WAITING_FOR_OTHER_GATES, f"it holds no quota until {', '.join(others)} is removed")
        if (refusal := self.refusals.get(pod.uid)) and now < refusal.retry_at:
            return Wait(Reason.RELEASE_REFUSED, refusal.words)
        return None

    def _book(self, pod: Pod, charge: Charge | None, load: Load | None) -> bool:
        self.fleet.set_load(pod.uid, load)
        return self.ledger.set_charge(pod.namespace, pod.uid, charge)

    def _forget(self, pod: Pod) -> None:
        for records in (self.pods, self.reservations, self.refusals):
            records.pop(pod.uid, None)
        self._book(pod, None, None)
        self.queue.remove(pod.uid)
        self._stir([pod.namespace])

    def _refile_at(self, moment: float, uid: str) -> None:
        heapq.heappush(self._timers, (moment, uid))
        self._on_change()

    def _stir(self, namespaces: Iterable[str]) -> None:
        for namespace in namespaces:
            self.undecided.add(namespace)
            self.touched.add(namespace)
        self._on_change()

    def _stir_placement(self) -> None:
        self._stir(
            {lane.demand.charge.namespace for lane in self.queue.lanes(self.queue.namespaces) if lane.demand.placement}
        )


@functools.lru_cache(maxsize=4096)
def requests_of(cost: Frozen[int]) -> Frozen[int]:
    return freeze(usage.node_requests(cost))
