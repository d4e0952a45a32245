"""The product over NCCL's own host code, in Debian stable's version and in sid's."""

import re

import launch
import pytest
import rigs
from lab import needs_lab
from test_nccl import COLLECTIVES, FP8, OPS, REDUCTIONS, TYPES, UNDEFINED_IN_PLACE

pytestmark = rigs.needs_nccl

EVERYTHING = "collbench sweep all --backend nccl"
ONE_SIZE = "-b 4K -e 4K -n 2"
# Channels this slow set a pair's speed, and the load on this machine does not.
STEADY = {"STANDIN_CHANNEL_MBPS": 1}
PAIRS = "--size 128K --repeats 3 --tolerance 50 --watch 0"


def verified(path, status="pass"):
    """The results of a run that ended so, having verified every cell that can be."""
    assert launch.records(path, "end")[0]["status"] == status
    results = launch.records(path, "result")
    assert results
    for result in results:
        if result["placement"] == "out" or result["collective"] not in UNDEFINED_IN_PLACE:
            assert result["verified_ops"] > 0 and result["wrong"] == 0, result
    return results


def library_version(run):
    return int(re.search(r"nccl-library=(\d+)", run.out)[1])


@rigs.each_real_nccl
@pytest.mark.parametrize("collective", sorted(COLLECTIVES))
def test_each_program_verifies_every_type_and_op(tmp_path, suite, collective):
    flags = f"-g 2 -d all -o all -b 1000 -e 1000 -n 1 --results {tmp_path}/r"
    run = rigs.on_real_nccl(f"{collective}_perf {flags}", suite=suite)
    assert run.code == 0, run.text
    results = verified(tmp_path / "r")
    types = TYPES if library_version(run) >= 22400 else TYPES - FP8
    assert {result["type"] for result in results} == types
    if collective in REDUCTIONS:
        assert {(r["type"], r["op"]) for r in results} == {(t, op) for t in types for op in OPS}


@rigs.each_real_nccl
@pytest.mark.parametrize(
    "np, flags, settings",
    [
        (None, "-g 8", {}),
        (None, "-g 1 -y 1", {}),
        (None, "-t 2 -g 2 -p 1", {}),
        (None, "-g 2 -m 3", {}),
        (None, "-g 2 -G 2", {}),
        (None, "-g 2 -R 1 -x 1", {}),
        (None, "-t 2 -R 2 -x 2", {}),
        (None, "-t 2 -z 1", {}),
        (None, "-g 2", {"NCCL_COMM_BLOCKING": 0}),
        pytest.param(2, "-R 1 -G 1", {}, marks=rigs.needs_mpi),
        pytest.param(2, "-R 2", {}, marks=rigs.needs_mpi),
        pytest.param(4, "", {"NCCL_TESTS_SPLIT": "MOD 2"}, marks=rigs.needs_mpi),
    ],
    ids=str,
)
def test_every_collective_under_each_option(tmp_path, suite, np, flags, settings):
    command = f"{EVERYTHING} {ONE_SIZE} {flags} --results {tmp_path}/r"
    run = rigs.on_real_nccl(command, np, suite, **settings)
    assert run.code == 0, run.text
    assert {result["collective"] for result in verified(tmp_path / "r")} == COLLECTIVES


@rigs.each_real_nccl
def test_wrong_data_is_caught(suite):
    run = rigs.on_real_nccl(
        f"all_reduce_perf -g 2 {ONE_SIZE}", suite=suite, TEST_FAULT="low_bit,rank=1"
    )
    assert run.code == 7, run.text
    assert "FAILED" in run.out


@rigs.each_real_nccl
def test_the_log_and_the_version_are_the_real_librarys(tmp_path, suite):
    logging = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_FILE": tmp_path / "log"}
    run = rigs.on_real_nccl(f"all_reduce_perf -g 2 {ONE_SIZE}", suite=suite, **logging)
    assert run.code == 0, run.text
    log = (tmp_path / "log").read_text()
    major, minor, patch = map(int, re.search(r"NCCL version (\d+)\.(\d+)\.(\d+)", log).groups())
    assert library_version(run) == major * 10000 + minor * 100 + patch
    assert "via P2P" in log and re.search(r"Bootstrap ?: Using lo:", log)


def test_the_real_library_reads_its_config_file(tmp_path):
    """Stable's 2.22 has no NCCL_CONF_FILE."""
    (tmp_path / "nccl.conf").write_text("NCCL_MAX_NCHANNELS=3\n")
    settings = {"NCCL_DEBUG": "INFO", "NCCL_CONF_FILE": tmp_path / "nccl.conf"}
    run = rigs.on_real_nccl(f"all_reduce_perf -g 2 {ONE_SIZE}", suite="sid", **settings)
    assert run.code == 0 and " 3 coll channels" in run.out, run.text


