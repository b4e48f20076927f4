"""An API client for raw JSON. The `kubernetes` package's models cost four times the CPU, and drop unknown fields."""

import contextlib
import dataclasses
from collections.abc import AsyncIterator, Mapping
from enum import StrEnum
from typing import Any, Self, cast

import aiohttp
from pydantic_core import to_json
from yarl import URL

import podgate
from podgate.api.raw import Json
from podgate.core import wire
from podgate.kube import errors, resources
from podgate.kube.credentials import Credentials
from podgate.kube.resources import Resource

_PAGE_SIZE = 500
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"


class Patch(StrEnum):
    MERGE = "application/merge-patch+json"
    STRATEGIC = "application/strategic-merge-patch+json"
    JSON = "application/json-patch+json"
    APPLY = "application/apply-patch+yaml"


def new_session(credentials: Credentials) -> aiohttp.ClientSession:
    """Open a pool of connections that logs every request in."""

    async def log_in(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        if authorization := await credentials.authorization():
            request.headers["Authorization"] = authorization
        request.server_hostname = credentials.server_name
        response = await send(request)
        if response.status == 401:
            credentials.expire()
        return response

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=credentials.ssl_context(), limit=0),
        headers={"User-Agent": f"podgate/{podgate.__version__}"},
        cookie_jar=aiohttp.DummyCookieJar(),
        proxy=credentials.proxy,
        middlewares=(log_in,),
    )


class Client:
    """One pool of connections to one API server. Every failure is a `KubeError`, and nothing is retried here."""

    def __init__(self, credentials: Credentials, *, timeout: float = 30) -> None:
        self.credentials = credentials
        self._timeout = aiohttp.ClientTimeout(total=timeout)
        self._session = new_session(credentials)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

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

    async def create(self, resource: Resource, body: Json, *, dry_run: bool = False) -> Json:
        body = {"apiVersion": resource.api_version, "kind": resource.kind, **body}
        path = resource.path(body.get("metadata", {}).get("namespace"))
        return await self.request("POST", path, body, params=_dry_run(dry_run))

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
    ) -> Json:
        """Patch an object. `metadata_only` asks for a short reply, which is cheaper on both sides."""
        headers = {"Content-Type": kind.value, "Accept": METADATA_ONLY if metadata_only else "application/json"}
        path = resource.path(namespace, name, subresource)
        return await self.request("PATCH", path, patch, params=_dry_run(dry_run), headers=headers)

    async def apply(self, manifest: Json, resource: Resource | None = None, *, manager: str = "podgate") -> Json:
        """Create or update an object by server-side apply, taking over the fields that `manifest` names."""
        metadata = manifest["metadata"]
        path = (resource or resources.of(manifest)).path(metadata.get("namespace"), metadata["name"])
        params = {"fieldManager": manager, "force": "true"}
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
        with contextlib.suppress(errors.NotFound):
            await self.request("DELETE", resource.path(namespace, name), options)

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Json:
        async with self.stream(method, path, body, params=params, headers=headers) as response:
            content = await response.read()
        try:
            return cast(Json, wire.loads(content))
        except ValueError as error:
            raise errors.Unreachable(
                f"{self.credentials.server} did not answer in JSON; is it an API server?"
            ) from error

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
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Send a request and yield its successful response, unread."""
        try:
            async with self._session.request(
                method,
                URL(self.credentials.server + path, encoded=True),
                data=None if body is None else to_json(body),
                params=params,
                headers=headers or {"Content-Type": "application/json"},
                timeout=timeout or self._timeout,
                allow_redirects=False,
            ) as response:
                if response.status >= 300:
                    raise errors.from_status(response.status, _message(await response.read()), path)
                yield response
        except (aiohttp.ClientError, OSError) as error:
            cause = str(error) or "it timed out"
            raise errors.Unreachable(f"cannot reach the API server at {self.credentials.server}: {cause}") from error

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


def _message(content: bytes) -> str:
    try:
        return str(wire.loads(content)["message"])
    except (ValueError, KeyError, TypeError):
        return " ".join(content[:300].decode(errors="replace").split())
