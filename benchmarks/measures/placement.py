"""What it costs to decide on one more identical pod as the nodes grow in number, with no API server in the way."""

import time

from benchmarks import objects
from benchmarks.harness import Figure, Rig
from podgate.controller import decide
from podgate.controller.state import State

_CLUSTERS = 100
_FEW_NODES, _MANY_NODES = 100, 5000


async def measure(rig: Rig) -> list[Figure]:
    """Identical pods are placed among 100 clusters, of 100 nodes in all and of 5,000."""
    rounds = [(_microseconds(_FEW_NODES, rig.pods), _microseconds(_MANY_NODES, rig.pods)) for _ in range(rig.rounds)]
    few = Figure.median(f"{_FEW_NODES} nodes", [pair[0] for pair in rounds], "µs/pod")
    many = Figure.median(f"{_MANY_NODES} nodes", [pair[1] for pair in rounds], "µs/pod")
    return [few, many, Figure("50 times the nodes / the cost", many.value / few.value)]


def _microseconds(nodes: int, pods: int) -> float:
    state = State(time.time)
    state.set_namespace("bench", objects.namespace("bench"))
    for number in range(nodes):
        state.set_node(f"node-{number}", objects.node(f"node-{number}", f"pool-{number % _CLUSTERS}"))
    for number in range(_CLUSTERS):
        state.set_target(f"pool-{number}", objects.pool(f"pool-{number}"))
    for number in range(pods):
        state.set_pod(f"pod-{number}", objects.stored(objects.pod(f"pod-{number}", "bench", placed=True), number))
    start = time.process_time()
    placed = decide.decide(state)
    if len(placed) != pods:
        raise RuntimeError(f"only {len(placed)} of {pods} pods were placed")
    return (time.process_time() - start) / pods * 1e6
