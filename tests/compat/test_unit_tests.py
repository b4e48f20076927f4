"""A release's own unit tests, unchanged, on today's code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.compat.exceptions import FAILING_UNIT_TESTS, NOT_OF_DECISIONS
from tests.compat.releases import ROOT

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def outcomes(release, tmp_path_factory):
    """What went wrong in each test, as in `test_decide.py::test_order[1]`, or None if it passed."""
    checkout = tmp_path_factory.mktemp("release")
    shutil.copytree(release.source, checkout, symlinks=True, dirs_exist_ok=True)
    shutil.rmtree(checkout / "podgate")

    def python(*arguments):
        env = {**os.environ, "PYTHONPATH": str(ROOT)}
        return subprocess.run([sys.executable, *arguments], cwd=checkout, env=env, capture_output=True, text=True)

    code, tests = python(
        "-c", "import podgate, tests; print(podgate.__file__); print(tests.__file__)"
    ).stdout.splitlines()
    assert Path(code).is_relative_to(ROOT / "podgate") and Path(tests).is_relative_to(checkout)
    run = python("-m", "pytest", "tests/unit", "--continue-on-collection-errors", "--tb=short", "--junitxml=report.xml")
    assert run.returncode in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED), run.stdout + run.stderr
    return dict(map(outcome, ElementTree.parse(checkout / "report.xml").iter("testcase")))


def outcome(case):
    module, test = case.get("classname"), case.get("name")
    name = f"{module}.py::{test}" if module else f"{test}.py"  # A file that cannot be imported has only a name.
    problem = next((each for each in case if each.tag in ("failure", "error", "skipped")), None)
    return name.removeprefix("tests.unit."), None if problem is None else f"{problem.tag}: {problem.text}"


def named(entry, outcomes):
    return {name for name in outcomes if name == entry or name.startswith((f"{entry}::", f"{entry}["))}


def test_they_pass(release, outcomes):
    entries = FAILING_UNIT_TESTS[release.name] | NOT_OF_DECISIONS[release.name]
    excused = {name for entry in entries for name in named(entry, outcomes)}
    failures = [f"{name}\n{problem}" for name, problem in outcomes.items() if problem and name not in excused]
    if failures:
        pytest.fail("\n\n".join([f"{len(failures)} of {len(outcomes)} did not pass", *failures]), pytrace=False)
    assert outcomes.keys() - excused


def test_no_exception_is_stale(release, outcomes):
    failing, others = FAILING_UNIT_TESTS[release.name], NOT_OF_DECISIONS[release.name]
    assert not [entry for entry in failing | others if not named(entry, outcomes)], "these name no test"
    passing = [name for entry in failing for name in named(entry, outcomes) if not outcomes[name]]
    assert not passing, "these pass; take them out of FAILING_UNIT_TESTS"
