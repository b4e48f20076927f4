"""Which group a waiting pod is in, and how large that group is, by the pod's marker and what its owners want."""

import itertools

from podgate.api import names
from podgate.controller.cache.groups import Group, Groups
from podgate.controller.cache.owners import Owner, Owners
from podgate.controller.cache.pods import Pod
from podgate.core.markers import By, Marker

_SEARCH_SECONDS = 5
"""How long a new pod waits for a Job or a PodGroup that it could do without. Either may be seen after it."""
_OWNERS_LOOKED_AT = 16


def name_of(pod: Pod, owners: Owners, groups: Groups) -> str | None:
    if (marker := pod.marker) is None or not marker.name:
        return None
    if marker.source is None:
        return marker.name
    owner = owners.get(marker.source, marker.source_uid)
    if marker.by is not By.LABEL:
        return owner.group_of(marker) if owner else None
    # Each Job that makes a whole group has one of its own, unless its pods already run under the plain name.
    plain = groups.get((pod.namespace, marker.name))
    if owner and _makes_whole(owner, marker) and not (plain and marker.source in plain.running_owners):
        return f"{marker.name}@{owner.uid}"
    return marker.name


def size_of(pod: Pod, group: Group, owners: Owners, ready: int) -> int:
    """Return how many members a pod's group waits for, of which `ready` are there. 0 if its owner wants none now."""
    marker = pod.marker
    assert marker
    source, size = owners.get(marker.source, marker.source_uid), marker.size.members if marker.size else 0
    if source and marker.by is not By.LABEL:
        size = source.size_of(marker, owners)
    elif source and _makes_whole(source, marker):
        size = min(size, source.missing(owners))
    if marker.by is By.OWNER or size <= 0:
        return max(size, 0)
    own = owners.of(pod)
    if own and own.progress.has_succeeded:
        # After a first wave no further owner is to be expected, so what these have left to do is all that will come.
        return min(size, max(sum(map(owners.missing, group.owners)), ready))
    if marker.by is By.OTHER_SCHEDULER and not own:  # An operator does not make again a pod that has succeeded.
        return max(size - group.successes[pod.owner], 1)
    if group.release:  # Part of it has succeeded, and the rest starts again.
        return min(size, max(group.left_of(size), sum(map(owners.missing, group.owners)), ready))
    return size


def advice(marker: Marker, group: Group, owners: Owners, ready: int) -> str | None:
    """Say why an incomplete group may stay so."""
    if marker.by is By.OWNER:
        has_templates = marker.source and marker.source.kind == "LeaderWorkerSet"
        return f"the leader and the workers must all have {names.GROUP_BY_ANNOTATION}" if has_templates else None
    known = list(filter(None, map(owners.get, itertools.islice(group.owners, _OWNERS_LOOKED_AT))))
    if ordered := next((each.workload for each in known if each.is_ordered and each.missing(owners) > 1), None):
        return needs_parallel(ordered.name)
    if len(known) == 1 and known[0].missing(owners) == ready:
        _, kind, name = known[0].workload
        return (
            f"{kind} {name} makes no more, so unless others are to come, make the group smaller, "
            f"or use the annotation {names.GROUP_BY_ANNOTATION}: owner"
        )
    return None


def needs_parallel(stateful_set: str) -> str:
    return (
        f"StatefulSet {stateful_set} makes each pod only once the one before is ready; "
        "to start them together, create it with podManagementPolicy: Parallel"
    )


def unfound(pod: Pod, owners: Owners, now: float) -> str | None:
    """Say which object a pod waits for, since that would size its group."""
    marker = pod.marker
    if not (marker and marker.source) or owners.get(marker.source, marker.source_uid):
        return None
    kind, name = marker.source.kind.partition(".")[0], marker.source.name
    unread = owners.unread.get(marker.source.kind)
    if marker.by is By.LABEL and unread and unread.is_lasting:
        return None
    if marker.by is not By.OWNER and now >= search_ends(pod):
        goes_alone = unread.is_lasting if unread else not marker.needs_source
        if goes_alone:
            return None
    why = unread.message if unread else "it does not exist"
    fix = f"remove the annotation {names.GROUP_BY_ANNOTATION}" if marker.by is By.OWNER else ""
    return f"the size of its group follows from {kind} {name}, but {why}" + (fix and f"; to start it alone, {fix}")


def search_ends(pod: Pod) -> float:
    created = pod.created + 1  # It is recorded to the second.
    return (min(created, pod.gated.first_seen) if pod.gated else created) + _SEARCH_SECONDS


def _makes_whole(job: Owner, marker: Marker) -> bool:
    return marker.size is not None and job.width >= marker.size.members
