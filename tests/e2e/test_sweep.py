"""The sweep on MPI: rows, layout, records."""

import json
import os
import pty
import re
import subprocess

import pytest
from launch import BUILD, MPI_ENV, mpirun, program, records, run
from rigs import on_shim, traced_calls

NAMES = [
    "all_reduce",
    "all_gather",
    "broadcast",
    "reduce",
    "reduce_scatter",
    "alltoall",
    "alltoallv",
    "scatter",
    "gather",
    "sendrecv",
    "hypercube",
]
SHIM = {"LD_PRELOAD": BUILD / "tests/mpi_faults.so"}


def perf(name, flags, np=2, env=None):
    result = run(f"{name}_perf --backend mpi {flags}", np=np, env=env)
    assert result.code == 0, result.text
    return result


def sweep(path, flags, np=2, env=None):
    result = run(f"collbench sweep {flags} --backend mpi --results {path}", np=np, env=env)
    assert result.code == 0, result.text
    return records(path, "result")


@pytest.mark.parametrize("np", [1, 2, 3, 4, 5, 7])
def test_every_collective_type_op_and_root_verifies(tmp_path, np):
    flags = "all -b 24 -e 40K -f 37 -d all -o all -r all -n 2 -u 3"
    results = sweep(tmp_path / "r.jsonl", flags, np)
    assert {r["collective"] for r in results} == set(NAMES)
    assert all(r["wrong"] == 0 and r["verified_ops"] > 0 for r in results)
    assert {r["root"] for r in results if r["collective"] == "gather"} == set(range(np))
    assert len({r["type"] for r in results if r["collective"] == "alltoall"}) == 12
    assert len({(r["type"], r["op"]) for r in results if r["collective"] == "reduce"}) == 8 * 4


@pytest.mark.parametrize("flags", ["-m 3", "-m 2 -z 1", "-z 2 -I 1", "-z 3 -I 1 -m 2"])
@pytest.mark.parametrize("verify", ["after", "all"])
def test_loop_variants_verify(tmp_path, flags, verify):
    results = sweep(tmp_path / "r", f"all -b 1K -e 256K -f 16 -n 3 --verify {verify} {flags}", 3)
    assert len(results) == 11 * 3 * 2
    assert all(r["wrong"] == 0 for r in results)
    assert all(r["verified_ops"] == r["ops"] for r in results) == (verify == "all")


def test_sizes_counts_and_bus_factors(tmp_path):
    results = sweep(tmp_path / "r", "all -b 1000 -e 1000 -d double -o max -r 1 --placement out", 3)
    seen = {
        r["collective"]: (r["size"], r["count"], r["op"], r["root"], r["busbw"] / r["algbw"])
        for r in results
    }
    share, whole = pytest.approx(2 / 3), pytest.approx(1)
    assert seen == {
        "all_reduce": (1000, 125, "max", None, pytest.approx(4 / 3)),
        "reduce": (1000, 125, "max", 1, whole),
        "broadcast": (1000, 125, "none", 1, whole),
        "sendrecv": (1000, 125, "max", None, whole),
        "all_gather": (960, 40, "none", None, share),
        "gather": (960, 40, "none", 1, share),
        "scatter": (960, 40, "none", 1, share),
        "reduce_scatter": (960, 40, "max", None, share),
        "alltoall": (960, 40, "none", None, share),
        "alltoallv": (960, 40, "none", None, share),
        "hypercube": (960, 40, "none", None, whole),
    }
    for r in results:
        counted = 2 / 3 if r["collective"] == "hypercube" else 1
        assert r["algbw"] == pytest.approx(counted * r["size"] / r["time_us"] / 1e3)


