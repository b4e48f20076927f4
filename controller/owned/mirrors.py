"""Keep a mirror of each SharedPodQuota in the namespaces that it covers, since tenants cannot read the quota itself.

A mirror is a PodQuota with an empty spec. It caps nothing, and is there for its status.
"""

from collections.abc import Collection

from podgate.api.raw import Json
from podgate.controller.owned import dependents
from podgate.controller.owned.dependents import MIRROR
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.sources import Sources
from podgate.controller.state import State
from podgate.core import fields
from podgate.kube import errors
from podgate.kube.client import Client
from podgate.kube.informer import Ref
from podgate.kube.workqueue import WorkQueue

_TERMINATING_SECONDS = 5


class Mirrors:
    def __init__(self, client: Client, state: State, sources: Sources) -> None:
        self._client = client
        self._state = state
        self._sources = sources
        self._queue: WorkQueue[tuple[str, str]] = WorkQueue("mirror the shared quota", self._reconcile, workers=2)
        self._followed: dict[str, tuple[str | None, set[str]]] = {}  # Each shared quota's uid and namespaces.

    def follow(self, name: str) -> None:
        """Catch up with the namespaces that have joined or left a shared quota, which may itself be gone."""
        body = self._sources.shared_quotas.get(name)
        uid, covered = body and body["metadata"]["uid"], set(self._covered(name))
        old_uid, old = self._followed.pop(name, (None, set()))
        for namespace in covered ^ old if uid == old_uid else covered | old:
            self._queue.add((namespace, name))
        if uid:
            self._followed[name] = uid, covered

    def taken(self, name: str) -> list[str]:
        """Return the namespaces in which a stranger's PodQuota has the name of this shared quota's mirror."""
        mirror, quotas = MIRROR.name(name), self._sources.quotas
        return sorted(
            namespace
            for namespace in self._covered(name)
            if (found := quotas.get(mirror, namespace)) and not MIRROR.owner_of(found)
        )

    async def run(self) -> None:
        cache = self._sources.quotas
        with cache.listening(self._notice):
            for body in cache.objects.values():
                self._notice(Ref.of(body))
            await self._queue.run()

    def _covered(self, name: str) -> Collection[str]:
        account = self._state.ledger.accounts.get(QuotaKey("", name))
        return account.used_in if account else ()

    def _notice(self, ref: Ref) -> None:
        if ref.name.endswith(MIRROR.suffix):
            self._queue.add((ref.namespace, ref.name.removesuffix(MIRROR.suffix)))

    async def _reconcile(self, key: tuple[str, str]) -> None:
        namespace, name = key
        owner = self._sources.shared_quotas.get(name)
        found = self._sources.quotas.get(MIRROR.name(name), namespace)
        if fields.is_deleting(owner) or (found and not MIRROR.owner_of(found)):
            return
        wanted: Json | None = None
        if owner and namespace in self._covered(name):
            wanted = MIRROR.manifest(owner, namespace, {"hard": {}})
        if found and wanted and dependents.same_owner(found, wanted) and found["spec"] == wanted["spec"]:
            return
        try:
            await MIRROR.write(self._client, found, wanted)
        except errors.ApiError as error:
            if not errors.is_namespace_terminating(error):
                raise
            self._queue.add(key, after=_TERMINATING_SECONDS)  # By then it has left the quota, or been made again.
