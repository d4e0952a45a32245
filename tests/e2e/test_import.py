"""report reads a run's output and its JSON as it does its results file."""

import gzip
import json
import subprocess

import pytest
from launch import program, run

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


HEAD = """# Collective test starting: all_reduce_perf
#  Rank  0 Group  0 Pid 11 on gpu01 device  0 [0000:1b:00] GPU
#  Rank  1 Group  0 Pid 12 on gpu02 device  0 [0000:1b:00] GPU
"""
LOG = f"""{HEAD}# size count type redop root time algbw busbw #wrong time algbw busbw #wrong
1024 256 float sum -1 10.0 0.10 0.10 0 10.0 0.10 0.10 0
# Out of bounds values : 0 OK
# Avg bus bandwidth : 0.1
"""
ROWS = [["all_reduce", 1024, 256, "float", "sum", None, place, 2, 0] for place in ("out", "in")]


def report(*words):
    return run(["collbench", "report", *words])


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(LOG.encode()),
        gzip.compress(LOG[:99].encode()) + gzip.compress(LOG[99:].replace("\n", "\r\n").encode()),
        LOG.replace("OK", "\x1b[1;32mOK\x1b(B\x1b[m").replace("1024", "\x1b[0m1024").encode(),
    ],
    ids=["gzip", "joined gzip", "colours"],
)
def test_a_log_reads_the_same_in_other_forms_and_from_stdin(tmp_path, data):
    (tmp_path / "log").write_bytes(data)
    assert results(tmp_path / "log") == (0, ROWS)
    piped = subprocess.run(
        program("collbench report -", None), input=data, capture_output=True, timeout=60
    )
    assert piped.returncode == 0 and b"stdin: PASS" in piped.stdout


def test_damaged_gzip_and_a_second_stdin_are_refused(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(LOG.encode())[:-4])
    done = report(tmp_path)
    assert done.code == 6 and "log.gz: unexpected end of file" in done.err, done.text
    assert run("collbench compare - -").code == 6


def test_json_keys_may_have_any_order(tmp_path):
    cell = {"time": 10, "alg_bw": 0.1, "bus_bw": 0.1, "nwrong": 0}
    row = {"size": 1024, "count": 256, "type": "float", "redop": "sum", "root": -1}
    members = [
        ("args", ["./all_reduce_perf"]),
        ("env", []),
        ("nccl_version", 22809),
        ("config", {"nthreads": 1, "ngpus": 2, "devices": [{"hostname": "gpu01"}]}),
        ("results", [{"in_place": cell, "out_of_place": cell, **row}]),
        ("out_of_bounds", {"count": 0, "okay": "true"}),
        ("average_bus_bandwidth", {"okay": "unchecked"}),
    ]
    for first in range(len(members)):
        (tmp_path / "run").write_text(json.dumps(dict(members[first:] + members[:first])))
        assert results(tmp_path / "run") == (0, ROWS), first


WARNINGS = "".join(
    f"[2025-01-02 03:04:05] {host}:11:13 [0] ib.cc:9 NCCL WARN Call to ibv_reg_mr failed\n"
    for host in ("gpu02", "gpu01", "gpu02")
)


def test_a_failure_is_shown_once_with_its_cause_and_hosts(tmp_path):
    failures = "".join(f"gpu0{n}: Test NCCL failure common.cu:4 'system error'\n" for n in (1, 2))
    (tmp_path / "log").write_text(HEAD + WARNINGS + failures)
    done = report(tmp_path / "log")
    assert (done.code, done.out.count("system error"), done.out.count("ibv_reg_mr")) == (7, 1, 1)
    assert "error: gpu[01-02]: Test NCCL failure" in done.out
    assert "library_warning: gpu[01-02]: NCCL WARN Call to ibv_reg_mr failed" in done.out
    (tmp_path / "log").write_text(HEAD + WARNINGS)
    assert "ibv_reg_mr" in report(tmp_path / "log").out
    (tmp_path / "log").write_text(WARNINGS + LOG)
    done = report(tmp_path / "log")
    assert done.code == 0 and "WARN" not in done.out


@pytest.mark.parametrize(
    ("name", "data", "code", "words"),
    [
        ("job-1.err", b"", 0, "job-1.err: it is empty"),
        ("exclude.txt", b"gpu07\n", 0, "exclude.txt: it holds no results"),
        ("nccl.gpu01.11.out", WARNINGS.encode(), 0, "says: NCCL WARN Call to ibv_reg_mr"),
        ("job-2.out", b"module: not found\n", 8, "others of such a name hold runs"),
        ("job-1.err", b"srun: error: gpu01: task 0: Killed\n", 8, "task 0: Killed"),
        ("soak.jsonl", b"", 8, "soak.jsonl: it is empty"),
        ("saved.txt", LOG.encode("utf-16"), 8, "not plain text"),
    ],
)
def test_side_files_are_skipped_and_missing_runs_are_not(tmp_path, name, data, code, words):
    (tmp_path / "job-1.out").write_text(LOG)
    (tmp_path / name).write_bytes(data)
    for done in report(tmp_path), report(*tmp_path.iterdir()):
        assert done.code == code and words in done.out, done.text
        assert ("Skipped" if code == 0 else "no_results") in done.out


@pytest.mark.parametrize(("devices", "code"), [(1, 8), (2, 0)])
def test_a_json_file_of_one_rank_is_inconclusive_even_without_its_host(tmp_path, devices, code):
    cell = {"time": 10.0, "alg_bw": 1.0, "bus_bw": 1.0, "nwrong": 0}
    content = {
        "config": {"nthreads": 1, "ngpus": 1, "devices": [{"rank": 0}] * devices},
        "results": [{"size": 1024, "type": "float", "out_of_place": cell, "in_place": cell}],
        "out_of_bounds": {"count": 0, "okay": "true"},
        "average_bus_bandwidth": {"bandwidth": 1.0, "okay": "unchecked"},
    }
    (tmp_path / "a.json").write_text(json.dumps(content))
    outcome = run(["collbench", "report", tmp_path / "a.json"])
    assert outcome.code == code and ("one rank" in outcome.out) == (devices == 1), outcome.text