def test_layout():
    lines = perf("all_reduce", "-b 8 -e 128 -f 16").out.split("\n")
    cell = r"  [ \d.]{7}  [ \d.]{6}  [ \d.]{6}       0"
    expected = [
        r"# collbench version \S+ backend=mpi .*",
        "# Collective test starting: all_reduce_perf",
        r"# nThread 1 nGpus 1 minBytes 8 maxBytes 128 step: 16\(factor\) warmup iters: 1 "
        "iters: 20 agg iters: 1 validation: 1 graph: 0 unalign: 0",
        "#",
        "# Using devices",
        r"#  Rank  0 Group  0 Pid [ \d]{6,} on .{10,} device  0 \[0000:00:00\] .*",
        r"#  Rank  1 Group  0 .*",
        "#",
        "# {62}out-of-place {23}in-place {10}",
        "#       size         count      type   redop    root"
        + "     time   algbw   busbw  #wrong" * 2
        + " ",
        r"#        \(B\)    \(elements\) {31}\(us\)  \(GB/s\)  \(GB/s\) {13}\(us\)  \(GB/s\)  "
        r"\(GB/s\) {9}",
        "           8             2     float     sum      -1" + cell * 2,
        "         128            32     float     sum      -1" + cell * 2,
        "# Out of bounds values : 0 OK",
        r"# Avg bus bandwidth    : [\d.]+ ",
        "#",
        r"# Verified \d+ of \d+ operations; --verify all verifies the others too",
        "# Collective test concluded: all_reduce_perf",
        "#",
        "",
        "",
    ]
    lines = [line for line in lines if not line.startswith("# shared_core")]
    assert len(lines) == len(expected)
    for pattern, line in zip(expected, lines, strict=True):
        assert re.fullmatch(pattern, line), (pattern, line)


STANDARD = re.compile(r"#  Rank |# +out-of-place|# +size +count|# Out of bounds|# Avg bus")
TRIPS = re.compile(
    r"bandwidth|FAILED|out-of-place|(?i:out of bound)|Test (NCCL )?failure|NCCL WARN| on |Rank \d"
    r"|time.*busbw"
)


@pytest.mark.parametrize(
    "name, flags, np, env",
    [
        ("hypercube", "-b 8 -e 1K -f 4", 3, {}),
        ("all_reduce", "-b 8 -e 8 -d all -o all -K 2 -M 1", 1, {}),
        ("all_gather", "-b 1 -e 1", 2, {}),
        ("alltoallv", "-b 1K -e 1K", 2, {"NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY": 1}),
    ],
)
def test_a_passing_run_trips_no_parser(name, flags, np, env):
    result = perf(name, flags, np, env)
    assert result.rows and all(len(row) == 13 for row in result.rows)
    for line in result.text.splitlines():
        assert line == "" or line[0] in "# "
        assert STANDARD.match(line) or not TRIPS.search(line), line


def test_optional_columns():
    result = perf("scatter", "-b 1K -e 2K -i 1K -z 3 -I 1 -K 2 -S 1 -M 1 -C 1")
    heading = next(line for line in result.out.splitlines() if "redop" in line).split()
    cell = ["cputime", "algbw", "busbw", "#wrong", "i_min", "i_max", "i_p99", "i_cv%"]
    assert heading[6:] == [*cell, *cell, "timestamp"]
    assert [len(row) for row in result.rows] == [23, 23]
    assert float(result.rows[0][9]) <= float(result.rows[0][10])
    assert "summary skips first 2 iterations \n" in result.out
    assert "memory usage     : Initialization" in result.out


def test_unchecked_cells_say_so(tmp_path):
    result = perf("all_reduce", f"-b 8 -e 8 -c 0 -N 3 --results {tmp_path}/r")
    assert [(row[8], row[12]) for row in result.rows] == [("N/A", "N/A")] * 3
    assert {(r["wrong"], r["verified_ops"]) for r in records(tmp_path / "r", "result")} == {
        (None, 0)
    }


def test_the_timed_loop_holds_only_the_collectives(tmp_path):
    env = {**SHIM, "TEST_TRACE": tmp_path / "trace"}
    perf("all_reduce", "-b 64 -e 128 -f 2 -n 5 -m 2 -w 3 -c 4", env=env)
    calls = [line.split()[1:4] for line in (tmp_path / "trace").read_text().splitlines()]
    calls = [call for call in calls if call[0] != "finalize"]
    per_cell = 1 + 5 * 2 + 4
    for size in ("64", "128"):
        assert calls.count(["all_reduce", size, "out"]) == 2 * (3 + per_cell)
        assert calls.count(["all_reduce", size, "in"]) == 2 * per_cell
    assert len(calls) == 4 * (3 + 2 * per_cell)


@pytest.mark.parametrize("average, field", [(2, "time_min_us"), (3, "time_max_us")])
def test_average_picks_the_time(tmp_path, average, field):
    for r in sweep(tmp_path / "r", f"scatter -b 4K -e 4K -a {average}"):
        assert r["time_us"] == r[field]


