"""The sandbox's API server dials nothing but loopback, whatever its objects and the environment say."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from podgate.sandbox import binaries, processes

ISOLATED = ["unshare", "--net", "--map-root-user"]


async def test_no_webhook_and_no_node_leads_the_api_server_off_loopback_or_to_a_proxy():
    if not shutil.which("unshare") or (await processes.run([*ISOLATED, "true"])).returncode:
        pytest.skip("needs `unshare --net --map-root-user`, so that no call can leave if the test fails")
    await binaries.find()  # They cannot be downloaded from inside.
    root = str(Path(__file__).parents[2])
    result = await processes.run([*ISOLATED, sys.executable, "-m", "tests.cluster.egress"], env={"PYTHONPATH": root})
    assert result.returncode == 0, result.stderr
    called = {case: who for case, who in json.loads(result.stdout).items() if who}
    assert called == {"a webhook on loopback": [processes.LOOPBACK]}
