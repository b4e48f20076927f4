"""The controller's own picture of the cluster, built in the CLI. It is current even while no controller runs."""

import time

from podgate.api.raw import Json
from podgate.controller.sources import Sources
from podgate.controller.state import State
from podgate.kube.client import Client


async def take(client: Client, with_pod: Json | None = None) -> State:
    """`with_pod` is taken in as if it had just been created."""
    state = State(time.time)
    sources = Sources(client, state)
    await sources.list_once()
    if with_pod:
        sources.set_pod(with_pod["metadata"]["uid"], with_pod)
    return state
