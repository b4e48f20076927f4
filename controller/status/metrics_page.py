"""The gauges on /metrics. They are computed from the cache at each scrape, so they add no work to a release.

They are written as text, a slice at a time: prometheus_client would hold the event loop for all of them at once. Labels
hold the names of quotas, resources, namespaces and clusters, and never that of a pod.
"""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from podgate.controller.cache.cache import Cache
from podgate.controller.quota.cause import Cause
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.release import booking
from podgate.controller.scheduler import loans
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.controller.status.degraded import Trouble
from podgate.controller.status.describe import target_clusters
from podgate.controller.status.resource_seconds import ResourceSeconds
from podgate.controller.status.unmet_guarantees import UnmetGuarantees
from podgate.controller.workloads import timeouts
from podgate.core import quantity

_LINES_PER_TURN = 500
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

_Sample = tuple[str, float]
"""Labels as they are written, and a value."""


async def page(
    scheduler: Scheduler | None,
    troubles: Collection[Trouble],
    leading: bool,
    used: ResourceSeconds | None = None,
    unmet: UnmetGuarantees | None = None,
) -> bytes:
    """Return the gauges as text.

    Only the leader reports more than `podgate_leader`, so that a sum over replicas counts nothing twice.
    """
    lines = _gauge("leader", "1 on the controller that leads and is up to date.", [("", int(leading))])
    if leading and scheduler:
        cache = scheduler.cache
        lines = itertools.chain(lines, _health(cache, troubles), _waiting(scheduler), _unstarted(cache), _quotas(cache))
        lines = itertools.chain(lines, _guarantees(scheduler))
    if leading and unmet:
        lines = itertools.chain(lines, _overdue(await unmet.overdue()))
    if leading and used:
        lines = itertools.chain(lines, _resource_seconds(used))
    parts = list[bytes]()
    while True:
        if leading and scheduler:
            await booking.catch_up(scheduler)
        if not (part := "".join(itertools.islice(lines, _LINES_PER_TURN))):
            return b"".join(parts)
        parts.append(part.encode())
        await asyncio.sleep(0)


# The cache may change between any two lines, so each loop below goes over a copy.


def _health(cache: Cache, troubles: Collection[Trouble]) -> Iterator[str]:
    causes = ((_labels(reason=cause), int(cause in troubles)) for cause in Trouble)
    yield from _gauge("degraded", "1 for each cause that makes the PodGate Degraded.", causes)
    clusters = [(_labels(target_cluster=name), cluster) for name, cluster in cache.fleet.clusters.items()]
    ready = ((labels, int(target_clusters.is_ready(cluster))) for labels, cluster in clusters)
    yield from _gauge("cluster_ready", "1 if the TargetCluster is Ready.", ready)
    placed = ((labels, cache.fleet.placed[cluster.name]) for labels, cluster in clusters)
    yield from _gauge("cluster_placed_pods", "Unfinished pods that podgate placed in the TargetCluster.", placed)


def _waiting(scheduler: Scheduler) -> Iterator[str]:
    waits: list[_Sample] = []

    def counts() -> Iterator[_Sample]:
        for namespace in list(scheduler.queue.namespaces):
            found: dict[str, tuple[int, float]] = {}
            for lane in scheduler.queue.lanes([namespace]):
                reason = lane.result.reason if lane.result else "Undecided"
                count, oldest = found.get(reason, (0, lane.tickets[0].created))
                found[reason] = count + lane.size, min(oldest, lane.tickets[0].created)
            for reason, (count, oldest) in found.items():
                labels = _labels(tenant=namespace, reason=reason)
                waits.append((labels, max(scheduler.cache.clock() - oldest, 0)))
                yield labels, count

    yield from _gauge("waiting_pods", "Pods behind podgate's gates, by namespace and reason.", counts())
    yield from _gauge("oldest_wait_seconds", "The age of the oldest of those pods.", waits)


