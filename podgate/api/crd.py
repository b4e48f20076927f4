"""Turns a resource's Python types into its CustomResourceDefinition.

Kubernetes wants a structural schema: no references, no unions, no null. pydantic writes all three.
"""

from typing import Any

from podgate.api import base, names
from podgate.api.kinds import Column, Kind
from podgate.api.raw import Json

CATEGORY = "podgate-all"
"""Not `podgate`, which is the kind: kubectl would read `delete podgate --all` as every resource of ours."""
_VALIDATIONS = "x-kubernetes-validations"


def crd(kind: Kind) -> Json:
    version = {
        "name": names.VERSION,
        "served": True,
        "storage": True,
        **({} if kind.written_whole else {"subresources": {"status": {}}}),
        "additionalPrinterColumns": [_column(column) for column in kind.columns],
        "schema": {"openAPIV3Schema": _root(kind)},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{names.GROUP}", "labels": dict(names.INSTALL_LABELS)},
        "spec": {
            "group": names.GROUP,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "names": {
                "kind": kind.name,
                "listKind": f"{kind.name}List",
                "plural": kind.plural,
                "singular": kind.name.lower(),
                "categories": [CATEGORY],
                **({"shortNames": list(kind.short_names)} if kind.short_names else {}),
            },
            "versions": [version],
        },
    }


def schema(model: type[base.Model]) -> Json:
    """The structural schema of one type."""
    written = model.model_json_schema()
    return _structural(written, written.pop("$defs", {}))


def _root(kind: Kind) -> Json:
    spec = {"description": f"What this {kind.name} asks for.", **schema(kind.spec)}
    status = {"description": "What podgate last observed.", **schema(kind.status)}
    root: Json = {
        "description": kind.description,
        "type": "object",
        "properties": {
            "apiVersion": {"description": "The group and version of this schema.", "type": "string"},
            "kind": {"description": f"Always {kind.name}.", "type": "string"},
            "metadata": {"type": "object"},
            "spec": spec,
            "status": status,
        },
    }
    if spec.get("required") or spec.get("x-kubernetes-validations"):  # An empty spec might not be valid.
        root["required"] = ["spec"]
    else:
        spec["default"] = {}  # The API server fills in defaults only inside an object that exists.
    return root | (base.rules(*kind.rules) if kind.rules else {})


def _column(column: Column) -> Json:
    shown = {"name": column.name, "type": column.type, "jsonPath": column.json_path}
    return {**shown, "priority": 1} if column.wide else shown


def _structural(node: Json, definitions: Json) -> Json:
    result: Json = {}
    for key, value in _flatten(node, definitions).items():
        match key, value:
            case ("title", _) | ("default", None):
                pass
            case "default", _:
                result[key] = _without_nulls(value)
            case "description", _:
                result[key] = " ".join(value.split())
            case "const", _:
                result["enum"] = [value]
            case "exclusiveMinimum" | "exclusiveMaximum", _:
                result |= {key: True, key.removeprefix("exclusive").lower(): value}
            case "properties", _:
                result[key] = {name: _structural(field, definitions) for name, field in value.items()}
            case "additionalProperties", True:
                result["x-kubernetes-preserve-unknown-fields"] = True
            case "items" | "additionalProperties", _:
                result[key] = _structural(value, definitions)
            case _:
                result[key] = value
    return dict(sorted(result.items(), key=lambda item: (item[0] != "description", item[0] != "type")))


def _flatten(node: Json, definitions: Json) -> Json:
    """Replace a reference or an optional by the type behind it. The field's words win; the rules of both apply."""
    outer = dict(node)
    if "$ref" in outer:
        inner = definitions[outer.pop("$ref").rpartition("/")[2]]
    elif "anyOf" in outer:
        inner, *others = (choice for choice in outer.pop("anyOf") if choice != {"type": "null"})
        if others:
            raise TypeError(f"a CRD cannot hold the union {node['anyOf']}; give the field a WithJsonSchema")
    else:
        return outer
    inner = _flatten(inner, definitions)
    validations = inner.get(_VALIDATIONS, []) + outer.get(_VALIDATIONS, [])
    return inner | outer | ({_VALIDATIONS: validations} if validations else {})


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value
