"""The constraints that select a pod's cluster, read from its annotations by the webhook and the controller alike."""

import functools
import json
from dataclasses import dataclass

from podgate.api import names
from podgate.api.raw import Json, Labels
from podgate.api.scheduling import Constraints
from podgate.core import typed_yaml

FIELDS = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints")
MAX_SAVED_CHARACTERS = 64 * 1024


@dataclass(frozen=True)
class Resolved:
    """The constraints in force, by source. Results are cached and shared, so never change the dictionaries."""

    annotation: Json | None = None
    """From the cluster-constraints annotation, unless that is absent or malformed."""
    spec: Json | None = None
    """What the webhook took out of the spec, if that selects clusters."""
    problem: str | None = None
    """What is wrong and how to mend it. The pod must not be placed while there is one."""

    @property
    def sources(self) -> tuple[Json, ...]:
        """Each source that constrains anything. A cluster must satisfy them all."""
        return tuple(source for source in (self.annotation, self.spec) if source)

    def dumps(self) -> str:
        """Return the value of the resolved-constraints annotation."""
        parts = {"annotation": self.annotation, "spec": self.spec}
        return _dumps({source: part for source, part in parts.items() if part is not None})


def asks_for_placement(annotations: Labels) -> bool:
    return names.CONSTRAINTS_ANNOTATION in annotations or names.SPEC_SELECTS_ANNOTATION in annotations


def spec_selects_clusters(annotations: Labels) -> bool:
    return _spec_selects(annotations) == "clusters"


def resolve(annotations: Labels) -> Resolved:
    """Read the user's two annotations afresh, along with what the webhook saved from the spec. Never raises."""
    written = _read_annotation(annotations.get(names.CONSTRAINTS_ANNOTATION))
    saved = _read_saved(annotations.get(names.RESOLVED_ANNOTATION))
    problem = written.problem or saved.problem or _spec_selects_problem(annotations, moved=saved.spec is not None)
    return Resolved(written.annotation, saved.spec, problem)


def saved_spec(annotations: Labels) -> Json | None:
    """Return what the webhook took out of the spec, or None if there is no sound record of a move."""
    return _read_saved(annotations.get(names.RESOLVED_ANNOTATION)).spec


def from_spec(spec: object) -> Json:
    """Return the constraints of a pod spec, normalised. Raises `typed_yaml.Invalid`."""
    found = _normalised(typed_yaml.validate(spec, Constraints))
    if len(_dumps(found)) > MAX_SAVED_CHARACTERS:
        raise typed_yaml.Invalid(f"they are over {MAX_SAVED_CHARACTERS} characters of JSON; shorten them")
    return found


@functools.lru_cache(maxsize=256)
def _read_annotation(text: str | None) -> Resolved:
    if text is None:
        return Resolved()
    try:
        return Resolved(annotation=_normalised(typed_yaml.load(text, Constraints)))
    except typed_yaml.Invalid as error:
        return Resolved(problem=f"annotation {names.CONSTRAINTS_ANNOTATION}: {error}")


@functools.lru_cache(maxsize=256)
def _read_saved(text: str | None) -> Resolved:
    if text is None:
        return Resolved()
    try:
        spec = json.loads(text).get("spec")
        return Resolved(spec=None if spec is None else from_spec(spec))
    except (ValueError, AttributeError, RecursionError):
        return Resolved(
            problem=f"annotation {names.RESOLVED_ANNOTATION}: it is no longer as podgate wrote it; create the pod again"
        )


def _spec_selects(annotations: Labels) -> str:
    return annotations.get(names.SPEC_SELECTS_ANNOTATION, "nodes").strip("\ufeff \t\r\n")


def _spec_selects_problem(annotations: Labels, *, moved: bool) -> str | None:
    value = _spec_selects(annotations)
    if value == "nodes" or (value == "clusters" and moved):
        return None
    if value == "clusters":
        mend = "the spec's constraints can be turned to clusters only as the pod is created; create the pod again"
    else:
        mend = f"{typed_yaml.quote(value)} is not a choice; write 'nodes', or create the pod again with 'clusters'"
    return f"annotation {names.SPEC_SELECTS_ANNOTATION}: {mend}"


def _normalised(constraints: Constraints) -> Json:
    return {field: value for field, value in constraints.to_json().items() if value}


def _dumps(value: Json) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True)
