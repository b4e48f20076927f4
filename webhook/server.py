"""The webhook's three paths, and the caches that let it answer without calling the API server."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable

import pydantic
from aiohttp import web

from podgate.api import names
from podgate.api.gate import PodGateSpec
from podgate.api.raw import Json, dig
from podgate.core import constraints, envelope
from podgate.kube import resources, tasks
from podgate.kube.client import Client
from podgate.kube.informer import Cache, Ref
from podgate.webhook import metrics, mutate, restore, review
from podgate.webhook.draft import Draft, Mutation

log = logging.getLogger(__name__)

# The API server takes a pod of 3 MiB, but escapes some characters to six bytes, and sends it twice for an update.
MAX_REVIEW_BYTES = 32 * 1024 * 1024
_RUNTIME_CLASS_WAIT_SECONDS = 2


class Webhook:
    def __init__(self, client: Client) -> None:
        self.ready = False
        """Whether the caches have been filled. It stays true through a relist, when they are merely a little old."""
        self._settings = mutate.Settings()
        self._changed = asyncio.Event()
        self._gates = Cache(client, resources.PODGATES, self._read_settings)
        self._runtime_classes = Cache(client, resources.RUNTIME_CLASSES, self._read_settings)

    async def run(self) -> None:
        await tasks.race(self._gates.run(), self._runtime_classes.run(), self._become_ready())

    def routes(self) -> list[web.RouteDef]:
        return [
            _route("/mutate", self._mutate, lambda pod: mutate.hold(pod, self._settings)),
            _route("/restore", _restore, Mutation),
            _route("/probe", self._probe, Mutation),
        ]

    async def _become_ready(self) -> None:
        await self._gates.synced.wait()
        await self._runtime_classes.synced.wait()
        self.ready = True
        await asyncio.Future()

    def _read_settings(self, _: Ref) -> None:
        try:
            gate = PodGateSpec.model_validate(dig(self._gates.get(names.PODGATE), "spec") or {})
        except pydantic.ValidationError as error:
            log.warning("cannot read the spec of podgate/%s, so the last one stays: %r", names.PODGATE, str(error))
            gate = self._settings.gate
        classes = {name: body.get("scheduling") or {} for (_, name), body in self._runtime_classes.objects.items()}
        self._settings = mutate.Settings(gate, classes)
        self._changed.set()

    async def _mutate(self, request: Json) -> Mutation:
        pod, user = request["object"], request.get("userInfo") or {}
        runtime_class = dig(pod, "spec", "runtimeClassName")
        if runtime_class and constraints.spec_selects_clusters(dig(pod, "metadata", "annotations") or {}):
            await self._wait_for_runtime_class(runtime_class)
        return mutate.mutate(pod, mutate.Requester(user.get("username", ""), user.get("groups") or ()), self._settings)

    async def _wait_for_runtime_class(self, name: str) -> None:
        """Kubernetes has found the class already, but one made a moment ago may still be on its way to the cache."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_RUNTIME_CLASS_WAIT_SECONDS):
                while name not in self._settings.runtime_classes:
                    await tasks.pause(self._changed, None)

    async def _probe(self, request: Json) -> Mutation:
        """Show the controller that the API server reaches this webhook, and which settings it works by."""
        draft = Draft(request["object"])
        if gate := self._gates.get(names.PODGATE):
            draft.annotate(names.PROBE_LABEL, f"{gate['metadata']['uid']}/{gate['metadata']['generation']}")
        return draft.finish()


async def _restore(request: Json) -> Mutation:
    return restore.restore(request["oldObject"], request["object"])


def _route(
    path: str, decide: Callable[[Json], Awaitable[Mutation]], fall_back: Callable[[Json], Mutation]
) -> web.RouteDef:
    """Serve `decide`. If it fails, admit what `fall_back` makes of the object: our fault must refuse no pod."""
    seconds = metrics.REVIEW_SECONDS.labels(path)
    counts = {outcome: metrics.REVIEWS.labels(path, outcome) for outcome in ("ok", "warned", "error", "malformed")}

    async def handle(http: web.Request) -> web.Response:
        body = await http.read()
        start = time.perf_counter()
        try:
            request = envelope.read(body)
        except envelope.NotAReview as error:
            counts["malformed"].inc()
            raise web.HTTPBadRequest(text=str(error)) from error
        try:
            mutation = await decide(request)
            answer = review.allow(request, mutation)
            counts["warned" if mutation.warnings else "ok"].inc()
        except Exception:
            log.exception("%s failed on %r in namespace %r", path, request.get("name"), request.get("namespace"))
            counts["error"].inc()
            answer = review.allow(request, fall_back(request["object"]))
        seconds.observe(time.perf_counter() - start)
        return web.Response(body=answer, content_type="application/json")

    return web.post(path, handle)
