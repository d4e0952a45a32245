"""Data faults injected beneath the product must be caught, and put down to the right rank."""

import re
import shlex
from dataclasses import dataclass

import launch
import pytest
import rigs

RANKS = 4
BYTES = 65536
VICTIM = 1
ROOT = 2
BLOCK = 2  # the one that faults strike, unless they have their own
WARMUP, TIMED = 2, 4
ONE_CELL = f"-b {BYTES} -e {BYTES} -w {WARMUP} -n {TIMED} -r {ROOT} --placement out"
A_TIMED_CALL = WARMUP + 3  # under --verify all

COLLECTIVES = ["all_reduce", "alltoall", "all_gather", "scatter"]

# Each fault, and the first block that it spoils in an output that has one from each rank.
DATA_FAULTS = {
    f"low_bit,nth={A_TIMED_CALL}": BLOCK,
    f"high_bit,nth={A_TIMED_CALL}": BLOCK,
    f"last_block,nth={A_TIMED_CALL}": RANKS - 1,
    f"nan,nth={A_TIMED_CALL}": BLOCK,
    f"drop,nth={A_TIMED_CALL}": 0,
    "drop,from=2": 0,
    f"swap_blocks,nth={A_TIMED_CALL}": BLOCK,
    f"swap_chunks,nth={A_TIMED_CALL}": BLOCK,
}


@dataclass
class Outcome:
    run: launch.Run
    findings: list
    status: str
    calls: list  # the victim's, of the measured size

    def assert_caught(self):
        assert self.run.code == 7, self.run.text
        assert "Test failure" in self.run.out
        assert self.status == "fail"
        assert self.findings
        assert {finding["kind"] for finding in self.findings} == {"wrong_data"}

    @property
    def receivers(self):
        return {finding["rank"] for finding in self.findings}

    @property
    def senders(self):
        return {finding.get("peer_rank") for finding in self.findings}


class Rig:
    """Four ranks: MPI processes over the shim, or one process's GPUs over the stand-ins."""

    def __init__(self, backend, folder):
        self.backend = backend
        self.folder = folder
        self.runs = 0

    def launch(self, words, **settings):
        if self.backend == "mpi":
            return rigs.on_shim(words, RANKS, **settings)
        return rigs.on_standins(words, **settings)

    def run(self, collective, flags, fault=None, rank=VICTIM):
        self.runs += 1
        results, trace = (self.folder / f"{self.runs}.{kind}" for kind in ("jsonl", "trace"))
        ranks = "--backend mpi" if self.backend == "mpi" else f"-g {RANKS}"
        run = self.launch(
            f"{collective}_perf {ranks} {ONE_CELL} {flags} --results {results}",
            TEST_FAULT=aimed(fault, collective, rank) if fault else "",
            TEST_TRACE=trace,
        )
        assert results.exists(), run.text
        calls = [c for c in rigs.traced_calls(trace) if c.rank == VICTIM and c.bytes == BYTES]
        status = launch.records(results)[-1].get("status")
        return Outcome(run, findings_in(results), status, calls)


def findings_in(path):
    """Less the warning that every run gives when the tests are pinned to a few cores."""
    return [f for f in launch.records(path, "finding") if f["kind"] != "shared_core"]


def aimed(fault, collective, rank=VICTIM):
    return f"{fault},call={collective},bytes={BYTES},rank={rank},block={BLOCK}"


def sender_of(collective, block):
    return {"all_reduce": None, "scatter": ROOT}.get(collective, block)


@pytest.fixture(
    params=[pytest.param("mpi", marks=rigs.needs_mpi), pytest.param("nccl", marks=rigs.needs_nccl)]
)
def rig(request, tmp_path):
    return Rig(request.param, tmp_path)


@pytest.mark.parametrize("collective", COLLECTIVES)
def test_a_clean_run_is_quiet_and_makes_only_its_warm_up_and_timed_calls(rig, collective):
    outcome = rig.run(collective, "--verify all")
    assert outcome.run.code == 0, outcome.run.text
    assert "Test failure" not in outcome.run.text
    assert (outcome.findings, outcome.status) == ([], "pass")
    assert [call.name for call in outcome.calls] == [collective] * (WARMUP + TIMED)


def test_a_cell_makes_one_untimed_call_even_without_warm_up(rig):
    assert len(rig.run("all_reduce", "--verify all -w 0").calls) == 1 + TIMED


@pytest.mark.parametrize("fault", DATA_FAULTS)
@pytest.mark.parametrize("collective", COLLECTIVES)
def test_a_data_fault_names_its_receiver_and_sender(rig, collective, fault):
    outcome = rig.run(collective, "--verify all", fault)
    outcome.assert_caught()
    assert outcome.receivers == {VICTIM}
    assert outcome.senders == {sender_of(collective, DATA_FAULTS[fault])}
    assert f"rank {VICTIM}" in outcome.run.text


@pytest.mark.parametrize("fault", ["lose", "double"])
def test_a_contribution_lost_or_counted_twice_is_caught(rig, fault):
    outcome = rig.run("all_reduce", "--verify all", f"{fault},nth={A_TIMED_CALL}")
    outcome.assert_caught()
    assert outcome.senders == {None}


@pytest.mark.parametrize("collective", ["alltoall", "scatter"])
def test_blocks_sent_to_each_others_receiver_name_the_sender(rig, collective):
    outcome = rig.run(collective, "--verify all", f"misroute,nth={A_TIMED_CALL}", rank=ROOT)
    outcome.assert_caught()
    assert outcome.receivers <= {0, 1}
    assert outcome.senders == {ROOT}


