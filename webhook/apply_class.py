"""Give a new pod its PlacementClass, and record that for the controller, which holds back a pod without the record."""

from dataclasses import replace

from podgate.api import names
from podgate.api.raw import Labels
from podgate.core import classes, constraints
from podgate.core.constraints import Applied
from podgate.webhook import merge
from podgate.webhook.draft import Draft


def apply(pod: Draft, catalog: classes.Catalog, namespace_labels: Labels, *, unplaced: bool = False) -> bool:
    """Apply the class that the pod should have, if any, and return whether the pod must wait for a problem with it."""
    applied, problem = None, None
    try:
        if chosen := catalog.choose(pod.labels, namespace_labels):
            applied = _merged(pod, chosen, unplaced)
            problem = applied.conflict
    except classes.Unusable as error:
        problem = str(error)
    record(pod, applied)
    if problem:
        pod.warn_of_wait(problem)
    return bool(problem)


def record(pod: Draft, applied: Applied | None) -> None:
    resolved = constraints.recorded(pod.annotations)
    if applied or resolved.applied:
        pod.annotate(names.RESOLVED_ANNOTATION, replace(resolved, applied=applied).dumps())


def _merged(pod: Draft, chosen: classes.PlacementClass, unplaced: bool) -> Applied:
    try:
        merge.merge(pod, chosen.pod)
    except merge.Conflict as error:
        conflict = f"class {chosen.name} conflicts with the pod: {error}; change the pod and create it again"
        return Applied(chosen.name, conflict=conflict)
    return Applied(chosen.name, chosen.pod, None if unplaced else chosen.cluster, unplaced)
