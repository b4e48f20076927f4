"""The parts of a quota's status that are hard to bring about on a cluster."""

from podgate.controller.owned.native_quotas import NativeStanding
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.state import State
from podgate.controller.status import describe_quotas
from tests import builders


def survey(state, body):
    state.set_quota(QuotaKey.of(body), body)
    account = state.ledger.accounts[QuotaKey.of(body)]
    return account, describe_quotas.survey(state, account, body, NativeStanding({}, None, []), None)


def test_an_amount_that_got_past_the_policy_makes_the_quota_not_ready():
    _, seen = survey(State(lambda: 0), builders.pod_quota(namespace="team", hard={"cpu": "lots"}))
    ready = seen.status.conditions[0]
    assert (ready.type, ready.status, ready.reason) == ("Ready", "False", "InvalidAmount")
    assert "'lots'" in ready.message


def test_of_many_namespaces_those_with_the_largest_share_are_listed():
    state = State(lambda: 0)
    for number in range(300):
        state.set_namespace(f"n{number:03}", {"metadata": {}})
    pod = builders.pod(namespace="n299")
    pod["metadata"] |= {"uid": "u", "resourceVersion": "1", "creationTimestamp": "2025-01-01T00:00:00Z"}
    state.set_pod("u", pod)
    body = {"metadata": {"name": "org"}, "spec": {"hard": {"pods": 5}, "namespaceSelector": {}}}
    status = describe_quotas.shared(*survey(state, body), taken=[])
    assert (status.namespace_count, len(status.namespaces)) == (300, 200)
    assert (status.namespaces[-1].namespace, status.namespaces[-1].used) == ("n299", {"pods": "1"})