def test_records(tmp_path):
    env = {"NCCL_DEBUG": "WARN", "NCCL_API_TOKEN": "hunter2", "HOME_ADDRESS": "hunter3"}
    sweep(tmp_path / "r", "all_to_all,gather -b 1K -e 1K --seed 5", env=env)
    first, *_, last = records(tmp_path / "r")
    assert (first["record"], first["schema"], first["command"]) == ("run", 1, "sweep")
    assert (first["backend"], first["ranks"], first["hosts"], first["seed"]) == ("mpi", 2, 1, 5)
    assert first["settings"]["minbytes"] == 1024 and len(first["devices"]) == 2
    assert first["environment"]["NCCL_DEBUG"] == "WARN" and first["versions"]["mpi"]
    assert (last["record"], last["status"]) == ("end", "pass")
    assert "hunter" not in (tmp_path / "r").read_text()


def test_results_are_never_overwritten(tmp_path):
    (tmp_path / "r").write_text("mine")
    result = run(f"collbench sweep gather --backend mpi --results {tmp_path}/r", np=2)
    assert result.code == 6 and "exists" in result.err
    assert (tmp_path / "r").read_text() == "mine"


def test_json(tmp_path):
    (tmp_path / "o.json").write_text("mine")
    env = {"NCCL_SECRET": "hunter2"}
    result = perf("reduce", f"-b 8 -e 16 -f 2 -n 4 -I 1 -J {tmp_path}/o.json", env=env)
    assert result.out.startswith(f"# Writing JSON output to {tmp_path}/o.json.0\n")
    text = (tmp_path / "o.json.0").read_text()
    data = json.loads(text)
    keys = "version start_time args env nccl_version config results out_of_bounds "
    assert list(data) == (keys + "average_bus_bandwidth errors end_time").split()
    assert data["out_of_bounds"] == {"count": 0, "okay": "true"}
    assert data["config"]["step_factor"] == 2 and len(data["config"]["devices"]) == 2
    row = data["results"][1]
    assert (row["size"], row["root"], row["in_place"]["nwrong"]) == (16, "     0", 0)
    samples = row["out_of_place_per_iter"]
    assert samples["times_us"] == list(map(max, *samples["per_process_max_times_us"]))
    assert samples["p50_us"] == sorted(samples["times_us"])[2]
    assert "hunter2" not in text and (tmp_path / "o.json").read_text() == "mine"


@pytest.mark.parametrize(
    "env, sizes",
    [
        ({"NCCL_TESTS_SPLIT": "mod 2"}, {0: 3, 1: 2}),
        ({"NCCL_TESTS_SPLIT": "/0b10"}, {0: 2, 1: 2, 2: 1}),
        ({"NCCL_TESTS_SPLIT": "OR 0x3"}, {3: 4, 7: 1}),
        ({"NCCL_TESTS_SPLIT": "MOD 2", "NCCL_TESTS_SPLIT_MASK": "c"}, {0: 4, 4: 1}),
    ],
)
def test_each_split_group_has_its_results(tmp_path, env, sizes):
    results = sweep(tmp_path / "r", "all_reduce,alltoall -b 4K -e 4K", 5, env)
    assert len(results) == 4 * len(sizes)
    assert {r["group"]: r["ranks"] for r in results} == sizes
    assert all(r["wrong"] == 0 for r in results)


def test_a_slow_group_shows_in_its_own_record(tmp_path):
    env = {**SHIM, "NCCL_TESTS_SPLIT": "DIV 2", "TEST_FAULT": "delay,rank=3,us=20000"}
    results = sweep(tmp_path / "r", "all_reduce -b 8 -e 8 -n 3 --placement out", 4, env)
    assert [r["group"] for r in results] == [0, 1]
    assert results[1]["time_max_us"] >= 20000


