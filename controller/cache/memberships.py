"""Books each pod with its group and its owners, and follows those owners' changes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from podgate.api import names
from podgate.controller.cache import grouping
from podgate.controller.cache.groups import GroupKey, Groups, Membership, Release, Withdrawal
from podgate.controller.cache.owners import Owner, Owners, Unread
from podgate.controller.cache.pods import Pod, Price
from podgate.controller.cache.reservations import Reservation
from podgate.controller.cache.signals import Signals
from podgate.core import sets
from podgate.core.owners import Workload


class Memberships:
    def __init__(self, pods: Mapping[str, Pod], signals: Signals, price_of: Callable[[Pod], Price]) -> None:
        self.groups = Groups()
        self.owners = Owners()
        self._pods = pods
        self._signals = signals
        self._price_of = price_of
        self._marked: defaultdict[Workload, set[str]] = defaultdict(set)
        """The waiting pods, by the object that their marker names."""

    def book(self, pod: Pod, reservation: Reservation | None) -> None:
        is_waiting = pod.gated is not None and reservation is None
        self._count(pod, released=pod.alive and not is_waiting, waiting=pod.alive and is_waiting)
        self._set_membership(pod.uid, self._membership(pod, reservation))

    def retire(self, previous: Pod, successor: Pod | None) -> None:
        if successor is None or _ties(previous) != _ties(successor):
            self._count(previous, released=False, waiting=False)
        if successor is None:
            self._set_membership(previous.uid, None)

    def set_owner(self, workload: Workload, owner: Owner | None) -> list[Pod]:
        """Return the waiting pods that must be booked again, since their group may be another."""
        previous = self.owners.set(workload, owner)
        self._limit_losses(self.groups.of_workload(workload))
        if previous and previous == owner:
            if owner and previous.progress != owner.progress:
                self._announce(workload)
            return []
        self._signals.owner.send(workload)
        self._announce(workload)
        if previous and previous.parent:
            self._announce(previous.parent.workload)
        marked = map(self._pods.__getitem__, self._marked.get(workload, ()))
        if previous and owner and previous.uid == owner.uid:
            return [pod for pod in marked if self._name_of(pod) != self.groups.name_of(pod.uid)]
        return list(marked)

    def set_unread(self, kind: str, unread: Unread | None) -> None:
        self.owners.unread.pop(kind, None)
        if unread:
            self.owners.unread[kind] = unread
        for uid in [uid for source, uids in self._marked.items() if source.kind == kind for uid in uids]:
            self._signals.pod.send(uid)

    def _count(self, pod: Pod, *, released: bool, waiting: bool) -> None:
        if pod.workloads and self.owners.set_released(pod.workloads[-1], pod.owner, pod.uid, released):
            self._announce(pod.workloads[-1])
        if not (pod.marker and (source := pod.marker.source)):
            return
        if pod.marker.source_uid is None and self.owners.set_released(source, None, pod.uid, released):
            self._announce(source)
        if not waiting:
            sets.discard(self._marked, source, pod.uid)
        elif pod.uid not in self._marked[source]:
            self._marked[source].add(pod.uid)
            if not self.owners.get(source):
                self.owners.sought.send(source.kind)

    def _membership(self, pod: Pod, reservation: Reservation | None) -> Membership | None:
        if not (pod.marker or pod.run):
            return None
        release = Release(pod.run, pod.group_cutoff, pod.cluster) if pod.run else None
        if reservation and reservation.run:
            cluster = reservation.cluster.name if reservation.cluster else None
            release = Release(reservation.run, reservation.group_cutoff, cluster)
        if not (name := release.run.name if release else self._name_of(pod)):
            return None
        membership = Membership((pod.namespace, name), workloads=pod.workloads, owner_uid=pod.owner)
        if release is None:
            return membership._replace(withdrawal=_withdrawal(pod))
        if pod.alive or pod.phase == "Succeeded":
            cost, starting = self._price_of(pod).cost, bool(reservation and reservation.batch)
            notice = pod.notice if pod.alive and pod.released_group else None
            is_bound = release.cluster is not None and pod.node == names.virtual_node(release.cluster)
            return membership._replace(
                release=release, cost=cost, starting=starting, succeeded=pod.finished, notice=notice, is_bound=is_bound
            )
        return membership

    def _name_of(self, pod: Pod) -> str | None:
        return grouping.name_of(pod, self.owners, self.groups)

    def _set_membership(self, uid: str, membership: Membership | None) -> None:
        changed = self.groups.set_member(uid, membership)
        self._limit_losses(changed)
        self._send(changed)

    def _limit_losses(self, keys: Iterable[GroupKey]) -> None:
        """Else a group that was scaled down could go before all others whenever it is scaled up again."""
        for key in keys:
            if (group := self.groups.get(key)) and len(group.owners) == 1:
                ((owner, members),) = group.owners.items()
                is_whole = members == len(group.members) and self.owners.get(owner)
                if is_whole and group.limit_loss(self.owners.missing(owner)):
                    self._signals.group.send(key)

    def _announce(self, workload: Workload) -> None:
        """What a workload lacks has changed, and with it what its parent does."""
        for each in self.owners.with_parents([workload]):
            self._signals.missing.send(each)
            self._send(self.groups.of_workload(each))

    def _send(self, groups: Iterable[GroupKey]) -> None:
        for key in groups:
            self._signals.group.send(key)


def _withdrawal(pod: Pod) -> Withdrawal | None:
    if not (pod.gated and pod.gated.withdrawn_from and pod.gated.attempts.refusals):
        return None
    refusal = pod.gated.attempts.refusals[-1]
    return Withdrawal(Release(pod.gated.withdrawn_from, pod.group_cutoff, refusal.cluster), refusal.words)


def _ties(pod: Pod) -> object:
    return pod.owner, pod.workloads, pod.marker
