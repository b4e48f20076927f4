"""Slow work that keeps the ledger honest, off the release path."""

import asyncio
import logging

from podgate.controller import metrics, patches
from podgate.controller.state import State
from podgate.kube import errors
from podgate.kube.client import Client
from podgate.kube.resources import PODS

log = logging.getLogger(__name__)

_RECORD_ROUND_SECONDS = 0.1
_RECORDS_PER_ROUND = 10
_RETRY_SECONDS = 30
_RECOUNT_SECONDS = 300


async def record_older_pods(client: Client, state: State) -> None:
    """Record what pods are judged by, where they were released before the selector that reads it was written."""

    async def record(uid: str) -> None:
        pod = state.pods.get(uid)
        if pod and (patch := patches.record(pod, state.keys_read(pod.namespace))):
            try:
                await client.patch(PODS, pod.name, patch, pod.namespace, metadata_only=True)
            except errors.KubeError as error:
                if not errors.is_stale(error):
                    log.warning("cannot record the labels of pod %s/%s: %r", pod.namespace, pod.name, str(error))
                    state.revisit_at(state.clock() + _RETRY_SECONDS, uid)

    while True:
        await asyncio.sleep(_RECORD_ROUND_SECONDS)
        due = [state.unrecorded.pop() for _ in range(min(len(state.unrecorded), _RECORDS_PER_ROUND))]
        await asyncio.gather(*map(record, due))


async def recount_now_and_then(state: State) -> None:
    while True:
        await asyncio.sleep(_RECOUNT_SECONDS)
        await recount(state)


async def recount(state: State) -> None:
    """Correct and report any account that differs from the sum of its pods. None ever should."""
    for key in list(state.ledger.accounts):
        if (account := state.ledger.accounts.get(key)) and state.ledger.recount(account):
            log.error(
                "the use of %s in %r had drifted and is corrected; this is a fault in podgate", key, key.namespace
            )
            metrics.DRIFTS.inc()
            state.stir(account.namespaces)
        await asyncio.sleep(0)
