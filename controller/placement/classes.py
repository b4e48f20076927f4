"""Hold back a pod that does not carry the class that it should have now."""

from dataclasses import replace

from podgate.api.raw import Labels
from podgate.core import classes
from podgate.core.constraints import Resolved, stored


class Classes(classes.Catalog):
    def problem(self, resolved: Resolved, labels: Labels, namespace_labels: Labels) -> str | None:
        """Say why a waiting pod cannot go as things stand. What its class gave it holds even if it has none now."""
        try:
            wanted = self.choose(labels, namespace_labels)
        except classes.Unusable as error:
            return str(error)
        if wanted is None:
            return None
        name, applied = wanted.name, resolved.applied
        if applied is None:
            return f"class {name} was not applied when the pod was created, and cannot be now; create the pod again"
        if applied.name != name:
            return f"the pod was created with class {applied.name}, and cannot change to {name}; create the pod again"
        if applied.conflict:
            return applied.conflict
        if applied.pod != wanted.pod or (applied.cluster != wanted.cluster and not applied.unplaced):
            return f"class {name} has changed since it was applied to the pod; create the pod again"
        for key, value in wanted.pod.get("labels", {}).items():
            if labels.get(key) != value:
                return f"class {name} sets the label {key}={value}, which the pod has lost; put it back"
        return None

    def current(self, resolved: Resolved) -> Resolved:
        """Return a pod's constraints under the present `cluster` of its class."""
        found = self.by_name.get(resolved.applied.name) if resolved.applied else None
        if not (found and resolved.applied) or found.fault or found.cluster == resolved.applied.cluster:
            return resolved
        return stored(replace(resolved, applied=replace(resolved.applied, cluster=found.cluster)).dumps())
