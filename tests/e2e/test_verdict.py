"""The exit code, the verdict line, the end record, JUnit, Prometheus and report say the same."""

import os
import signal
import time

import pytest
from launch import MPI_ENV, finish, mpirun, program, records, run, start
from rigs import ANY_LOSS, needs_mpi, on_shim
from test_accept import ACCEPT, not_passed
from test_report import report, save, sweep

SOAK = "collbench soak alltoall --backend mpi -b 1K"
# The end record's status, report's exit code, and Prometheus' `passed` and `failed`.
MEANS = {
    "PASS": ("pass", 0, "1", "0"),
    "FAIL": ("fail", 7, "0", "1"),
    "INCONCLUSIVE": ("inconclusive", 8, "0", "0"),
    "INCOMPLETE": ("interrupted", 8, "0", "0"),
}


def assert_stored(path, verdict, code):
    status, report_code = MEANS[verdict][:2]
    end = records(path)[-1]
    assert (end["record"], end["status"], end["exit_code"]) == ("end", status, code)
    again = report(path)
    assert again.code == report_code and f"Verdict: {verdict}\n" in again.out, again.text


def assert_soak(folder, result, verdict, code):
    assert f"# Verdict: {verdict}\n" in result.out, result.text
    assert_stored(folder / "r", verdict, code)
    metrics = dict(line.split()[:2] for line in (folder / "p").read_text().splitlines())
    assert (metrics["collbench_soak_passed"], metrics["collbench_soak_failed"]) == MEANS[verdict][
        2:
    ]


@needs_mpi
@pytest.mark.parametrize(
    ("flags", "env", "verdict", "code"),
    [
        (ANY_LOSS, {}, "PASS", 0),
        (ANY_LOSS, {"TEST_FAULT": "low_bit,rank=1,nth=1"}, "FAIL", 7),
        ("--lasting 0.1 --window 1m", {}, "INCONCLUSIVE", 8),
    ],
)
def test_a_soak_that_ends_by_itself(tmp_path, flags, env, verdict, code):
    files = f"--results {tmp_path}/r --prometheus {tmp_path}/p"
    result = on_shim(f"{SOAK} --duration 0.3 {flags} {files}", 2, **env)
    assert result.code == code, result.text
    assert_soak(tmp_path, result, verdict, code)


def test_a_soak_that_hangs_in_teardown_has_not_passed(tmp_path):
    files = f"--results {tmp_path}/r --prometheus {tmp_path}/p"
    command = f"{SOAK} --duration 0.3 -T 2 {ANY_LOSS} {files}"
    result = on_shim(command, 2, TEST_FAULT="sleep,call=finalize,rank=1")
    assert result.code == 4 and "Verdict: PASS" not in result.out, result.text
    assert_soak(tmp_path, result, "FAIL", 4)


def signal_soak(folder, number):
    """Sends the signal to rank 1 of a soak that has closed a window."""
    flags = f"{ANY_LOSS} --window 0.05 --results {folder}/r --prometheus {folder}/p"
    process = start(mpirun((2, program(f"{SOAK} {flags} --duration 100"))))
    deadline = time.monotonic() + 60
    while not (folder / "r").exists() or '"window"' not in "".join(lines_after_first(folder / "r")):
        assert time.monotonic() < deadline and process.poll() is None
        time.sleep(0.05)
    os.kill(records(folder / "r", "run")[0]["devices"][1]["pid"], number)
    return process


def lines_after_first(path):
    return path.read_text().splitlines()[1:]


@needs_mpi
def test_an_interrupted_soak(tmp_path):
    result = finish(signal_soak(tmp_path, signal.SIGUSR1))
    assert result.code == 128 + signal.SIGUSR1, result.text
    assert_soak(tmp_path, result, "INCOMPLETE", result.code)


@needs_mpi
def test_a_soak_that_loses_a_rank_fails(tmp_path, monkeypatch):
    # The launcher's usual grace between SIGTERM and SIGKILL.
    monkeypatch.setitem(MPI_ENV, "OMPI_MCA_odls_base_sigkill_timeout", "3")
    result = finish(signal_soak(tmp_path, signal.SIGKILL))
    assert result.code == 128 + signal.SIGKILL, result.text
    assert_soak(tmp_path, result, "FAIL", 128 + signal.SIGTERM)
    assert ("lost_rank", "fault") in severities(tmp_path / "r")


