"""What the API server and the kernel have counted."""

import os
from collections import Counter
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from podgate.kube.client import Client

_WRITE_VERBS = {"POST", "PUT", "PATCH", "APPLY", "DELETE"}


async def writes(client: Client) -> Counter[str]:
    """Count the write requests so far, refused ones too, by resource."""
    async with client.stream("GET", "/metrics") as response:
        lines = [line for line in (await response.text()).splitlines() if line.startswith("apiserver_request_total")]
    found: Counter[str] = Counter()
    for family in text_string_to_metric_families("\n".join(lines)):
        for sample in family.samples:
            if sample.labels["verb"] in _WRITE_VERBS:
                found[sample.labels["resource"]] += int(sample.value)
    return found


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mebibytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
