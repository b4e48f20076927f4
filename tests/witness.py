"""Loopback servers that write down who called them: a stand-in for API servers, and an HTTP proxy."""

import asyncio
import contextlib
import os
import re
import ssl
import time
from datetime import UTC, datetime, timedelta

from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from podgate.certs import issue
from podgate.sandbox.processes import LOOPBACK

SERVER_NAME = "api.podgate.invalid"
"""In every server's certificate, for `tls-server-name`. Nothing resolves it."""


def clear_environment(monkeypatch):
    """Leave nothing of this machine's that names a proxy or a cluster."""
    for name in list(os.environ):
        if re.fullmatch(r"\w+_proxy|kube\w+|pod_namespace", name, re.IGNORECASE):
            monkeypatch.delenv(name)


def _authority(name, parent=None):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    issuer = parent.certificate.subject if parent else subject
    draft = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now - timedelta(1), now + timedelta(1)
    ).add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
    return issue.KeyPair(draft.sign(parent.key if parent else key, hashes.SHA256()), key)


class Witness:
    """Answers every request with an empty ConfigMap, or with 401 if its caller is in `rejected`."""

    def __init__(self, directory):
        self.root = _authority("root")
        self.intermediate = _authority("intermediate", self.root)
        self.calls = []
        self.rejected = set()
        """Authorization headers, and the names in client certificates."""
        self.ports = {}
        self._directory = directory
        self._runner = web.ServerRunner(web.Server(self._answer), shutdown_timeout=0.1)

    async def __aenter__(self):
        await self._runner.setup()
        hosts = (LOOPBACK, SERVER_NAME)
        await self._listen("staging", self._tls(self.root, hosts))
        await self._listen("prod", self._tls(self.root, hosts))
        await self._listen("chained", self._tls(self.intermediate, hosts))
        await self._listen("named", self._tls(self.root, (SERVER_NAME,)))
        await self._listen("nameless", self._tls(self.root, ()))
        await self._listen("plain", None)
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def url(self, name):
        return f"{'http' if name == 'plain' else 'https'}://{LOOPBACK}:{self.ports[name]}"

    def client(self, name):
        return issue.issue(self.root, name, time.time(), client=True)

    def _tls(self, authority, hosts):
        pair = issue.issue(authority, SERVER_NAME, time.time(), hosts=hosts)
        (file := self._directory / "server.pem").write_bytes(
            pair.certificate_pem + authority.certificate_pem + pair.key_pem
        )
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=self.root.certificate_pem.decode())
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.verify_mode = ssl.CERT_OPTIONAL
        context.load_cert_chain(file)
        return context

    async def _listen(self, name, tls):
        await web.TCPSite(self._runner, LOOPBACK, 0, ssl_context=tls).start()
        self.ports[name] = self._runner.addresses[-1][1]

    async def _answer(self, request):
        port, certificate = request.get_extra_info("sockname")[1], request.get_extra_info("peercert")
        headers = [(key.lower(), value) for key, value in request.headers.items()]
        call = {
            "server": next(name for name in self.ports if self.ports[name] == port),
            "path": request.path,
            "authorization": request.headers.get("Authorization"),
            "certificate": certificate["subject"][0][0][1] if certificate else None,
            "as": sorted(header for header in headers if header[0].startswith("impersonate-")),
            "body": await request.read(),
        }
        self.calls.append(call)
        if self.rejected & {call["authorization"], call["certificate"]}:
            return web.json_response({"message": "Unauthorized"}, status=401)
        return web.json_response({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x"}})


class ForwardProxy:
    """Passes requests on to the given loopback ports, whatever host they name, and refuses all others."""

    def __init__(self, *ports):
        self.calls = []
        """The port that each connection asked for, and its Proxy-Authorization."""
        self._ports = ports
        self._writers = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, LOOPBACK, 0)
        self.address = f"{LOOPBACK}:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for writer in self._writers:
            writer.close()

    async def _serve(self, reader, writer):
        self._writers.append(writer)
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            head = await reader.readuntil(b"\r\n\r\n")
            port = int(re.match(rb"\S+ \S*?:(\d+)", head)[1])
            login = re.search(rb"(?i)proxy-authorization: (.*)\r", head)
            self.calls.append((port, login and login[1].decode()))
            if port not in self._ports:
                writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
                return
            from_server, to_server = await asyncio.open_connection(LOOPBACK, port)
            if head.startswith(b"CONNECT"):
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                to_server.write(head)
            await relay((reader, writer), (from_server, to_server))


async def relay(caller, server):
    """Pass bytes both ways between two pairs of a reader and a writer, and then close the server's connection."""
    (from_caller, to_caller), (from_server, to_server) = caller, server
    with contextlib.closing(to_server):
        await asyncio.gather(_copy(from_caller, to_server), _copy(from_server, to_caller))


async def _copy(reader, writer):
    with contextlib.suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    with contextlib.suppress(OSError):
        writer.write_eof()
