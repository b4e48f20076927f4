"""doctor's checks of how podgate is used: what is accepted, and yet does not do what its author meant."""

from collections.abc import AsyncIterator

from podgate.api import names
from podgate.api.gate import PodGateSpec
from podgate.cli.doctor import applied
from podgate.cli.doctor.finding import Finding
from podgate.controller.owned.dependents import MIRROR
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.state import State
from podgate.core import fields
from podgate.kube import resources
from podgate.kube.client import Client

_QUOTA_TROUBLE = {"NativeOverlap": "True", "Ready": "False"}


async def namespaces(client: Client) -> AsyncIterator[Finding]:
    state = await _namespaces(client)
    if not any(map(state.selects, state.ledger.namespaces)):
        yield Finding("no namespace is enabled, so no pod is gated", _enable(state, "NAMESPACE"))


async def quotas(client: Client) -> AsyncIterator[Finding]:
    state = await _namespaces(client)
    for body in [*await client.items(resources.POD_QUOTAS), *await client.items(resources.SHARED_POD_QUOTAS)]:
        if MIRROR.owner_of(body):
            continue
        key = QuotaKey.of(body)
        title = str(key) if key.shared else f"{key} in {key.namespace}"
        state.set_quota(key, body)
        if key.namespace in names.NEVER_GATED:
            yield Finding(f"{title} holds no pod, since that namespace is never gated", "use a ResourceQuota there")
        elif not any(map(state.selects, state.ledger.accounts[key].namespaces)):
            why = "it selects no enabled namespace" if key.shared else "that namespace is not enabled"
            yield Finding(f"{title} holds no pod, since {why}", _enable(state, key.namespace or "NAMESPACE"))
        for type, bad in _QUOTA_TROUBLE.items():
            if (found := fields.condition(body, type)).get("status") == bad:
                problem, _, mend = found["message"].partition("; ")
                yield Finding(f"{title}: {problem}", mend or "edit the quota")


async def clusters(client: Client) -> AsyncIterator[Finding]:
    remote = [body for body in await client.items(resources.TARGET_CLUSTERS) if "kubeconfigSecretRef" in body["spec"]]
    if not remote:
        return
    optional = [body for body in applied.shipped(remote=True) if body not in applied.shipped()]
    if lacking := await applied.denied(client, optional):
        yield Finding(
            f"TargetCluster {remote[0]['metadata']['name']} is remote, but podgate's service account may not {lacking}",
            "run `podgate manifests --remote --image IMAGE | kubectl apply -f -`",
        )
        return
    for body in remote:
        name = body["metadata"]["name"]
        if (connected := fields.condition(body, "Connected")).get("status") == "False":
            mend = f"if its credentials or its address have changed, run `podgate join {name}` again"
            yield Finding(f"TargetCluster {name} is not connected: {connected['message']}", mend)


async def _namespaces(client: Client) -> State:
    """Return a state that knows the settings and the namespaces, and so judges them as the controller does."""
    state = State(lambda: 0)
    state.set_settings(await client.find(resources.PODGATES, names.PODGATE))
    for body in await client.items(resources.NAMESPACES):
        state.set_namespace(body["metadata"]["name"], body)
    return state


def _enable(state: State, namespace: str) -> str:
    if state.settings.namespace_selector == PodGateSpec().namespace_selector:
        return f"run `kubectl label namespace {namespace} {names.ENABLED_LABEL}=true --overwrite`"
    return f"label the namespace to match spec.namespaceSelector of podgate/{names.PODGATE}"
