"""The controller's Prometheus metrics."""

from prometheus_client import Counter, Gauge, Histogram

RELEASES = Counter("podgate_releases", "Pods released.")
REFUSED_RELEASES = Counter("podgate_refused_releases", "Releases that the API server turned down.")
RESIZES = Counter("podgate_resizes", "Requests to grow a pod: allowed, refused or unanswered.", ["outcome"])
RULE_FAILURES = Counter("podgate_rule_failures", "Times that a UsageRule could not price a pod.", ["rule"])
TIME_TO_RELEASE = Histogram(
    "podgate_time_to_release_seconds",
    "From a pod's creation, which Kubernetes records to the second, to its release.",
    buckets=(1, 2, 5, 15, 60, 300, 900, 3600, 14400, 86400),
)
UNGATED_PODS = Gauge("podgate_ungated_pods", "Unfinished pods that should have waited for podgate and did not.")
OVERRIDES = Counter("podgate_overrides", "Waiting pods that the leader saw an admin free.")
DRIFTS = Counter("podgate_ledger_drifts", "Quotas whose use a recount had to correct.")


def released(age_seconds: float) -> None:
    RELEASES.inc()
    TIME_TO_RELEASE.observe(max(age_seconds, 0))
