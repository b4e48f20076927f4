"""What joining again is said to take away."""

import pytest

from podgate.cli.join import losses
from podgate.cli.join.rights import BASIC, Account, Grants
from podgate.cli.join.route import Address

NAMESPACES = {"a": {"team": "a"}, "b": {"team": "b"}}
TEAM_A = {"matchLabels": {"team": "a"}}


def cluster(labels=None, **spec):
    return {"metadata": {"labels": labels}, "spec": spec}


def assert_lines(found, expected):
    found = list(found)
    assert len(found) == len(expected) and all(map(str.__contains__, found, expected)), found


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (cluster(createNamespaces=False), cluster({"a": "b"}, createNamespaces=True, follow=["Services"]), []),
        (cluster({"a": "b"}), cluster({"a": "c"}), ["a=b, which becomes c"]),
        (cluster(createNamespaces=True), cluster(createNamespaces=False), ["spec.createNamespaces"]),
        (cluster(namespaceSelector=TEAM_A), cluster(namespaceSelector={}), []),
        (cluster(namespaceSelector={}), cluster(namespaceSelector=TEAM_A), ["pods of b could"]),
        (cluster(namespaceSelector=TEAM_A), cluster(), ["pods of a could"]),
        (
            cluster(namespaces={"a": "x", "b": "y"}),
            cluster(namespaces={"a": "z", "b": "y"}),
            ["[a]: x, which becomes z"],
        ),
        (cluster(kubeconfigSecretRef={"name": "own"}), cluster(kubeconfigSecretRef={"name": "new"}), ["own, which"]),
    ],
)
def test_in_the_target_cluster(before, after, expected):
    assert_lines(losses.in_cluster(before, after, NAMESPACES), expected)


BY_HAND = {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get"]}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (Account.of(BASIC, ["a"]), Account.of(Grants(exec=True), ["a", "b"]), []),
        (Account.of(BASIC, ["a", "b"]), Account.of(BASIC, ["a"]), ["write in b;"]),
        (Account.of(BASIC, []), Account.of(BASIC, ["a"]), ["any namespace but a"]),
        (Account([], ()), Account.of(BASIC, []), ["could then write in every namespace"]),
        (Account([BY_HAND], None), Account.of(BASIC, []), ["get deployments.apps"]),
    ],
)
def test_in_the_account(before, after, expected):
    assert_lines(losses.in_account(before, after), expected)


def test_a_proxy_is_named_without_its_password_and_not_if_a_flag_replaces_it():
    before, after = Address("https://a", None, "http://ann:s3cr3t@proxy:3128"), Address("https://a")
    assert list(losses.in_address(before, after, Address())) == ["the proxy http://proxy:3128"]
    assert not list(losses.in_address(before, after, Address(proxy_url="")))
