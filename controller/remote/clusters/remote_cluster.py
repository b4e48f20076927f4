"""One remote cluster: whether it can be used, and why not.

podgate follows it in short *rounds*: read the kubeconfig, check the cluster's ID, then watch for a few seconds. So data
is accepted only from a cluster whose ID was just checked, and a dead watch soon times out.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Coroutine, Iterable
from dataclasses import dataclass
from typing import Any

from podgate.api import names
from podgate.api.cluster import TargetClusterSpec
from podgate.api.raw import Json, dig
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.source_index import SourceIndex
from podgate.controller.placement.clusters.cluster import ConnectionState, mismatch
from podgate.controller.remote.clusters.connection import Connection
from podgate.controller.remote.clusters.node_reconciler import VirtualNodeReconciler
from podgate.controller.remote.clusters.real_nodes import RealNodes
from podgate.controller.remote.clusters.view import RemoteView
from podgate.core import fields, times
from podgate.kube import errors, identity, tasks
from podgate.kube.client import Client

log = logging.getLogger(__name__)

_ROUND_SECONDS = 4
_ANSWER_SECONDS = 5
_OUTAGE_DELAY = 3
"""For how many seconds rounds must keep failing before the cluster is reported as not connected."""


@dataclass(frozen=True)
class Shared:
    """What all remote clusters share."""

    client: Client
    cache: Cache
    source_index: SourceIndex
    endpoint: tuple[str, int]
    allowed_plugins: Collection[str]
    remotes: Callable[[], Iterable["RemoteCluster"]]
    on_delegate: Callable[["RemoteCluster", Json], None]
    on_cluster: Callable[[str], None]
    before_leaving: Callable[["RemoteCluster"], Coroutine[Any, Any, None]]


class _WrongCluster(errors.KubeError):
    """The cluster answers, but is not one that this TargetCluster may use."""


class RemoteCluster:
    def __init__(self, shared: Shared, body: Json, real_nodes: RealNodes | None = None) -> None:
        self.name: str = body["metadata"]["name"]
        self.body = body
        self.spec = TargetClusterSpec.model_validate(body["spec"])
        self.origin = shared.cache.fleet.local_ids[-1]
        self.ids: tuple[str, ...] = ()
        self.usable = False
        self.problem: str | None = None
        """Why it is not usable. None during the first attempt."""
        self.accepted_ids = _accepted_before(body)
        """The IDs of the cluster that this TargetCluster stands for, even if its kubeconfig has come to point
        elsewhere.
        """
        self._shared = shared
        self._connection = Connection(shared.client, shared.allowed_plugins)
        self._view = RemoteView(self.name, shared.cache, self.origin, self._on_delegate)
        self.delegates = self._view.delegates
        self.node_reconciler = VirtualNodeReconciler(shared, self, real_nodes)
        self._version: str | None = None
        self._secret_version: str | None = None
        self._failing_since: float | None = None
        self._down_since = _down_since(body)
        self._announced = self._summary()
        self._edited = asyncio.Event()
        self._summary_changed = asyncio.Event()
        self._closed = False

    @property
    def client(self) -> Client:
        if self._connection.client is None or self._closed:
            raise errors.Unreachable(f"cluster {self.name} is not connected")
        return self._connection.client

    @property
    def deleting(self) -> bool:
        return fields.is_deleting(self.body)

    @property
    def lost(self) -> str | None:
        """Why its pods must be failed: `spec.abandon` is set, or `failoverAfterSeconds` has passed. Otherwise None."""
        if self.spec.abandon:
            return f"cluster {self.name} was abandoned"
        limit = self.spec.failover_after_seconds
        if limit and self.problem and self._down_since and time.time() - self._down_since > limit:
            return f"cluster {self.name} could not be used for more than {limit} seconds"
        return None

    async def claim(self) -> None:
        """Ensure that the TargetCluster's finalizer and the virtual node exist, before a delegate is created."""
        await self.node_reconciler.claim()

    def update(self, body: Json) -> None:
        if body["spec"] != self.body["spec"]:
            self.spec = TargetClusterSpec.model_validate(body["spec"])
            self._edited.set()
        self.body = body
        self._announce()
        self.node_reconciler.requeue()

    async def run(self) -> None:
        try:
            await tasks.race(
                self._follow(), self._announce_loss(), self.node_reconciler.run(self._connection.permitted)
            )
        finally:
            await self._connection.close()

    def close(self) -> None:
        """Remove the cluster's connection, nodes and pods from the cache at once. The caller cancels `run`."""
        self._closed, self.usable = True, False
        self._shared.cache.clusters.set_connection(self.name, None)
        self._view.close()

    def _on_delegate(self, pod: Json) -> None:
        if len(self.delegates) <= 1:  # It may have been the first, or the last.
            self.node_reconciler.review_finalizer()
        self._shared.on_delegate(self, pod)

    async def _follow(self) -> None:
        failures = 0
        while True:
            self._edited.clear()
            try:
                await tasks.race(self._round(), self._edited.wait())
                failures = 0
            except Exception as error:  # Whatever one cluster sends must not stop the others.
                failures += 1
                self._fail(error)
                asked = error.retry_after if isinstance(error, errors.KubeError) else 0
                await tasks.pause(self._edited, max(tasks.backoff(failures, first=0.25, longest=2), asked))

    async def _round(self) -> None:
        assert self.spec.kubeconfig_secret_ref
        client = await self._connection.candidate(self.spec.kubeconfig_secret_ref)
        await client.credentials.authorization()  # An exec plugin has a deadline of its own.
        try:
            # Allow more time while the cluster throttles: it does answer, and Retry-After waits are not an outage.
            async with asyncio.timeout(_ANSWER_SECONDS + (client.patience if client.is_throttled else 0)):
                ids = await identity.cluster_ids(client)
                version = str((await client.request("GET", "/version"))["gitVersion"])[:64]
        except TimeoutError:
            raise errors.Unreachable(f"the API server at {client.credentials.server} does not answer") from None
        moved, self.ids = ids[-1:] != self.ids[-1:], ids
        if objection := self._objection():
            raise _WrongCluster(objection)
        if moved and self.usable:  # The cached nodes and pods are the previous cluster's until the next list.
            self._set_problem("its kubeconfig now leads to another cluster")
        self.accepted_ids = ids
        self._connection.adopt(client)
        settled = self.usable and self._failing_since is None
        await self._view.follow(client, _ROUND_SECONDS if settled else 1, afresh=not self.usable)
        self.node_reconciler.check()
        self._version, self._failing_since = version, None
        self._secret_version = self._connection.secret_version
        self._set_problem(None)

    def _objection(self) -> str | None:
        expected = self.spec.cluster_id or dig(self.body, "status", "pinnedClusterID")
        if wrong := mismatch(expected or next(iter(self.accepted_ids), None), self.ids):
            return wrong
        if self.origin in self.ids:
            return "its kubeconfig leads to this very cluster; for nodes here, use spec.nodeSelector"
        rivals = [remote for remote in self._shared.remotes() if set(remote.accepted_ids) & set(self.ids)]
        first = min(
            rivals, key=lambda remote: (remote.body["metadata"]["creationTimestamp"], remote.name), default=self
        )
        return None if first is self else f"it is the same cluster as TargetCluster {first.name}; delete one of them"

    def _fail(self, error: Exception) -> None:
        expected = isinstance(error, errors.KubeError)
        log.debug("a round with cluster %s failed", self.name, exc_info=error)
        self._failing_since = self._failing_since or time.monotonic()
        if isinstance(error, _WrongCluster) or time.monotonic() - self._failing_since >= _OUTAGE_DELAY:
            self._set_problem(str(error)[:500] if expected else f"its answers make no sense ({type(error).__name__})")

    def _set_problem(self, problem: str | None) -> None:
        if self._closed:
            return
        if problem and not self.problem:
            log.warning("cannot use cluster %s: %r", self.name, problem)
        elif not problem and not self.usable:
            log.info("connected to cluster %s", self.name)
        self.usable, self.problem = problem is None, problem
        self._down_since = (self._down_since or time.time()) if problem else None
        state = ConnectionState(self.ids, problem, self._version, self._secret_version)
        self._shared.cache.clusters.set_connection(self.name, state)
        self._announce()

    async def _announce_loss(self) -> None:
        """Notify subscribers when an outage reaches failoverAfterSeconds. It needs a timer, as no event marks that."""
        while True:
            limit, seconds_left = self.spec.failover_after_seconds, None
            if limit and self.problem and self._down_since and not self.lost:
                seconds_left = self._down_since + limit - time.time()
            self._announce()
            await tasks.pause(self._summary_changed, seconds_left)

    def _summary(self) -> object:
        return self.usable, self.problem, self.lost, self.spec, self.deleting

    def _announce(self) -> None:
        if (summary := self._summary()) != self._announced:
            self._announced = summary
            self._summary_changed.set()
            self.node_reconciler.requeue()
            self._shared.on_cluster(self.name)


def _down_since(body: Json) -> float | None:
    condition = fields.condition(body, "Connected")
    return times.parse(condition["lastTransitionTime"]) if condition.get("status") == "False" else None


def _accepted_before(body: Json) -> tuple[str, ...]:
    in_use = fields.condition_holds(body, "Connected") or names.FINALIZER in body["metadata"].get("finalizers", ())
    known = dig(body, "status", "pinnedClusterID") or (in_use and body["spec"].get("clusterID"))
    return (known,) if known else ()
