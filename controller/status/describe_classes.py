"""What a PlacementClass's status should say."""

from podgate.api.common import Condition
from podgate.api.placement_class import PlacementClassStatus
from podgate.api.raw import Json
from podgate.controller.rollout.report import Report
from podgate.core import classes


def describe(body: Json, moves: Report) -> PlacementClassStatus:
    ready = Condition.of("Ready", True, "InForce", "new pods of this class get it")
    if fault := classes.read(body["metadata"]["name"], body).fault:
        ready = Condition.of("Ready", False, "InvalidSpec", f"its pods wait: {fault}")
    return PlacementClassStatus(
        unscheduled_pods=moves.total, unscheduled=moves.listed or None, conditions=[ready, moves.progressing]
    )
