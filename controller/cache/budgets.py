"""PodDisruptionBudgets, reduced to what a plan for preemption needs."""

from typing import NamedTuple

from podgate.api.raw import Json, dig
from podgate.controller.cache.pods import Pod
from podgate.core import selectors
from podgate.core.signal import Signal


class Budget(NamedTuple):
    name: str
    selector: Json | None
    allowed: int
    """Its `disruptionsAllowed`."""

    def covers(self, pod: Pod) -> bool:
        return selectors.matches(self.selector, pod.labels)


class Budgets:
    def __init__(self) -> None:
        self.changed = Signal[str]()
        """A namespace whose budgets have changed."""
        self.problem: str | None = None
        """Why they may not all be known."""
        self._in: dict[str, dict[str, Budget]] = {}

    def set(self, namespace: str, name: str, body: Json | None) -> None:
        named, budget = self._in.setdefault(namespace, {}), _read(body) if body else None
        previous = named.pop(name, None)
        if budget:
            named[name] = budget
        elif not named:
            del self._in[namespace]
        if budget != previous:
            self.changed.send(namespace)

    def of(self, pod: Pod) -> list[Budget]:
        return [each for each in self._in.get(pod.namespace, {}).values() if each.covers(pod)]


def _read(body: Json) -> Budget:
    """The API server allows no disruption while the status is older than the spec."""
    metadata, status = body["metadata"], body.get("status") or {}
    is_current = status.get("observedGeneration", 0) >= metadata.get("generation", 0)
    return Budget(metadata["name"], dig(body, "spec", "selector"), status.get("disruptionsAllowed", 0) * is_current)
