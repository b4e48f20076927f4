"""A pool of connections to one API server, made from its credentials."""

import functools
import ssl

import aiohttp

import podgate
from podgate.kube import proxies, tls
from podgate.kube.credentials import Credentials
from podgate.kube.login import Credential


def new_session(credentials: Credentials, *outer: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
    """Open a pool of connections that logs every request in, after it has passed the `outer` middlewares."""
    proxy = proxies.choose(credentials.server, credentials.proxy)

    @functools.lru_cache(maxsize=1)
    def presenting(certificate_and_key: str) -> ssl.SSLContext:
        context = credentials.ssl_context()
        tls.add_certificate(context, certificate_and_key)
        return context

    def sign(request: aiohttp.ClientRequest, credential: Credential) -> aiohttp.ClientRequest:
        if credential.authorization:
            request.headers["Authorization"] = credential.authorization
        else:
            request.headers.pop("Authorization", None)
        if credential.certificate_and_key:
            # aiohttp pools connections by this attribute, which has no setter, so none with an old certificate is used.
            request._ssl = presenting(credential.certificate_and_key)
        return request

    async def log_in(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        login = credentials.login
        credential = await login.credential()
        request.headers.extend(login.impersonation_headers)
        request.server_hostname = credentials.server_name
        response = await send(sign(request, credential))
        if response.status != 401:
            return response
        # The server did nothing with the request, so even a write can be sent once more.
        await response.read()  # Frees the connection, and keeps the body for the caller.
        replacement = await login.replace(credential)
        return await send(sign(request, replacement)) if replacement else response

    async def name_proxy(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        """Say that it was the proxy that failed. aiohttp's own text would show its password."""
        assert proxy
        try:
            return await send(request)
        except aiohttp.ClientProxyConnectionError as error:
            raise aiohttp.ClientConnectionError(f"the proxy {proxy.origin()} is down: {error.strerror}") from None
        except aiohttp.ClientHttpProxyError as error:
            raise aiohttp.ClientConnectionError(f"the proxy {proxy.origin()} answered {error.status}") from None

    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=credentials.ssl_context(), limit=0),
        headers={"User-Agent": f"podgate/{podgate.__version__}"},
        cookie_jar=aiohttp.DummyCookieJar(),
        proxy=proxy,
        middlewares=(*outer, log_in, name_proxy) if proxy else (*outer, log_in),
    )
