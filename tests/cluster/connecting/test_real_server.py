"""Impersonation and proxy variables, with a real API server."""

import asyncio

from click.testing import CliRunner

from podgate.api import names
from podgate.cli.main import main
from podgate.kube import credentials, identity
from podgate.kube.client import Client
from podgate.sandbox import processes
from tests.witness import ForwardProxy, clear_environment


async def test_a_command_has_the_rights_of_whom_it_impersonates(plane, podgate):
    async def queue(*flags):
        return await asyncio.to_thread(CliRunner().invoke, main, ["queue", f"--kubeconfig={plane.kubeconfig}", *flags])

    refused = await queue("--as", "ann")
    assert refused.exit_code == 1 and 'User "ann" cannot' in refused.stderr
    assert (await queue("--as", "ann", "--as-group", "system:masters")).exit_code == 0


async def test_the_service_account_of_podgate_run_does_not_impersonate(plane, podgate, tmp_path):
    path, text = tmp_path / "kubeconfig", plane.kubeconfig.read_text()
    path.write_text(text.replace("  user:\n", "  user:\n    as: ann\n    as-groups: [system:masters]\n"))
    async with (
        Client(await credentials.load(str(path))) as admin,
        Client(admin.as_service_account(names.NAMESPACE, names.SERVICE_ACCOUNT)) as account,
    ):
        assert await identity.user(admin) == "ann"
        assert await identity.user(account) == f"system:serviceaccount:{names.NAMESPACE}:{names.SERVICE_ACCOUNT}"


async def test_the_sandbox_is_reached_without_the_proxy_of_the_environment(plane, monkeypatch):
    clear_environment(monkeypatch)
    async with ForwardProxy() as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy.address}")
        for found in (plane.client.credentials, await credentials.load(str(plane.kubeconfig))):
            assert found.server.startswith(f"https://{processes.LOOPBACK}:")
            async with Client(found) as client:
                assert await identity.user(client) == "admin"
    assert proxy.calls == []
