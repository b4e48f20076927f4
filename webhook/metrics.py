"""What the webhook tells Prometheus. No label holds a user's text."""

from prometheus_client import Counter, Histogram

REVIEWS = Counter(
    "podgate_webhook_reviews_total",
    "Admission reviews by path and outcome: ok, warned, error (a fault in podgate) or malformed (not a review).",
    ["path", "outcome"],
)
REVIEW_SECONDS = Histogram(
    "podgate_webhook_review_seconds",
    "Time from having read a review to having its answer.",
    ["path"],
    buckets=(0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.01, 0.05, 0.25, 1, 5),
)
