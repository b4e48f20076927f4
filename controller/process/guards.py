"""Narrow the admission policies to the gated namespaces, once no pod elsewhere depends on them.

Any policy that matches a pod's update makes that update slower, so a namespace that did not opt in must match none. The
bindings are shipped without a selector: only the PodGate knows the namespaces, and format 1 relied on them all.
"""

import asyncio
import contextlib

from podgate.api import names
from podgate.api.gate import is_migrated
from podgate.api.raw import Json, dig
from podgate.controller.bypass import ungated
from podgate.controller.sources import Sources
from podgate.controller.state import State
from podgate.kube import errors, tasks
from podgate.kube.client import Client, Patch
from podgate.kube.resources import POLICY_BINDINGS


async def adopt_older_pods(client: Client, state: State, sources: Sources) -> None:
    """Settle which pods without the label are believed. A new leader does so before it acts on any pod."""
    if not state.trust.migrated:
        try:
            binding = await client.find(POLICY_BINDINGS, names.POD_GUARD)
            state.trust.guarded_everywhere = binding is not None and _selector(binding) is None
        except errors.Forbidden:  # The manifests are still those of format 1.
            state.trust.guarded_everywhere = True
    # A pod that is younger than the gating of its namespace has been under a policy all its life.
    suspects = [pod for uid in state.trust.disbelieved if state.selects((pod := state.pods[uid]).namespace)]
    for namespace in {pod.namespace for pod in suspects}:
        with contextlib.suppress(errors.NotFound):  # Then podgate gates nothing yet.
            since = await ungated.gated_since(client, namespace)
            state.trust.vouched |= {pod.uid for pod in suspects if pod.namespace == namespace and pod.created >= since}
    if state.trust.outdated:
        await sources.replay_pods()


async def finish_migration(state: State, sources: Sources) -> None:
    """Once the status says that every pod has its label, stop believing those that were read before that."""
    changed = asyncio.Event()
    with sources.podgates.listening(lambda _: changed.set()):
        while True:
            if state.trust.migrated:
                state.trust.guarded_everywhere = False
                if state.trust.outdated:
                    await sources.replay_pods()
            await tasks.pause(changed, None)


async def narrow(client: Client, podgate: Json, selector: Json) -> None:
    """Give each binding the selector of the gated namespaces."""
    for name in names.POLICY_BINDINGS:
        binding = await client.get(POLICY_BINDINGS, name)
        present = _selector(binding)
        if present != selector and (present or is_migrated(podgate)):
            resources = (binding["spec"].get("matchResources") or {}) | {"namespaceSelector": selector}
            patch = [{"op": "add", "path": "/spec/matchResources", "value": resources}]
            await client.patch(POLICY_BINDINGS, name, patch, kind=Patch.JSON)


def _selector(binding: Json) -> Json | None:
    return dig(binding, "spec", "matchResources", "namespaceSelector") or None
