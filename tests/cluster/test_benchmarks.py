"""The benchmarks run. Their rates are not judged here, but a count is the same on any machine."""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree

from podgate.sandbox import processes

ROOT = Path(__file__).parents[2]


async def test_the_measures_run_and_a_pod_that_does_not_wait_gets_one_write(tmp_path):
    chart = tmp_path / "chart.svg"
    flags = ["--pods", "20", "--rounds", "1", "--chart", str(chart)]
    measures = ["drain", "writes", "scale", "decisions", "standby", "eviction", "shared-drain", "planning"]
    command = [sys.executable, "-m", "benchmarks", *measures, *flags]
    result = await processes.run(command, env={"PYTHONPATH": str(ROOT)})
    assert result.returncode == 0, result.stderr
    found = {each["name"]: each for each in json.loads(result.stdout.splitlines()[-1])["results"]}
    assert found["Writes to a pod that does not wait"]["podgate"] == [1]
    assert all(f"| {name} " in result.stdout for name in found)
    assert "Drain of 20 waiting pods" in ElementTree.tostring(ElementTree.parse(chart).getroot(), "unicode")
