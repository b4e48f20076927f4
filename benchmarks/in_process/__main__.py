"""`python -m benchmarks.in_process SCENARIO SIZE` prints one round's figures as JSON. It suits a profiler."""

import asyncio
import json
import sys

from benchmarks.in_process import decisions, sharing, start_up
from benchmarks.in_process.stage import Stage
from podgate.controller.manager import controller, memory  # noqa: F401  # The whole controller takes memory, kopf too.

_SCENARIOS = {"start-up": start_up.start_up, "standby": start_up.standby, **decisions.SCENARIOS, **sharing.SCENARIOS}


async def _run(name: str, size: int) -> dict[str, float]:
    memory.tune()
    async with Stage.open() as stage:
        return await _SCENARIOS[name](stage, size) | {"stall": 1000 * stage.longest_stall}


if __name__ == "__main__":
    sys.stdout.write(json.dumps(asyncio.run(_run(sys.argv[1], int(sys.argv[2])))))
