"""diagnose and the scale ladder, in the lab.

The faults are gross and the links slow, so that a busy machine changes nothing.
scripts/scorecard --lab runs the same with the defaults.
"""

import pytest
from lab import in_lab, needs_lab
from launch import records, run
from rigs import has_feature, needs_nccl, shim_env, standin_env

pytestmark = needs_lab
LINKS = "--rate 40mbit"
QUICK = "--size 128K --repeats 3 --tolerance 30 --watch 0"


def assignments(env):
    return " ".join(f"{name}={value}" for name, value in env.items())


def diagnose(tmp_path, options, fault="true", flags="", launch="mpirun", backend="mpi"):
    command = f"collbench diagnose --backend {backend} {QUICK} --results {tmp_path}/r {flags}"
    result = in_lab(f"{LINKS} {options}", f"{fault}; {launch} {command}")
    ignored = ("shared_core", "wrong_data", "mismatch", "skipped")
    found = [f for f in records(tmp_path / "r", "finding") if f["kind"] not in ignored]
    return result, found


def test_a_healthy_fleet_passes_and_every_pair_is_measured(tmp_path):
    flags = f"--exclude-file {tmp_path}/bad --link-rate 0.04"
    result, found = diagnose(tmp_path, "--hosts 5", flags=flags)
    assert (result.code, found) == (0, []), result.text
    assert "# Verdict: PASS" in result.out and (tmp_path / "bad").read_text() == ""
    assert "# Tried 10 of the 10 pairs of hosts" in result.out
    matrix = [p for p in records(tmp_path / "r", "pair") if p["purpose"] == "all_pairs"]
    assert len({(p["host"], p["peer_host"]) for p in matrix}) == len(matrix) == 20
    assert len({p["round"] for p in matrix}) == 5


def test_a_slow_host_and_a_slow_link_at_once(tmp_path):
    fault = "lab slow node03 16mbit; lab slow node01:node06 16mbit"
    result, found = diagnose(tmp_path, "--hosts 6", fault, f"--exclude-file {tmp_path}/bad")
    assert result.code == 7, result.text
    assert [(f["kind"], f["host"], f["peer_host"]) for f in found] == [
        ("slow_host", "node03", None),
        ("slow_link", "node01", "node06"),
    ]
    assert found[0]["evidence"]["seen"] < 0.6 * found[0]["evidence"]["expected"]
    assert (tmp_path / "bad").read_text() == "node03\n"
    assert records(tmp_path / "r")[-1]["status"] == "fail"


def test_a_host_that_drops_out_at_times_is_named(tmp_path):
    flap = "while sleep 1.3; do lab cut node03; sleep 0.5; lab restore node03; done >&- 2>&- & true"
    flags = f"--watch 5s --exclude-file {tmp_path}/bad"
    result, found = diagnose(tmp_path, "--hosts 6 --management", flap, flags)
    assert result.code == 7, result.text
    faults = [(f["kind"], f["host"]) for f in found if f["severity"] == "fault"]
    assert faults == [("slow_host", "node03")]
    assert (tmp_path / "bad").read_text() == "node03\n"


def test_a_throttled_uplink_is_named(tmp_path):
    flags = "--topology $LAB/topology.conf"
    result, found = diagnose(tmp_path, "--hosts 6 --leaves 3", "lab slow leaf2 12mbit", flags)
    assert result.code == 7 and "--exclude" not in result.out, result.text
    assert [(f["kind"], f["switch"], f["host"]) for f in found] == [("slow_switch", "leaf2", None)]


def test_a_sender_of_wrong_data_is_named_among_unequal_hosts(tmp_path):
    env = assignments(shim_env(TEST_FAULT="lose,call=sendrecv,rank=3"))
    launch = f"mpirun --host node01:2,node02:2,node03:1,node04:1 env {env}"
    result, found = diagnose(tmp_path, "--slots 2", launch=launch)
    assert result.code == 7, result.text
    assert [(f["kind"], f["host"], f["rank"]) for f in found] == [("corrupt_sender", "node02", 3)]
    assert "inside" in {p["purpose"] for p in records(tmp_path / "r", "pair")}


def test_a_fleet_that_is_slow_throughout_fails(tmp_path):
    result, found = diagnose(tmp_path, "--hosts 3", flags="--link-rate 1")
    assert (result.code, [f["kind"] for f in found]) == (7, ["below_threshold"])


def test_too_few_hosts_are_inconclusive(tmp_path):
    result, _ = diagnose(tmp_path, "--hosts 2")
    assert result.code == 8 and "run with 3 or more" in result.out
    assert records(tmp_path / "r")[-1]["status"] == "inconclusive"


@pytest.mark.parametrize(
    "backend, flags, env",
    [
        pytest.param("nccl", "-t 2", lambda: standin_env(STANDIN_CHANNEL_MBPS=2), marks=needs_nccl),
        pytest.param(
            "ucc",
            "",
            lambda: {"UCX_TLS": "self,tcp", "UCC_TLS": "ucp,self"},
            marks=pytest.mark.skipif(not has_feature("ucc"), reason="the build has no UCC"),
        ),
    ],
)
def test_other_back_ends_measure_every_rail_both_ways(tmp_path, backend, flags, env):
    launch = f"mpirun env {assignments(env())}"
    result, _ = diagnose(tmp_path, "--hosts 2", "true", flags, launch, backend)
    assert result.code == 8, result.text
    pairs = [p for p in records(tmp_path / "r", "pair") if p["purpose"] == "neighbours"]
    assert len({(p["rank"], p["peer_rank"]) for p in pairs}) == (4 if flags else 2)
    assert all(p["bandwidth"] > 0 and not p["wrong"] for p in pairs)


def test_a_topology_that_lacks_a_host_is_refused(tmp_path):
    (tmp_path / "t").write_text("SwitchName=a Nodes=elsewhere[1-4]\n")
    result = run(f"collbench diagnose --backend mpi --topology {tmp_path}/t", np=2)
    assert result.code == 6 and "no switch lists" in result.err


def test_the_ladder_shows_the_slow_group(tmp_path):
    sweep = "collbench sweep all_reduce --backend mpi -b 128K -e 128K -n 3"
    result = in_lab(
        f"{LINKS} --hosts 7",
        f"lab slow node03 10mbit; mpirun {sweep} --group-hosts all,2,7,16 --results {tmp_path}/r",
    )
    assert result.code == 7, result.text
    assert run(f"collbench report {tmp_path}/r").code == 7
    results = [r for r in records(tmp_path / "r", "result") if r["cycle"] == 0]
    pairs = ["node[01-02]", "node[03-04]", "node[05-06]"]
    assert [(r["group_hosts"], r["mode"], r["hosts"]) for r in results] == [
        *[(2, mode, hosts) for mode in ("alone", "together") for hosts in pairs],
        (7, "alone", "node[01-07]"),
    ]
    assert all(r["wrong"] == 0 for r in results)
    assert "# slow_group: all_reduce: the group node[03-04] is" in result.out
    assert "node07: left over" in result.out and "groups of 16 hosts: the job has 7" in result.out


@pytest.mark.parametrize(
    "flags", ["--group-hosts 2,x", "--group-hosts 0", "--group-hosts 2 -N 0", "--service-levels 1"]
)
def test_a_bad_ladder_is_refused(flags):
    result = run(f"collbench sweep all_reduce {flags}")
    assert result.code == 6 and flags.split()[0] in result.err
