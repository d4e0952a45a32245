"""The verbs back end on real libibverbs, over the two soft-RoCE ports of a virtual machine."""

import re
from collections import Counter
from pathlib import Path

import launch
import pytest
from rigs import has_feature, needs_mpi
from vm import machine  # noqa: F401 (the fixture `vm`)

pytestmark = [
    needs_mpi,
    pytest.mark.skipif(not has_feature("verbs"), reason="the build has no libibverbs"),
]

SWEEP = "collbench sweep --backend verbs"
OVERWRITING = {"alltoall", "alltoallv", "sendrecv"}
SUPPORTED = OVERWRITING | {"all_gather", "broadcast", "gather", "scatter", "hypercube"}
COUNTERS = "/sys/class/infiniband/{}/ports/1/hw_counters/{}"


def counters(vm):
    """By (device, name)."""
    lines = vm.run(f"grep . {COUNTERS.format('*', '*')}").out
    found = re.findall(r"(rxe\d).*/(\w+):(\d+)", lines)
    return Counter({(device, name): int(value) for device, name, value in found})


def verified_sweep(vm, ranks, flags):
    """Returns the results, and how the ports' counters grew."""
    before = counters(vm)
    path = vm.folder / f"{vm.jobs}.jsonl"
    run = vm.run(f"mpirun -np {ranks} {SWEEP} {flags} --results {path.name}")
    assert run.code == 0, run.text
    assert "# Port rxe" in run.out or "--service-levels" in flags
    assert launch.records(path, "end")[0]["status"] == "pass"
    results = launch.records(path, "result")
    for result in results:
        defined = result["placement"] == "out" or result["collective"] not in OVERWRITING
        assert bool(result["verified_ops"]) == defined, result
        assert not result["wrong"], result
    grown = counters(vm) - before
    assert not [name for _, name in grown if "rnr" in name], "a receive queue ran dry"
    return results, grown


@pytest.mark.parametrize(
    ("ranks", "flags"),
    [
        (2, "--verify all --service-level 1 --traffic-class 96"),
        (3, "--queue-pairs 3 -r 2 -d int8"),
        (4, "--rdma-port rxe1,rxe0:1 --gid-index 1 -m 2"),
    ],
)
def test_every_supported_collective_is_verified(vm, ranks, flags):
    results, grown = verified_sweep(vm, ranks, f"all -b 100 -e 100000 -f 1000 -n 2 -w 1 {flags}")
    assert {result["collective"] for result in results} == SUPPORTED
    assert len(results) == len(SUPPORTED) * 4
    assert grown["rxe0", "rdma_recvs"] and grown["rxe1", "rdma_recvs"]


def test_senders_far_ahead_overrun_nothing(vm):
    # So many queue pairs shrink the window to 64 writes.
    flags = "gather,hypercube -b 96 -e 96 -n 400 --placement out --queue-pairs 64"
    results, grown = verified_sweep(vm, 3, f"{flags} --rdma-port rxe0")
    assert [result["collective"] for result in results] == ["gather", "hypercube"]
    assert {device for device, _ in grown} == {"rxe0"}


@pytest.mark.parametrize(
    ("flags", "pieces"), [("-b 9M -e 9M", 2), ("-b 1M -e 1M --queue-pairs 4", 4)]
)
def test_messages_are_split_and_striped(vm, flags, pieces):
    """Soft-RoCE takes at most 8 MiB in a message."""
    (result,), grown = verified_sweep(vm, 2, f"broadcast {flags} -n 1 -w 0 --placement out")
    assert grown["rxe1", "rdma_recvs"] == pieces * result["ops"]


def test_a_dead_peer_is_a_failed_completion_that_names_both_ends(vm):
    # Rank 0 only receives. The shell outlives rank 1, so that mpirun does not end the job first.
    rank = f"{SWEEP} gather -b 64 -e 64 -n 100000000 -T 60"
    arrived = f"$(<{COUNTERS.format('rxe0', 'rdma_recvs')})"
    victim = f"""enough=$(({arrived} + 500)); {rank} &
        while (({arrived} < enough)); do sleep 0.2; done; kill -9 $!; exec sleep 60"""
    run = vm.run(f"mpirun -np 1 {rank} : -np 1 bash -c '{victim}'")
    assert run.code == 3, run.text
    assert "rank 0 (host guest, port rxe0:1) and rank 1 (host guest, port rxe1:1)" in run.text
    assert "transport retry counter exceeded" in run.text


def test_ends_of_different_address_families_are_refused(vm):
    run = vm.run(f"mpirun -np 1 {SWEEP} sendrecv : -np 1 {SWEEP} sendrecv --gid-index 0")
    assert run.code == 5, run.text
    assert "rank 0 (host guest) has RoCE v2 over IPv4 on rxe0:1" in run.err
    assert run.err.count("rank 1 (host guest) has RoCE v2 over link-local IPv6 on rxe1:1") == 1


def test_a_low_memlock_limit_gives_needed_and_allowed(vm):
    limited = "ulimit -l 1024; setpriv --bounding-set -ipc_lock"
    run = vm.run(f"{limited} {SWEEP} sendrecv -b 4M -e 4M")
    assert run.code == 5, run.text
    assert "needs 9 MiB of locked memory, but the memlock limit allows 1 MiB" in run.err


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("sendrecv --rdma-port rxe0:2", 6, 'no port "rxe0:2"; there is rxe0:1, rxe1:1'),
        ("sendrecv --gid-index 9", 6, "rxe0:1 has no RoCE v2 GID at index 9"),
        ("all_reduce", 5, "has no reductions"),
    ],
)
def test_refusals(vm, flags, code, message):
    run = vm.run(f"{SWEEP} {flags}")
    assert run.code == code, run.text
    assert message in run.err


def test_doctor_shows_the_ports(vm):
    run = vm.run("collbench doctor")
    assert run.code == 0, run.text
    assert "2 x virtual RoCE ACTIVE, MTU 4096, GID 1" in run.out


@pytest.mark.skipif(any(Path("/sys/class/infiniband").glob("*")), reason="this host has RDMA")
def test_no_device_is_unsupported():
    run = launch.run(f"{SWEEP} sendrecv", np=2)
    assert run.code == 5, run.text
    assert run.err.count("no RDMA device") == 1


def test_each_service_level_connects_anew(vm):
    results, _ = verified_sweep(vm, 2, "sendrecv -b 4K -e 4K -n 2 --service-levels 0,3")
    assert [result["service_level"] for result in results] == [0, 3]


def test_diagnose_runs_within_a_host(vm):
    run = vm.run("mpirun -np 2 collbench diagnose --backend verbs --size 4K --repeats 1 --watch 0")
    assert run.code == 8 and "inside" in run.out, run.text
