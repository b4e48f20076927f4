"""The waiting members of one group, and the tickets that they get: one for all until it has started, then one each."""

import bisect
import itertools
from collections import Counter
from collections.abc import Container
from typing import NamedTuple

from podgate.api import names
from podgate.api.names import Reason
from podgate.controller.cache import grouping
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.demand import Demand, Member
from podgate.controller.cache.groups import Group, GroupKey, Phase, Release
from podgate.controller.cache.pods import Pod
from podgate.controller.placement import ranking
from podgate.controller.queue import demands
from podgate.controller.queue.lanes import Lanes, Ticket, ticket_of
from podgate.controller.quota.result import Wait
from podgate.core import attempts, groups, markers, quantity, words
from podgate.core.frozen import Frozen, freeze
from podgate.core.groups import Run
from podgate.core.markers import By
from podgate.core.owners import GROUP, Workload

_ENQUEUED_AT_A_TIME = 128


class _Ready(NamedTuple):
    """A member that nothing but its group holds back."""

    ticket: Ticket
    demand: Demand
    """As if it were alone."""
    placed: Member
    """Its one member, for when another pod of the group needs a cluster."""
    size: int
    """What it states, or 0."""


class WaitingGroup:
    """A change to one member costs no pass over the others, unless it changes the ticket that they share."""

    def __init__(self, cache: Cache, lanes: Lanes, key: GroupKey, also_read: Container[str]) -> None:
        self._cache = cache
        self._lanes = lanes
        self._key = key
        self._also_read = also_read
        self._ready: dict[str, _Ready] = {}
        self._tickets: list[Ticket] = []
        """Those of the ready members, oldest first."""
        self._sizes: Counter[int] = Counter()
        """How many members state each size."""
        self._unqueued: dict[str, None] = {}
        """The members whose ticket may be out of date."""
        self._release: Release | None = None
        self._leaving: str | None = None
        """Why the members that were released are all to go, as a predicate."""
        self._batch: dict[str, Frozen[str]] = {}
        """The members on the shared ticket, each with those of its labels that the others' terms select on."""
        self._batch_reads: frozenset[str] = frozenset()
        self._own = frozenset([Workload(key[0], GROUP, key[1])])
        """Keeps its lanes apart from those of a group that is shown under the same name."""
        self._held_back = Demand(key[0], workloads=self._own)
        """The demand of the other members, while the group has not started."""
        self._replacements: dict[str, Frozen[int]] = {}
        """The members that stand in for lost ones, with their cost."""
        self._replaced: dict[str, int] = {}
        """The sum of that."""
        self._spare: object = None
        """What was left of the loss when replacements were last looked for."""

    def __bool__(self) -> bool:
        return bool(self._ready)

    def set_member(self, pod: Pod, demand: Demand) -> None:
        size = demands.gated_of(pod).group_size
        placed = demands.member_of(self._cache, pod, placed=True, also_read=self._also_read)
        ready = _Ready(ticket_of(pod), demand, placed, size.members if size else 0)
        labels = demands.only(pod.labels, self._batch_reads)
        if ready != self._ready.get(pod.uid) or self._batch.get(pod.uid, labels) != labels:
            self.remove_member(pod.uid)
            self._ready[pod.uid], self._unqueued[pod.uid] = ready, None
            bisect.insort(self._tickets, ready.ticket)
            self._sizes[ready.size] += 1

    def remove_member(self, uid: str) -> None:
        if ready := self._ready.pop(uid, None):
            del self._tickets[bisect.bisect_left(self._tickets, ready.ticket)]
            self._sizes[ready.size] -= 1
            if not self._sizes[ready.size]:
                del self._sizes[ready.size]
            self._unqueued.pop(uid, None)
            self._dismiss(uid)
            if uid in self._batch:
                self._break_batch()

    def enqueue_some(self) -> bool:
        """Bring some of the tickets up to date, and return whether that was all."""
        record = self._cache.groups.followed_by(self._key)
        # Evicted pods leave no record. So wherever that may be why none runs, the rest starts as a whole.
        release = record.release if record.running or not self._cache.may_evict_in(self._key[0]) else None
        leaving = _why_it_leaves(record)
        if (release, leaving) != (self._release, self._leaving):
            self._release, self._leaving = release, leaving
            self._break_batch()
            self._unqueued = dict.fromkeys(self._ready)
        self._match_loss(record)
        if release is None:
            self._gather(record)
        for uid in list(itertools.islice(self._unqueued, _ENQUEUED_AT_A_TIME)):
            del self._unqueued[uid]
            if uid not in self._batch:
                demand = self._latecomer(uid, record, release) if release else self._held_back
                self._lanes.put(demand, self._ready[uid].ticket)
        return not self._unqueued

    # Before the group has started.

    def _gather(self, record: Group) -> None:
        namespace, name, ready = self._key[0], markers.shown(self._key[1]), len(self._ready)
        oldest, owners = self._cache.pods[self._tickets[0].uids[0]], self._cache.owners
        marker, size = oldest.marker, grouping.size_of(oldest, record, owners, ready)
        assert marker
        wait = Wait(Reason.WAITING_FOR_GROUP, f"it follows once the first pods of group {name} have started")
        if len(self._sizes) > 1 or len(self._batch) != size:
            self._break_batch()
        if len(self._sizes) > 1:
            listed = words.some([str(each) for each in sorted(self._sizes)])
            what = names.GROUP_SIZE_ANNOTATION if marker.by is By.LABEL else "its size"
            why = f"the pods of group {name} disagree on {what} ({listed}); give all the same"
            wait = Wait(Reason.WAITING_FOR_GROUP, why, summary=f"{name} disagrees")
        elif record.phase is Phase.STARTING:
            pass
        elif size == 0:
            wait = Wait(Reason.WAITING_FOR_GROUP, f"the owner of group {name} wants no further pod now")
        elif size > groups.LARGEST:
            why = f"group {name} has {size} pods, and a group can have {groups.LARGEST}; make it smaller"
            wait = Wait(Reason.INVALID_CONSTRAINTS, why)
        elif ready < size:
            why = f"{ready} of the {size} pods of group {name} are ready; it holds no quota until all are"
            advice = grouping.advice(marker, record, owners, ready)
            why += f"; {advice}" if advice else ""
            wait = Wait(Reason.WAITING_FOR_GROUP, why, summary=f"{name} is incomplete")
        elif not self._batch:
            self._enqueue_batch([self._ready[ticket.uids[0]] for ticket in self._tickets[:size]])
        before, self._held_back = self._held_back, Demand(namespace, obstacle=wait, workloads=self._own)
        self._lanes.replace_demand(before, self._held_back)

    def _enqueue_batch(self, batch: list[_Ready]) -> None:
        (namespace, name), pods = self._key, [self._cache.pods[each.ticket.uids[0]] for each in batch]
        placed = any(each.demand.asks_for_placement for each in batch)
        members = [each.placed if placed else each.demand.members[0] for each in batch]
        all_terms = {member.placement.pod_info.terms for member in members if member.placement}
        self._batch_reads = frozenset().union(*(terms.keys_read for terms in all_terms))
        self._batch = {pod.uid: demands.only(pod.labels, self._batch_reads) for pod in pods}
        replica_sets = {each.demand.replica_set for each in batch}
        demand = Demand(
            namespace,
            tuple(map(_with_labels, members, self._batch.values())),
            min(pod.priority for pod in pods),
            group_cutoff=max(pod.created for pod in pods) if len(pods) > 1 else None,
            has_parent=all(each.demand.has_parent for each in batch),
            replica_set=replica_sets.pop() if len(replica_sets) == 1 else None,
            workloads=self._own.union(*{each.demand.workloads for each in batch}),
            protected=any(each.demand.protected for each in batch),
            never_evicts=any(each.demand.never_evicts for each in batch),
        )
        tried = (demands.gated_of(self._cache.pods[uid]).attempts for uid in self._ready) if placed else ()
        demand = demand._replace(run=Run(name, len(pods), freeze(demand.cost), refusals=attempts.of_group(tried)))
        if problem := ranking.too_varied(demand.placements):
            wait = Wait(Reason.INVALID_CONSTRAINTS, f"group {markers.shown(name)}: {problem}")
            demand = Demand(namespace, obstacle=wait)
        self._lanes.put(demand, batch[0].ticket._replace(uids=tuple(self._batch)))

    def _break_batch(self) -> None:
        if self._batch:
            self._lanes.remove(next(iter(self._batch)))
            self._unqueued |= {uid: None for uid in self._batch if uid in self._ready}
            self._batch, self._batch_reads = {}, frozenset()

    # After it has started.

    def _latecomer(self, uid: str, record: Group, release: Release) -> Demand:
        """A further member goes alone, to the group's cluster. It goes first only in place of a lost one."""
        if self._leaving:
            why = f"group {markers.shown(self._key[1])} {self._leaving}, and starts again as a whole after that"
            return Demand(self._key[0], obstacle=Wait(Reason.WAITING_FOR_GROUP, why))
        ready = self._ready[uid]
        urgent = uid in self._replacements or self._appoint(uid, *self._unreplaced(record))
        is_as_old = release.cutoff is not None and ready.ticket.created <= release.cutoff
        return ready.demand._replace(
            members=(ready.placed,) if release.cluster else ready.demand.members,
            cluster=release.cluster,
            urgent=urgent,
            is_left_behind=urgent and is_as_old and self._cache.may_evict_in(self._key[0]),
            group_cutoff=release.cutoff,
            run=release.run,
        )

    def _match_loss(self, record: Group) -> None:
        """Keep the replacements within the number and the cost of what the group has lost."""
        while self._replacements and not _covers(*self._unreplaced(record), count=0, cost={}):
            uid = next(reversed(self._replacements))
            self._dismiss(uid)
            self._unqueued[uid] = None
        count, cost = self._unreplaced(record)
        if count > 0 and (count, cost) != self._spare and len(self._replacements) < len(self._ready):
            for _, _, (uid,) in self._tickets:
                if uid not in self._replacements and self._appoint(uid, count, cost):
                    self._unqueued[uid] = None
                    count, cost = self._unreplaced(record)
                    if count <= 0:
                        break
        self._spare = count, cost

    def _unreplaced(self, record: Group) -> tuple[int, dict[str, int] | None]:
        count, cost = record.lost()
        left = cost and self._known({name: amount - self._replaced.get(name, 0) for name, amount in cost.items()})
        return count - len(self._replacements), left

    def _appoint(self, uid: str, lost: int, lost_cost: dict[str, int] | None) -> bool:
        cost = self._ready[uid].demand.members[0].charge.cost
        if appointed := _covers(lost, lost_cost, count=1, cost=self._known(cost)):
            self._replacements[uid] = cost
            quantity.add(self._replaced, cost)
        return appointed

    def _known(self, cost: quantity.Amounts) -> dict[str, int]:
        """Leave out devices that no quota caps. The group did not wait for those claims, so its cost may lack them."""
        quotas = [account.quota for account in self._cache.ledger.accounts_in(self._key[0])]
        is_device = self._cache.devices.store.is_known_cap
        return {key: cost[key] for key in cost if not is_device(key) or any(key in quota.hard for quota in quotas)}

    def _dismiss(self, uid: str) -> None:
        quantity.add(self._replaced, self._replacements.pop(uid, {}), -1)


def _why_it_leaves(record: Group) -> str | None:
    if record.notices:
        return "is being preempted"
    release = record.release
    return f"is being withdrawn from {release.cluster}" if release and record.withdrawal(release) else None


def _covers(lost: int, lost_cost: dict[str, int] | None, *, count: int, cost: quantity.Amounts) -> bool:
    if lost_cost is None:
        return count <= lost
    return count <= lost and all(cost.get(name, 0) <= lost_cost.get(name, 0) for name in cost.keys() | lost_cost.keys())


def _with_labels(member: Member, labels: Frozen[str]) -> Member:
    placement = member.placement
    if placement is None or labels.items() <= placement.pod_info.labels.items():
        return member
    info = placement.pod_info._replace(labels=freeze(placement.pod_info.labels | labels))
    return member._replace(placement=placement._replace(pod_info=info))
