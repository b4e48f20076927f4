"""What a PlacementClass's status should say."""

from podgate.api.common import Condition, Status
from podgate.api.raw import Json, dig
from podgate.core import classes


def is_due(body: Json) -> bool:
    """The status depends on nothing but the spec."""
    return bool(dig(body, "status", "observedGeneration") != body["metadata"]["generation"])


def describe(body: Json) -> Status:
    if fault := classes.read(body["metadata"]["name"], body).fault:
        return Status(conditions=[Condition.of("Ready", False, "InvalidSpec", f"its pods wait: {fault}")])
    return Status(conditions=[Condition.of("Ready", True, "InForce", "new pods of this class get it")])
