"""Diagnose's decision code on drawn fabrics and faults; see doc/scorecard.md."""

from launch import BUILD, finish, start


def test_diagnose_meets_its_targets_on_fixed_seeds():
    run = finish(start([BUILD / "tests/scorecard", "diagnose", "1", "200", "-v"]), 300)
    assert run.code == 0, run.text
