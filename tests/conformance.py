"""The answers of a real Kubernetes, as recorded in tests/cases."""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"


def each_case(file):
    cases = [json.loads(line) for line in (CASES / file).read_text().splitlines()]
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])


def nodes():
    return json.loads((CASES / "nodes.json").read_text())["items"]
