"""Odd pods on their way through the webhook and the controller, with no API server between the two."""

import asyncio
import copy
from random import Random

from pydantic_core import to_json

from fuzz import odd
from podgate.api import names
from podgate.api.raw import Json
from podgate.cli.why import cluster_table
from podgate.controller import decide, patches
from podgate.controller.quota.quotas import QuotaKey
from podgate.controller.state import State
from podgate.controller.status import gauges
from podgate.core import quantity, times, usage
from podgate.sandbox import kubelet
from podgate.webhook import mutate, restore, review

_NOW = "2025-01-01T00:00:00Z"
_KEY = QuotaKey("n", "quota")


def make(rng: Random) -> list[Json]:
    """Return a new pod, and the same after it has been resized, respelt to any size, or deleted."""
    new, later = odd.pod(rng, "p"), odd.pod(rng, "p")
    later["status"] = kubelet.next_status(new, _NOW)
    for container in later["spec"]["containers"][: rng.randint(0, 1)]:
        container["resources"]["requests"] = {"cpu": rng.choice([odd.quantity(rng), "1e5000", "9" * 5000])}
    if rng.random() < 0.2:
        later["status"]["conditions"].append({"type": "PodResizePending", "status": "True", "reason": "Infeasible"})
    if rng.random() < 0.3:
        later["status"]["resources"] = {"requests": {"cpu": odd.quantity(rng)}}
    if rng.random() < 0.3:
        deleted, grace = rng.choice(["1734-01-01T00:00:00Z", _NOW]), rng.choice([0, 30, 10**10, 2**63 - 1])
        later["metadata"] |= {"deletionTimestamp": deleted, "deletionGracePeriodSeconds": grace}
    return [_as_stored(new, "1"), _as_stored(later, "2")]


def check(versions: list[Json]) -> None:
    new, later = versions
    admitted = mutate.mutate(new, mutate.Requester(), mutate.Settings())
    review.allow({"uid": "u", "object": new}, admitted)
    restore.restore(admitted.pod, later, reads_admiralty=True)

    state = _state()
    for body in (admitted.pod, later):
        state.set_pod("u", body)
        pod = state.pods["u"]
        assert not pod.problem
        if pod.gated:
            to_json(cluster_table.assess(state, pod))
        to_json([patches.release(reservation) for reservation in decide.decide(state)])
        assert all(lane.verdict.message.isprintable() for lane in state.queue.lanes(["n"]) if lane.verdict)
        used = state.ledger.accounts[_KEY].used
        assert all(float(amount) > 0 for amount in used.values())
        to_json(quantity.show_all(used))
    asyncio.run(gauges.page(state, [], leading=True))
    assert usage.cost(later) == quantity.largest(usage.cost(later, 36), usage.cost(later, 37))
    state.set_pod("u", None)
    assert not state.ledger.accounts[_KEY].used


def _as_stored(pod: Json, version: str) -> Json:
    pod = copy.deepcopy(pod)
    pod["metadata"] |= {"uid": "u", "namespace": "n", "resourceVersion": version, "creationTimestamp": _NOW}
    pending: list[object] = [pod["spec"], pod.get("status")]
    for part in pending:  # The API server writes a quantity that was null as "0".
        if isinstance(part, dict):
            part |= {name: "0" for name in ("cpu", "memory", "ephemeral-storage") if part.get(name, "") is None}
        pending += part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
    return pod


def _state() -> State:
    state = State(lambda: times.parse(_NOW) + 1)
    state.set_namespace("n", {"metadata": {"labels": {names.ENABLED_LABEL: "true"}}})
    hard = {"pods": "1", "requests.ephemeral-storage": "1G", "requests.example.com/gpu": "9"}
    state.set_quota(_KEY, {"metadata": _KEY._asdict(), "spec": {"hard": hard}})
    allocatable = {"cpu": "9E", "memory": "9Ei", "ephemeral-storage": "1e30", "pods": "1e4294967297"}
    status = {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]}
    state.clusters.set_node("node", {"metadata": {"name": "node"}, "spec": {}, "status": status})
    state.clusters.set_target("pool", {"metadata": {"name": "pool"}, "spec": {}})
    return state
