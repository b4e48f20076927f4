"""What each replica tells Prometheus about its certificate."""

import math
from collections.abc import Callable

from prometheus_client import Gauge

_EXPIRY = Gauge(
    "podgate_certificate_expiry_timestamp_seconds",
    "When the certificate that this replica serves expires. NaN until it has one.",
)


def report_expiry(not_after: Callable[[], float | None]) -> None:
    _EXPIRY.set_function(lambda: not_after() or math.nan)
