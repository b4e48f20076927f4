"""The values of `podgate join`'s flags."""

import click
import pytest

from podgate.cli.join import flags
from podgate.core import selectors


@pytest.mark.parametrize(
    ("text", "selected", "passed_over"),
    [
        ("team=a", {"team": "a"}, {"team": "b"}),
        ("example.com/team == a", {"example.com/team": "a"}, {}),
        ("team!=a", {}, {"team": "a"}),
        ("team=", {"team": ""}, {}),
        ("team in (a, b),!old", {"team": "b"}, {"team": "b", "old": "yes"}),
        ("paid, team notin (a,b)", {"paid": "", "team": "c"}, {"team": "c"}),
    ],
)
def test_a_selector_is_read_as_kubectl_reads_it(text, selected, passed_over):
    selector = flags.namespace_selector(text, allow_all=False)
    assert selectors.matches(selector, selected)
    assert not selectors.matches(selector, passed_over)


@pytest.mark.parametrize("text", ["", " ", "a,", "a b", "a in ()", "a in (b", "=a", "a>1"])
def test_what_is_no_selector_is_refused_and_never_allows_all(text):
    with pytest.raises(click.ClickException, match="is not a label selector"):
        flags.namespace_selector(text, allow_all=False)


@pytest.mark.parametrize("address", ["http://example.com", "example.com:6443", "https://", "https://a:b", "https://["])
def test_a_server_must_be_an_https_address(address):
    with pytest.raises(click.ClickException, match="is not an HTTPS address"):
        flags.server(address)


def test_kinds_may_be_listed_or_repeated_in_any_case():
    assert flags.follow(["ingresses, SERVICES", "Services"]) == ["Services", "Ingresses"]


@pytest.mark.parametrize(
    ("read", "values", "words"),
    [
        (flags.follow, [""], "--follow '': choose from Services, NetworkPolicies, Ingresses"),
        (flags.service_types, ["ClusterIP"], "choose from NodePort, LoadBalancer"),
        (flags.target_namespaces, ["a,b"], "give the flag for each"),
        (flags.namespace_map, ["shop"], "HERE=THERE"),
        (flags.namespace_map, ["shop=a.b"], "HERE=THERE"),
        (flags.namespace_map, ["shop=" + "a" * 64], "HERE=THERE"),
        (flags.namespace_map, ["shop=a", "shop=b"], "maps shop to both a and b"),
        (flags.service_account_map, ["api=api"], "NAMESPACE/HERE=THERE"),
        (flags.service_account_map, ["shop/api=shop/api"], "NAMESPACE/HERE=THERE"),
    ],
)
def test_a_bad_value_is_refused_with_the_form_to_use(read, values, words):
    with pytest.raises(click.ClickException, match=words):
        read(values)
