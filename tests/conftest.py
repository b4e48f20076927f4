"""Settings for every test."""

import hypothesis

# The same examples on every run, and no deadline for a busy machine to miss.
hypothesis.settings.register_profile(
    "podgate",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("podgate")
