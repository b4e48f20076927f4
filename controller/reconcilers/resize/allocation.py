"""Whether the scheduler may allocate a ResourceClaim whose pods have been released.

A claim can be made, or made again and larger, after its pod has left the gate. Every way to do that ends in this one
write, and the scheduler tries again if it is refused. So the pod waits, and nobody's object is rejected.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from podgate.api.raw import Json, dig
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.pods import Pod
from podgate.controller.quota import fit
from podgate.controller.quota.kept import Contender
from podgate.controller.quota.ledger import Account
from podgate.controller.reconcilers.resize import guarantees
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.core import envelope, quantity
from podgate.core.quantity import Amounts

_SCHEDULERS_OWN = "resource.kubernetes.io/extended-resource-claim"


@dataclass(frozen=True)
class Allocation:
    namespace: str
    name: str
    uid: str
    pods: frozenset[str]
    """The UIDs of the pods that the write adds to the claim's `status.reservedFor`."""
    for_extended_resource: bool = False
    dry_run: bool = False


def is_about_a_claim(request: Json) -> bool:
    return isinstance(kind := request.get("kind"), dict) and kind.get("kind") == "ResourceClaim"


def read(request: Json) -> Allocation:
    try:
        metadata = request["object"]["metadata"]
        return Allocation(
            str(metadata["namespace"]),
            str(metadata["name"]),
            str(metadata["uid"]),
            _reserved_for(request["object"]) - _reserved_for(request["oldObject"]),
            _SCHEDULERS_OWN in (metadata.get("annotations") or ()),
            bool(request.get("dryRun")),
        )
    except (KeyError, TypeError, AttributeError) as error:
        why = "the review is not of a claim's update: request.object and request.oldObject must be ResourceClaims"
        raise envelope.NotAReview(why) from error


def capping(cache: Cache, namespace: str) -> list[Account]:
    """Return the accounts whose cap on devices is enforced in a namespace."""
    accounts = cache.ledger.accounts_in(namespace) if cache.enforces(namespace) else ()
    return [account for account in accounts if any(map(cache.devices.store.is_cap, account.quota.hard))]


def is_known(cache: Cache, allocation: Allocation) -> bool:
    """Whether the cache has seen enough of the pods, and of a claim that they were not released with."""
    if not capping(cache, allocation.namespace):
        return True
    if not all(_has_caught_up(cache, cache.pods.get(uid), allocation) for uid in allocation.pods):
        return False
    store = cache.devices.store
    claim = store.claims.get((allocation.namespace, allocation.name))
    return bool(claim and claim.uid == allocation.uid and not store.problem) or not _is_new(cache, allocation)


def admit_or_refuse(cache: Cache, allocation: Allocation, scheduler: Scheduler | None = None) -> str | None:
    """Charge the claim to its pods in place of any that it replaces, or return why it is refused."""
    if not (accounts := capping(cache, allocation.namespace)):
        return None
    cache.finish_booking()
    if not _is_new(cache, allocation):
        return None
    key = allocation.namespace, allocation.name
    needed = cache.devices.growth(*key, accounts)
    if scheduler and (refusal := _by_guarantees(scheduler, allocation, quantity.largest({}, *needed.values()))):
        return f"ResourceClaim {allocation.name} asks for more than its pod was released with, but {refusal}"
    # Other kept room counts as free: a hold for these very devices must not keep the pod that has them from running.
    if shortfalls := fit.missing(needed) or fit.missing(_of_preemptors(needed), Contender(allocation.namespace)):
        missing = "; ".join(shortfall.show() for shortfall in shortfalls)
        return (
            f"ResourceClaim {allocation.name} asks for more than its pod was released with, and the rest does not fit: "
            f"{missing}. The pod starts when it fits; or ask for less, or have the quota raised"
        )
    if not allocation.dry_run:
        cache.devices.approve(*key)
    return None


def _by_guarantees(scheduler: Scheduler, allocation: Allocation, added: Amounts) -> str | None:
    cache, contender = scheduler.cache, Contender(allocation.namespace)
    pods = map(cache.pods.__getitem__, sorted(cache.devices.users_of(allocation.namespace, allocation.name)))
    return next(filter(None, (guarantees.judge(scheduler, pod, contender, added).refusal for pod in pods)), None)


def _of_preemptors(needed: Mapping[Account, Amounts]) -> dict[Account, Amounts]:
    """Return the amounts that would take room which is kept for a preemptor."""
    return {
        account: {
            resource: amount
            for resource, amount in amounts.items()
            if amount > account.available(resource) - account.kept_for_preemptors.get(resource, 0)
        }
        for account, amounts in needed.items()
    }


def _reserved_for(claim: Json) -> frozenset[str]:
    return frozenset(each["uid"] for each in dig(claim, "status", "reservedFor") or () if each["resource"] == "pods")


def _has_caught_up(cache: Cache, pod: Pod | None, allocation: Allocation) -> bool:
    """The pod's watch may have yet to show its release, or the name of a claim that was made from its template."""
    if pod is None or (pod.gated and pod.uid not in cache.reservations):
        return False
    if allocation.for_extended_resource and pod.extended:
        return True
    return any(each.claim == allocation.name for each in pod.claims) or not any(each.template for each in pod.claims)


def _is_new(cache: Cache, allocation: Allocation) -> bool:
    """Any pod that names the claim can use it once it is allocated, not only the one that the write is for."""
    return any(cache.devices.released_without(allocation.namespace, allocation.name, allocation.uid))
