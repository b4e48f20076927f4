"""Settings for every test."""

import signal

import hypothesis

# A shell starts a background job with SIGINT ignored. Children would inherit that, and tests stop them with it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The same examples on every run, and no deadline for a busy machine to miss.
hypothesis.settings.register_profile(
    "podgate",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("podgate")
