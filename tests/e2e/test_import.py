"""report reads a run's output and its JSON as it does its results file."""

import json

import pytest
from launch import run

FIELDS = ("collective", "size", "count", "type", "op", "root", "placement", "ranks", "wrong")


def results(path):
    done = run(["collbench", "report", "--format", "jsonl", path])
    records = map(json.loads, done.out.splitlines())
    return done.code, [[r[key] for key in FIELDS] for r in records if r["record"] == "result"]


@pytest.mark.parametrize(
    "command, has_json",
    [
        ("broadcast_perf -r 1 -C 1", True),
        ("collbench sweep all_reduce,alltoall --placement in -S 1 -I 1 --rank-times", False),
    ],
)
def test_all_outputs_agree(tmp_path, command, has_json):
    stored, log, upstream = (tmp_path / name for name in ("run.jsonl", "run.log", "run.json"))
    flags = f"--backend mpi -b 64 -e 1K -f 4 --results {stored}" + f" -J {upstream}" * has_json
    log.write_text(run(f"{command} {flags}", np=2).out)
    code, rows = results(stored)
    assert (code, len(rows)) == (0, 6)

    for path in [log, upstream] if has_json else [log]:
        assert results(path) == (0, rows)
        text = path.read_text()
        path.write_text(text[: text.rindex("bounds")])
        assert results(path) == (8, rows)


def test_a_missing_file_is_named(tmp_path):
    done = run(["collbench", "report", tmp_path / "gone.log"])
    assert done.code == 6
    assert "gone.log" in done.err
