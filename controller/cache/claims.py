"""Which pods use which claims, and so what each waiting pod needs of its node.

A claim that has no volume or devices yet gets them where the first of its pods is scheduled. So the others follow it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from podgate.controller.cache.devices import Devices
from podgate.controller.cache.pods import Pod
from podgate.controller.placement import needs
from podgate.controller.placement.clusters import loads
from podgate.controller.placement.clusters.fleet import Fleet
from podgate.controller.placement.needs import Heading, Need
from podgate.controller.placement.nodes import places
from podgate.controller.placement.ties import MOST_CLAIMS, PodVolume
from podgate.controller.placement.volumes.store import ClaimKey
from podgate.controller.quota.quotas import Charge
from podgate.core import quantity, sets
from podgate.core.devices import Alternative, PodClaim, Request, ResourceClaim
from podgate.core.frozen import EMPTY, Frozen, freeze

_ANY_CLUSTER = ""


class _User(NamedTuple):
    keys: frozenset[ClaimKey]
    heading: Heading | None
    """Where it has been released to, which is `_ANY_CLUSTER` for a pod that is not placed. None while it waits."""
    waits: bool
    """If so, its needs may be read: to place it, or to choose its victims."""


class Claims:
    def __init__(
        self,
        fleet: Fleet,
        devices: Devices,
        pods: Mapping[str, Pod],
        rebook: Callable[[Pod], None],
        requeue: Callable[[str], None],
    ) -> None:
        """`rebook` is told of a placed pod whose `takes` may have changed, and `requeue` of one whose needs may."""
        self._volumes, self._slices = fleet.volumes, fleet.slices
        self._devices = self._slices.store = devices.store
        self._sharers = devices.users_of
        self._known_problem = self._devices.problem
        self._pods = pods
        self._rebook = rebook
        self._requeue = requeue
        self._users: dict[str, _User] = {}
        """The pods that have claims or extended resources, and have yet to start."""
        self._users_of: defaultdict[ClaimKey, set[str]] = defaultdict(set)
        self._headings: defaultdict[ClaimKey, Counter[Heading]] = defaultdict(Counter)
        """How many of each claim's users are heading for each cluster."""
        self._volumes.claim_changed.subscribe(self._on_claim)
        devices.claim_replaced.subscribe(lambda change: self._on_resource_claim(*change))
        devices.classes_changed.subscribe(self._on_classes)

    def set_slices_problem(self, problem: str | None, refusal: str | None = None) -> None:
        if (problem, refusal) != (self._slices.problem, self._slices.refusal):
            self._slices.problem, self._slices.refusal = problem, refusal
            self._on_claim(None)

    def set_pod(self, uid: str, pod: Pod | None, charge: Charge | None = None, *, stuck: bool = False) -> None:
        """`charge` is None for a pod that waits."""
        previous, user = self._users.get(uid), _user(pod, charge, stuck) if pod else None
        if previous == user:
            return
        before = {key: self._company(key) for each in (previous, user) if each for key in each.keys}
        if previous:
            self._count(uid, self._users.pop(uid), -1)
        if user:
            self._count(uid, self._users.setdefault(uid, user), 1)
        for key, company in before.items():
            for other in self._users_of.get(key, ()) if company != self._company(key) else ():
                if other != uid and self._users[other].waits:
                    self._requeue(other)

    def asked_by(self, pod: Pod) -> tuple[Frozen[int], tuple[Need, ...]]:
        """Return what a waiting pod asks of a node's allocatable, and what else."""
        requests = loads.requests_of(pod.cost)
        if not (pod.ties.volumes or pod.claims or pod.extended):
            return requests, ()
        found = [self._with_company(need, key) if key else need for need, key in self._needs(pod)]
        if resources := {need.resource for need in found if need.resource}:
            requests = freeze({name: amount for name, amount in requests.items() if name not in resources})
        return requests, tuple(need for need in found if need != Need(need.what))

    def takes(self, pod: Pod) -> Frozen[int]:
        """Return what a released pod's claims have yet to be given."""
        if pod.uid not in self._users:
            return EMPTY
        return needs.takes(need for need, _ in self._needs(pod) if not (need.resource and pod.node))

    def yet_to_take(self, pod: Pod) -> Frozen[int]:
        """Return that together with its requests, for a pod that has no node."""
        requests, takes = loads.requests_of(pod.cost), self.takes(pod)
        return freeze({**requests, **takes}) if takes else requests

    def allocated_to(self, pod: Pod) -> Iterator[tuple[ResourceClaim, int]]:
        """Yield a pod's claims that have devices, each with the number of pods that must go before those are free."""
        for name in {entry.claim for entry in pod.claims}:
            if (claim := self._devices.claims.get((pod.namespace, name or ""))) and claim.allocation:
                users = map(self._pods.__getitem__, self._sharers(pod.namespace, name))
                yield claim, max(sum(not each.gated for each in users), 1)

    def refusal_for(self, pod: Pod) -> str | None:
        """Say why a pod is placed without regard to some of its claims."""
        if pod.ties.volumes and self._volumes.refusal:
            return self._volumes.refusal
        return self._slices.refusal if pod.claims or pod.extended else None

    def _needs(self, pod: Pod) -> Iterator[tuple[Need, ClaimKey | None]]:
        """Yield each with its claim, if other pods can name that and it has yet to be given anything."""
        volumes = {} if self._volumes.refusal else {_volume_key(pod, each): each for each in pod.ties.volumes}
        for key, volume in volumes.items():
            need = self._of_volume(pod, volume, key)
            yield need, key if need.volume and volume.claim else None
        if self._slices.refusal:
            return
        entries = self._pods.get(pod.uid, pod).claims if pod.ties.is_imagined else pod.claims
        for entry in {each.claim or each.name: each for each in entries[:MOST_CLAIMS]}.values():
            need = self._of_resource_claim(pod, entry)
            yield need, _resource_key(pod.namespace, entry.claim) if need.devices and not entry.template else None
        for resource, amount in pod.extended.items():
            if amount and (device_class := self._devices.class_of(resource)):
                request = Request("", (Alternative(device_class, amount // quantity.ONE),))
                yield Need(f"request for {resource}", self._unread(), devices=(request,), resource=resource), None

    def _of_volume(self, pod: Pod, volume: PodVolume, key: ClaimKey) -> Need:
        what, volumes = f"volume {volume.name}", self._volumes
        if volumes.problem:
            return Need(what, f"the pod has volumes, and {volumes.problem}")
        claim = volumes.claims.get(key)
        if volume.template and (pod.ties.is_imagined or claim is None or claim.owner != pod.uid):
            return volumes.need_of_new(what, volume.template, waits=not pod.ties.is_imagined)
        return volumes.need(what, key, is_ephemeral=volume.claim is None)

    def _of_resource_claim(self, pod: Pod, entry: PodClaim) -> Need:
        what, claim = f"resource claim {entry.name}", self._devices.claims.get((pod.namespace, entry.claim or ""))
        if unread := self._unread():
            return Need(what, unread)
        if claim is None or claim.deleting:
            if entry.template:
                return Need(what, f"the pod's {what} has yet to be made from ResourceClaimTemplate {entry.template}")
            state = "is being deleted" if claim else "does not exist; create it"
            return Need(what, f"the ResourceClaim of the pod's {what} {state}")
        if claim.allocation and not (pod.ties.is_imagined and self._would_be_freed(pod, entry)):
            return Need(what, nodes=places.read(claim.allocation.node_selector))
        return Need(what, devices=tuple(each for each in claim.requests if each.alternatives))

    def _would_be_freed(self, pod: Pod, entry: PodClaim) -> bool:
        """Kubernetes takes a claim's devices back when its last pod has gone."""
        return self._sharers(pod.namespace, entry.claim) <= {pod.uid}

    def _unread(self) -> str | None:
        problem = self._devices.problem or self._slices.problem
        return problem and f"the pod needs devices, and {problem}"

    def _with_company(self, need: Need, key: ClaimKey) -> Need:
        is_shared, first = self._company(key)
        if first and first.cluster == _ANY_CLUSTER:
            return Need(
                need.what, f"a pod that shares the pod's {need.what} is being scheduled, which settles its place"
            )
        return need._replace(shared=key[1], first=first) if is_shared else need

    def _company(self, key: ClaimKey) -> tuple[bool, Heading | None]:
        """Return whether several pods use a claim, and where those that are released are heading."""
        return len(self._users_of.get(key, ())) > 1, min(self._headings.get(key, ()), default=None)

    def _count(self, uid: str, user: _User, times: int) -> None:
        for key in user.keys:
            if times > 0:
                self._users_of[key].add(uid)
            else:
                sets.discard(self._users_of, key, uid)
            if user.heading:
                sets.tally_in(self._headings, key, user.heading, times)

    def _on_claim(self, key: ClaimKey | None) -> None:
        for uid in list(self._users if key is None else self._users_of.get(key, ())):
            if (heading := self._users[uid].heading) and heading.cluster:
                self._rebook(self._pods[uid])
            elif self._users[uid].waits:
                self._requeue(uid)

    def _on_resource_claim(self, namespace: str, name: str, previous: ResourceClaim | None) -> None:
        claim = self._devices.claims.get((namespace, name))
        self._slices.replace_claim(previous, claim)
        if (previous and previous.allocation) != (claim and claim.allocation):  # `Devices` follows the rest.
            self._on_claim(_resource_key(namespace, name))

    def _on_classes(self, _: None) -> None:
        self._slices.forget_matches()
        if self._known_problem != self._devices.problem:
            self._known_problem = self._devices.problem
            self._on_claim(None)


def _user(pod: Pod, charge: Charge | None, stuck: bool) -> _User | None:
    if not ((pod.ties.volumes or pod.claims or pod.extended) and pod.alive and pod.phase == "Pending"):
        return None
    heading = None
    if charge and (charge.cluster or not (pod.node or stuck)):
        heading = Heading(stuck, charge.cluster or _ANY_CLUSTER)
    keys = {_volume_key(pod, each) for each in pod.ties.volumes}
    keys.update(_resource_key(pod.namespace, each.claim) for each in pod.claims[:MOST_CLAIMS] if each.claim)
    return _User(frozenset(keys), heading, not charge)


def _volume_key(pod: Pod, volume: PodVolume) -> ClaimKey:
    return pod.namespace, volume.claim or f"{pod.name}-{volume.name}"


def _resource_key(namespace: str, name: str | None) -> ClaimKey:
    """It cannot be taken for a PersistentVolumeClaim's, whose name has no slash."""
    return namespace, f"resourceclaims/{name}"
