import pytest

from podgate.cli.join import route
from podgate.kube.credentials import Credentials
from tests.witness import clear_environment


@pytest.mark.parametrize(
    ("server", "flag", "told"),
    [("https://eu.example.test", None, True), ("https://eu.example.test", "", False), ("https://[::1]", None, False)],
)
def test_a_proxy_of_the_admins_environment_is_not_stored_and_join_says_so(monkeypatch, server, flag, told):
    clear_environment(monkeypatch)
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:3128")
    chosen = route.choose(Credentials(server), server, proxy_url=flag)
    assert chosen.proxy_url is None
    assert ["$HTTPS_PROXY is not stored" in note for note in chosen.notes] == [True] * told
