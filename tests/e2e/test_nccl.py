"""The NCCL back end and CUDA memory, run over the strict stand-ins."""

import re
from collections import Counter

import launch
import pytest
import rigs

pytestmark = rigs.needs_nccl

REDUCTIONS = {"all_reduce", "reduce", "reduce_scatter"}
UNDEFINED_IN_PLACE = {"alltoall", "alltoallv", "sendrecv"}
COLLECTIVES = (
    REDUCTIONS | UNDEFINED_IN_PLACE | {"all_gather", "broadcast", "gather", "scatter", "hypercube"}
)
FP8 = {"f8e4m3", "f8e5m2"}
INTEGERS = {"int8", "uint8", "int32", "uint32", "int64", "uint64"}
TYPES = INTEGERS | FP8 | {"half", "float", "double", "bfloat16"}
OPS = {"sum", "prod", "max", "min", "avg", "mulsum"}

EVERYTHING = "collbench sweep all --backend nccl"
# Several slots at the small size, and one at the large.
TWO_SIZES = "-b 1K -e 16K -f 16 -n 3"
ONE_SIZE = "-b 4K -e 4K -n 3"


class Sweep:
    """A run that must pass, having verified every cell that can be."""

    def __init__(self, folder, command, np=None, **settings):
        results, self.trace = folder / "results.jsonl", folder / "trace"
        self.run = rigs.on_standins(
            f"{command} --results {results}", np, TEST_TRACE=self.trace, **settings
        )
        assert self.run.code == 0, self.run.text
        records = launch.records(results)
        self.header = records[0]
        assert records[-1]["status"] == "pass"
        self.results = launch.records(results, "result")
        assert self.results
        for result in self.results:
            if result["placement"] == "out" or result["collective"] not in UNDEFINED_IN_PLACE:
                assert result["verified_ops"] > 0 and result["wrong"] == 0, result
            else:
                assert result["verified_ops"] == 0, result

    def seen(self, field):
        return {result[field] for result in self.results}

    @property
    def calls(self):
        return {call.name for call in rigs.traced_calls(self.trace)}

    @property
    def notes(self):
        return Counter(rigs.traced_notes(self.trace))

    def noted(self, word):
        return sum(count for note, count in self.notes.items() if note.split()[0] == word)

    @property
    def buses(self):
        """Of each rank in turn, from the header."""
        return re.findall(r"^#  Rank .* \[(\S+)\] Stand-in GPU$", self.run.out, re.MULTILINE)


@pytest.fixture
def sweep(tmp_path):
    return lambda command, np=None, **settings: Sweep(tmp_path, command, np, **settings)


def launch_each(command, *settings):
    """One process for each set of variables."""
    parts = [(1, launch.program(command, rigs.standin_env(**each))) for each in settings]
    return rigs.without_misuse(launch.finish(launch.start(launch.mpirun(*parts))))


@pytest.mark.parametrize("gpus", [1, 3, 8])
def test_every_collective_type_and_op(sweep, gpus):
    done = sweep(f"{EVERYTHING} -g {gpus} -d all -o all -b 1000 -e 1000 -n 1", STANDIN_GPUS=8)
    assert done.seen("collective") == COLLECTIVES
    cases = {(r["collective"], r["type"], r["op"], r["placement"]) for r in done.results}
    assert cases >= {
        (collective, type_, op, placement)
        for collective in REDUCTIONS
        for type_ in TYPES
        for op in OPS
        for placement in ("out", "in")
        if not (gpus == 1 and type_.startswith("f8") and op in ("avg", "mulsum"))  # NCCL has none
    }
    assert {case[:2] for case in cases} == {(c, t) for c in done.seen("collective") for t in TYPES}


def test_sizes_from_nothing_to_many_tiles_and_every_root(sweep):
    done = sweep(f"{EVERYTHING} -g 4 -r all -b 1 -e 512K -f 80 -n 2")
    assert done.seen("root") >= {0, 1, 2, 3}
    assert done.seen("size") >= {0, 80**3}


