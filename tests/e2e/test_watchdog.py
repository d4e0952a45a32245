"""Hangs, signals and deaths: one report, the right rank, and no process left."""

import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from launch import finish, mpirun, program, records, start
from rigs import on_shim, shim_env

LIMIT = 2
ENDLESS = "all_reduce_perf --backend mpi -b 64K -e 64K -N 0"
# As users have it: a second between SIGTERM and SIGKILL.
GRACE = {"OMPI_MCA_odls_base_sigkill_timeout": "1"}


def wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"never saw {what}"
        time.sleep(0.02)


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


class Job:
    """An endless run that has written its first result."""

    def __init__(self, folder, flags="", np=4, env=None):
        self.path = folder / "r.jsonl"
        words = program(f"{ENDLESS} {flags} --results {self.path}")
        self.launcher = start(mpirun((np, words)) if np else words, env)
        wait_until(lambda: self.path.exists() and '"result"' in self.path.read_text(), "a result")
        first = json.loads(self.path.read_text().split("\n")[0])
        self.pids = [device["pid"] for device in first["devices"]]

    def finish(self):
        result = finish(self.launcher, 60)
        wait_until(lambda: not any(map(is_running, self.pids)), "all ranks end")
        return result

    def findings(self, kind):
        return [f for f in records(self.path, "finding") if f["kind"] == kind]

    @property
    def status(self):
        return records(self.path)[-1].get("status")


@pytest.mark.parametrize("rank", [0, 2])
def test_a_frozen_rank_is_named(tmp_path, rank):
    job = Job(tmp_path, f"-T {LIMIT}")
    os.kill(job.pids[rank], signal.SIGSTOP)
    stopped = time.monotonic()
    result = job.finish()
    assert time.monotonic() - stopped < LIMIT + 5
    assert result.code == 4 and result.out.count("Test timeout") == 1
    assert f"The others wait for rank {rank} (host " in result.out and "frozen" in result.out
    assert "all_reduce, 65536 bytes" in result.out and "Out of bounds" not in result.out
    assert job.status != "pass"


@pytest.mark.parametrize(
    "name, fault, rank",
    [("all_reduce", "sleep", 2), ("all_reduce", "spin", 0), ("gather", "spin", 3)],
)
def test_a_rank_stuck_in_a_call_is_named(tmp_path, name, fault, rank):
    command = f"{name}_perf --backend mpi -b 64 -e 64 -w 0 -T {LIMIT} --results {tmp_path}/r"
    result = on_shim(command, 4, TEST_FAULT=f"{fault},rank={rank},nth=8")
    assert result.code == 4 and result.out.count("Test timeout") == 1
    assert f"timed loop of {name}, 64 bytes, out of place, iteration 7" in result.out
    (finding,) = [f for f in records(tmp_path / "r", "finding") if f["kind"] == "hang"]
    assert (finding["rank"], finding["host"]) == (rank, socket.gethostname().split(".")[0])
    assert records(tmp_path / "r")[-1]["status"] == "fail"


def test_a_rank_without_its_sockets_is_reported_and_not_called_frozen(tmp_path):
    command = f"all_reduce_perf --backend mpi -b 64 -e 64 -T {LIMIT} --results {tmp_path}/r"
    stuck = {"TEST_FAULT": "sleep,rank=2,nth=8"}
    plain = program(command, shim_env(**stuck))
    deaf = program(command, shim_env(**stuck, TEST_NO_DATAGRAMS=1))
    result = finish(start(mpirun((1, plain), (1, deaf), (2, plain))))
    assert result.code == 4 and "could not open the watchdog's sockets" in result.out, result.text
    (finding,) = [f for f in records(tmp_path / "r", "finding") if f["kind"] == "hang"]
    assert finding["rank"] != 1 and "frozen" not in finding["message"], finding


def test_a_hang_without_a_culprit_says_so(tmp_path):
    command = f"{ENDLESS} -T {LIMIT} --results {tmp_path}/r"
    result = on_shim(command, 3, TEST_FAULT="sleep,nth=5")
    assert result.code == 4 and "does not single out a rank" in result.out
    assert [f["rank"] for f in records(tmp_path / "r", "finding") if f["kind"] == "hang"] == [None]


def test_a_group_hangs_while_another_keeps_going():
    command = f"all_reduce_perf --backend mpi -b 64 -e 64 -n 2000000000 -T {LIMIT}"
    result = on_shim(command, 4, TEST_FAULT="sleep,rank=3,nth=9", NCCL_TESTS_SPLIT="DIV 2")
    assert result.code == 4 and "The others wait for rank 3 " in result.out


def test_a_hang_at_start_up_names_the_phase():
    words = program(f"{ENDLESS} -T {LIMIT}")
    result = finish(start(mpirun((2, words), (1, ["sleep", "60"]))), 30)
    assert result.code == 4 and "start-up (MPI_Init)" in result.out
    assert result.out.count("Test timeout") == 1


