"""Accept's verdict, its criteria and its files."""

import os
from xml.etree import ElementTree

import pytest
from lab import in_lab, needs_lab
from launch import records, run
from rigs import needs_mpi, needs_nccl, on_shim, on_standins
from test_doctor import MPIRUN, plant_ports, with_ports

pytestmark = needs_mpi

MAIN = ("all_reduce", "all_gather", "reduce_scatter", "alltoall")
ACCEPT = "collbench accept --backend mpi --tolerance 50 --size 128K --repeats 3 --watch 0"


def cases(path):
    """Each test case's one child, by the case's name."""
    return {case.get("name"): case[0] for case in ElementTree.parse(path).iter("testcase")}


def not_passed(path):
    found = cases(path).items()
    return {name: child.get("type") for name, child in found if child.tag in ("failure", "error")}


@needs_lab
def test_a_good_cluster_passes_its_own_criteria_and_a_slow_host_fails_them(tmp_path):
    # On one CPU, other load delays all hosts alike.
    accept = f"{MPIRUN} taskset -c {min(os.sched_getaffinity(0))} {ACCEPT} --link-rate 0.1"
    # Nothing bounds latency on a busy machine: so no time criteria, and a doubt gets another try.
    result = in_lab(
        "--hosts 4 --rate 100mbit",
        f"""cd {tmp_path}
        settle() {{
            name=$1; shift
            for try in 1 2 3 4; do
                rm -f $name $name.xml
                {accept} --results $name --junit $name.xml "$@" && return
                [ $? = 8 ] || break
            done
            exit 1
        }}
        settle good --write-criteria all
        grep -v ' time ' all > criteria
        settle again --criteria criteria
        lab slow node03 10mbit
        {accept} --size 64K --criteria criteria --junit slow.xml --results slow""",
    )
    assert result.code == 7, result.text
    assert result.out.count("# Verdict: PASS") == 2 and "# Verdict: FAIL" in result.out
    assert not not_passed(tmp_path / "good.xml") and not not_passed(tmp_path / "again.xml")
    assert "hosts 4" in cases(tmp_path / "again.xml")
    assert (tmp_path / "all").read_text().count(" time <= ") == 4

    results = records(tmp_path / "good", "result")
    assert {r["collective"] for r in results} == set(MAIN)
    assert all(r["verified_ops"] == r["ops"] > 0 and r["ceiling_busbw"] > 0 for r in results)
    assert records(tmp_path / "good")[-1]["status"] == "pass"

    failed = not_passed(tmp_path / "slow.xml")
    assert failed["alltoall ceiling"] == failed["diagnose"] == "fail"
    assert any("busbw >=" in name for name in failed)
    assert {f["host"] for f in records(tmp_path / "slow", "finding")} == {None, "node03"}


@needs_lab
def test_a_port_that_is_down_and_traffic_over_ethernet_fail(tmp_path):
    for host, second in (("node01", "4: ACTIVE"), ("node02", "4: ACTIVE"), ("node03", "1: DOWN")):
        plant_ports(tmp_path, host, "4: ACTIVE", second)
    (tmp_path / "c").write_text("all_reduce 16M time <= 100 s\n")  # enough traffic to judge
    command = f"{ACCEPT} --criteria {tmp_path}/c --junit {tmp_path}/x"
    result = in_lab("--hosts 3 --rate 400mbit", with_ports(tmp_path, command))
    assert result.code == 7, result.text
    failed = not_passed(tmp_path / "x")
    assert failed["doctor"] == failed["path"] == "fail"
    assert cases(tmp_path / "x")["doctor"].text.startswith("node03")


def test_with_nothing_to_hold_the_speed_to_it_is_inconclusive_and_still_writes_criteria(tmp_path):
    (tmp_path / "c").write_bytes(b"\xef\xbb\xbfRanks 2\r\n\r\nBroadcast 3 KiB time<=10 s # ok\r\n")
    files = f"--criteria {tmp_path}/c --write-criteria {tmp_path}/new --junit {tmp_path}/x"
    result = run(f"{ACCEPT} {files} --results {tmp_path}/r", np=2)
    assert result.code == 8 and "# Verdict: INCONCLUSIVE" in result.out, result.text
    assert not_passed(tmp_path / "x") == {"speed": "inconclusive"}
    assert "give a busbw threshold in --criteria" in result.out
    results = records(tmp_path / "r", "result")
    assert [r["size"] for r in results if r["collective"] == "broadcast"] == [3072]
    assert "broadcast 3K time <= 10000000 us" in cases(tmp_path / "x")
    assert "hosts 1\n" in (tmp_path / "new").read_text()


