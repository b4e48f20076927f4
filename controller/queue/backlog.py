"""The waiting pods of one namespace: the changes that have yet to be enqueued, and the lines that the rest are in."""

import math
from collections.abc import Callable, Container

from podgate.api.names import Reason
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.demand import Demand
from podgate.controller.cache.pods import Pod
from podgate.controller.queue import demands, order
from podgate.controller.queue.groups import WaitingGroup
from podgate.controller.queue.lanes import Lane, Lanes, ticket_of
from podgate.controller.queue.line import Line
from podgate.controller.quota.kept import Contender
from podgate.controller.quota.result import Wait
from podgate.core import faults, quantity
from podgate.core.frozen import Frozen


class Backlog:
    """A signal only notes what has changed. The work that follows is done in steps, on the namespace's own turns."""

    def __init__(self, cache: Cache, lanes: Lanes, namespace: str, also_read: Container[str]) -> None:
        self.wanted: dict[str, int] = {}
        """What all its waiting pods cost."""
        self.lines: dict[Contender, Line] = {}
        self.changed_pods: dict[str, None] = {}
        self.changed_groups: dict[str, None] = {}
        self.woken_lanes: dict[Lane, None] = {}
        """Parked lanes that are to become active."""
        self.rules_changed = False
        self.groups: dict[str, WaitingGroup] = {}
        self._cache = cache
        self._lanes = lanes
        self._namespace = namespace
        self._also_read = also_read
        self._costs: dict[str, Frozen[int]] = {}
        self._group_of: dict[str, str] = {}
        self._rules = self._read_rules()

    def __bool__(self) -> bool:
        return bool(self._costs)

    @property
    def has_changes(self) -> bool:
        return bool(self.rules_changed or self.changed_pods or self.changed_groups or self.woken_lanes)

    def add(self, pod: Pod) -> None:
        cost = self._cache.price_of(pod).cost
        quantity.add(self.wanted, self._costs.get(pod.uid, {}), -1)
        quantity.add(self.wanted, cost)
        self._costs[pod.uid], self.changed_pods[pod.uid] = cost, None

    def add_all_again(self) -> None:
        self.changed_pods = dict.fromkeys(self._costs)

    def remove(self, uid: str) -> None:
        quantity.add(self.wanted, self._costs.pop(uid), -1)
        self.changed_pods.pop(uid, None)
        self._leave_group(uid)
        self._lanes.remove(uid)

    def enqueue_some(self, activate: Callable[[Lane], None]) -> str | None:
        """Take one step with the changes. Return the UID of the pod that it was about, if any."""
        if self.rules_changed:
            self._apply_rules()
        elif self.changed_pods:
            uid = self.changed_pods.popitem()[0]
            self._enqueue(self._cache.pods[uid])
            return uid
        elif self.changed_groups:
            name = self.changed_groups.popitem()[0]
            if name in self.groups and not self.groups[name].enqueue_some():
                self.changed_groups[name] = None
        else:
            activate(self.woken_lanes.popitem()[0])
        return None

    def head(self) -> tuple[Lane | None, float]:
        """Return the lane to evaluate next, and when another becomes due a hold by its age."""
        delay = self._cache.settings.queue.reserve_after_seconds
        heads = [line.head(self._cache.clock() - delay) for line in self.lines.values()]
        lanes = (lane for lane, _ in heads if lane)
        first = min(lanes, key=order.of_lane, default=None)
        return first, min((created for _, created in heads), default=math.inf) + delay

    def _enqueue(self, pod: Pod) -> None:
        try:
            demand = demands.demand_of(self._cache, pod, self._also_read)
            name = None if demand.obstacle or demand.exempt else self._cache.groups.name_of(pod.uid)
            if self._group_of.get(pod.uid) != name:
                self._leave_group(pod.uid)
            if name:
                self._join_group(name, pod, demand)
                return
        except Exception as error:  # One bad pod must not stop the others.
            faults.report(f"pod {pod.namespace}/{pod.name} cannot be queued")
            self._leave_group(pod.uid)
            demand = Demand(
                pod.namespace, obstacle=Wait(Reason.INVALID_CONSTRAINTS, f"podgate failed on it: {error!r}")
            )
        self._lanes.put(demand, ticket_of(pod))

    def _join_group(self, name: str, pod: Pod, demand: Demand) -> None:
        key = self._namespace, name
        group = self.groups.get(name) or WaitingGroup(self._cache, self._lanes, key, self._also_read)
        group.set_member(pod, demand)
        self.groups[name], self._group_of[pod.uid], self.changed_groups[name] = group, name, None

    def _leave_group(self, uid: str) -> None:
        if name := self._group_of.pop(uid, None):
            self.groups[name].remove_member(uid)
            self.changed_groups[name] = None
            if not self.groups[name]:
                del self.groups[name], self.changed_groups[name]

    def _apply_rules(self) -> None:
        """A new cap changes answers. Only a new selector, label or setting changes what the pods demand."""
        before, self._rules, self.rules_changed = self._rules, self._read_rules(), False
        if before != self._rules:
            self.add_all_again()
        self.woken_lanes = dict.fromkeys(self._lanes.lanes([self._namespace]))

    def _read_rules(self) -> object:
        cache, namespace = self._cache, self._namespace
        known = cache.ledger.namespaces.get(namespace)
        return cache.ledger.keys_read(namespace), known, cache.settings, cache.may_evict_in(namespace)
