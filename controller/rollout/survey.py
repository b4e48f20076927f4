"""The misplaced pods of each class, sorted into workloads."""

from collections import defaultdict
from collections.abc import Container, Iterable

from podgate.controller.pods import Pod
from podgate.controller.rollout.plan import Workload
from podgate.controller.state import State


def by_class(pods: Iterable[Pod]) -> dict[str, list[Pod]]:
    found = defaultdict(list)
    for pod in pods:
        if pod.resolved.applied:
            found[pod.resolved.applied.name].append(pod)
    return found


def by_workload(state: State, pods: Iterable[Pod], without: Container[str]) -> dict[Workload, list[Pod]]:
    found = defaultdict(list)
    for pod in pods:
        if pod.owner and pod.owner_kind and pod.owner_name and pod.alive and pod.uid not in without:
            deployment = state.rolling_updates.deployment_of(pod.owner)
            kind, name = ("Deployment", deployment) if deployment else (pod.owner_kind, pod.owner_name)
            found[Workload(pod.namespace, kind, name)].append(pod)
    return found


def released_in(state: State, namespaces: Iterable[str]) -> Iterable[Pod]:
    return (state.pods[uid] for namespace in namespaces for uid in state.ledger.charges_in(namespace))


def waiting_in(state: State, namespaces: Iterable[str]) -> Iterable[Pod]:
    return (state.pods[uid] for namespace in namespaces for uid in state.waiting.get(namespace, ()))