@rigs.each_real_nccl
def test_what_only_the_real_library_refuses_ends_the_run(suite):
    run = rigs.on_real_nccl(f"all_reduce_perf -g 2 {ONE_SIZE}", suite=suite, NCCL_NET="absent")
    assert run.code == 3, run.text
    assert re.search("network absent not found|Failed to initialize any NET plugin", run.text)


def test_a_secret_that_the_library_quotes_in_an_error_is_withheld(tmp_path):
    command = f"all_reduce_perf -g 2 {ONE_SIZE} --results {tmp_path}/r"
    run = rigs.on_real_nccl(command, suite="stable", NCCL_NET="https://u:hunter2@h/")
    stored = (tmp_path / "r").read_text()
    assert run.code == 3 and "not found" in stored, run.text
    assert "hunter2" not in stored + run.text


def test_a_users_own_archive_runs():
    rigs.real_nccl()
    archive = launch.ROOT / ".cache/nccl/stable.a"
    words = launch.program(f"all_reduce_perf -g 2 {ONE_SIZE}", {"NCCL_DEBUG": "VERSION"})
    run = launch.finish(launch.start([rigs.WITH_NCCL, "--archive", archive, *words]))
    assert run.code == 0 and "NCCL version" in run.out, run.text


@pytest.mark.parametrize(
    "arguments, code, message",
    [
        ([], 6, "no command"),
        (["--suite", "../sid", "true"], 6, "--suite takes"),
        (["--archive", "absent.a", "true"], 6, "no file"),
        (["--archive", __file__, "true"], 5, "cannot link"),
    ],
)
def test_the_script_names_what_it_cannot_use(arguments, code, message):
    run = launch.finish(launch.start([rigs.WITH_NCCL, *arguments]))
    assert run.code == code and message in run.err, run.text


@rigs.needs_mpi
@needs_lab
@rigs.each_real_nccl
class TestAcrossHosts:
    @pytest.fixture
    def job(self, tmp_path, suite):
        def run(command, code, lab="--hosts 3", **settings):
            script = f"mpirun collbench {command} --backend nccl --results {tmp_path}/r"
            done = rigs.on_real_nccl_in_lab(lab, script, suite, **settings)
            assert done.code == code, done.text
            assert launch.records(tmp_path / "r", "run")[0]["hosts"] >= 3
            return tmp_path / "r"

        return run

    def test_a_sweep_connects_through_nvlink_and_the_labs_links(self, job, tmp_path):
        logging = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_FILE": tmp_path / "%h.%p.log"}
        results = job(f"sweep all_reduce,alltoall {ONE_SIZE}", 0, "--hosts 3 --slots 2", **logging)
        assert verified(results)
        for number in 1, 2, 3:
            log = "".join(path.read_text() for path in tmp_path.glob(f"node0{number}.*.log"))
            assert f"Using eth0:10.77.0.{number}<" in log
            assert "via NET/Socket" in log and "via P2P" in log

    def test_diagnose(self, job):
        pairs = launch.records(job(f"diagnose {PAIRS}", 0, **STEADY), "pair")
        assert len({frozenset((pair["host"], pair["peer_host"])) for pair in pairs}) == 3
        assert not any(pair["wrong"] for pair in pairs)

    def test_accept(self, job):
        # Inconclusive, since a stand-in has no speed that it could be held to.
        results = job(f"accept {PAIRS}", 8, STANDIN_MEMORY_MIB=32, **STEADY)
        checks = launch.records(results, "check")
        assert [c["name"] for c in checks if c["outcome"] == "inconclusive"] == ["speed"]
        assert len({result["collective"] for result in verified(results, "inconclusive")}) == 4
        assert launch.records(results, "pair")

    def test_soak(self, job):
        results = job(f"soak --duration 2s -b 1K -e 64K -f 64 {rigs.ANY_LOSS}", 0)
        (summary,) = launch.records(results, "soak")
        assert summary["verified_ops"] == summary["ops"] > 0

    def test_replay(self, job):
        workload = launch.ROOT / "examples/dense.txt"
        flags = "--rescale --size-scale 0.01 --no-compute -n 1"
        results = verified(job(f"replay {workload} {flags}", 0, "--hosts 4"))
        assert {result["collective"] for result in results} >= {"all_gather", "reduce_scatter"}
