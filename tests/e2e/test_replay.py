"""replay: the calls that it makes, what it finds, and what it refuses."""

import re

import pytest
from lab import in_lab, needs_lab
from launch import ROOT, records, run
from rigs import has_feature, needs_mpi, needs_nccl, on_shim, on_standins, traced_notes

pytestmark = needs_mpi
MOE, DENSE = ROOT / "examples" / "moe.txt", ROOT / "examples" / "dense.txt"
HEADER = "HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: {} ep: {} pp: {} vpp: 1 ga: 1"
ROWS = [
    "gather -1 1 NONE 0 1 NONE 0 1 ALLGATHER 4096 1",
    "experts -1 1 ALLTOALL_EP 2048 1 ALLTOALL_EP 1024 1 REDUCESCATTER_DP_EP 8192 1",
    "dense -1 1 ALLGATHER 512 1 REDUCESCATTER 256 1 ALLREDUCE 16384 1",
    "loss -1 1 ALLREDUCE 1 1 NONE 0 1 NONE 0 1",
]


def workload(tmp_path, rows=ROWS, tp=2, ep=2, pp=1, ranks=8, more=""):
    lines = [f"{HEADER.format(tp, ep, pp)} all_gpus: {ranks} {more}", str(len(rows)), *rows]
    (tmp_path / "w.txt").write_text("\n".join(lines))
    return tmp_path / "w.txt"


def replay(path, flags="", backend="mpi"):
    return f"collbench replay {path} --backend {backend} {flags}"


def test_every_call_has_the_right_members_size_and_order(tmp_path):
    command = replay(workload(tmp_path), f"-w 0 -n 1 --results {tmp_path}/r")
    result = on_shim(command, 8, TEST_TRACE=tmp_path / "t", TEST_MEMBERS=1)
    assert result.code == 0 and "rounded up 1 size" in result.out, result.text
    notes = [line.split() for line in traced_notes(tmp_path / "t")]
    for rank in range(8):
        tp, ep, dp_ep = (sorted([rank, rank ^ stride]) for stride in (1, 2, 4))
        dp = list(range(rank % 2, 8, 2))
        calls = [(n[1], int(n[2]), [*map(int, n[3:])]) for n in notes if int(n[0]) == rank]
        assert [call for call in calls if not call[0].startswith("start_")] == [
            ("alltoall", 2048, ep),
            ("all_gather", 512, tp),
            ("all_reduce", 4, tp),
            ("reduce_scatter", 256, tp),
            ("alltoall", 1024, ep),
        ] * 2  # the first step connects, and is not timed even with -w 0
        assert [call for call in calls if call[0].startswith("start_")] == [
            ("start_all_reduce", 16384, dp),
            ("start_reduce_scatter", 8192, dp_ep),
            ("start_all_gather", 4096, dp),
        ] * 2
        assert [call[0] for call in calls[4:6]] == ["start_all_reduce", "alltoall"]
    results = records(tmp_path / "r", "result")
    assert len(results) == 8 and all(r["verified_ops"] == r["ops"] == 2 for r in results)


@pytest.mark.parametrize(("call", "row"), [("alltoall", "experts"), ("start_all_reduce", "dense")])
def test_a_flipped_bit_is_traced_to_its_row(tmp_path, call, row):
    command = replay(workload(tmp_path, ranks=4), f"--results {tmp_path}/r")
    result = on_shim(command, 4, TEST_FAULT=f"low_bit,call={call},rank=3,nth=3")
    (found,) = [f for f in records(tmp_path / "r", "finding") if f["kind"] == "wrong_data"]
    assert result.code == 7 and found["rank"] == 3 and row in found["message"], result.text


def test_a_hang_names_the_rank_and_the_row(tmp_path):
    command = replay(workload(tmp_path, ranks=4), f"-T 3 --results {tmp_path}/r")
    result = on_shim(command, 4, TEST_FAULT="sleep,call=all_gather,rank=2,nth=2")
    assert result.code == 4 and records(tmp_path / "r", "finding")[-1]["rank"] == 2, result.text
    assert "dense" in result.out


def test_pipeline_messages_are_sent_on_request(tmp_path):
    path = workload(tmp_path, ROWS[2:], tp=1, ep=1, pp=3, ranks=6, more="pp_comm: 4096")
    result = run(replay(path, f"--pipeline --results {tmp_path}/r"), 6)
    assert result.code == 0 and records(tmp_path / "r")[0]["workload"]["skipped"] == 3, result.text
    traffic = records(tmp_path / "r", "replay")[0]["traffic"]
    assert [(t["group_kind"], t["calls"], t["ranks"]) for t in traffic] == [
        ("DP", 1, 2),
        ("PP", 2, 3),
    ]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (ROWS, ["w.txt:1:", "8", "--rescale"]),
        (["big -1 1 ALLREDUCE 70368744177664 1 NONE 0 1 NONE 0 1"], ["w.txt:3:", "--size-scale"]),
    ],
)
def test_mistakes_are_refused_before_any_call(tmp_path, rows, words):
    path = workload(tmp_path, rows, ep=1, ranks=8 if rows is ROWS else 2)
    result = run(replay(path), 2)
    assert result.code == 6 and all(word in result.err for word in words), result.text