@pytest.mark.parametrize(
    "np, flags",
    [
        (None, "-t 4"),
        (None, "-t 2 -g 2"),
        (None, "-t 2 -g 2 -p 1"),
        pytest.param(4, "", marks=rigs.needs_mpi),
        pytest.param(2, "-g 2", marks=rigs.needs_mpi),
        pytest.param(2, "-t 2 -p 1 -R 2", marks=rigs.needs_mpi),
    ],
)
def test_four_ranks_from_processes_threads_and_gpus(sweep, np, flags):
    done = sweep(f"{EVERYTHING} {TWO_SIZES} {flags}", np)
    assert done.header["ranks"] == 4
    assert len(set(done.buses)) == 4
    assert done.seen("collective") == COLLECTIVES


@pytest.mark.parametrize(
    "flags",
    [
        "-z 1",
        "-z 2",
        "-z 3",
        "-m 3 -z 1",
        "-m 3 -o mulsum",
        "-m 2 -G 2 -o mulsum",
        "-m 3 --verify all",
        "-G 2 --verify all",
        "-u 1 -d int8",
        "-u 1 -d half",
        "-u 1 -d double",
        "-u 3 -R 2",
        "-c 3",
    ],
)
def test_every_collective_passes_with(sweep, flags):
    assert sweep(f"{EVERYTHING} -g 4 {TWO_SIZES} {flags}").seen("collective") == COLLECTIVES


def test_aggregated_operations_share_a_group(sweep):
    done = sweep(f"all_reduce_perf -g 2 {ONE_SIZE} -m 5 --placement out")
    assert done.notes["batch 5"] >= 2 * 3


@pytest.mark.parametrize("flag", [0, 1])
def test_the_default_stream_is_used_only_when_asked_for(sweep, flag):
    assert sweep(f"{EVERYTHING} -g 2 {ONE_SIZE} -y {flag}").noted("default_stream") == 2 * flag


def test_a_graph_is_launched_as_often_as_asked(sweep):
    done = sweep(f"all_reduce_perf -g 2 {ONE_SIZE} -G 7 --placement out")
    timed, checks = 7, 1
    assert 2 * timed <= done.noted("graph_launch") <= 2 * (timed + checks)


@pytest.mark.parametrize(
    "version, flag, registered, windows",
    [(22809, 0, 0, 0), (22809, 1, 8, 0), (22809, 2, 0, 8), (22602, 2, 8, 0), (21805, 1, 0, 0)],
)
def test_buffers_are_registered_as_the_version_allows(sweep, version, flag, registered, windows):
    done = sweep(f"{EVERYTHING} -g 4 {TWO_SIZES} -R {flag}", STANDIN_NCCL_VERSION=version)
    assert (done.noted("register"), done.noted("window")) == (registered, windows)
    assert ("-R" in done.run.text) == (version < 22700)


@pytest.mark.parametrize(
    "version, flag, applied", [(22809, 2, True), (22707, 1, True), (22707, 2, False)]
)
def test_the_cta_policy_reaches_a_version_that_has_it(sweep, version, flag, applied):
    done = sweep(f"all_gather_perf -g 2 {ONE_SIZE} -x {flag}", STANDIN_NCCL_VERSION=version)
    assert done.notes[f"cta_policy {flag}"] == done.noted("cta_policy") == 2 * applied
    assert ("-x is ignored" in done.run.text) != applied


def test_per_iteration_times_come_from_events(sweep):
    (row,) = sweep("all_reduce_perf -g 2 -b 4K -e 4K -n 6 -I 1 -K 1").run.rows
    assert len(row) == 21
    for fastest, slowest, p99 in (map(float, row[9:12]), map(float, row[17:20])):
        assert 0 < fastest <= p99 <= slowest


