"""Several hosts, in network namespaces."""

import os
import re
import signal
import subprocess

import pytest
from lab import in_lab, needs_lab
from launch import ROOT, finish, records, start
from rigs import needs_nccl, standin_env

pytestmark = needs_lab
LIMIT = 2


def with_fault(tmp_path, options, fault):
    """Runs until the fault ends the job; also prints when the last rank had gone."""
    result = in_lab(
        options,
        f"""
        mpirun all_reduce_perf --backend mpi -b 64K -e 64K -N 0 -T {LIMIT} --results {tmp_path}/r &
        until grep -qs '"result"' {tmp_path}/r; do sleep 0.05; done
        {fault}
        start=$EPOCHREALTIME
        while pgrep -r DRST -x all_reduce_perf >/dev/null; do sleep 0.05; done
        echo "gone $start $EPOCHREALTIME"
        wait $!
        """,
    )
    began, ended = map(float, re.search(r"gone (\S+) (\S+)", result.out).groups())
    assert ended - began < LIMIT + 5
    assert result.code == 4 and result.out.count("Test timeout") == 1, result.text
    (finding,) = [f for f in records(tmp_path / "r", "finding") if f["kind"] == "hang"]
    return result, finding


@pytest.mark.parametrize(
    "options, host",
    [("", "node03"), ("", "node01"), ("--management --slots 2", "node02")],
)
def test_a_host_that_is_cut_off_is_named(tmp_path, options, host):
    result, finding = with_fault(tmp_path, options, f"lab cut {host}")
    assert f"(host {host}), cut off" in result.out
    assert finding["host"] == host


@pytest.mark.parametrize(
    "options, part",
    [
        ("--leaves 2", "leaf2"),
        ("", "node01:node02"),
        ("--hosts 3", "node02; lab cut node03"),
        ("--hosts 6 --leaves 3 --management", "leaf2"),
    ],
)
def test_a_cut_that_singles_out_no_host_blames_none(tmp_path, options, part):
    result, finding = with_fault(tmp_path, options, f"lab cut {part}")
    assert "does not single out" in result.out and finding["host"] is None


def test_of_two_hosts_the_frozen_one_is_named(tmp_path):
    pid = '$(ip netns pids node02 | grep -xF "$(pgrep -x all_reduce_perf)")'
    _, finding = with_fault(tmp_path, "--hosts 2", f"kill -STOP {pid}")
    assert (finding["rank"], finding["host"]) == (1, "node02")


def test_slowing_and_restoring(tmp_path):
    sweep = "mpirun collbench sweep sendrecv --backend mpi -b 256K -e 256K -n 2 --placement out"
    script = "set -e\n"
    for name, part in [("host", "node02"), ("leaf", "leaf1"), ("pair", "node03:node04")]:
        script += f"lab slow {part} 16mbit; {sweep} --results {tmp_path}/{name}\n"
        script += f"lab restore {part}\n"
    result = in_lab("--leaves 2", f"{script} lab cut node04; lab restore node04; {sweep}")
    assert result.code == 0, result.text
    for name in ("host", "leaf", "pair"):
        assert records(tmp_path / name)[0]["host_names"] == [f"node0{i}" for i in (1, 2, 3, 4)]
        # A shaped link sets a floor under the time, however busy the machine is.
        assert records(tmp_path / name, "result")[0]["time_max_us"] > 80000


def test_differences_are_grouped_by_host():
    perf = "all_reduce_perf --backend mpi -b 8 -e 8"
    result = in_lab(
        "--hosts 5 --slots 2",
        f"mpirun sh -c 'case $(hostname) in node0[23]) export NCCL_ALGO=Ring;; esac; exec {perf}'",
    )
    assert result.code == 6
    assert "NCCL_ALGO is 'RING' for ranks 2-5 (hosts node[02-03])" in result.out


@needs_nccl
@pytest.mark.parametrize("ranks, code", [("3,2,3,2", 0), ("3,3,3,2", 5)])
def test_hosts_with_unequal_gpu_counts(ranks, code):
    hosts = ",".join(f"node0{i + 1}:{count}" for i, count in enumerate(ranks.split(",")))
    env = " ".join(f"{name}={value}" for name, value in standin_env().items())
    result = in_lab(
        "--slots 3",
        f"""mpirun --host {hosts} env {env} sh -c '
            case $(hostname) in node0[13]) gpus=0,1,2;; *) gpus=0,1;; esac
            CUDA_VISIBLE_DEVICES=$gpus exec collbench sweep all_reduce -b 1K -e 1K -n 2'""",
    )
    assert result.code == code, result.text
    assert ("backend=nccl" in result.out) == (code == 0)
    assert ("(host node02): Invalid number of GPUs: 3 requested" in result.err) == (code == 5)


@needs_nccl
def test_one_host_with_a_gpu_makes_the_others_an_error():
    env = " ".join(f"{name}={value}" for name, value in standin_env().items())
    sweep = "collbench sweep all_reduce -b 1K -e 1K"
    result = in_lab(
        "--hosts 3", f"mpirun -np 2 env {env} {sweep} : -np 1 env CUDA_VISIBLE_DEVICES= {sweep}"
    )
    assert result.code == 5 and "rank 2 (host node03)" in result.err and not result.rows


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_lab_leaves_nothing(number):
    before = subprocess.run(["ip", "-o", "link"], capture_output=True, check=True).stdout
    lab = start([ROOT / "scripts/lab", "sh", "-c", "lab on node01 sleep 600 & echo up; wait"])
    assert lab.stdout.readline() == "up\n"
    os.kill(lab.pid, number)
    # The pipes close only when every process of the lab has gone.
    assert finish(lab, 20).code == -number
    assert subprocess.run(["ip", "-o", "link"], capture_output=True, check=True).stdout == before
