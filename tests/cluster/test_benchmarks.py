"""The benchmarks run. Their rates are not judged here, but a count is the same on any machine."""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree

from benchmarks import harness, in_process
from benchmarks.in_process import sharing
from benchmarks.in_process.stage import Stage
from benchmarks.measures import preemption
from podgate.sandbox import processes

ROOT = Path(__file__).parents[2]


async def test_the_measures_run_and_a_pod_that_does_not_wait_gets_one_write(tmp_path):
    chart = tmp_path / "chart.svg"
    flags = ["--pods", "20", "--rounds", "1", "--chart", str(chart)]
    measures = ["drain", "writes", "scale", "decisions", "standby", "eviction", "shared-drain"]
    command = [sys.executable, "-m", "benchmarks", *measures, *flags]
    result = await processes.run(command, env={"PYTHONPATH": str(ROOT)})
    assert result.returncode == 0, result.stderr
    found = {each["name"]: each for each in json.loads(result.stdout.splitlines()[-1])["results"]}
    assert found["Writes to a pod that does not wait"]["podgate"] == [1]
    assert all(f"| {name} " in result.stdout for name in found)
    assert "Drain of 20 waiting pods" in ElementTree.tostring(ElementTree.parse(chart).getroot(), "unicode")


async def test_each_scenario_of_planning_has_the_outcome_that_it_is_to_measure(monkeypatch):
    async def run_here(scenario, size):  # A process for each would take half a minute.
        async with Stage.open() as stage:
            return await sharing.SCENARIOS[scenario](stage, min(size, 100)) | {"stall": stage.longest_stall}

    monkeypatch.setattr(in_process, "run", run_here)
    results = await preemption.measure_planning(harness.Rig(None, None, pods=20, rounds=1))
    assert len(results) == 7 and all(result.figure > 0 for result in results)