def test_the_memory_footer_counts_the_buffers(sweep):
    out = sweep("sendrecv_perf -g 2 -b 3M -e 3M -n 1 -M 1").run.out
    allocated = re.search(r"^# GPU memory usage .* User-Allocated +(\S+) MB", out, re.MULTILINE)
    assert allocated, out
    assert 6 <= float(allocated[1]) <= 16


def test_cpu_time_leaves_out_the_wait(sweep):
    done = sweep("all_reduce_perf -g 2 -b 1M -e 1M -n 3 -d half -C 1")
    (row,) = done.run.rows
    whole_us = done.results[0]["size"] / done.results[0]["algbw"] / 1e3
    assert "cputime" in done.run.out
    assert float(row[5]) < whole_us / 2


@rigs.needs_mpi
def test_split_groups_each_have_their_communicator_and_results(sweep):
    done = sweep(f"{EVERYTHING} -g 2 {ONE_SIZE}", 4, STANDIN_GPUS=8, NCCL_TESTS_SPLIT="MOD 2")
    assert {call.rank for call in rigs.traced_calls(done.trace)} == {0, 1, 2, 3}
    assert Counter(result["group"] for result in done.results) == {0: 22, 1: 22}


@pytest.mark.parametrize("version", [21805, 21903, 22304, 22403, 22707, 22809])
def test_a_version_is_asked_only_for_what_it_has(sweep, version):
    done = sweep(f"{EVERYTHING} -g 4 -d all -b 1K -e 1K -n 1", STANDIN_NCCL_VERSION=version)
    assert f"nccl-library={version}" in done.run.out
    assert done.seen("collective") == COLLECTIVES
    assert done.seen("type") == (TYPES if version >= 22400 else TYPES - FP8)
    assert ({"alltoall", "gather", "scatter"} <= done.calls) == (version >= 22800)
    assert done.noted("destroy") == 4


def test_old_gpus_move_fp8_but_do_not_reduce_it(sweep):
    done = sweep(f"{EVERYTHING} -g 2 -d all -b 1K -e 1K -n 1", STANDIN_CAPABILITY=80)
    assert {r["collective"] for r in done.results if r["type"] in FP8} == COLLECTIVES - REDUCTIONS


@pytest.mark.parametrize(
    "settings, reason",
    [({"STANDIN_CAPABILITY": 80}, "sm_90"), ({"STANDIN_NCCL_VERSION": 22304}, "2.24")],
)
def test_fp8_asked_for_by_name_is_refused_where_it_is_missing(settings, reason):
    run = rigs.on_standins(f"all_reduce_perf -g 2 {ONE_SIZE} -d f8e4m3", **settings)
    assert run.code == 5, run.text
    assert reason in run.text


@pytest.mark.parametrize(
    "np, flags",
    [
        (None, "-g 4 -o mulsum"),
        (None, "-g 2 -m 2 -G 2 -R 2"),
        (None, "-t 2 -g 2 -p 1 -R 1 -I 1"),
        pytest.param(2, "", marks=rigs.needs_mpi),
    ],
)
def test_non_blocking_communicators(sweep, np, flags):
    done = sweep(f"{EVERYTHING} {TWO_SIZES} {flags}", np, NCCL_COMM_BLOCKING=0)
    assert done.seen("collective") == COLLECTIVES


LAYOUTS = [(None, "-g 2"), (None, "-t 2"), pytest.param(2, "", marks=rigs.needs_mpi)]


@pytest.mark.parametrize("np, flags", LAYOUTS)
@pytest.mark.parametrize("fault", ["async_error,nth=4", "error,nth=4", "error,call=init"])
def test_an_nccl_error_on_one_rank_ends_the_job(np, flags, fault):
    run = rigs.on_standins(f"all_reduce_perf {ONE_SIZE} {flags}", np, TEST_FAULT=f"{fault},rank=1")
    assert run.code == 3, run.text
    assert "injected" in run.text
    assert "Test NCCL failure" in run.out
    assert "OK" not in run.out


