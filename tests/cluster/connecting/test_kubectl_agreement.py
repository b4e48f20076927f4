"""podgate reaches the same server, as the same user, in the same namespace as the real kubectl; or both fail."""

import asyncio
import base64
import json
import random
import socket
import string

import click
import pytest
import yaml
from click.testing import CliRunner

from podgate.cli import options
from podgate.cli.main import main
from podgate.kube import resources
from podgate.sandbox import binaries, processes
from tests.cluster.connecting import arrangements
from tests.witness import ForwardProxy, Witness, clear_environment


@click.command()
@options.connected_to_namespace
async def create(client):
    await client.create(resources.CONFIG_MAPS, {"metadata": {"name": "x", "namespace": client.credentials.namespace}})


class OnlyCreate(type(main)):
    def get_command(self, ctx, cmd_name):
        return create


class Comparison:
    def __init__(self, kubectl, witness, proxy, closed):
        self._kubectl, self._witness, self._proxy = kubectl, witness, proxy
        self._values = {name.upper(): witness.url(name) for name in witness.ports}
        self._values |= {"PORT": witness.ports["staging"], "PLAIN_PORT": witness.ports["plain"]}
        self._values |= {"PROXY": proxy.address, "CLOSED": closed}
        client = witness.client("holder")
        authorities = {"ROOT": witness.root.certificate_pem, "INTERMEDIATE": witness.intermediate.certificate_pem}
        for name, pem in (authorities | {"CERTIFICATE": client.certificate_pem, "KEY": client.key_pem}).items():
            self._values[name] = base64.b64encode(pem).decode()
            self._values |= {f"{name}_PEM": pem.decode(), f"{name}_JSON": json.dumps(pem.decode())[1:-1]}

    async def run(self, arrangement, home):
        """Assert that the two agree. Return podgate's error, or None if both got through."""
        with pytest.MonkeyPatch.context() as patch:
            self._lay_out(arrangement, home, patch)
            command = [self._kubectl, "create", "configmap", "x", *arrangement.flags]
            theirs = await processes.run(command, env={"GOGC": "off"})  # It starts sooner.
            expected = self._seen(home, theirs.returncode)
            ours = await asyncio.to_thread(CliRunner().invoke, OnlyCreate(), ["create", *arrangement.flags])
            found = self._seen(home, ours.exit_code)
        assert found == expected, f"{arrangement}\nkubectl: {theirs.stderr}\npodgate: {ours.output}{ours.exception!r}"
        if ours.exit_code:
            assert (ours.exit_code, len(ours.output.splitlines())) == (1, 1), (ours.output, ours.exception)
        return ours.output if ours.exit_code else None

    def _lay_out(self, arrangement, home, patch):
        def filled(text):
            return string.Template(text).safe_substitute(self._values, HOME=home)

        for name, body in arrangement.files.items():
            (path := home / name).parent.mkdir(parents=True, exist_ok=True)
            text = filled(body if isinstance(body, str) else yaml.safe_dump(body))
            path.write_bytes(text.encode(arrangement.encoding))
            path.chmod(0o700)
        (home / "work").mkdir(parents=True)
        patch.chdir(home / "work")
        clear_environment(patch)
        # With no server of its own, kubectl tries $KUBERNETES_MASTER, and else a port that is not this test's.
        for name, value in {"HOME": "${HOME}", "KUBERNETES_MASTER": "${CLOSED}", **arrangement.env}.items():
            patch.setenv(name, filled(value))

    def _seen(self, home, status):
        """What the servers, the proxy and the plugin saw since the last time. A failure must have sent nothing."""
        seen = {"calls": [call | {"body": None} for call in self._witness.calls], "failed": bool(status)}
        if not status:
            seen["proxy"] = list(self._proxy.calls)
            if (home / "told").exists():
                seen["plugin"] = json.loads((home / "told").read_text()), (home / "given").read_text()
        self._witness.calls.clear()
        self._proxy.calls.clear()
        (home / "told").unlink(missing_ok=True)
        return seen


@pytest.fixture(scope="module")
async def comparison(tmp_path_factory):
    kubectl = await binaries.find() / "kubectl"
    async with Witness(tmp_path_factory.mktemp("witness")) as witness, ForwardProxy(*witness.ports.values()) as proxy:
        with socket.socket() as closed:
            closed.bind((processes.LOOPBACK, 0))
            yield Comparison(kubectl, witness, proxy, f"http://{processes.LOOPBACK}:{closed.getsockname()[1]}")


@pytest.mark.parametrize("name", arrangements.TABLE)
async def test_an_arrangement(comparison, tmp_path, name):
    arrangement = arrangements.TABLE[name]
    error = await comparison.run(arrangement, tmp_path)
    assert arrangement.error in (error or "").replace(str(tmp_path), "") if arrangement.error else error is None


async def test_seeded_arrangements(comparison, tmp_path):
    errors = [
        await comparison.run(arrangements.seeded(random.Random(seed)), tmp_path / str(seed)) for seed in range(30)
    ]
    assert 15 <= errors.count(None) < 30
