"""`podgate why`: what a pod waits for."""

import click

from podgate.api import names
from podgate.api.raw import Json
from podgate.cli import options, show, snapshot
from podgate.controller import decide, pods
from podgate.controller.pods import Pod
from podgate.controller.state import State
from podgate.kube import errors, resources
from podgate.kube.client import Client


@click.command()
@click.argument("name", metavar="POD")
@options.output
@options.connected
async def why(client: Client, name: str, output: str) -> None:
    """Say why a pod waits, from the cluster as it is now."""
    name = name.removeprefix("pod/")
    pod = pods.read(await client.get(resources.PODS, name, client.credentials.namespace))
    report = _not_waiting(pod) if not pod.gated else await _waiting(client, pod)
    if output == "json":
        show.as_json({"namespace": pod.namespace, "pod": pod.name, **report})
    else:
        show.line(f"pod {pod.namespace}/{pod.name} {'waits' if report['waiting'] else 'does not wait'}")
        show.line(f"  {report['message']}")
        if note := report.get("note"):
            show.line(f"  ({note})")


def _not_waiting(pod: Pod) -> Json:
    places = [f"{word} {place}" for word, place in (("in cluster", pod.cluster), ("on node", pod.node)) if place]
    message = f"it is {' '.join(places)}" if places else "it has none of podgate's gates, and is with the scheduler"
    return {"waiting": False, "message": message, "cluster": pod.cluster, "node": pod.node}


async def _waiting(client: Client, pod: Pod) -> Json:
    try:
        state = await snapshot.take(client)
    except errors.ApiError as error:
        if error.status != 403:
            raise
        assert pod.gated
        reason = next((reason for reason in names.Reason if pod.gated.message.startswith(f"{reason}:")), None)
        note = "as podgate last wrote it; a live answer needs the right to list pods and nodes in the whole cluster"
        return {"waiting": True, "reason": reason, "message": pod.gated.message, "note": note}
    return _live(state, pod.uid)


def _live(state: State, uid: str) -> Json:
    pod = state.pods.get(uid)
    if pod is None:
        return {"waiting": False, "message": "it has just been deleted"}
    if not pod.gated:
        return _not_waiting(pod)
    decide.decide(state)
    lane = state.queue.lane_of(uid)
    if lane and lane.verdict:
        return {"waiting": True, "reason": lane.verdict.reason, "message": lane.verdict.message}
    if uid not in state.reservations:
        return {"waiting": False, "message": "it has ended or is being deleted, and will not be released"}
    if pod.gated.message.startswith(names.Reason.RELEASE_REFUSED):  # Only the controller has heard the refusal.
        return {"waiting": True, "reason": names.Reason.RELEASE_REFUSED, "message": pod.gated.message}
    message = "it fits, and the controller should release it now; if it does not, see `podgate status`"
    return {"waiting": True, "reason": None, "message": message}