def test_a_hang_in_teardown_is_no_pass(tmp_path):
    command = f"all_reduce_perf --backend mpi -b 64 -e 64 -T {LIMIT} --results {tmp_path}/r"
    result = on_shim(command, 3, TEST_FAULT="sleep,call=finalize,rank=1")
    assert result.code == 4 and "teardown (MPI_Finalize)" in result.out
    assert "rank 1 (host" in result.out and records(tmp_path / "r")[-1]["status"] == "fail"


def test_an_error_in_one_rank_ends_the_job(tmp_path):
    result = on_shim(f"{ENDLESS} --results {tmp_path}/r", 3, TEST_FAULT="error,rank=2,nth=5")
    assert result.code == 3 and "rank 2 (host" in result.out and "MPI_Allreduce" in result.out
    assert "Test failure" in result.out and records(tmp_path / "r")[-1]["status"] == "fail"


def test_slow_progress_is_no_hang():
    command = f"scatter_perf --backend mpi -b 64 -e 64 -n 16 -w 0 --placement out -T {LIMIT}"
    result = on_shim(command, 3, TEST_FAULT="delay,rank=1,us=250000")
    assert result.code == 0, result.text


@pytest.mark.parametrize("limit", ["", "-T 0"])
def test_a_pause_is_no_hang(limit):
    command = f"all_reduce_perf --backend mpi -b 64 -e 64 {limit}"
    assert on_shim(command, 2, TEST_FAULT="delay,rank=1,nth=5,us=1500000").code == 0


def test_a_reader_that_pauses_is_no_hang():
    process = start(program(f"all_reduce_perf --backend mpi -b 8 -e 8 -N 2000 -T {LIMIT}"))
    time.sleep(LIMIT + 1.5)
    assert process.poll() is None
    assert finish(process).code == 0


def test_a_suspended_job_is_no_hang(tmp_path):
    job = Job(tmp_path, "-T 3", np=2)
    for number, seconds in [(signal.SIGSTOP, 3.5), (signal.SIGCONT, 0.5)]:
        for pid in job.pids:
            os.kill(pid, number)
        time.sleep(seconds)
    os.kill(job.pids[0], signal.SIGTERM)
    assert job.finish().code == 128 + signal.SIGTERM


def test_strangers_are_ignored(tmp_path):
    job = Job(tmp_path, np=2)
    table = subprocess.run(["ss", "-Hlunp"], capture_output=True, text=True, check=True).stdout
    ours = [line.split()[3] for line in table.splitlines() if f"pid={job.pids[0]}," in line]
    assert len(ours) == 1 and "127.0.0.1" in ours[0]
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as stranger:
        for length in range(0, 1400, 4):
            for kind in (5, 6):
                packet = (bytes(16) + bytes([kind]) + bytes(1400))[:length]
                stranger.sendto(packet, ("127.0.0.1", int(ours[0].rsplit(":", 1)[1])))
            time.sleep(0.001)
    os.kill(job.pids[1], signal.SIGINT)
    assert job.finish().code == 128 + signal.SIGINT


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("target", ["mpirun", 0, 3])
def test_a_signal_leaves_the_rows_and_an_interrupted_end(tmp_path, target, number):
    job = Job(tmp_path, f"-J {tmp_path}/o.json", env=GRACE if target == "mpirun" else None)
    os.kill(job.launcher.pid if target == "mpirun" else job.pids[target], number)
    result = job.finish()
    assert result.code == (1 if target == "mpirun" else 128 + number)
    assert job.status == "interrupted" and not job.findings("lost_rank")
    assert all(len(row) == 13 for row in result.rows) and "Out of bounds" not in result.out
    assert "out_of_bounds" not in json.loads((tmp_path / "o.json").read_text())


def test_a_signal_ends_a_long_timed_loop():
    process = start(program("all_reduce_perf --backend mpi -b 8 -e 8 -n 2000000000 -m 1000"))
    assert process.stdout.readline().startswith("# collbench")
    process.terminate()
    assert finish(process, 20).code == 128 + signal.SIGTERM


def test_a_killed_rank_is_named(tmp_path):
    job = Job(tmp_path, env=GRACE)
    os.kill(job.pids[2], signal.SIGKILL)
    assert job.finish().code == 128 + signal.SIGKILL
    assert [f["rank"] for f in job.findings("lost_rank")] == [2]
    assert job.status == "fail"


def test_a_killed_writer_leaves_a_readable_incomplete_file(tmp_path):
    job = Job(tmp_path)
    os.kill(job.pids[0], signal.SIGKILL)
    assert job.finish().code == 128 + signal.SIGKILL
    assert records(job.path)[-1]["record"] == "result"


def test_a_results_file_that_blocks_is_the_cause(tmp_path):
    os.mkfifo(tmp_path / "r")
    reader = os.open(tmp_path / "r", os.O_RDONLY | os.O_NONBLOCK)
    words = program(f"{ENDLESS} -n 1 -T {LIMIT} --results {tmp_path}/r")
    result = finish(start(mpirun((2, words))), 60)
    os.close(reader)
    assert result.code == 4 and "blocked writing its results" in result.out
