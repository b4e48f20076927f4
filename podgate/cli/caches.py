"""The controller's own cache, filled once in a command. It is current even while no controller runs."""

import time

from podgate.api.raw import Json
from podgate.controller.cache.cache import Cache
from podgate.controller.manager.informers import Informers
from podgate.kube.client import Client


async def load(client: Client, with_pod: Json | None = None, cache: Cache | None = None) -> Cache:
    """List the cluster into a new cache. `with_pod` is added as if it had just been created."""
    cache = cache or Cache(time.time)
    cache.is_replayed = True
    informers = Informers(client, cache)
    await informers.list_once()
    if with_pod:
        informers.set_pod(with_pod["metadata"]["uid"], await informers.devices.with_claims(with_pod))
    return cache
