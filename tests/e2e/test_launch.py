"""Launches that would pass without having run, or hang on a difference."""

import os
import subprocess
import sys

import pytest
from launch import BUILD, finish, mpirun, program, records, run, start
from rigs import needs_nccl, on_shim, standin_env

PERF = "all_reduce_perf --backend mpi -b 1K -e 1K"


def srun(tasks):
    """What Slurm sets in a step with no MPI plugin. Open MPI 4 then dies in MPI_Init."""
    step = {"SLURM_JOBID": 7, "SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_STEPID": 0}
    return step | {"SLURM_NODELIST": "localhost", "SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": tasks}


def torchrun(size):
    return {"TORCHELASTIC_RUN_ID": "none", "RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": size}


def run_parts(*parts):
    return finish(start(mpirun(*parts)))


@pytest.mark.parametrize(
    "env, evidence",
    [
        ({"SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 4, "SLURM_NTASKS": 4}, "--mpi=pmix"),
        ({"PMI_RANK": 0, "PMI_SIZE": 2}, "PMI_SIZE=2"),
        ({"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 2}, "OMPI_COMM_WORLD_SIZE=2"),
        ({"PMIX_RANK": 3}, "PMIX_RANK=3"),
        ({"SLURM_STEP_NUM_TASKS": 1, "PALS_RANKID": 3}, "PALS_RANKID=3"),
        (torchrun(8), "torchrun started several processes (WORLD_SIZE=8)"),
        (torchrun(8) | srun(1), "WORLD_SIZE=8"),
        (torchrun(16) | srun(2), "WORLD_SIZE=16"),
        (torchrun(8) | {"OMPI_COMM_WORLD_SIZE": 1}, "WORLD_SIZE=8"),
        (torchrun(1) | {"PMI_RANK": 0, "PMI_SIZE": 2}, "PMI_SIZE=2"),
    ],
)
def test_an_accidental_singleton_is_refused(env, evidence):
    result = run(PERF, env=env)
    assert result.code == 6 and evidence in result.err and result.out == ""
    assert run(f"{PERF} --allow-singleton", env=env).code == 0


@pytest.mark.parametrize(
    "np, env",
    [
        (None, {"SLURM_PROCID": 0, "SLURM_NTASKS": 16}),
        (None, {"RANK": 0, "WORLD_SIZE": 16}),
        (None, srun(1)),
        (None, srun(1) | {"PMI_RANK": 0, "PMI_SIZE": 1, "PMI_FD": 99}),
        (None, srun(1) | {"PMIX_RANK": 0, "PMIX_NAMESPACE": "slurm.pmix.7.0"}),
        (None, torchrun(1)),
        (1, {"SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 4}),
    ],
)
def test_a_deliberate_single_process_runs_and_says_so(np, env):
    result = run(PERF, np, env)
    assert result.code == 0 and "nothing was communicated" in result.out


@needs_nccl
@pytest.mark.parametrize("launcher", [srun(1), torchrun(1), {"OMPI_COMM_WORLD_SIZE": 1}])
@pytest.mark.parametrize("command", ["all_reduce_perf", "collbench sweep all_reduce"])
def test_a_single_task_does_not_start_mpi(command, launcher):
    broken_mpi = {"OMPI_MCA_pml": "absent"}
    result = run(f"{command} -g 2 -b 1K -e 1K", env=standin_env(**launcher, **broken_mpi))
    assert result.code == 0 and [row[8] for row in result.rows] == ["0"], result.text


@pytest.mark.parametrize("outer", [srun(1), torchrun(1), torchrun(2)])
def test_an_mpirun_inside_another_launcher_makes_a_job(outer):
    result = run(PERF, 2, outer)
    assert result.code == 0 and result.out.count("#  Rank") == 2, result.text


@pytest.mark.parametrize("odd", [0, 2])
def test_a_variable_that_must_match(tmp_path, odd):
    command = f"{PERF} --results {tmp_path}/r"
    parts = [(1, program(command, {"NCCL_IB_DISABLE": 1} if i == odd else {})) for i in range(4)]
    result = run_parts(*parts)
    assert result.code == 6 and not result.rows
    assert f"NCCL_IB_DISABLE is '1' for rank {odd} (host " in result.out
    assert "not set for the other 3 ranks" in result.out
    assert [f["rank"] for f in records(tmp_path / "r", "finding") if f["kind"] == "mismatch"] == [
        odd
    ]
    assert records(tmp_path / "r")[-1]["status"] == "fail"


def test_other_differences_are_findings_and_per_rank_variables_are_not(tmp_path):
    command = f"{PERF} --results {tmp_path}/r"
    odd = {"UCX_RNDV_THRESH": 1, "NCCL_HOSTID": "a", "CUDA_VISIBLE_DEVICES": 1, "FI_TOKEN": "s3cr"}
    result = run_parts((3, program(command, {"UCX_RNDV_THRESH": 2})), (2, program(command, odd)))
    assert result.code == 0 and result.rows
    found = [f for f in records(tmp_path / "r", "finding") if f["kind"] == "mismatch"]
    assert {(f["evidence"]["name"], f["evidence"]["ranks"]) for f in found} == {
        ("UCX_RNDV_THRESH", "3-4"),
        ("FI_TOKEN", "3-4"),
    }
    assert "s3cr" not in result.text + (tmp_path / "r").read_text()


@pytest.mark.parametrize(
    "other, cause",
    [
        (f"{PERF} -e 2M", "-e (--maxbytes)"),
        (f"{PERF} -d int32", "-d (--datatype)"),
        (f"{PERF} -n 21", "-n (--iters)"),
        (f"{PERF} -q", "rank 1 (host"),
        (PERF.replace("all_reduce", "gather"), "the command"),
    ],
)
def test_arguments_that_differ_are_refused(other, cause):
    result = run_parts((1, program(PERF)), (1, program(other)))
    assert result.code == 6 and cause in result.text and not result.rows


def test_arguments_are_compared_as_parsed():
    assert run_parts((1, program(PERF)), (1, program(f"{PERF} -e 1024 -n 0x14"))).code == 0


@needs_nccl
def test_library_versions_that_differ_are_refused():
    command = "all_reduce_perf -b 1K -e 1K"
    old = standin_env(STANDIN_NCCL_VERSION=22707)
    result = run_parts((2, program(command, standin_env())), (1, program(command, old)))
    assert result.code == 6 and "'2.27.7' for rank 2" in result.out


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
@pytest.mark.parametrize("shared", [True, False])
def test_ranks_pinned_to_one_core(shared):
    first, second = sorted(os.sched_getaffinity(0))[:2]
    cores = [first, first if shared else second]
    result = run_parts(*[(1, ["taskset", "-c", str(core), *program(PERF)]) for core in cores])
    assert result.code == 0
    assert ("# shared_core: ranks 0-1" in result.out) == shared


def test_a_dry_run_plans_720_ranks_without_wrapping():
    size = 720 * 8388608 * 4
    result = run(f"alltoall_perf -b {size} -e {size} --dry-run --ranks 720")
    assert result.rows == [[str(size), "8388608", "float", "none", "-1"]]
    assert "(45 GiB): 22.5 GiB to send, 22.5 GiB to receive" in result.out


def available_gib():
    with open("/proc/meminfo") as lines:
        return next(int(line.split()[1]) for line in lines if "MemAvailable" in line) / 2**20


@pytest.mark.skipif(available_gib() < 21.5, reason="needs 22 GiB of free memory")
@pytest.mark.parametrize(
    "name, size, flags",
    [("all_reduce", 2**31 + 1024, ""), ("alltoall", 2**32 + 1024, "--placement out")],
)
def test_counts_past_an_int_verify(tmp_path, name, size, flags):
    flags += f" -b {size} -e {size} -d int8 -n 1 -w 0 --results {tmp_path}/r"
    result = run(f"{name}_perf --backend mpi {flags}", np=2, timeout=400)
    assert result.code == 0, result.text
    results = records(tmp_path / "r", "result")
    assert {(r["size"], r["wrong"]) for r in results} == {(size, 0)}


def test_one_rank_short_of_memory_caps_the_sizes_for_all(tmp_path):
    command = f"sendrecv_perf --backend mpi -b 1M -e 64G -f 64 -n 1 -w 0 --results {tmp_path}/r"
    limited = ["prlimit", f"--as={2**30}", *program(command)]
    result = run_parts((1, program(command)), (1, limited))
    assert result.code == 0 and "# Reducing maxBytes to" in result.out
    assert [int(row[0]) for row in result.rows] == [2**20, 2**26]
    (finding,) = [f for f in records(tmp_path / "r", "finding") if f["kind"] == "sizes_dropped"]
    assert finding["rank"] == 1 and "1 of 3 sizes dropped" in finding["message"]


@pytest.mark.parametrize("fault, flagged", [("bytes=131072", True), ("bytes=131072,to=6", False)])
def test_a_time_that_falls_is_flagged_only_if_it_repeats(fault, flagged):
    command = "all_reduce_perf --backend mpi -b 128K -e 256K -f 2 -n 3 --placement out"
    result = on_shim(command, 2, TEST_FAULT=f"delay,us=40000,{fault}")
    assert result.code == 0
    assert ("# time_falls: all_reduce" in result.out) == flagged


@pytest.mark.parametrize("path", ["/dev/full", "/nonexistent/r"])
def test_results_that_cannot_be_written_stop_the_run_before_it_starts(path):
    result = run(f"{PERF} --results {path}", np=2)
    assert result.code == 1 and f"cannot write {path}" in result.err and not result.rows


def test_a_disk_that_fills_up_ends_the_run_with_whole_records(tmp_path):
    script = (
        f"mount -t tmpfs -o size=16k small {tmp_path}/d && "
        f"{BUILD}/{PERF} -N 0 --results {tmp_path}/d/r; code=$?; cp {tmp_path}/d/r {tmp_path}; "
        "exit $code"
    )
    (tmp_path / "d").mkdir()
    result = finish(start(["unshare", "-Urm", "sh", "-c", script]))
    assert result.code == 1 and "No space left" in result.err
    assert records(tmp_path / "r")[-1]["record"] == "result"


def test_a_full_standard_output_is_an_error():
    result = finish(start(["sh", "-c", f"{BUILD}/{PERF} > /dev/full"]))
    assert result.code == 1 and "standard output" in result.err


def test_fifty_clean_runs_raise_no_alarm(tmp_path):
    hog = None
    try:
        for i in range(50):
            if i == 40:
                hog = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            name = ["all_reduce", "alltoall", "scatter", "all_gather", "sendrecv"][i % 5]
            path = tmp_path / str(i)
            flags = f"-b 32K -e 512K -f 2 -n 3 --results {path}"
            result = run(f"{name}_perf --backend mpi {flags}", np=2 + i % 3)
            assert result.code == 0 and result.err == "", result.text
            assert [f for f in records(path, "finding") if f["kind"] != "shared_core"] == []
    finally:
        if hog:
            hog.kill()
            hog.wait()
