"""The controller's own picture of the cluster, built in the CLI. It is current even while no controller runs."""

import time

from podgate.controller.sources import Sources
from podgate.controller.state import State
from podgate.kube.client import Client


async def take(client: Client) -> State:
    state = State(time.time)
    await Sources(client, state).list_once()
    return state