def severities(path):
    return {(finding["kind"], finding["severity"]) for finding in records(path, "finding")}


@needs_mpi
@pytest.mark.parametrize(("ranks", "verdict", "code"), [(2, "INCONCLUSIVE", 8), (3, "FAIL", 7)])
def test_accept(tmp_path, ranks, verdict, code):
    (tmp_path / "c").write_text(f"ranks {ranks}\n")
    files = f"--criteria {tmp_path}/c --junit {tmp_path}/x --results {tmp_path}/r"
    result = run(f"{ACCEPT} -e 64K {files}", np=2)
    assert result.code == code and f"# Verdict: {verdict}\n" in result.out, result.text
    assert_stored(tmp_path / "r", verdict, code)
    assert min(not_passed(tmp_path / "x").values()) == verdict.lower()


@needs_mpi
@pytest.mark.parametrize(
    ("command", "severity", "verdict", "code"),
    [
        ("collbench sweep alltoall", "doubt", "INCONCLUSIVE", 8),
        ("alltoall_perf", "warning", "PASS", 0),
    ],
)
def test_only_the_perf_names_pass_without_moving_data(tmp_path, command, severity, verdict, code):
    result = run(f"{command} --backend mpi -b 4 -e 4 --results {tmp_path}/r", np=2)
    assert result.code == code and ("no_data", severity) in severities(tmp_path / "r"), result.text
    assert_stored(tmp_path / "r", verdict, code)


@pytest.mark.parametrize(
    ("fields", "status", "severity", "verdict"),
    [
        ({"kind": "slow_switch", "severity": "doubt"}, "interrupted", "doubt", "INCOMPLETE"),
        ({"kind": "counter", "severity": "fault"}, "interrupted", "fault", "FAIL"),
        ({"kind": "later_kind", "severity": "fault"}, "pass", "fault", "FAIL"),
        ({"kind": "later_kind", "severity": "doubt"}, "pass", "doubt", "INCONCLUSIVE"),
        ({"kind": "later_kind"}, "pass", "note", "PASS"),
        ({"kind": "slow_switch"}, "interrupted", "fault", "FAIL"),
        ({"kind": "slow_switch"}, "inconclusive", "doubt", "INCONCLUSIVE"),
        ({"kind": "no_data"}, "pass", "warning", "PASS"),
        ({"kind": "wrong_data"}, "pass", "fault", "FAIL"),
        ({"kind": "no_gid", "evidence": {"fault": True}}, None, "fault", "FAIL"),
        ({"kind": "memlock", "evidence": {"fault": False}}, None, "warning", "INCOMPLETE"),
    ],
)
def test_a_stored_finding_keeps_its_severity_or_gets_one(
    tmp_path, fields, status, severity, verdict
):
    path = save(tmp_path / "r", [*sweep(), {"record": "finding", **fields}], status)
    assert f"Verdict: {verdict}\n" in report(path).out
    (tmp_path / "copy").write_text(report(path, "--format", "jsonl").out)
    assert severities(tmp_path / "copy") == {(fields["kind"], severity)}
    assert f">{severity}</span>" in report(path, "--format", "html").out


def test_a_file_without_a_run_is_incomplete(tmp_path):
    (tmp_path / "empty.log").touch()
    result = report(tmp_path / "empty.log")
    assert result.code == 8 and "no_results: " in result.out and "INCOMPLETE" in result.out


NARROW = "# pcie_width: gpu[1-3]: the PCIe path of mlx5_0 is x8 instead of x16.\n"
CHECKED = "#\n# 3 hosts checked: 0 faults, 1 warning\n"


@pytest.mark.parametrize(
    "lines, verdict",
    [
        ("# Warnings\n" + NARROW + CHECKED, "INCOMPLETE"),
        ("# Faults\n" + NARROW, "FAIL"),
        ("# Warnings\n" + NARROW + CHECKED + "# slow_host: host gpu2 is slow\n", "FAIL"),
    ],
)
def test_a_warning_in_the_log_of_an_unfinished_accept_is_no_fault(tmp_path, lines, verdict):
    log = tmp_path / "accept.log"
    log.write_text("# collbench version 0.3.0 backend=mpi buffers=host\n#\n" + lines)
    assert f"Verdict: {verdict}\n" in report(log).out
