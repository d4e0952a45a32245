"""The product on SimGrid's fabrics, at sizes that cannot be rented."""

import os
import shutil

import pytest
from launch import BUILD, ROOT, finish, records, start

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI") and not shutil.which("smpirun"), reason="SimGrid is not installed"
)

KIB, MIB, GIB = 2**10, 2**20, 2**30
DIAGNOSE = "collbench diagnose --size 128K --repeats 1"


def simulate(line, env=None, prefix=()):
    return finish(start([*prefix, ROOT / "scripts/sim", *line.split()], env))


def diagnose(folder, platform, topology=True):
    """The run, and its findings but for the note that a fabric is oversubscribed by design."""
    conf, results = folder / "topology.conf", folder / "results.jsonl"
    options = f"--results {results}" + (f" --topology {conf}" if topology else "")
    run = simulate(f"{platform} --write-topology {conf} {DIAGNOSE} {options}")
    return run, [f for f in records(results, "finding") if f["kind"] != "oversubscribed"]


@pytest.mark.parametrize("topology", [False, True])
def test_five_slow_hosts_among_1024_are_named(tmp_path, topology):
    slow = ["node3", "node300", "node301", "node700", "node1023"]
    faults = " ".join(f"--slow {host}:10" for host in slow)
    run, findings = diagnose(tmp_path, f"--fat-tree 32x32 {faults}", topology)
    assert run.code == 7, run.text
    assert [(f["kind"], f["host"]) for f in findings] == [("slow_host", host) for host in slow]
    assert 0 < len(run.rows) <= 24


@pytest.mark.parametrize(
    ("platform", "fault", "switch"),
    [
        ("--fat-tree 16x16", "--slow leaf3:50", "leaf3"),
        ("--fat-tree 16x16 --uplinks 8", "--slow leaf15:20", "leaf15"),
        ("--fat-tree 16x16", "--slow-links ^link_from_508_495_:50", "leaf3"),  # one cable of 16
        ("--dragonfly 8x8x4", "--slow group2:50", "group2"),
    ],
)
def test_a_degraded_uplink_is_named(tmp_path, platform, fault, switch):
    run, findings = diagnose(tmp_path, f"{platform} {fault}")
    assert run.code == 7, run.text
    assert [(f["kind"], f["switch"]) for f in findings] == [("slow_switch", switch)]


@pytest.mark.parametrize(("size", "a", "b"), [("8x8x4", 0, 5), ("4x4x4", 1, 2)])
def test_one_degraded_global_link_is_named_by_its_ends(tmp_path, size, a, b):
    run, findings = diagnose(tmp_path, f"--dragonfly {size} --slow-links group_{a}_and_{b}_:50")
    assert run.code == 7, run.text
    ends = [(f["switch"], f["evidence"]["peer_switch"]) for f in findings]
    assert ends == [(f"group{a}", f"group{b}")]


@pytest.mark.parametrize("topology", [False, True])
@pytest.mark.parametrize(
    "platform",
    ["--fat-tree 16x16", "--fat-tree 16x16 --uplinks 8", "--dragonfly 8x8x4", "--torus 4x4x4"],
)
def test_a_healthy_fabric_blames_nobody(tmp_path, platform, topology):
    run, findings = diagnose(tmp_path, platform, topology)
    assert (run.code, findings) == (0, []), run.text


@pytest.mark.parametrize("platform", ["--dragonfly 4x4x4", "--torus 4x4x4"])
def test_a_slow_host_is_named_on_other_fabrics(tmp_path, platform):
    run, findings = diagnose(tmp_path, f"{platform} --slow node9:10")
    assert run.code == 7, run.text
    # On a torus, other pairs' routes lead over that host's links.
    assert [f["host"] for f in findings if f["kind"] != "slow_link" and f["host"]] == ["node9"]


def test_a_size_too_small_for_the_latency_is_raised():
    run = simulate(
        "--fat-tree 4x4 --rate 400 --latency 5 collbench diagnose --size 512K --repeats 1"
    )
    assert run.code == 0 and "--size 512 KiB is too small" in run.out, run.text


def test_a_stated_oversubscription_passes_with_every_pair_tried(tmp_path):
    run = simulate(
        f"--fat-tree 4x4 --uplinks 1 --write-topology {tmp_path}/t collbench diagnose --size 1M "
        f"--repeats 1 --topology {tmp_path}/t --oversubscription 4"
    )
    assert run.code == 0 and "Tried 120 of the 120 pairs" in run.out, run.text


