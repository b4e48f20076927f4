"""A short run of `make chaos`."""

from tests.chaos.run import run


async def test_the_invariants_hold_under_the_main_faults(tmp_path):
    report = await run(seed=1, count=8, bystanders=0, logs=tmp_path, say=print)
    assert not report.violations, f"podgate's logs are in {tmp_path}"
    assert report.faults.total() == 8
    assert report.figures["Jobs that are gangs"] and report.figures["Jobs that timed out"]
    assert report.figures["reclaims"]
    assert report.figures["runs at home"] and report.figures["runs in the remote cluster"]
