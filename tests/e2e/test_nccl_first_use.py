"""What NCCL does in a large communicator and at a first use."""

import re

import launch
import pytest
import rigs
from lab import in_lab, needs_lab

pytestmark = rigs.needs_nccl


def start_on_standins(command, **settings):
    words = launch.program(command, rigs.standin_env(**settings))
    return launch.start(launch.mpirun((2, words)))


def test_a_first_use_may_take_longer_than_an_operation():
    """Each waits 33 s, past the limit for an operation, so they run side by side."""
    late = "delay,us=33000000,"
    started = [
        # The first rows are empty, and connect nothing.
        start_on_standins("alltoall_perf -b 8 -e 64 -f 2 -n 1", STANDIN_CONNECT_MS=33000),
        # A later size, and a second root.
        start_on_standins("all_reduce_perf -b 1K -e 4K -f 4", TEST_FAULT=late + "bytes=4096,nth=1"),
        start_on_standins(
            "broadcast_perf -b 1K -e 1K -n 1 -r all --placement out",
            TEST_FAULT=late + "call=broadcast,nth=5",
        ),
    ]
    hung = start_on_standins("all_reduce_perf -b 1K -e 1K -n 5", TEST_FAULT="sleep,rank=1,nth=4")
    for result in map(launch.finish, started):
        assert result.code == 0, result.text
    result = launch.finish(hung, timeout=30)
    assert result.code == 4 and "timed loop" in result.out, result.text


@pytest.mark.parametrize("flags", ["", "--verify all", "-G 2", "-z 3"])
def test_a_batch_connects_before_the_clock_starts(tmp_path, flags):
    command = f"all_reduce_perf -b 4K -e 4K -m 8 -n 1 --results {tmp_path}/r {flags}"
    result = rigs.on_standins(command, 2, STANDIN_CONNECT_MS=800, TEST_TRACE=tmp_path / "t")
    assert result.code == 0, result.text
    assert "connect 0 of 2 all_reduce root 0 Tree LL128" in rigs.traced_notes(tmp_path / "t")
    for cell in launch.records(tmp_path / "r", "result"):
        assert cell["time_us"] * cell["timed_ops"] < 600e3


@pytest.mark.parametrize("largest, evictions", [("1K", 0), ("4K", 1)])
def test_slots_that_we_filled_leave_the_cache_before_the_clock_starts(tmp_path, largest, evictions):
    command = f"all_reduce_perf -b 1K -e {largest} -f 4"
    result = rigs.on_standins(command, STANDIN_L2_BYTES=12345, TEST_TRACE=tmp_path / "t")
    assert result.code == 0, result.text
    assert rigs.traced_notes(tmp_path / "t").count("evict") == evictions


def diagnose_in_lab(tmp_path, hosts, **settings):
    env = rigs.standin_env(TEST_TRACE=tmp_path / "t", **settings)
    words = " ".join(f"{name}={value}" for name, value in env.items())
    command = (
        f"collbench diagnose --backend nccl --size 64K --repeats 1 --watch 0 --results {tmp_path}/r"
    )
    result = in_lab(f"--hosts {hosts} --slots 2", f"mpirun env {words} {command}")
    assert "# Verdict" in result.out and "wrong_data" not in result.out, result.text
    return [note.split() for note in rigs.traced_notes(tmp_path / "t")]


@needs_lab
@pytest.mark.parametrize("version, channels", [(22203, 2), (22809, 2)])
def test_a_pair_keeps_its_channels_in_a_larger_job(tmp_path, version, channels):
    notes = diagnose_in_lab(tmp_path, 5, STANDIN_CHANNELS=2, STANDIN_NCCL_VERSION=version)
    assert {note[3] for note in notes if note[0] == "connect" and note[4] == "send"} == {"4"}
    assert min(int(note[5]) for note in notes if note[0] == "channels") == channels
    # Which pairs meet depends on the stand-in's noise.
    assert {p["rank"] for p in launch.records(tmp_path / "r", "pair")} == set(range(5 * 2))


@needs_lab
@pytest.mark.parametrize("second_gpu", [0, 1])
def test_two_containers_on_one_gpu_share_it(second_gpu):
    env = " ".join(f"{name}={value}" for name, value in rigs.standin_env(STANDIN_HOST=0).items())
    each = f"-np 1 env {env} NCCL_TESTS_DEVICE=%d all_reduce_perf -b 1K -e 1K"
    result = in_lab("--hosts 2", f"mpirun {each % 0} : {each % second_gpu}")
    assert result.code == 0, result.text
    assert ("# shared_gpu: ranks 0-1" in result.out) == (second_gpu == 0)


@needs_lab
@rigs.each_real_nccl
def test_on_the_real_library_a_pair_keeps_its_channels_and_each_rank_its_nic(tmp_path, suite):
    def logs_of(hosts):
        folder = tmp_path / str(hosts)
        folder.mkdir()
        result = rigs.on_real_nccl_in_lab(
            f"--hosts {hosts} --slots 2 --management",
            "mpirun env NCCL_SOCKET_IFNAME=eth0,mgmt "
            "collbench diagnose --size 4K --repeats 1 --watch 0",
            suite,
            NCCL_DEBUG="INFO",
            NCCL_DEBUG_FILE=folder / "%h.%p",
        )
        assert "# Verdict" in result.out, result.text
        version = int(re.search(r"nccl-library=(\d+)", result.out)[1])
        return version, [path.read_text() for path in folder.iterdir()]

    for hosts in (2, 3):
        version, logs = logs_of(hosts)
        pattern = r"nRanks (\d+) nNodes (\d+).*?(\d+) p2p channels per peer"
        found = {match for log in logs for match in re.findall(pattern, log, re.DOTALL)}
        between_hosts = {match for match in found if match[1] != "1"}
        assert between_hosts == {("4", "2", "2" if version < 22800 else "8")}
        pattern = r"\[(\d)\] NCCL INFO Channel \d+/1 .*\[send\] via NET/Socket/(\d)"
        assert set(re.findall(pattern, "".join(logs))) == {("0", "0"), ("1", "1")}
