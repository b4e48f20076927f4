"""kubectl's `oidc` auth-provider.

The `kubernetes` package cannot read a token in URL-safe base64, and sends the refresh token to an issuer whose
certificate it has not checked.
"""

import asyncio
import base64
import time
from collections.abc import Mapping
from typing import Any

import aiohttp

from podgate.core import wire
from podgate.kube import proxies, tls
from podgate.kube.errors import ConfigError
from podgate.kube.login import Credential, header_value

_MARGIN_SECONDS = 10
_ANSWER_SECONDS = 30


class Provider:
    def __init__(self, config: Mapping[str, str | None]) -> None:
        self._config = {key: value for key, value in config.items() if value}

    async def credential(self) -> Credential:
        """Return the ID token. One that has expired is refreshed, in memory only."""
        try:
            if _expiry(self._config.get("id-token")) < time.time():
                await self._refresh()
            token = self._config["id-token"]
            return Credential(f"Bearer {header_value(token, 'id-token')}", expires=_expiry(token))
        except (aiohttp.ClientError, OSError, ValueError, LookupError, TypeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error) or "the issuer is silent"
            raise ConfigError(f"its oidc id-token cannot be used or refreshed: {cause}; log in again") from error

    async def _refresh(self) -> None:
        config = self._config
        form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
        client = {"client_id": config["client-id"], "client_secret": config.get("client-secret", "")}
        authority = base64.b64decode(config.get("idp-certificate-authority-data", "")).decode()
        context = tls.client_context(config.get("idp-certificate-authority"), authority or None)
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(), raise_for_status=True) as session:

            async def ask(method: str, url: str, form: Mapping[str, str] | None = None) -> Any:
                async with (
                    asyncio.timeout(_ANSWER_SECONDS),  # Not aiohttp's, for the reason that `Client.stream` gives.
                    session.request(method, url, data=form, ssl=context, proxy=proxies.choose(url, None)) as reply,
                ):
                    return wire.loads(await reply.read())

            issuer = await ask("GET", f"{config['idp-issuer-url'].rstrip('/')}/.well-known/openid-configuration")
            tokens = await ask(
                "POST", issuer["token_endpoint"], form | {key: text for key, text in client.items() if text}
            )
        config["id-token"], config["refresh-token"] = (
            tokens["id_token"],
            tokens.get("refresh_token", form["refresh_token"]),
        )


def _expiry(token: str | None) -> float:
    if token is None:
        return 0
    return float(wire.loads(base64.urlsafe_b64decode(token.split(".")[1] + "==")).get("exp", 0)) - _MARGIN_SECONDS