@pytest.mark.parametrize(
    "program, slow_rank, code",
    [
        ("collbench sweep all_reduce", 3, 8),
        ("all_reduce_perf", 3, 0),
        ("collbench sweep all_reduce", None, 0),
    ],
)
def test_a_slow_group_is_named_beside_the_mean(program, slow_rank, code):
    fault = "delay,us=300000" + (f",rank={slow_rank}" if slow_rank else "")
    command = f"{program} --backend mpi -b 16M -e 16M -n 2 -w 0 -c 0"
    result = on_shim(command, 4, NCCL_TESTS_SPLIT="DIV 2", TEST_FAULT=fault)
    assert result.code == code, result.text
    assert ("slow_group" in result.text) == bool(slow_rank)
    assert ("all_reduce: group 1, on " in result.text) == bool(slow_rank)


@pytest.mark.parametrize(
    "flags, line",
    [
        ("", "Verified 3 of 45 operations; --verify all verifies the others too"),
        ("--verify all", "Verified 42 of 42 operations"),
        ("-c 0", "Verified 0 of 43 operations"),
    ],
)
def test_the_footer_says_how_many_operations_were_verified(tmp_path, flags, line):
    command = f"all_reduce_perf --backend mpi -b 1M -e 1M {flags}"
    result = on_shim(command, 2, TEST_TRACE=tmp_path / "t")
    assert result.code == 0 and f"# {line}\n" in result.out, result.text
    calls = [call for call in traced_calls(tmp_path / "t") if call.name == "all_reduce"]
    assert f"of {len(calls) // 2} operations" in line


@pytest.mark.parametrize("minimum, code, word", [("1e-9", 0, "OK"), ("1e6", 7, "FAILED")])
def test_minimum_bandwidth(minimum, code, word):
    result = run("sendrecv_perf --backend mpi -b 1K -e 1K", 2, {"NCCL_TESTS_MIN_BW": minimum})
    assert result.code == code
    assert re.search(rf"^# Avg bus bandwidth    : [\d.]+ {word}$", result.out, re.M)
    assert ("Test failure" in result.out) == (code == 7)


def test_alltoallv_from_a_matrix(tmp_path):
    (tmp_path / "m").write_bytes(b"\xef\xbb\xbf0,100,0,7\r\n0,0,0,7\r\n900,50,20,7\r\n7,7,7,7\r\n")
    env = {
        "NCCL_TESTS_ALLTOALLV_MATRIX_FILE": tmp_path / "m",
        "NCCL_TESTS_ALLTOALLV_MATRIX_SCALE": 2,
        "NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY": 1,
    }
    result = perf("alltoallv", "-b 2K -e 2K", 3, env)
    assert [(row[0], row[1], row[8], row[12]) for row in result.rows] == [("1920", "0", "0", "0")]
    assert "#   rank=1 send_bytes=0 recv_bytes=288 " in result.out
    for flags, np, cause in [("-b 1K -e 1K", 3, "1920 bytes"), ("-b 2K -e 2K", 5, "4 x 4")]:
        refused = run(f"alltoallv_perf --backend mpi {flags}", np, env)
        assert refused.code == 6 and cause in refused.err


def test_a_sweep_that_moves_nothing_does_not_pass(tmp_path):
    result = run(f"collbench sweep alltoall -b 8 -e 8 --backend mpi --results {tmp_path}/r", np=2)
    assert result.code == 8
    assert records(tmp_path / "r")[-1]["status"] == "inconclusive"


def test_progress_shows_on_a_terminal_only():
    env = {**SHIM, "TEST_FAULT": "delay,us=100000"}
    command = "all_reduce_perf --backend mpi -b 8 -e 64 -f 2 -n 1"
    terminal, its_end = pty.openpty()
    subprocess.run(
        mpirun((2, program(command, env))),
        env={**os.environ, **MPI_ENV},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=its_end,
        check=True,
    )
    os.close(its_end)
    assert b"all_reduce 64 B, row 4 of 4" in os.read(terminal, 4096)
    assert run(command, 2, env).err == ""


def test_one_empty_collective_is_not_hidden_by_another():
    result = run("collbench sweep all_reduce,alltoall -b 8 -e 8 --backend mpi", np=2)
    assert result.code == 8 and "# no_data: alltoall" in result.out


@pytest.mark.parametrize("split, alone", [("MOD 8", True), ("DIV 2", False)])
def test_groups_of_one_say_that_nothing_was_communicated(split, alone):
    result = perf("sendrecv", "-b 1K -e 1K", env={"NCCL_TESTS_SPLIT": split})
    assert ("# single_rank: ranks 0-1" in result.out) == alone