def test_one_host_that_meets_its_criteria_passes(tmp_path):
    (tmp_path / "c").write_text("all_reduce 1M busbw >= 0.01 MB/s\n")
    result = run(f"{ACCEPT} -e 1M --criteria {tmp_path}/c --junit {tmp_path}/x", np=2)
    assert result.code == 0 and cases(tmp_path / "x")["diagnose"].tag == "skipped", result.text
    assert run(f"{ACCEPT} -e 1M --criteria {tmp_path}/c").code == 7  # one rank has no busbw


def test_a_run_that_fails_gives_no_criteria(tmp_path):
    (tmp_path / "c").write_text("hosts 2\n")
    result = run(f"{ACCEPT} -e 64K --criteria {tmp_path}/c --write-criteria {tmp_path}/new", np=2)
    assert result.code == 7 and not (tmp_path / "new").exists()


def test_gpus_that_slurm_gave_and_nobody_sees_are_an_error():
    result = run("collbench accept", env={"SLURM_GPUS_ON_NODE": 8})
    assert result.code == 5 and "--backend mpi" in result.text and "plateau" not in result.out


@needs_lab
def test_hosts_that_are_all_slow_do_not_pass_blind(tmp_path):
    result = in_lab("--hosts 3 --rate 20mbit", f"{MPIRUN} {ACCEPT} -e 64K --junit {tmp_path}/x")
    assert result.code == 8 and not_passed(tmp_path / "x")["speed"] == "inconclusive", result.text
    assert "give --link-rate, or a busbw threshold" in result.out


def test_wrong_data_and_unmet_criteria_fail(tmp_path):
    (tmp_path / "c").write_text('alltoall 900T busbw >= 1e-9\nhosts <a>&"b\n')
    result = on_shim(
        f"{ACCEPT} --criteria {tmp_path}/c --junit {tmp_path}/x",
        2,
        TEST_FAULT="low_bit,call=all_gather,bytes=65536,nth=1,rank=1",
    )
    assert result.code == 7 and "matched no measurement" in result.out, result.text
    failed = {name for name, kind in not_passed(tmp_path / "x").items() if kind == "fail"}
    assert failed == {"all_gather data", "alltoall 900T busbw >= 1e-09 GB/s", 'hosts <a>&"b'}


@pytest.mark.parametrize("kind, limit, code", [("sleep", "-T 3", 4), ("error", "", 3)])
def test_a_run_that_breaks_off_is_an_error_in_junit(tmp_path, kind, limit, code):
    fault = f"{kind},call=all_reduce,bytes=65536,rank=1"
    result = on_shim(f"{ACCEPT} {limit} --junit {tmp_path}/x", 2, TEST_FAULT=fault)
    assert result.code == code and "Verdict" not in result.out, result.text
    assert not_passed(tmp_path / "x") == {"run": "error"}


def test_a_mistake_in_the_criteria_comes_before_any_measuring(tmp_path):
    path = tmp_path / "<c>&"
    path.write_text("hosts 4\nall_reduce 1G busbw >= fast\n")
    result = run(f"{ACCEPT} --criteria {path} --junit {tmp_path}/x")
    assert result.code == 6 and "plateau" not in result.out
    assert f"{path}: line 2: 'fast' is not" in result.err
    assert str(path) in cases(tmp_path / "x")["run"].text


@pytest.mark.parametrize("flag", ["--junit", "--write-criteria"])
def test_no_file_is_overwritten(tmp_path, flag):
    (tmp_path / "old").write_text("kept")
    result = run(f"{ACCEPT} {flag} {tmp_path}/old")
    assert result.code == 6 and "plateau" not in result.out
    assert (tmp_path / "old").read_text() == "kept"


@needs_nccl
def test_on_nccl_the_sizes_end_with_the_memory(tmp_path):
    result = on_standins(
        f"collbench accept -t 2 --size 64K --watch 0 --results {tmp_path}/r", STANDIN_MEMORY_MIB=64
    )
    assert result.code == 8 and "backend=nccl" in result.out, result.text
    results = records(tmp_path / "r", "result")
    assert {r["collective"] for r in results} == set(MAIN)
    assert max(r["size"] for r in results) <= 32 << 20