def test_the_hosts_to_exclude_are_quoted_for_the_shell():
    run = simulate(f"--fat-tree 2x4 --slow node0:50 --slow node1:50 {DIAGNOSE}")
    assert run.code == 7 and "sbatch --exclude='node[0-1]'\n" in run.out, run.text


def test_scatter_on_1536_ranks_of_a_torus(tmp_path):
    results, step = tmp_path / "results.jsonl", (96 * MIB - 120 * KIB) // 4
    run = simulate(
        "--torus 4x4x4 --slots 24 collbench sweep scatter --verify all -n 1 -w 0 "
        f"-b 120K -e 96M -i {step} --results {results}"
    )
    assert run.code == 0, run.text
    header, rows = records(results, "run")[0], records(results, "result")
    assert (header["ranks"], header["hosts"]) == (1536, 64)
    sizes = sorted({row["size"] for row in rows})
    assert (len(sizes), sizes[0], sizes[-1]) == (5, 120 * KIB, 96 * MIB)
    assert all(row["wrong"] == 0 and row["verified_ops"] >= row["ops"] > 0 for row in rows)


@pytest.mark.parametrize("platform", ["--fat-tree 2x3", "--dragonfly 2x2x2"])
def test_every_collective_runs_and_is_marked_as_simulated(tmp_path, platform):
    results = tmp_path / "results.jsonl"
    run = simulate(f"{platform} collbench sweep all -b 192 -e 6M -f 32 -n 1 --results {results}")
    assert run.code == 0 and run.out.startswith("# SIMULATED"), run.text
    header = records(results, "run")[0]
    assert header["simulated"] is True and header["host_names"][:2] == ["node0", "node1"]


def test_a_transfer_gets_the_stated_rate(tmp_path):
    results = tmp_path / "results.jsonl"
    run = simulate(
        f"--fat-tree 2x1 --rate 400 sendrecv_perf --backend mpi -b 64M -e 64M --results {results}"
    )
    assert run.code == 0, run.text
    assert records(results, "result")[0]["algbw"] == pytest.approx(50, rel=0.01)


def test_the_ranks_share_one_memory():
    limit = ["prlimit", f"--as={2 * GIB}"]
    run = simulate("--fat-tree 8x8 collbench sweep broadcast -b 1M -e 64M -f 64 -n 1", prefix=limit)
    assert run.code == 0 and "Reducing maxBytes" in run.out, run.text
    assert [row[0] for row in run.rows] == [str(MIB)]


@pytest.mark.parametrize(
    ("fault", "code", "kind", "rank"),
    [("error", 3, "error", 1), ("skip", 4, "hang", None), ("flip", 7, "wrong_data", 1)],
)
def test_a_failure_is_reported_with_its_code(tmp_path, fault, code, kind, rank):
    results = tmp_path / "results.jsonl"
    run = simulate(
        f"--fat-tree 2x2 collbench sweep all_reduce -b 1K -e 1K --results {results}",
        {"LD_PRELOAD": str(BUILD / "sim/tests/faults.so"), "SIM_FAULT": fault},
    )
    assert run.code == code, run.text
    first = records(results, "finding")[0]
    assert (first["kind"], first.get("rank")) == (kind, rank)
    assert records(results, "end")[0]["status"] == "fail"


def test_a_platform_of_ones_own(tmp_path):
    (tmp_path / "hosts").write_text("gpu1\ngpu2\n")
    (tmp_path / "own.xml").write_text(
        '<?xml version="1.0"?><!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">'
        '<platform version="4.1"><cluster id="own" prefix="gpu" suffix="" radical="1-2" '
        'speed="1Gf" bw="2GBps" lat="1us"/></platform>'
    )
    run = simulate(
        f"--platform {tmp_path}/own.xml --hostfile {tmp_path}/hosts --slow-links link_1:50 "
        "collbench sweep sendrecv -b 8M -e 8M"
    )
    assert run.code == 0 and "gpu2" in run.out, run.text
    assert float(run.rows[0][6]) == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--fat-tree 4",
        "--dragonfly 4x2x2",
        "--fat-tree 2x2 --rate 0",
        "--fat-tree 2x2 --slow node4:10",
        "--fat-tree 2x2 --slow leaf2:10",
        "--fat-tree 2x2 --slow node1:100",
        "--fat-tree 2x2 --slow-links nothing:10",
    ],
)
def test_a_mistake_is_refused(options):
    run = simulate(f"{options} {DIAGNOSE}")
    assert run.code == 6 and run.err.startswith("sim: ") and not run.rows, run.text


