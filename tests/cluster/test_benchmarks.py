"""The benchmarks run. Their rates are not judged here, but a count is the same on any machine."""

import sys
from pathlib import Path

from podgate.sandbox import processes

ROOT = Path(__file__).parents[2]


async def test_the_measures_run_and_a_pod_that_does_not_wait_gets_one_write():
    command = [sys.executable, "-m", "benchmarks", "drain", "writes", "--pods", "20", "--rounds", "1"]
    result = await processes.run(command, env={"PYTHONPATH": str(ROOT)})
    assert result.returncode == 0, result.stderr
    report = " ".join(result.stdout.split())
    assert "podgate / bare client" in report
    assert "writes to a pod and its Events 1.00 per pod" in report
