"""An API client for raw JSON. The `kubernetes` package's models cost four times the CPU, and drop unknown fields."""

import asyncio
import contextlib
import dataclasses
import itertools
import logging
import math
import random
import time
from collections.abc import AsyncIterator, Mapping
from enum import StrEnum
from typing import Any, Self, cast

import aiohttp
from pydantic_core import to_json
from yarl import URL

from podgate.api.raw import Json, dig
from podgate.core import wire
from podgate.kube import errors, resources
from podgate.kube.credentials import Credentials
from podgate.kube.fights import Fights, Write
from podgate.kube.resources import Resource
from podgate.kube.session import new_session

log = logging.getLogger(__name__)

_PAGE_SIZE = 500
_MOST_RESENDS = 10
_THROTTLING_MEMORY_SECONDS = 60
_NO_WARNINGS = {"fieldValidation": "Ignore"}
"""By default the API server searches each patched object for unknown fields, for a warning that nobody reads."""
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"


class Patch(StrEnum):
    MERGE = "application/merge-patch+json"
    STRATEGIC = "application/strategic-merge-patch+json"
    JSON = "application/json-patch+json"
    APPLY = "application/apply-patch+yaml"


class Client:
    """One pool of connections to one API server. Every failure is a `KubeError`.

    A request is sent again only if it was throttled, and only after the wait that the server asked for. A caller whose
    write must not outlive a check, such as that it still leads, passes `resend=False` and waits by itself.
    """

    def __init__(self, credentials: Credentials, *, timeout: float = 30, patience: float | None = None) -> None:
        """`timeout` bounds each try of a request, and `patience` the sum of the waits between its tries."""
        self.credentials = credentials
        self.patience = 3 * timeout if patience is None else patience
        self.fights: Fights | None = None
        """Detects writes that another controller keeps undoing. Only the controller's clients have it."""
        self._throttled_at = -math.inf
        self._timeout = aiohttp.ClientTimeout(total=timeout)
        self._session = new_session(credentials)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def is_throttled(self) -> bool:
        """Whether the server has throttled a request in the last minute."""
        return time.monotonic() - self._throttled_at < _THROTTLING_MEMORY_SECONDS

    async def close(self) -> None:
        await self._session.close()

    async def get(self, resource: Resource, name: str, namespace: str | None = None) -> Json:
        return await self.request("GET", resource.path(namespace, name))

    async def find(self, resource: Resource, name: str, namespace: str | None = None) -> Json | None:
        """Like `get`, but None if there is no such object."""
        try:
            return await self.get(resource, name, namespace)
        except errors.NotFound:
            return None

    async def pages(
        self,
        resource: Resource,
        namespace: str | None = None,
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
    ) -> AsyncIterator[Json]:
        """List a consistent snapshot, one page at a time."""
        params = {"limit": str(_PAGE_SIZE), **selectors(labels, fields)}
        headers = {"Accept": METADATA_LIST} if metadata_only else None
        while True:
            page = await self.request("GET", resource.path(namespace), params=params, headers=headers)
            page["items"] = page.get("items") or []
            yield page
            if not page["metadata"].get("continue"):
                return
            params["continue"] = page["metadata"]["continue"]

    async def items(
        self, resource: Resource, namespace: str | None = None, *, labels: str = "", fields: str = ""
    ) -> list[Json]:
        pages = self.pages(resource, namespace, labels=labels, fields=fields)
        return [item async for page in pages for item in page["items"]]

    async def create(self, resource: Resource, body: Json, *, dry_run: bool = False, resend: bool = True) -> Json:
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **body}
        path = resource.path(body.get("metadata", {}).get("namespace"))
        return await self.request("POST", path, body, params=_dry_run(dry_run), resend=resend)

    async def patch(
        self,
        resource: Resource,
        name: str,
        patch: Json | list[Json],
        namespace: str | None = None,
        *,
        kind: Patch = Patch.MERGE,
        subresource: str | None = None,
        dry_run: bool = False,
        metadata_only: bool = False,
        resend: bool = True,
        contestable: bool = True,
    ) -> Json:
        """Patch an object. `metadata_only` asks for a short reply, which is cheaper on both sides.

        A write that nobody can undo is not `contestable`, and is kept out of the bounded memory of `fights`.
        """
        headers = {"Content-Type": kind.value, "Accept": METADATA_ONLY if metadata_only else "application/json"}
        path, params = resource.path(namespace, name, subresource), _NO_WARNINGS | (_dry_run(dry_run) or {})
        return await self.request(
            "PATCH", path, patch, params=params, headers=headers, resend=resend, contestable=contestable
        )

    async def apply(
        self, manifest: Json, resource: Resource | None = None, *, manager: str = "podgate", dry_run: bool = False
    ) -> Json:
        """Create or update an object by server-side apply, taking over the fields that `manifest` names."""
        metadata = manifest["metadata"]
        path = (resource or resources.of(manifest)).path(metadata.get("namespace"), metadata["name"])
        params = {"fieldManager": manager, "force": "true", **(_dry_run(dry_run) or {})}
        return await self.request("PATCH", path, manifest, params=params, headers={"Content-Type": Patch.APPLY.value})

    async def delete(
        self,
        resource: Resource,
        name: str,
        namespace: str | None = None,
        *,
        uid: str | None = None,
        version: str | None = None,
        grace_seconds: int | None = None,
    ) -> None:
        """Delete an object, if it exists. With `uid` or `version`, any other object of that name is a `Conflict`."""
        options = {"gracePeriodSeconds": grace_seconds, "preconditions": {"uid": uid, "resourceVersion": version}}
        try:
            await self.request("DELETE", resource.path(namespace, name), options)
        except errors.NotFound as error:
            if errors.is_admission_denial(error):
                raise

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        resend: bool = True,
        contestable: bool = True,
    ) -> Json:
        server, write = self.credentials.server, None
        fights = self.fights if contestable and not (params and "dryRun" in params) else None
        if fights and (method in ("PATCH", "PUT", "DELETE") or (method == "POST" and dig(body, "metadata", "name"))):
            fights.check(write := Write(server, method, path, body))
        async with self.stream(method, path, body, params=params, headers=headers, resend=resend) as response:
            content = await response.read()
        try:
            reply = cast(Json, wire.loads(content))
        except ValueError as error:
            raise errors.Unreachable(f"{server} did not answer in JSON; is it an API server?") from error
        if fights and write:
            fights.record(write, reply)
        return reply

    @contextlib.asynccontextmanager
    async def stream(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: aiohttp.ClientTimeout | None = None,
        resend: bool = True,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Send a request and yield its successful response, unread."""
        if self._session.closed:  # A remote cluster's client is replaced when its kubeconfig is.
            raise errors.Unreachable(f"the connection to {self.credentials.server} has been closed")
        patience = self.patience if resend else 0
        limits = timeout or self._timeout
        # Leave out aiohttp's `total` timeout. It swallows a cancellation that comes as it expires, and the caller's
        # loop would run on.
        less_total = aiohttp.ClientTimeout(
            connect=limits.connect, sock_connect=limits.sock_connect, sock_read=limits.sock_read
        )
        for resends in itertools.count():
            try:
                async with (
                    asyncio.timeout(limits.total),
                    self._session.request(
                        method,
                        URL(self.credentials.server + path, encoded=True),
                        data=None if body is None else to_json(body),
                        params=params,
                        headers=headers or {"Content-Type": "application/json"},
                        timeout=less_total,
                        allow_redirects=False,
                    ) as response,
                ):
                    if response.status < 300:
                        yield response
                        return
                    failure = await _error(response, path)
            except (aiohttp.ClientError, OSError) as error:
                server, cause = self.credentials.server, str(error) or "it timed out"
                raise errors.Unreachable(f"cannot reach the API server at {server}: {cause}") from error
            if not errors.is_throttled(failure):
                raise failure
            self._note_throttling(failure)
            patience -= failure.retry_after
            if patience < 0 or resends == _MOST_RESENDS:
                raise failure
            # Jitter, so that throttled requests do not all return at once.
            await asyncio.sleep(failure.retry_after * random.uniform(1, 1.2))
            if self._session.closed:
                raise failure

    def _note_throttling(self, error: errors.ApiError) -> None:
        if not self.is_throttled:  # Not a warning, which a command would print.
            log.info("the API server at %s throttles podgate, which waits: %r", self.credentials.server, str(error))
        self._throttled_at = time.monotonic()

    def as_service_account(self, namespace: str, name: str) -> Credentials:
        """Return credentials of a service account, whose tokens this client asks for as long as it stays open."""

        async def fetch_authorization() -> str:
            path = resources.SERVICE_ACCOUNTS.path(namespace, name, "token")
            reply = await self.request("POST", path, {"spec": {"expirationSeconds": 3600}})
            return f"Bearer {reply['status']['token']}"

        return dataclasses.replace(self.credentials, client_certificate=None, fetch_authorization=fetch_authorization)


def selectors(labels: str, fields: str) -> dict[str, str]:
    return {key: value for key, value in (("labelSelector", labels), ("fieldSelector", fields)) if value}


def _dry_run(wanted: bool) -> dict[str, str] | None:
    return {"dryRun": "All"} if wanted else None


async def _error(response: aiohttp.ClientResponse, path: str) -> errors.ApiError:
    content, body = await response.read(), None
    with contextlib.suppress(ValueError):
        body = wire.loads(content)
    if not (isinstance(body, dict) and "message" in body):  # No Status: the server's own throttling sends plain text.
        body = {"message": " ".join(content[:300].decode(errors="replace").split())}
    return errors.from_body(response.status, body, path, response.headers.get("Retry-After"))
