"""What keeps a pod from the room that its guarantee promises. It is a label of a metric, so the set is small."""

from enum import StrEnum


class Cause(StrEnum):
    DISRUPTION_BUDGET = "DisruptionBudget"
    GRACE_PERIOD = "GracePeriod"
    NO_PREEMPTION = "NoPreemption"
    OTHER = "Other"
