"""The Services, NetworkPolicies and Ingresses at home. A kind is watched only while a remote cluster needs it."""

from collections.abc import Iterable
from functools import partial

from podgate.api.raw import Json
from podgate.controller.remote.clusters.registry import RemoteClusters
from podgate.controller.remote.follow import copy_store
from podgate.controller.remote.follow.network.kinds import INGRESS, PLURALS, Key, Original, is_followed
from podgate.core.signal import Signal
from podgate.kube import tasks
from podgate.kube.client import Client
from podgate.kube.informer import Ref
from podgate.kube.optional import OptionalInformer


class Originals:
    def __init__(self, client: Client, remotes: RemoteClusters) -> None:
        self.changed = Signal[tuple[str, Key]]()
        """An object that has come, changed or gone, with its namespace."""
        self.health_changed = Signal[str]()
        """A kind for which `is_known` or `refusal` may have changed."""
        self._client = client
        self._remotes = remotes
        self._informers: dict[str, OptionalInformer] = {}
        self._objects: dict[str, dict[str, dict[str, tuple[str, Original]]]] = {kind: {} for kind in PLURALS}
        """Each with its resourceVersion, by kind, namespace and name."""

    async def run(self) -> None:
        await tasks.race(*(self._watch(kind) for kind in PLURALS))

    def get(self, namespace: str, key: Key) -> Original | None:
        found = self._in(key.kind, namespace).get(key.name)
        return found[1] if found else None

    def of(self, kind: str, namespace: str) -> Iterable[Original]:
        return [original for _, original in self._in(kind, namespace).values()]

    def is_known(self, kind: str) -> bool:
        """Whether the objects of a kind have been listed, and their watch works."""
        return kind in self._informers and self._informers[kind].problem is None

    def is_settled(self, kind: str) -> bool:
        """Whether a kind is known, or podgate may not read it."""
        return self.is_known(kind) or (kind in self._informers and self._informers[kind].is_refused)

    def refusal(self, kind: str) -> str | None:
        """Return why podgate may not read a kind, if so, and have it try again soon."""
        informer = self._informers.get(kind)
        if not (informer and informer.is_refused):
            return None
        informer.hurry()
        return f"podgate may not list and watch {informer.resource.plural} at home; apply manifests/remote"

    async def is_current(self, kind: str, namespace: str) -> bool:
        """Ask the API server whether the watch has shown every change to one kind in a namespace."""
        pages = self._client.pages(copy_store.FOLLOWED[kind], namespace, metadata_only=True)
        live = {each["metadata"]["resourceVersion"] async for page in pages for each in page["items"]}
        return live == {version for version, _ in self._in(kind, namespace).values()}

    def _in(self, kind: str, namespace: str) -> dict[str, tuple[str, Original]]:
        return self._objects[kind].get(namespace, {})

    async def _watch(self, kind: str) -> None:
        def is_needed() -> bool:
            """A Service or a policy that does not follow is worth a warning. An Ingress is not."""
            return any(kind != INGRESS or is_followed(kind, remote.spec) for remote in self._remotes.all())

        while True:
            await tasks.until(is_needed, self._remotes.changed)
            self._informers[kind] = informer = OptionalInformer(
                self._client,
                copy_store.FOLLOWED[kind],
                partial(self._set, kind),
                lambda _: self.health_changed.send(kind),
            )
            await tasks.race(informer.run(), tasks.until(lambda: not is_needed(), self._remotes.changed))
            del self._informers[kind]
            self._objects[kind] = {}

    def _set(self, kind: str, ref: Ref, body: Json | None) -> None:
        key, spaces = Key(kind, ref.name), self._objects[kind]
        before = self.get(ref.namespace, key)
        if body:
            entry = body["metadata"]["resourceVersion"], Original.of(kind, body)
            spaces.setdefault(ref.namespace, {})[ref.name] = entry
        elif before:
            del spaces[ref.namespace][ref.name]
            if not spaces[ref.namespace]:
                del spaces[ref.namespace]
        if self.get(ref.namespace, key) != before:
            self.changed.send((ref.namespace, key))
