"""$NO_PROXY's rules for names, as Go's httpproxy package has them. Nothing here connects or resolves a name."""

import pytest

from podgate.kube import proxies
from tests.witness import clear_environment


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [
        ("api.example.test", "", True),
        ("api.example.test", " , ,:443", True),
        ("api.example.test", "other, EXAMPLE.test", False),
        ("API.example.test", "api.example.test", False),
        ("api.example.test", "ample.test", True),
        ("api.example.test", "other example.test", True),
        ("api.example.test", ".example.test", False),
        ("api.example.test", "*.example.test", False),
        ("example.test", ".example.test", True),
        ("example.test", "*.example.test", True),
        ("example.test", "*example.test", True),
        ("example.test", "example.test:443", False),
        ("example.test:6443", "example.test:443", True),
        ("example.test", "10.0.0.0/8", True),
        ("10.96.0.1", "10.96.0.0/12", False),
        ("[fd00::1]", "fd00::/8", False),
        ("[fd00::1]", "fd00:0::1", False),
        ("[fd00::1]:6443", "[fd00::1]:6443", False),
        ("[fd00::1]:6443", "[fd00::1]:443", True),
        ("localhost:6443", "", False),
        ("127.8.0.1", "", False),
        ("[::1]", "", False),
    ],
)
def test_a_server_is_proxied_unless_a_rule_covers_it(monkeypatch, host, no_proxy, proxied):
    clear_environment(monkeypatch)
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert str(proxies.choose(f"https://{host}", None)) == ("http://127.0.0.1:3128" if proxied else "None")
