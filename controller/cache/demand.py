"""The question that is put to a snapshot: what a waiting pod, or a group that goes together, asks for."""

from collections import Counter
from typing import NamedTuple

from podgate.controller.placement.ranking import PlacementRequest
from podgate.controller.quota.kept import Contender
from podgate.controller.quota.quotas import Charge, SharedClaim
from podgate.controller.quota.result import Wait
from podgate.core import quantity
from podgate.core.groups import Run
from podgate.core.owners import Workload


class Member(NamedTuple):
    """What one waiting pod needs."""

    charge: Charge
    unstated: frozenset[str] = frozenset()
    """The requests and limits of CPU and memory that some container leaves open."""
    placement: PlacementRequest | None = None
    """Present if it is to be placed."""
    at_home: PlacementRequest | None = None
    """What it asks of this cluster's nodes. Present if it is not to be placed, and a quota lets it evict."""


class Demand(NamedTuple):
    """All that the answer depends on, beside the snapshot."""

    namespace: str
    members: tuple[Member, ...] = ()
    """One for each pod."""
    priority: int = 0
    obstacle: Wait | None = None
    """What keeps it from competing at all."""
    exempt: bool = False
    """Whether quotas are no longer enforced for it."""
    replica_set: str | None = None
    """The UID of its owner, if the ReplicaSet controller made it. In a rolling update it may use a quota's surge."""
    cluster: str | None = None
    """Where the rest of its group is."""
    group_cutoff: float | None = None
    urgent: bool = False
    """True for a pod that replaces a lost member of a running group. Such pods go first."""
    run: Run | None = None
    """What its group is released as."""
    has_parent: bool = False
    """Whether its controller is a running pod."""
    workloads: frozenset[Workload] = frozenset()
    """Those whose lost pods it would replace, and with them their parents."""
    protected: bool = False
    """Whether it may not be preempted, and so may not borrow."""
    never_evicts: bool = False
    """Whether it has `preemptionPolicy: Never`, under a quota that would let it evict."""
    is_left_behind: bool = False
    """Whether it was to start with its group, and its release alone failed. No preemptor may spare a victim by that."""
    preemptor: str | None = None
    """The UID of its first pod, if that has a plan. It then has a lane to itself."""

    @property
    def placements(self) -> list[PlacementRequest]:
        return [member.placement for member in self.members if member.placement]

    @property
    def asks_for_placement(self) -> bool:
        return bool(self.members) and self.members[0].placement is not None

    @property
    def cost(self) -> dict[str, int]:
        if len(self.members) == 1:
            return dict(self.members[0].charge.cost)
        total: dict[str, int] = {}
        for cost, times in Counter(member.charge.cost for member in self.members).items():
            quantity.add(total, cost, times)
        return total

    @property
    def shared_claims(self) -> tuple[SharedClaim, ...]:
        return tuple(dict.fromkeys(claim for member in self.members for claim in member.charge.shared_claims))

    @property
    def contender(self) -> Contender:
        return Contender(self.namespace, self.priority, self.urgent, self.has_parent)
