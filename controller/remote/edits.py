"""Pieces of the patches that are sent both at home and to a target."""

from podgate.api.raw import Json


def guarded(patch: Json, version: str) -> Json:
    """Return a patch that lands only on that version of the object."""
    return patch | {"metadata": {**patch.get("metadata", {}), "resourceVersion": version}}


def without_finalizer(finalizer: str) -> Json:
    return {"metadata": {"$deleteFromPrimitiveList/finalizers": [finalizer]}}
