"""An expired ID token is refreshed as kubectl refreshes it, at a loopback issuer."""

import base64
import json
import ssl
import time

import pytest
from aiohttp import web

from podgate.certs import issue
from podgate.kube import credentials, errors
from podgate.sandbox.processes import LOOPBACK
from tests.unit.desk import Desk
from tests.witness import Witness, clear_environment


def token(expires):
    return f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': expires}).encode()).decode().rstrip('=')}.c2ln"


EXPIRED, FRESH = token(1), token(4102444800)


@pytest.fixture
async def log_in(tmp_path, monkeypatch):
    """Returns the Authorization header for a user with these settings. `forms` has what the issuer was sent."""
    clear_environment(monkeypatch)

    async def answer(request):
        if request.path == "/.well-known/openid-configuration":
            return web.json_response({"token_endpoint": f"{url}/token"})
        log_in.forms.append(form := dict(await request.post()))
        return web.json_response({"id_token": FRESH}, status=200 if form["refresh_token"] == "good" else 400)

    async def log_in(changes):
        authority = base64.b64encode(witness.root.certificate_pem).decode()
        config = {"idp-issuer-url": url, "idp-certificate-authority-data": authority, "client-id": "kubectl"}
        config |= {"id-token": EXPIRED, "refresh-token": "good", **changes}
        (desk := Desk(witness, tmp_path)).write(user={"auth-provider": {"name": "oidc", "config": config}})
        return await (await credentials.load(str(desk.path))).authorization()

    log_in.forms = []
    async with Witness(tmp_path) as witness:
        pair = issue.issue(witness.root, "issuer", time.time(), hosts=[LOOPBACK])
        (file := tmp_path / "issuer.pem").write_bytes(pair.certificate_pem + pair.key_pem)
        (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(file)
        await (runner := web.ServerRunner(web.Server(answer))).setup()
        await web.TCPSite(runner, LOOPBACK, 0, ssl_context=context).start()
        url = f"https://{LOOPBACK}:{runner.addresses[0][1]}"
        yield log_in
        await runner.cleanup()


@pytest.mark.parametrize("changes", [{}, {"id-token": None}, {"client-secret": "secret"}])
async def test_it_is_refreshed_once(log_in, changes):
    assert await log_in(changes) == f"Bearer {FRESH}"
    (form,) = log_in.forms
    assert (form["client_id"], form.get("client_secret")) == ("kubectl", changes.get("client-secret"))


async def test_an_issuer_that_is_not_trusted_is_told_nothing(log_in):
    with pytest.raises(errors.ConfigError, match="certificate verify failed"):
        await log_in({"idp-certificate-authority-data": None})
    assert not log_in.forms


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"refresh-token": None}, "'refresh-token' is missing"),
        ({"refresh-token": "revoked"}, "400"),
        ({"id-token": "x"}, ""),
    ],
)
async def test_a_failure_says_to_log_in_again(log_in, changes, cause):
    with pytest.raises(errors.ConfigError, match=f"oidc id-token .*{cause}.*log in again"):
        await log_in(changes)
