"""Soak's decision code on drawn fabrics and faults; see doc/scorecard.md."""

from launch import BUILD, finish, start

COLUMNS = ["cases", "pass", "inconclusive", "fail", "exact", "blame", "exclusion", "seconds"]


def test_no_healthy_soak_fails_and_no_faulty_one_passes():
    run = finish(start([BUILD / "tests/scorecard", "soak", "1", "50"]), 300)
    lines = [line.rsplit(None, len(COLUMNS)) for line in run.out.splitlines()[1:]]
    rows = {name: dict(zip(COLUMNS, map(int, counts), strict=True)) for name, *counts in lines}
    assert rows["healthy"]["fail"] == 0 and rows["healthy"]["pass"] >= 48, run.text
    assert rows["faulty"]["exact"] >= 47 and rows["faulty"]["exclusion"] == 0, run.text
    for name in "faulty", "one outage", "all hosts slow down":
        assert rows[name]["pass"] == 0, run.text
