"""The informers that fill the cache: watching, in the controller, or listing once, in the CLI."""

import asyncio
from collections.abc import Callable
from functools import partial

from podgate.api import names
from podgate.api.raw import Json
from podgate.controller.cache.bindings import Bindings
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.source_index import SourceIndex
from podgate.controller.manager.claim_informers import ClaimInformers
from podgate.controller.pricing.device_informers import DeviceInformers
from podgate.controller.pricing.rule_informer import RuleInformer
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.release import backoff_store
from podgate.controller.workloads import informers as owner_informers
from podgate.core import classes
from podgate.core.frozen import Frozen
from podgate.core.signal import Signal
from podgate.kube import identity, resources, tasks, version
from podgate.kube.client import Client
from podgate.kube.informer import Informer, Lister, Ref
from podgate.kube.optional import OptionalInformer
from podgate.kube.resources import Resource
from podgate.kube.supervisor import supervise

_Setter = Callable[[Ref, Json | None], None]


class Informers:
    def __init__(self, client: Client, cache: Cache) -> None:
        def feeding(resource: Resource, setter: _Setter) -> Informer:
            return Informer(client, resource, lambda body: setter(Ref.of(body), body), lambda ref: setter(ref, None))

        def set_replica_set(ref: Ref, body: Json | None) -> None:
            cache.set_replica_set(ref.namespace, ref.uid, body)
            owner_informers.take_in(cache, "ReplicaSet", ref, body)

        def set_quota(ref: Ref, body: Json | None) -> None:
            cache.set_quota(QuotaKey(ref.namespace, ref.name), body)

        def set_namespace(ref: Ref, body: Json | None) -> None:
            cache.set_namespace(ref.name, body)
            if body is None and client.fights:
                client.fights.forget_namespace(ref.name)

        def keeping(resource: Resource, setter: _Setter, **scope: str) -> Lister:
            lister: Lister = Lister(
                client, resource, lambda ref: setter(ref, lister.get(ref.name, ref.namespace)), **scope
            )
            return lister

        self._client = client
        self._cache = cache
        self._identified = asyncio.Event()
        self._versioned = asyncio.Event()
        # Our own resources are kept whole, so that a status is written only when it differs.
        self.podgates = keeping(resources.PODGATES, lambda _, body: cache.set_settings(body))
        self.quotas = keeping(resources.POD_QUOTAS, set_quota)
        self.shared_quotas = keeping(resources.SHARED_POD_QUOTAS, set_quota)
        self.native_quotas = Lister(client, resources.RESOURCE_QUOTAS)
        self.targets = keeping(resources.TARGET_CLUSTERS, lambda ref, body: cache.clusters.set_target(ref.name, body))
        self.classes = keeping(resources.PLACEMENT_CLASSES, lambda ref, body: cache.set_class(ref.name, body))
        self.policy_revisions = keeping(
            resources.CONTROLLER_REVISIONS,
            lambda ref, body: cache.set_policy_revision(ref.name, classes.read_revision(body)),
            namespace=names.NAMESPACE,
            labels=classes.POLICY_REVISIONS,
        )
        self.source_index = SourceIndex()
        self.bindings = Bindings(client)
        self.rules = RuleInformer(client, cache)
        self._owners = owner_informers.OwnerInformers(client, cache)
        self.devices = DeviceInformers(client, cache)
        self._claims = ClaimInformers(client, cache)
        self._budgets = OptionalInformer(
            client,
            resources.DISRUPTION_BUDGETS,
            lambda ref, body: cache.budgets.set(ref.namespace, ref.name, body),
            cache.set_budgets_problem,
        )
        cache.set_budgets_problem(self._budgets.problem)
        self._pods = feeding(resources.PODS, lambda ref, body: self.set_pod(ref.uid, body))
        self.all = [
            self.rules.lister,
            self.podgates,
            self.quotas,
            self.shared_quotas,
            self.native_quotas,
            self.targets,
            self.classes,
            self.policy_revisions,
            backoff_store.informer(client, cache),
            self.bindings.informer,
            feeding(resources.NAMESPACES, set_namespace),
            feeding(resources.NODES, lambda ref, body: cache.clusters.set_node(ref.name, body)),
            feeding(resources.REPLICA_SETS, set_replica_set),
            self._pods,
        ]
        self.sync_changed = Signal[None]()
        """`synced`, or an informer's `error`, may have changed."""
        for signal in (self.rules.sync_changed, *(informer.health_changed for informer in self.all)):
            signal.subscribe(self.sync_changed.send)

    @property
    def synced(self) -> bool:
        """Whether every informer has synced and has a working watch.

        With a broken one, a lowered quota could be missed.
        """
        listed = all(informer.synced.is_set() and not informer.error for informer in self.all)
        return listed and self.rules.synced and self._identified.is_set()

    @property
    def podgate(self) -> Json | None:
        return self.podgates.get(names.PODGATE)

    async def until_synced(self) -> None:
        await tasks.until(lambda: self.synced, self.sync_changed)

    def set_pod(self, uid: str, body: Json | None) -> None:
        cache = self._cache
        body = cache.set_pod(uid, body)
        try:
            self.rules.pricer.set_pod(uid, None if body is None or cache.pods[uid].problem else body)
        except Exception as error:  # A pod without its price could be charged too little.
            if body is None:
                raise
            cache.set_unreadable(body, error)
        self.source_index.set_pod(uid, body)

    def quote(self, pod: Json) -> Frozen[int]:
        """Return what a pod with this JSON would cost."""
        return self.rules.pricer.quote(self._cache.trust.screen(pod))

    async def run(self) -> None:
        await tasks.race(
            supervise("usage rules", partial(self.rules.run, self.replay_pods)),
            supervise("devices", self.devices.run),
            supervise("volumes and slices", self._claims.run),
            supervise("cluster ID", partial(identity.follow, self._client, self._set_ids)),
            supervise("Kubernetes version", partial(version.follow, self._client, self._set_version)),
            supervise("informers", self._watch_pods),
            supervise("informers", self._watch_budgets),
            self._owners.run(),
            *(supervise("informers", informer.run) for informer in self.all if informer is not self._pods),
        )

    async def replay_pods(self) -> None:
        """Read every pod again, since the rules for reading them have changed."""
        await self._pods.resync(replay=True)

    async def catch_up(self) -> None:
        """Return once the cache has everything that happened before this call."""
        self.rules.invalidate()
        await asyncio.gather(self._identified.wait(), *(informer.catch_up() for informer in self.all))
        self.devices.invalidate()  # After the pods, so that no claim is older than the release of its pod.

    async def list_once(self) -> None:
        await self._set_version(await version.minor(self._client))
        await self._owners.list_once()
        for informer in self.all:
            await informer.list_once()
        await self.rules.list_owners_once()
        await self.devices.list_once()
        await self._claims.list_once()
        if self._has_preemption():
            await self._budgets.list_once()
        self._set_ids(await identity.cluster_ids(self._client))

    async def _watch_pods(self) -> None:
        await self._versioned.wait()  # What a pod costs depends on the Kubernetes version.
        await self._pods.run()

    async def _watch_budgets(self) -> None:
        await tasks.until(self._has_preemption, self._cache.signals.quota)
        await self._budgets.run()

    def _has_preemption(self) -> bool:
        return any(each.quota.preemption for each in self._cache.ledger.sharing.values())

    async def _set_version(self, minor: int | None) -> None:
        """Record the Kubernetes minor version, if it is higher.

        During an upgrade, old and new API servers both answer, so a lower one is ignored.
        """
        is_newer = (minor or 0) > (self._cache.kubernetes_minor or 0)
        if is_newer:
            self._cache.set_kubernetes_minor(minor)
        if is_newer and self._versioned.is_set():
            await self.replay_pods()
        self._versioned.set()

    def _set_ids(self, ids: tuple[str, ...]) -> None:
        self._cache.clusters.set_local_ids(ids)
        if not self._identified.is_set():
            self._identified.set()
            self.sync_changed.send(None)
