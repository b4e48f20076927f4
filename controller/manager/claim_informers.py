"""Fills the fleet's stores of volumes and ResourceSlices, once there is a local TargetCluster or a quota evicts.

Where podgate may not read them, it places pods, and chooses their victims, as if they had no claims.
"""

import logging
from collections.abc import Callable, Sequence

from podgate.api.raw import Json
from podgate.controller.cache.cache import Cache
from podgate.controller.pricing import device_selectors
from podgate.kube import tasks
from podgate.kube.client import Client
from podgate.kube.informer import Ref
from podgate.kube.optional import OptionalInformer
from podgate.kube.resources import Resource

log = logging.getLogger(__name__)

_STORAGE = "storage.k8s.io/v1"
VOLUME_CLAIMS = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
VOLUMES = Resource("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
STORAGE_CLASSES = Resource(_STORAGE, "StorageClass", "storageclasses", namespaced=False)
CSI_DRIVERS = Resource(_STORAGE, "CSIDriver", "csidrivers", namespaced=False)
CAPACITIES = Resource(_STORAGE, "CSIStorageCapacity", "csistoragecapacities")
RESOURCE_SLICES = Resource("resource.k8s.io/v1", "ResourceSlice", "resourceslices", namespaced=False)


class ClaimInformers:
    def __init__(self, client: Client, cache: Cache) -> None:
        def feeding(resource: Resource, setter: Callable[[Ref, Json | None], None]) -> OptionalInformer:
            return OptionalInformer(client, resource, setter, lambda _: self._report())

        self._cache = cache
        self._is_watching = False
        volumes, slices = cache.fleet.volumes, cache.fleet.slices
        self._storage = (
            feeding(VOLUME_CLAIMS, lambda ref, body: volumes.set_claim(ref.namespace, ref.name, body)),
            feeding(VOLUMES, lambda ref, body: volumes.set_volume(ref.name, body)),
            feeding(STORAGE_CLASSES, lambda ref, body: volumes.set_class(ref.name, body)),
            feeding(CSI_DRIVERS, lambda ref, body: volumes.set_driver(ref.name, body)),
            feeding(CAPACITIES, lambda ref, body: volumes.set_capacity(ref.namespace, ref.name, body)),
        )
        self._slices = OptionalInformer(
            client,
            RESOURCE_SLICES,
            lambda ref, body: slices.set_slice(ref.name, body),
            lambda _: self._report(),
            any_version=True,
        )
        self._all = *self._storage, self._slices
        slices.select = device_selectors.select
        self._report()

    async def run(self) -> None:
        await tasks.until(self._is_needed, self._cache.signals.clusters, self._cache.signals.quota)
        self._is_watching = True
        await tasks.race(*(informer.run() for informer in self._all))

    async def list_once(self) -> None:
        """Call it after the TargetClusters and the quotas have been listed."""
        for informer in self._all if self._is_needed() else ():
            await informer.list_once()

    def _is_needed(self) -> bool:
        has_pools = any(not cluster.target.remote for cluster in self._cache.fleet.clusters.values())
        return has_pools or any(each.quota.preemption for each in self._cache.ledger.sharing.values())

    def _report(self) -> None:
        volumes, (problem, refusal) = self._cache.fleet.volumes, _state(self._storage)
        if refusal and self._is_watching and not volumes.refusal:
            log.warning("pods are placed without regard to their volumes: %s", refusal)
        volumes.set_problem(problem, refusal)
        self._cache.claims.set_slices_problem(*_state([self._slices]))


def _state(informers: Sequence[OptionalInformer]) -> tuple[str | None, str | None]:
    """Return a problem that should pass, or else a refusal."""
    if refusal := next((each.problem for each in informers if each.problem and each.is_refused), None):
        return None, refusal
    return next((each.problem for each in informers if each.problem), None), None