def test_a_workload_of_128_ranks_replays_and_its_slow_group_is_named(tmp_path):
    flags = f"--rescale --size-scale 0.05 -w 0 -n 1 --results {tmp_path}/r"
    # SimGrid keeps buffered sends in one list, and searching that takes half of the time.
    fabric = "--fat-tree 16x8 --slow node37:80 --cfg=smpi/send-is-detached-thresh:0"
    run = simulate(f"{fabric} collbench replay {ROOT}/examples/moe.txt {flags}")
    assert run.code == 0, run.text
    (outcome,) = records(tmp_path / "r", "replay")
    assert outcome["step_us"] > outcome["compute_us"] > 0
    assert next(g["ranks"] for g in outcome["slowest"] if g["group_kind"] == "TP") == "36-37"


def staged(tmp_path):
    """Three stages of two TP pairs. The last has more to do, and shares an embedding."""
    lines = []
    for stage in range(3):
        rows = [("irecv", "pp", 1, 4096, "recv_prev")] * (stage > 0)
        rows += [("all_reduce", "tp", 2, 65536, "")] * (8 if stage == 2 else 1)
        rows += [("isend", "pp", 1, 4096, "send_next")] * (stage < 2)
        rows += [("all_reduce", "embedding", 2, 512, "")] * (stage != 1)
        lines += [f"[ pp_stage{stage}: [rank{4 * stage} ~ rank{4 * stage + 3}] ]"]
        lines += ["comm_type,comm_group,comm_group_size,msg_size,additional"]
        lines += ["CommType.{},CommGroup.{}_group,{},{},{}".format(*row) for row in rows]
    (tmp_path / "w.csv").write_text("\n".join(lines))
    return tmp_path / "w.csv"


@pytest.mark.parametrize(("fault", "ranks"), [("", None), ("--slow node2:50", "2-3")])
def test_a_busier_stage_is_not_called_slow(tmp_path, fault, ranks):
    line = f"--fat-tree 3x4 {fault} collbench replay {staged(tmp_path)} --results {tmp_path}/r"
    run = simulate(line)
    assert run.code == 0, run.text
    (outcome,) = records(tmp_path / "r", "replay")
    tp = next(group for group in outcome["slowest"] if group["group_kind"] == "TP")
    assert tp["ranks"] == ranks if ranks else tp["time_us"] < 1.1 * tp["median_us"], run.text
    # A receiver's wait for the stage before is no part of a transfer's time.
    times = {row["group_kind"]: row["time_us"] / row["calls"] for row in outcome["traffic"]}
    assert times["PP"] < times["TP"] / 2, run.text


def test_a_soak_forgives_draws_with_longer_routes(tmp_path):
    run = simulate(
        "--fat-tree 2x4 --uplinks 2 --rate 0.002 collbench soak all_gather -b 64K --group-hosts 2 "
        f"--duration 900s --window 2s --shuffle 20s --seed 1 --results {tmp_path}/r"
    )
    assert run.code == 0, run.text
    assert {f["kind"] for f in records(tmp_path / "r", "finding")} <= {
        "slow_group",
        "oversubscribed",
    }
    assert records(tmp_path / "r", "soak")[0]["goodput"] > 0.99


@pytest.mark.parametrize(
    ("fault", "code", "hosts"), [("", 0, []), ("--slow node2:75", 7, ["node2"])]
)
def test_a_soak_holds_its_starting_level_to_the_link_rate(tmp_path, fault, code, hosts):
    run = simulate(
        f"--fat-tree 1x4 --rate 0.02 {fault} collbench soak --link-rate 0.02 --duration 30s "
        f"--results {tmp_path}/r"
    )
    assert run.code == code, run.text
    assert [f["host"] for f in records(tmp_path / "r", "finding") if f["host"]] == hosts
    ceilings = [c for c in records(tmp_path / "r", "check") if c["name"] == "alltoall ceiling"]
    assert [c["outcome"] for c in ceilings] == ["fail" if fault else "pass"]