@pytest.mark.parametrize(
    "np, flags, fault",
    [
        (None, "-g 2", "stall,nth=4"),
        (None, "-t 2", "sleep,nth=4"),
        (None, "-g 2", "sleep,call=init"),
        pytest.param(2, "", "stall,nth=4", marks=rigs.needs_mpi),
    ],
)
def test_a_hang_ends_at_the_time_limit(np, flags, fault):
    command = f"all_reduce_perf {ONE_SIZE} -T 1 {flags}"
    run = rigs.on_standins(command, np, TEST_FAULT=f"{fault},rank=1")
    assert run.code == 4, run.text
    assert "Test timeout" in run.out
    assert "OK" not in run.out


@rigs.needs_mpi
def test_tasks_that_each_see_one_gpu_use_it():
    run = launch_each(f"alltoall_perf {ONE_SIZE}", *({"CUDA_VISIBLE_DEVICES": n} for n in range(3)))
    assert run.code == 0, run.text
    assert len(set(re.findall(r"device  0 \[(\S+)\]", run.out))) == 3


@rigs.needs_mpi
def test_ranks_share_a_gpu_only_as_different_hosts():
    shared = {"STANDIN_GPUS": 1, "NCCL_TESTS_DEVICE": 0}
    command = f"all_reduce_perf {ONE_SIZE}"
    run = launch_each(command, {**shared, "NCCL_HOSTID": "a"}, {**shared, "NCCL_HOSTID": "b"})
    assert run.code == 0, run.text
    run = launch_each(command, shared, shared)
    assert run.code == 6, run.text
    assert not run.rows


@pytest.mark.parametrize(
    "np, flags", [(None, "-t 2 -g 3"), pytest.param(3, "-g 2", marks=rigs.needs_mpi)]
)
def test_too_few_gpus_gives_the_arithmetic(np, flags):
    run = rigs.on_standins(f"all_reduce_perf {ONE_SIZE} {flags}", np, STANDIN_GPUS=4)
    assert run.code == 5, run.text
    assert "Invalid number of GPUs: 6 requested but only 4 were found." in run.err


def test_sizes_are_clamped_to_the_memory(sweep):
    done = sweep("sendrecv_perf -g 2 -b 1M -e 8G -f 2 -n 1", STANDIN_MEMORY_MIB=64)
    limit = re.search(r"# Reducing maxBytes to (\d+) due to memory limitation", done.run.out)
    assert limit, done.run.out
    assert max(done.seen("size")) <= int(limit[1]) < 32 << 20


@pytest.mark.parametrize("settings", [{"STANDIN_NO_DRIVER": 1}, {"STANDIN_GPUS": 0}])
def test_without_a_gpu_the_way_out_is_named(settings):
    run = rigs.on_standins(f"all_reduce_perf {ONE_SIZE}", **settings)
    assert run.code == 5, run.text
    assert "--backend mpi" in run.text
    assert not run.rows


def test_mpi_refuses_cuda_buffers_unless_it_says_that_it_takes_them():
    result = rigs.on_standins("all_reduce_perf --backend mpi --buffers cuda -b 1K -e 1K")
    assert result.code == 5 and "CUDA-aware" in result.err


def test_gpu_check_passes_its_riskiest_checks_on_the_real_library():
    pattern = "first|single: broadcast|hosts|host:|soak|1 rank: types"
    words = [launch.ROOT / "scripts/gpu-check", "--no-build", "--max-bytes", "64K", pattern]
    result = launch.finish(launch.start(rigs.real_nccl() + words, {"STANDIN_GPUS": "1"}))
    assert result.code == 0 and "10 passed, 0 failed" in result.out, result.text


def test_gpu_check_runs_its_kernel_tests():
    words = [launch.ROOT / "scripts/gpu-check", "--no-build", "--max-bytes", "64K", "kernel"]
    env = {name: str(value) for name, value in rigs.standin_env(STANDIN_GPUS=1).items()}
    result = launch.finish(launch.start(words, env))
    assert result.code == 0 and " 0 failed" in result.out, result.text