def test_the_suggested_size_scale_allows_for_the_one_given(tmp_path):
    path = workload(tmp_path, [f"big -1 1 ALLREDUCE {2**50} 1 NONE 0 1 NONE 0 1"], ep=1, ranks=2)
    result = run(replay(path, "--size-scale 0.03"), 2)
    free, unit, scale = re.search(r"there is (\S+) (.)iB.*--size-scale (\S+),", result.err).groups()
    assert 0.4 < 4 * 2**50 * float(scale) / (float(free) * 1024 ** " KMGT".index(unit)) < 1


def test_a_dry_run_needs_no_launcher():
    result = run(f"collbench replay {MOE} --dry-run --ranks 64 --rescale")
    assert result.code == 0 and "Memory per rank" in result.out, result.text
    assert "DP_EP: 4 x 16 ranks" in result.out and "alltoall" in result.out


def test_report_and_compare_show_a_replay(tmp_path):
    command = replay(workload(tmp_path, ranks=4), "--no-compute --results")
    assert run(f"{command} {tmp_path}/a", 4).code == 0
    slow = on_shim(f"{command} {tmp_path}/b", 4, TEST_FAULT="delay,call=alltoall,us=100000")
    assert slow.code == 0, slow.text
    assert "Time per step" in run(f"collbench report {tmp_path}/b --output {tmp_path}/r.html").out
    assert "experts" in (tmp_path / "r.html").read_text()
    change = run(f"collbench compare {tmp_path}/a {tmp_path}/b")
    assert "step without compute" in change.out and "alltoall" in change.out, change.text
    assert change.code == 7


@needs_nccl
def test_nccl_overlaps_on_a_second_stream(tmp_path):
    path = workload(tmp_path, ranks=4, ep=2)
    result = on_standins(replay(path, f"--results {tmp_path}/r", "nccl"), 4)
    assert result.code == 0 and "bfloat16" in result.out, result.text
    assert any(r["overlaps"] and r["time_us"] > 0 for r in records(tmp_path / "r", "result"))


@needs_nccl
def test_a_wrong_transfer_is_named_as_in_the_tables(tmp_path):
    path = workload(tmp_path, ROWS[3:], tp=1, ep=1, pp=2, ranks=2, more="pp_comm: 4096")
    command = replay(path, f"--pipeline --results {tmp_path}/r", "nccl")
    result = on_standins(command, 2, TEST_FAULT="low_bit,call=recv,rank=1,nth=1")
    (found,) = [f for f in records(tmp_path / "r", "finding") if f["kind"] == "wrong_data"]
    assert result.code == 7 and ": sendrecv, 4096 bytes" in found["message"], result.text


@pytest.mark.skipif(not has_feature("ucc"), reason="the build has no UCC")
def test_ucc(tmp_path):
    result = run(
        replay(DENSE, "--rescale -n 1", "ucc"), 4, {"UCX_TLS": "self,sm", "UCC_TLS": "ucp,self"}
    )
    assert result.code == 0 and "overlaps" in result.out, result.text


@needs_lab
def test_gradients_hide_behind_compute_and_the_slow_group_is_named(tmp_path):
    rows = ["low -1 1 NONE 0 800000000 NONE 0 1 NONE 0 1"]
    rows += ["top -1 1 ALLREDUCE 65536 1 NONE 0 1 ALLREDUCE 524288 1"]
    command = replay(workload(tmp_path, rows, ep=1, ranks=4), f"-w 0 -n 1 --results {tmp_path}/r")
    result = in_lab("--hosts 4 --rate 80mbit", f"lab slow node04 8mbit; mpirun {command}")
    assert result.code == 0, result.text
    (outcome,) = records(tmp_path / "r", "replay")
    hidden = next(t["time_us"] for t in outcome["traffic"] if t["overlaps"])
    assert outcome["step_us"] > 800000 and outcome["exposed_us"] < hidden
    assert [group["hosts"] for group in outcome["slowest"]] == ["node[03-04]", "node[02,04]"]


def test_a_queued_broadcast_blocks_where_it_could_deadlock(tmp_path):
    rows = ["wide -1 1 NONE 0 1 ALLREDUCE 64 1 BROADCAST 1048576 1", ROWS[2]]
    result = run(replay(workload(tmp_path, rows, ep=1, ranks=4)), 4)
    assert result.code == 0 and "1 call cannot overlap" in result.out, result.text


def test_an_error_in_a_queued_call_names_its_own_row(tmp_path):
    rows = ["later -1 1 NONE 0 900000000 NONE 0 1 NONE 0 1"]
    rows += [
        "queued -1 1 NONE 0 1 NONE 0 1 ALLGATHER 64 1",
        "first -1 1 NONE 0 1 NONE 0 1 ALLREDUCE 4194304 1",
    ]
    command = replay(workload(tmp_path, rows, tp=1, ep=1, ranks=2))
    result = on_shim(command, 2, TEST_FAULT="error,call=start_all_gather,rank=1")
    assert result.code == 3 and "line 4, queued" in result.text, result.text
    assert "line 3, later" not in result.text
