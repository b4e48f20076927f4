"""Whether a pod that is already charged may grow."""

from collections.abc import Callable
from dataclasses import dataclass

from podgate.api.raw import Json
from podgate.controller.cache.cache import Cache
from podgate.controller.quota import fit
from podgate.controller.quota.kept import Contender
from podgate.controller.quota.quotas import Charge
from podgate.controller.reconcilers.resize import guarantees
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.core import envelope, fields, quantity, usage
from podgate.core.frozen import Frozen, freeze


@dataclass(frozen=True)
class Resize:
    uid: str
    version: str
    """The resourceVersion that the resize would replace. The API server stores it on top of no other."""
    before: Json
    after: Json
    dry_run: bool


def read(request: Json) -> Resize:
    match request:
        case {
            "oldObject": {"metadata": {"uid": str(uid), "resourceVersion": str(version)}, "spec": dict()} as before,
            "object": {"spec": {"containers": list()}} as after,
        } if version.isdecimal():
            return Resize(uid, version, dict(before), _as_if_feasible(dict(after)), bool(request.get("dryRun")))
    raise envelope.NotAReview("the review is not of a pod's update: request.object and request.oldObject must be pods")


def is_known(cache: Cache, resize: Resize) -> bool:
    """Whether the cache has the pod at the resourceVersion in the request, or a later one."""
    pod = cache.pods.get(resize.uid)
    return pod is not None and int(pod.version) >= int(resize.version)


def admit_or_refuse(
    cache: Cache, resize: Resize, quote: Callable[[Json], Frozen[int]], scheduler: Scheduler | None = None
) -> str | None:
    """Reserve what the resize adds, or return why it is refused.

    It does not await, so no two resizes get the same room. Without a `scheduler`, guarantees have no say.
    """
    cache.finish_booking()
    pod = cache.pods[resize.uid]
    if not cache.enforces(pod.namespace) or pod.gated or pod.is_over(cache.clock()):
        return None
    if pod.remote:  # A smaller size would free quota that the delegate still uses.
        return f"the pod is in the remote cluster {pod.cluster}, which a resize does not reach; replace the pod"
    charge = cache.charge_of(pod)
    if removed := _caps_escaped(cache, charge, resize):
        return f"every container must go on stating what a quota caps: {'; '.join(removed)}"

    cost = quantity.largest(charge.cost, quote(resize.after))
    added = {name: more for name, amount in cost.items() if (more := amount - charge.cost.get(name, 0))}
    needed = fit.needs([charge._replace(cost=freeze(added))], cache.ledger)
    contender = Contender(pod.namespace, pod.priority, has_parent=cache.has_parent(pod))
    if scheduler:
        contender, refusal = guarantees.judge(scheduler, pod, contender, added)
        if refusal:
            return refusal
    if shortfalls := fit.missing(needed, contender):
        missing = "; ".join(shortfall.show() for shortfall in shortfalls)
        return f"the growth does not fit: {missing}. Ask for less, free some quota, or have it raised"
    # Reserve only for the current resourceVersion. A write on an older one fails, and the API server asks again.
    if added and not resize.dry_run and pod.version == resize.version:
        cache.reserve_growth(pod.uid, freeze(cost), resize.version)
    return None


def _caps_escaped(cache: Cache, charge: Charge, resize: Resize) -> list[str]:
    removed = sorted(usage.unstated(resize.after["spec"]) - usage.unstated(resize.before["spec"]))
    quotas = [account.quota for account in cache.ledger.covering(charge)]
    return [f"{quota.key} caps {name}" for quota in quotas for name in removed if name in quota.hard]


def _as_if_feasible(pod: Json) -> Json:
    """Drop the PodResizePending condition, so that the new size is charged.

    An Infeasible size is not charged, but the condition is about the previous resize.
    """
    conditions = [entry for entry in fields.conditions(pod) if entry["type"] != "PodResizePending"]
    return {**pod, "status": {**(pod.get("status") or {}), "conditions": conditions}}