@pytest.mark.parametrize("mode", ["--verify all", ""])
@pytest.mark.parametrize("fault", ["overrun", "write_input"])
def test_a_write_outside_the_output_is_caught(rig, fault, mode):
    outcome = rig.run("all_gather", mode, f"{fault},nth={A_TIMED_CALL}")
    outcome.assert_caught()
    # Back to back, the next call passes a spoilt input on to the other ranks.
    spreads = fault == "write_input" and not mode
    assert outcome.receivers == (set(range(RANKS)) if spreads else {VICTIM})


@pytest.mark.parametrize(
    "collective, victim, sender",
    [
        ("reduce", ROOT, None),
        ("reduce_scatter", 1, None),
        ("broadcast", 1, ROOT),
        ("gather", ROOT, 3),
    ],
)
def test_the_other_collectives_are_checked_too(rig, collective, victim, sender):
    outcome = rig.run(collective, "--verify all", f"last_block,nth={A_TIMED_CALL}", rank=victim)
    outcome.assert_caught()
    assert (outcome.receivers, outcome.senders) == ({victim}, {sender})


@rigs.needs_mpi
@rigs.needs_nccl
def test_a_split_group_names_ranks_of_the_job(tmp_path):
    run = rigs.on_standins(
        f"alltoall_perf -g 2 {ONE_CELL} --results {tmp_path}/results.jsonl",
        4,
        STANDIN_GPUS=8,
        NCCL_TESTS_SPLIT="MOD 2",
        TEST_FAULT=aimed("low_bit", "alltoall"),
    )
    assert run.code == 7, run.text
    findings = findings_in(tmp_path / "results.jsonl")
    assert {(finding["rank"], finding["peer_rank"]) for finding in findings} == {(1, 4), (3, 6)}


@rigs.needs_nccl
@pytest.mark.parametrize("flags", ["-G 2", "-m 3", "-t 2 -g 2"])
def test_graphs_groups_and_threads_hide_no_fault(tmp_path, flags):
    rig = Rig("nccl", tmp_path)
    clean = rig.run("alltoall", f"--verify all {flags}")
    outcome = rig.run("alltoall", f"--verify all {flags}", f"drop,nth={len(clean.calls)}")
    outcome.assert_caught()
    assert outcome.receivers == {VICTIM}


def test_a_fault_in_place_is_caught(rig):
    outcome = rig.run("all_reduce", "--verify all --placement in", f"low_bit,nth={A_TIMED_CALL}")
    outcome.assert_caught()
    assert outcome.receivers == {VICTIM}
    assert {call.placement for call in outcome.calls} == {"in"}


def test_default_mode_checks_the_timed_loops_output_and_each_check_run(rig):
    checks = 2
    clean = rig.run("alltoall", f"-c {checks}")
    assert clean.run.code == 0, clean.run.text
    last_timed = len(clean.calls) - checks
    for nth in range(last_timed, len(clean.calls) + 1):
        outcome = rig.run("alltoall", f"-c {checks}", f"low_bit,nth={nth}")
        outcome.assert_caught()
        assert (outcome.receivers, outcome.senders) == ({VICTIM}, {BLOCK})


def test_default_mode_sees_a_timed_loop_that_did_nothing(rig):
    calls = len(rig.run("all_reduce", "").calls)
    first_timed = calls - TIMED
    outcome = rig.run("all_reduce", "", f"drop,from={first_timed},to={calls - 1}")
    outcome.assert_caught()
    assert outcome.receivers == {VICTIM}


@pytest.mark.parametrize("mode", ["--verify all", ""])
def test_the_printed_command_repeats_a_failure_bit_for_bit(rig, mode):
    first = rig.run("all_reduce", f"{mode} -b 16K -e 256K -f 4 -d int64 -o max", "low_bit")
    first.assert_caught()
    command = re.search(r"to repeat.*?: (.*)", first.run.text)[1]
    launcher = f"mpirun -np {RANKS} " if rig.backend == "mpi" else ""
    assert command.startswith(launcher)

    words = shlex.split(command.removeprefix(launcher))
    again = rig.launch(words, TEST_FAULT=aimed("low_bit", "all_reduce"))
    bits = re.compile(r"offset \d+ .* expected 0x\w+, actual 0x\w+")
    assert again.code == 7, again.text
    assert bits.search(again.text)[0] == bits.search(first.run.text)[0]
    assert rig.launch(words).code == 0


@pytest.mark.parametrize(
    ("placement", "fault", "buffer"), [("out", "write_input", "input"), ("in", "low_bit", "output")]
)
def test_a_check_that_also_fills_reports_its_fault_once(tmp_path, placement, fault, buffer):
    flags = f"-b 1M -e 1M -n 6 --verify all --placement {placement} --results {tmp_path}/r"
    command = f"alltoall_perf --backend mpi {flags}"
    assert rigs.on_shim(command, 2, TEST_FAULT=f"{fault},rank=1,nth=3").code == 7
    (found,) = [f for f in launch.records(tmp_path / "r", "finding") if f["kind"] == "wrong_data"]
    evidence = found["evidence"]
    assert (evidence["buffer"], evidence["iteration"], evidence["wrong"]) == (buffer, 2, 1)
    assert (int(evidence["expected"], 16) ^ int(evidence["actual"], 16)).bit_count() == 1
