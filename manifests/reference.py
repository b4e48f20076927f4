"""The API reference, in Markdown, from the CRDs: it says what `kubectl explain` says."""

import json
from collections.abc import Iterable, Iterator

from podgate.api import common, crd, names, scheduling
from podgate.api.raw import Json

_SHARED = (
    scheduling.Affinity,
    common.Condition,
    common.LabelSelector,
    scheduling.NodeSelectorTerm,
    scheduling.PodAffinityTerm,
    scheduling.Toleration,
    scheduling.TopologySpreadConstraint,
)
"""Kubernetes' own types, which are described once. A CRD has no references, so they are known by their fields."""

_INTRODUCTION = f"""\
<!-- Generated from the CRDs by `make generate`. Do not edit. -->
# API reference

The resources of `{names.API_VERSION}`. `kubectl get {crd.CATEGORY}` lists them all, and `kubectl explain` has the same
descriptions. In a field's path, `[]` stands for each item of a list and `*` for each value of a map."""


def render(crds: list[Json]) -> str:
    shared = {model.__name__: crd.schema(model) for model in _SHARED}
    known = {frozenset(schema["properties"]): name for name, schema in shared.items()}
    parts = [_INTRODUCTION, ", ".join(_link(body["spec"]["names"]["kind"]) for body in crds)]
    for body in crds:
        parts += _resource(body["spec"], known)
    parts.append("## Kubernetes' types")
    for name, schema in shared.items():
        parts += [f"### {name}", _table(_rows(schema, "", known))]
    return "\n\n".join(parts) + "\n"


def _resource(spec: Json, known: dict[frozenset[str], str]) -> Iterator[str]:
    root = spec["versions"][0]["schema"]["openAPIV3Schema"]
    called = " or ".join(f"`{name}`" for name in (spec["names"]["plural"], *spec["names"].get("shortNames", ())))
    scope = "Namespaced" if spec["scope"] == "Namespaced" else "Cluster-scoped"
    yield f"## {spec['names']['kind']}"
    yield f"{root['description']} {scope}; {called} to kubectl."
    for part in ("spec", "status"):
        yield _table(_rows(root["properties"][part], f"{part}.", known))


def _rows(schema: Json, prefix: str, known: dict[frozenset[str], str]) -> Iterator[tuple[str, str, str]]:
    for name, field in schema["properties"].items():
        path, inner, shape = prefix + name, field, "{}"
        while nested := inner.get("items") or inner.get("additionalProperties"):
            step, container = ("[]", "list of {}") if "items" in inner else (".*", "map of {}")
            path, inner, shape = path + step, nested, shape.format(container)
        shared = known.get(frozenset(inner.get("properties", ())))
        kind = shape.format(_link(shared) if shared else _type(inner))
        required = ", required" if name in schema.get("required", ()) else ""
        default = f" Default: `{json.dumps(field['default'])}`." if field.get("default") not in (None, {}, []) else ""
        yield f"`{prefix}{name}`", kind + required, _escaped(field["description"]) + default
        if "properties" in inner and not shared:
            yield from _rows(inner, f"{path}.", known)


def _type(schema: Json) -> str:
    if "enum" in schema:
        return " or ".join(f"`{choice}`" for choice in schema["enum"] if choice)
    if schema.get("x-kubernetes-int-or-string"):
        return "integer or string"
    return "time" if schema.get("format") == "date-time" else str(schema.get("type", "any"))


def _escaped(text: str) -> str:
    """Keep a placeholder such as <resource> from being read as HTML, outside code."""
    pieces = text.split("`")
    return "`".join(piece if number % 2 else piece.replace("<", "&lt;") for number, piece in enumerate(pieces))


def _link(name: str) -> str:
    return f"[{name}](#{name.lower()})"


def _table(rows: Iterable[tuple[str, str, str]]) -> str:
    lines = (" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows)
    return "\n".join(("| Field | Type | Meaning |", "|---|---|---|", *(f"| {line} |" for line in lines)))
