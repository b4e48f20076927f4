"""Cut each class's policy history down to its revisionHistoryLimit, sparing the revisions that are in use."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable

from podgate.controller.bindings.store import Binding
from podgate.controller.revisions import store
from podgate.controller.sources import Sources
from podgate.controller.state import State
from podgate.kube import errors
from podgate.kube.client import Client

log = logging.getLogger(__name__)

_ROUND_SECONDS = 2

Use = tuple[str | None, int]
"""A class and a revision. A binding does not name its class, so one whose pod is gone counts for every class."""


def in_use(state: State, bindings: Iterable[Binding]) -> set[Use]:
    """Return what bindings name, and what they will name once they are written."""
    records = {pod.resolved for pod in state.pods.values() if pod.cluster}
    records |= {each.resolved for each in state.reservations.values() if each.resolved}
    uses: set[Use] = {(it.name, it.revision) for record in records if (it := record.applied) and it.revision}
    for binding in bindings:
        if binding.policy_revision:
            pod = state.pods.get(binding.pod_uid)
            applied = pod.resolved.applied if pod else None
            uses.add((applied.name if applied else None, binding.policy_revision))
    return uses


async def run(client: Client, state: State, sources: Sources) -> None:
    while True:
        await asyncio.sleep(_ROUND_SECONDS)
        if not (sources.synced and (overlong := _overlong(state, sources))):
            continue
        uses = in_use(state, sources.bindings.by_name.values())
        for name, limit, revisions in overlong:
            try:
                await store.prune(client, revisions, limit, {number for user, number in uses if user in (name, None)})
            except errors.KubeError as error:
                log.warning("cannot prune the policy revisions of PlacementClass %r: %r", name, str(error))


def _overlong(state: State, sources: Sources) -> list[tuple[str, int, list[store.Revision]]]:
    lines = defaultdict(list)
    for revision in filter(None, map(store.parse, sources.policy_revisions.objects.values())):
        lines[revision.line.class_uid].append(revision)
    return [
        (name, found.history_limit, lines[found.uid])
        for name, found in state.classes.by_name.items()
        if store.surplus(lines[found.uid], found.history_limit, keep=())
    ]
