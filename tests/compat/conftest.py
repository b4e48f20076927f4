"""Runs each test here once for each release, and only when this directory is asked for by name."""

from pathlib import Path

import pytest

from tests.compat.releases import RELEASES

HERE = Path(__file__).resolve().parent
LOG_LINES = 30


def pytest_ignore_collect(config):
    asked_for = any((config.invocation_params.dir / path).resolve().is_relative_to(HERE) for path in config.args)
    return None if asked_for else True


@pytest.fixture(scope="session", params=RELEASES, ids=lambda release: release.name)
def release(request):
    request.param.install()
    return request.param


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Show the end of each replica's log beside a failure."""
    report = yield
    install = (getattr(item, "funcargs", None) or {}).get("install")
    for replica in install.replicas if report.failed and install else ():
        if replica.log.exists():
            report.sections.append((replica.name, "\n".join(replica.log.read_text().splitlines()[-LOG_LINES:])))
    return report
