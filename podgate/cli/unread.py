"""A command replays the scheduler without the nodes and pods of remote clusters, which only the controller reads.

Where an answer rests on those, the controller's last word on the pod stands, and without one the answer is unknown.
"""

from podgate.api.names import Reason
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.pods import Pod
from podgate.controller.scheduler.scheduler import Scheduler

UNKNOWN = "Unknown"

_NEED_NODES = {Reason.WAITING_FOR_CLUSTER, Reason.PREEMPTING}


def reason_in(message: str) -> Reason | None:
    return next((reason for reason in Reason if message.startswith(f"{reason}:")), None)


def supposedly_placed(cache: Cache) -> list[Pod]:
    """Return the pods that the replay has sent to a cluster whose nodes it has not seen."""
    return [each.pod for each in cache.reservations.values() if each.cluster and each.cluster.needs_reading]


def reason_of(scheduler: Scheduler, pod: Pod) -> str | None:
    """Return why a pod waits. It is in the queue, or `supposedly_placed`."""
    lane, told = scheduler.queue.lane_of(pod.uid), reason_in(pod.gated.message if pod.gated else "")
    if lane is None:
        return told or UNKNOWN
    replayed = lane.result.reason if lane.result else None
    is_doubtful = told and not lane.demand.obstacle and {told, replayed} & _NEED_NODES
    is_blind = is_doubtful and any(each.has_unknown_nodes for each in scheduler.cache.fleet.clusters.values())
    return told if is_blind else replayed


def waits_anyway(scheduler: Scheduler, pod: Pod) -> bool:
    """Whether something keeps a pod waiting that no cluster could change."""
    lane, accounts = scheduler.queue.lane_of(pod.uid), scheduler.cache.ledger.accounts
    if not (lane and lane.result):
        return False
    quotas = filter(None, (lane.result.unstated_in, *(each.quota for each in lane.result.shortfalls)))
    return bool(lane.demand.obstacle) or any(not accounts[key].quota.varies_by_cluster for key in quotas)
