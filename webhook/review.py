"""The webhook's answer to an AdmissionReview: a JSON patch and warnings."""

import base64

import jsonpatch
from pydantic_core import to_json

from podgate.api.raw import Json
from podgate.core import envelope, typed_yaml
from podgate.webhook.draft import Mutation

MAX_WARNING_CHARACTERS = 400


def allow(request: Json, mutation: Mutation) -> bytes:
    """Return the review that admits the request's object as `mutation` has it."""
    response: Json = {"allowed": True}
    if operations := diff(request["object"], mutation.pod):
        response |= {"patchType": "JSONPatch", "patch": base64.b64encode(to_json(operations)).decode()}
    if mutation.warnings:
        response["warnings"] = [_printable(warning) for warning in mutation.warnings]
    return envelope.answer(request, response)


def diff(before: Json, after: Json) -> list[Json]:
    """Return the JSON patch between two objects that differ in a few fields of `metadata` and `spec`.

    Fields that the two share are not looked into, so the cost does not grow with the pod.
    """
    operations: list[Json] = []
    for section in ("metadata", "spec"):
        old, new = before.get(section), after.get(section)
        if old is None or new is None:
            operations += [{"op": "add", "path": f"/{section}", "value": new}] if new else []
            continue
        operations += [{"op": "remove", "path": f"/{section}/{name}"} for name in old if name not in new]
        for name, value in new.items():
            previous, path = old.get(name), f"/{section}/{name}"
            if previous is value or previous == value:
                continue
            if section == "metadata" and previous:  # Key by key, since other annotations can be large.
                operations += [_under(path, each) for each in jsonpatch.make_patch(previous, value)]
            else:
                operations.append({"op": "add", "path": path, "value": value})
    return operations


def _under(path: str, operation: Json) -> Json:
    return {key: path + value if key in ("path", "from") else value for key, value in operation.items()}


def _printable(warning: str) -> str:
    """The API server silently drops a warning that has a control character, and cuts long ones short."""
    line = typed_yaml.ascii_line(f"podgate: {warning}")
    return line if len(line) <= MAX_WARNING_CHARACTERS else f"{line[: MAX_WARNING_CHARACTERS - 3]}..."
