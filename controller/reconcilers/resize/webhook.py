"""The validating webhook, for the two ways in which a pod can grow once no gate holds it.

Those are a resize, and the allocation of a ResourceClaim that it was not released with. What does not fit is refused.

The ledger is in the leader's memory, so the leader answers, and a standby forwards the request to it.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import aiohttp
from aiohttp import web

from podgate.api.raw import Json
from podgate.certs import serving
from podgate.controller import metrics
from podgate.controller.cache.cache import Cache
from podgate.controller.cache.listers import Listers
from podgate.controller.reconcilers.resize import allocation, growth
from podgate.controller.scheduler.scheduler import Scheduler
from podgate.core import envelope
from podgate.kube import tasks
from podgate.kube.lease import Lease

log = logging.getLogger(__name__)

_PATH = "/resize"
_FORWARDED = "Podgate-Forwarded"
# Both within the webhook's timeoutSeconds.
_CATCH_UP_SECONDS = 4
_FORWARD_SECONDS = 5


class _Change(NamedTuple):
    """What the webhook does with either kind of request."""

    kind: str
    dry_run: bool
    is_known: Callable[[], bool]
    admit_or_refuse: Callable[[Scheduler | None], str | None]
    note_outcome: Callable[[str], None] = lambda _: None


class _Unanswered(Exception):
    """Why there is no answer. That is not a denial, so the PodGate's failurePolicy decides."""


class ResizeWebhook:
    def __init__(
        self,
        cache: Cache,
        listers: Listers,
        lease: Lease,
        certificates: serving.Certificates,
        caught_up: Callable[[], bool],
        scheduler: Callable[[], Scheduler | None] = lambda: None,
    ) -> None:
        """`caught_up` says whether this replica leads, and has seen all that earlier leaders did.

        When that becomes true, `listers.sync_changed` must be sent. `scheduler` returns that of the present term.
        """
        self._cache = cache
        self._listers = listers
        self._lease = lease
        self._certificates = certificates
        self._caught_up = caught_up
        self._scheduler = scheduler
        self._landing_until = 0.0

    def routes(self) -> list[web.RouteDef]:
        return [web.post(_PATH, self._handle)]

    async def let_land(self) -> None:
        """Wait before the Lease is given up: the next leader can count a change only once it is stored."""
        await asyncio.sleep(self._landing_until - time.monotonic())

    async def _handle(self, http: web.Request) -> web.Response:
        body = await http.read()
        try:
            request = envelope.read(body)
            change = self._read(request)
        except envelope.NotAReview as error:
            raise web.HTTPBadRequest(text=str(error)) from error

        def leader() -> str | None:
            return None if _FORWARDED in http.headers else self._lease.rival_address

        news = self._cache.signals.pod, self._listers.sync_changed, self._lease.tried
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                await tasks.until(lambda: self._can_answer(change) or leader(), *news)
        try:
            if self._can_answer(change):
                return _reply(envelope.answer(request, self._answer(change)))
            if address := leader():
                return _reply(await self._forward(body, address))
            raise _Unanswered(f"no leader has caught up with {request.get('name')!r} in {request.get('namespace')!r}")
        except _Unanswered as why:
            log.warning("cannot answer for %s: %s", change.kind, why)
            change.note_outcome("unanswered")
            raise web.HTTPServiceUnavailable(text=f"{why}; try again") from why

    def _read(self, request: Json) -> _Change:
        cache = self._cache
        if allocation.is_about_a_claim(request):
            claim = allocation.read(request)
            admit = partial(allocation.admit_or_refuse, cache, claim)
            return _Change("an allocation", claim.dry_run, partial(allocation.is_known, cache, claim), admit)
        resize = growth.read(request)
        admit = partial(growth.admit_or_refuse, cache, resize, self._listers.quote)
        return _Change("a resize", resize.dry_run, partial(growth.is_known, cache, resize), admit, _count_resize)

    def _can_answer(self, change: _Change) -> bool:
        return self._lease.held and self._caught_up() and self._listers.synced and change.is_known()

    def _answer(self, change: _Change) -> Json:
        refusal = change.admit_or_refuse(self._scheduler())
        change.note_outcome("refused" if refusal else "allowed")
        if refusal:
            return {"allowed": False, "status": {"code": 403, "reason": "Forbidden", "message": refusal}}
        if not change.dry_run:
            self._landing_until = time.monotonic() + self._lease.margin
        return {"allowed": True}

    async def _forward(self, body: bytes, leader: str) -> bytes:
        if not self._certificates.ca_bundle:
            raise _Unanswered("this standby has no certificates yet")
        try:
            async with aiohttp.request(
                "POST",
                f"https://{leader}{_PATH}",
                data=body,
                headers={"Content-Type": "application/json", _FORWARDED: "true"},
                ssl=self._certificates.client_context(),
                server_hostname=serving.CONTROLLER_HOST,
                timeout=aiohttp.ClientTimeout(total=_FORWARD_SECONDS),
                allow_redirects=False,
                raise_for_status=True,
            ) as response:
                return await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _Unanswered(f"the leader at {leader!r} did not answer: {error!r}") from error


def _reply(review: bytes) -> web.Response:
    return web.Response(body=review, content_type="application/json")


def _count_resize(outcome: str) -> None:
    metrics.RESIZES.labels(outcome).inc()