def _unstarted(cache: Cache) -> Iterator[str]:
    ages: list[_Sample] = []

    def counts() -> Iterator[_Sample]:
        for namespace in list(cache.unstarted):
            releases = defaultdict[str, list[float]](list)
            for pod in timeouts.holders_in(cache, namespace):
                assert pod.not_started
                releases[pod.not_started.cause].append(pod.released or 0)
            for cause, moments in releases.items():
                labels = _labels(tenant=namespace, reason=cause)
                ages.append((labels, max(cache.clock() - min(moments), 0)))
                yield labels, len(moments)

    yield from _gauge("unstarted_pods", "Released pods that have not started, by namespace and reason.", counts())
    yield from _gauge("oldest_unstarted_seconds", "The time since the first of those pods was released.", ages)


def _quotas(cache: Cache) -> Iterator[str]:
    caps: list[_Sample] = []

    def uses() -> Iterator[_Sample]:
        for key, account in list(cache.ledger.accounts.items()):
            quota = _labels(tenant=key.namespace, quota=key.name)
            hard = account.quota.hard
            for resource in {**hard, **account.quota.guaranteed}:
                labels = f"{quota},{_labels(resource=resource)}"
                if resource in hard:
                    caps.append((labels, _units(hard[resource])))
                yield labels, _units(account.used.get(resource, 0))

    yield from _gauge("quota_used", "What a quota's pods use, in cores, bytes or a count.", uses())
    yield from _gauge("quota_hard", "A quota's cap. A SharedPodQuota has no tenant.", caps)


def _guarantees(scheduler: Scheduler) -> Iterator[str]:
    ledger, promises = scheduler.cache.ledger, list[_Sample]()

    def lent() -> Iterator[_Sample]:
        for key in {*ledger.sharing, *scheduler.sharing().teams.inside} if ledger.sharing else ():
            if account := ledger.accounts.get(key):
                sharing, quota = scheduler.sharing(), _labels(tenant=key.namespace, quota=key.name)
                guaranteed = loans.guaranteed(sharing.teams, account)
                for resource, amount in loans.borrowed(sharing, ledger, account).items():
                    labels = f"{quota},{_labels(resource=resource)}"
                    if resource in guaranteed:
                        promises.append((labels, _units(guaranteed[resource])))
                    yield labels, _units(amount)

    yield from _gauge("quota_borrowed", "The use that neither a quota's guarantee nor one within it covers.", lent())
    yield from _gauge("quota_guaranteed", "A quota's guarantee.", promises)


def _overdue(waits: Mapping[tuple[QuotaKey, Cause], float]) -> Iterator[str]:
    samples = (
        (_labels(tenant=key.namespace, quota=key.name, cause=cause), seconds) for (key, cause), seconds in waits.items()
    )
    meaning = "How long a pod that a guarantee covers has waited for it, beyond minRunSeconds and noticeSeconds."
    return _gauge("guarantee_overdue_seconds", meaning, samples)


def _resource_seconds(used: ResourceSeconds) -> Iterator[str]:
    samples = ((_labels(tenant=name, resource=resource), total) for name, resource, total in used.totals())
    meaning = "What a namespace's pods use, in cores, bytes or a count, times the seconds for which they use it."
    return _gauge("namespace_resource_seconds_total", meaning, samples, "counter")


def _units(amount: int) -> float:
    try:
        return amount / quantity.ONE
    except OverflowError:
        return float("inf")


def _gauge(name: str, meaning: str, samples: Iterable[_Sample], kind: str = "gauge") -> Iterator[str]:
    yield f"# HELP podgate_{name} {meaning}\n# TYPE podgate_{name} {kind}\n"
    for labels, value in samples:
        yield f"podgate_{name}{{{labels}}} {value}\n" if labels else f"podgate_{name} {value}\n"


def _labels(**values: str) -> str:
    return ",".join([f'{name}="{value.translate(_ESCAPES)}"' for name, value in values.items()])
