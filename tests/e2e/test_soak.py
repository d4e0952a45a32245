"""soak. Faults are gross, and tests of data allow any loss, so a busy machine changes nothing."""

import os
import shutil
import signal
import subprocess

import pytest
from lab import in_lab, needs_lab
from launch import BUILD, ROOT, finish, mpirun, program, records, run, start
from rigs import ANY_LOSS, needs_mpi, needs_nccl, on_shim, on_standins, shim_env, traced_calls
from test_doctor import plant_ports, with_ports
from test_report import report

pytestmark = needs_mpi
CALM = f"--backend mpi {ANY_LOSS}"
SHORT = f"collbench soak {CALM} --duration 0.7 --window 0.25"

# `await TEXT` returns once the soak that `soak FLAGS` started has printed TEXT.
SHELL = """
soak() {{ mpirun collbench soak --backend mpi --results {0}/r "$@" >{0}/out & job=$!; }}
await() {{
    for _ in $(seq 1200); do grep -Pzq "(?ms)$1" {0}/out && return; sleep 0.05; done
    cat {0}/out; echo "never saw '$1'"; exit 99
}}
end() {{ pkill -USR1 -o -x collbench; wait $job; cat {0}/out; }}
"""


def findings(path, *kinds):
    return [f for f in records(path, "finding") if f["kind"] in kinds]


def checks(path):
    return {check["name"]: check["outcome"] for check in records(path, "check")}


def soak_in_lab(tmp_path, options, script):
    result = in_lab(options, SHELL.format(tmp_path) + script)
    assert result.code != 99, result.text
    return result


def test_every_operation_is_verified_and_on_the_timeline(tmp_path):
    path, trace = tmp_path / "r", tmp_path / "trace"
    flags = f"-b 1K -e 256K -f 256 --log-every 0.2 --results {path}"
    result = on_shim(f"{SHORT} all_reduce,gather {flags}", 3, TEST_TRACE=trace)
    assert result.code == 0 and "# Verdict: PASS" in result.out, result.text
    assert "verified, 0 wrong" in result.out and "\033" not in result.text
    results, windows = records(path, "result"), records(path, "window")
    assert len(results) == 4 and all(r["verified_ops"] == r["ops"] for r in results)
    calls = [c for c in traced_calls(trace) if c.rank == 0 and c.name != "finalize"]
    assert sum(r["ops"] for r in results) == len(calls)
    assert sum(r["timed_ops"] for r in results) == sum(w["ops"] for w in windows)
    assert all(r["p50_us"] <= r["p99_us"] <= r["p999_us"] <= r["max_us"] for r in results)
    for window in windows:
        assert 0 < window["p50_us"] <= window["p99_us"] <= window["max_us"]
        assert window["busbw"] > 0 and window["waited_for"] in range(3)
        assert window["time"].endswith("Z")
    assert records(path)[-1]["status"] == "pass"


def test_one_flipped_bit_in_a_million_operations_is_traced(tmp_path):
    fault = "low_bit,rank=1,block=0,nth=1000000"
    command = f"collbench soak all_gather {CALM} -b 64 --window 0.1 --log-every 0.1"
    command += f" --duration 4m --results {tmp_path}/r"
    process = start(mpirun((2, program(command, shim_env(TEST_FAULT=fault)))))
    next(line for line in process.stdout if ", 1 wrong" in line)
    process.send_signal(signal.SIGUSR1)
    assert "# Verdict: FAIL" in finish(process).out
    (found,) = findings(tmp_path / "r", "wrong_data")
    assert (found["rank"], found["peer_rank"], found["evidence"]["iteration"]) == (1, 0, 1000000)
    assert records(tmp_path / "r", "result")[0]["wrong"] == 1


def test_the_repeat_command_sends_the_same_bits(tmp_path):
    fault = "low_bit,rank=1,nth=1"
    result = on_shim(f"{SHORT} alltoall -b 4K --results {tmp_path}/r", 2, TEST_FAULT=fault)
    assert result.code == 7, result.text
    first = findings(tmp_path / "r", "wrong_data")[0]["evidence"]
    command = first["repeat"].split(f"{BUILD}/")[1]
    assert on_shim(f"{command} --results {tmp_path}/again", 2, TEST_FAULT=fault).code == 7
    assert findings(tmp_path / "again", "wrong_data")[0]["evidence"]["actual"] == first["actual"]


def test_endless_wrong_data_ends_the_soak():
    result = on_shim(f"collbench soak broadcast {CALM} -b 1K --window 0.01", 2, TEST_FAULT="drop")
    assert result.code == 7 and "wrong data keeps coming" in result.out, result.text


def test_a_delay_on_every_300th_operation_has_that_period(tmp_path):
    fault = "delay,rank=1,every=300,us=20000"
    command = f"collbench soak {CALM} -b 1K --duration 2m --results {tmp_path}/r"
    process = start(mpirun((2, program(command, shim_env(TEST_FAULT=fault)))))
    assert any("every 300 operations" in line for line in process.stdout)
    process.send_signal(signal.SIGUSR1)
    finish(process)
    (found,) = [f for f in findings(tmp_path / "r", "periodic") if f["evidence"]["period"] == 300]
    assert found["rank"] == 1 and found["evidence"]["seconds"] > 0.015


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGUSR1", "SIGUSR2"])
def test_a_signal_ends_it_with_the_summary(tmp_path, name):
    flags = f"-b 1K --window 0.05 --log-every 0.1 --results {tmp_path}/r --prometheus {tmp_path}/p"
    process = start(mpirun((2, program(f"collbench soak {CALM} --duration 1m {flags}"))))
    next(line for line in process.stdout if "0 wrong" in line)
    number = getattr(signal, name)
    os.kill(records(tmp_path / "r", "run")[0]["devices"][1]["pid"], number)
    result = finish(process)
    assert result.code == 128 + number and "# Verdict: INCOMPLETE" in result.out, result.text
    assert "p99.9" in result.out and len(records(tmp_path / "r", "result")) == 4
    assert records(tmp_path / "r")[-1]["status"] == "interrupted"
    assert "collbench_soak_running 0\n" in (tmp_path / "p").read_text()


def test_a_hang_fails_it_and_keeps_the_summary(tmp_path):
    command = f"collbench soak reduce {CALM} -b 1K -T 3 --results {tmp_path}/r"
    command += f" --prometheus {tmp_path}/p"
    result = on_shim(command, 2, TEST_FAULT="sleep,rank=1,nth=50")
    assert result.code == 4 and "p99.9" in result.out, result.text
    assert findings(tmp_path / "r", "hang")[0]["rank"] == 1
    assert records(tmp_path / "r")[-1]["status"] == "fail"
    assert "# Verdict: FAIL" in result.out and "soak_failed 1\n" in (tmp_path / "p").read_text()


def test_too_few_windows_to_see_a_loss_are_no_pass():
    result = run("collbench soak --backend mpi -b 1K --duration 0.2 --lasting 0.1 --window 1m", 2)
    assert result.code == 8 and "too few windows" in result.out, result.text


def test_one_rank_is_no_pass(tmp_path):
    result = run(f"{SHORT} -b 1K --prometheus {tmp_path}/p")
    assert result.code == 8 and "start the soak with mpirun or srun" in result.out, result.text
    assert "soak_passed 0\n" in (tmp_path / "p").read_text()


def test_delays_to_a_minority_cost_goodput_in_every_output(tmp_path):
    path = tmp_path / "r"
    flags = f"-b 64K --duration 5 --window 0.1 --lasting 1 --log-every 1 --prometheus {tmp_path}/p"
    command = f"collbench soak alltoall --backend mpi {flags} --results {path}"
    result = on_shim(command, 2, TEST_FAULT="delay,rank=1,every=5,us=150000")
    assert result.code == 7 and checks(path)["goodput"] == "fail", result.text
    goodput = records(path, "soak")[0]["goodput"]
    assert goodput < 0.5 and f"# Goodput: {100 * goodput:.1f}% of" in result.out
    assert ", goodput " in result.out and "spent waiting for rank 1 " in result.out
    metrics = dict(line.split()[:2] for line in (tmp_path / "p").read_text().splitlines())
    assert float(metrics["collbench_soak_goodput_ratio"]) == pytest.approx(goodput)
    (tmp_path / "c").write_text("loss <= 40%\n")
    again = report(path, "--criteria", tmp_path / "c")
    assert f"Goodput: {100 * goodput:.1f}% of" in again.out and "60% is needed" in again.out
    report(path, "--output", tmp_path / "page.html")
    assert "Goodput (%)" in (tmp_path / "page.html").read_text()


def test_a_stored_soak_without_goodput_does_not_meet_a_loss_limit(tmp_path):
    (tmp_path / "c").write_text("loss <= 90%\n")
    result = report(ROOT / "tests/stored/schema-1/soak.jsonl", "--criteria", tmp_path / "c")
    assert "did not measure its goodput" in result.out and "Goodput" not in result.out, result.text


def test_criteria_add_their_sizes_and_set_the_limits(tmp_path):
    (tmp_path / "c").write_text("ranks 2\nscatter 1M busbw >= 1e6\nStall<=200ms\nloss <= 100%\n")
    command = f"{SHORT} reduce -b 1K --criteria {tmp_path}/c --results {tmp_path}/r"
    result = on_shim(command, 2, TEST_FAULT="delay,call=reduce,rank=1,nth=6,us=400000")
    failed = [name for name, outcome in checks(tmp_path / "r").items() if outcome == "fail"]
    assert result.code == 7 and len(failed) == 2 and failed[0] == "stalls", result.text
    assert "scatter" in failed[1] and checks(tmp_path / "r")["ranks 2"] == "pass"


@pytest.mark.skipif(not shutil.which("promtool") and "CI" not in os.environ, reason="no promtool")
def test_promtool_accepts_the_textfile_and_no_other_file_is_replaced(tmp_path):
    path = tmp_path / "soak.prom"
    for _ in range(2):
        assert run(f"{SHORT} -b 1K --prometheus {path}", 2).code == 0
    text = path.read_text()
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    assert 'bus_bytes_per_second{collective="alltoall"' in text and "soak_failed 0\n" in text
    assert "soak_passed 1\n" in text
    assert os.listdir(tmp_path) == ["soak.prom"]
    path.write_text("notes\n")
    assert run(f"{SHORT} -b 1K --prometheus {path}").code == 6 and path.read_text() == "notes\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--duration 3x", "not a time"),
        ("--duration 10:30", "not a time"),
        ("--shuffle 1m", "needs --group-hosts"),
        ("--group-hosts 2", "more than the job's 1 host"),
        ("--verify after", "not one of all"),
        ("alltoall -b 1", "rounds down to 0"),
        ("all -b 8 -e 1G -d all", "at most 512"),
        ("nonsense", "not a collective"),
    ],
)
def test_mistakes_are_named(flags, message):
    result = run(f"collbench soak --backend mpi {flags}")
    assert result.code == 6 and message in result.err, result.text


def test_a_dry_run_lists_the_mix():
    result = run("collbench soak alltoall -b 1M -e 2M --duration 3d --dry-run --ranks 64")
    assert result.code == 0 and "72h00m" in result.out and "alltoall 2 MiB" in result.out


def test_a_dry_run_sizes_the_loads_for_each_back_end(tmp_path):
    (tmp_path / "c").write_text("scatter 3M busbw >= 1\n")
    command = f"collbench soak all_reduce --dry-run --ranks 8 --criteria {tmp_path}/c"
    _, on_gpus, on_hosts = run(command).out.split("# A soak of")
    assert "on NCCL, in GPU memory" in on_gpus and "all_reduce 1 GiB at most" in on_gpus
    assert "on MPI, in host memory" in on_hosts and "all_reduce 32 MiB at most" in on_hosts
    assert "scatter 3 MiB" in on_hosts
    assert run(f"{command} --backend mpi").out.split("# A soak of")[1:] == [on_hosts]


@needs_nccl
def test_nccl_with_threads_and_in_place(tmp_path):
    flags = f"-t 2 -g 2 -b 4K --placement both --duration 0.5 {ANY_LOSS} --results {tmp_path}/r"
    result = on_standins(f"collbench soak all_reduce,alltoall --backend nccl {flags}")
    assert result.code == 0, result.text
    ran = [(r["collective"], r["placement"]) for r in records(tmp_path / "r", "result")]
    assert ran == [("all_reduce", "out"), ("all_reduce", "in"), ("alltoall", "out")]


@needs_lab
def test_a_frozen_rank_and_a_throttled_host_are_named(tmp_path):
    (tmp_path / "c").write_text("loss <= 20%\n")
    script = f"""
        soak alltoall -b 128K --window 0.5 --lasting 1 --log-every 0.5 --criteria {tmp_path}/c
        await level
        rank=$(ip netns pids node02 | sort -n | tail -1)
        kill -STOP $rank; sleep 0.6; kill -CONT $rank; await '^# stall'
        lab slow node03 20mbit; await 'step_down.*slow_host.*goes on'
        lab slow node03 40mbit; await 'slow_host.*^# recovered'; end"""
    result = soak_in_lab(tmp_path, "--hosts 4 --rate 80mbit", script)
    path = tmp_path / "r"
    assert [f["host"] for f in findings(path, "stall") if f["rank"] == 1] == ["node02"], result.text
    recovered = findings(path, "recovered")[-1]
    assert findings(path, "step_down")[-1]["evidence"]["level"] < 0.5 and findings(
        path, "lasting_loss"
    )
    assert {f["host"] for f in findings(path, "slow_host")} == {"node03"}
    assert recovered["evidence"]["partial"] and recovered["host"] == "node03"
    assert checks(path)["bandwidth"] == "fail"


@needs_lab
def test_groups_are_drawn_anew_and_a_flap_fails_the_soak(tmp_path):
    script = f"""
        soak sendrecv -b 64K --window 0.1 {ANY_LOSS} --group-hosts 2 --shuffle 0.5 --log-every 1
        await level; ip -n node04 link set mgmt0 down; ip -n node04 link set mgmt0 up
        ip -n node02 link set eth0 down; sleep 0.2; ip -n node02 link set eth0 up
        await '^# counter'; end"""
    result = soak_in_lab(tmp_path, "--hosts 5 --management", script)
    assert "in 2 groups" in result.out and "# Verdict: FAIL" in result.out, result.text
    found = findings(tmp_path / "r", "counter")
    assert {(f["host"], f["device"], f["severity"]) for f in found} == {("node02", "eth0", "fault")}
    assert checks(tmp_path / "r")["link flaps"] == "fail"
    assert any(window["counters"] for window in records(tmp_path / "r", "window"))


@needs_lab
def test_a_counter_that_is_stuck_at_its_maximum_is_named(tmp_path):
    for host, errors in ("node01", 3), ("node02", 65535):
        plant_ports(tmp_path, host, "4: ACTIVE")
        (counters,) = (tmp_path / host).glob("infiniband/*/ports/1/counters")
        (counters / "symbol_error").write_text(f"{errors}\n")
    result = in_lab("--hosts 2", with_ports(tmp_path, f"{SHORT} reduce -b 1K"))
    assert result.code == 0, result.text
    assert [f["host"] for f in findings(tmp_path / "r", "counter_saturated")] == ["node02"]


def test_a_hardware_xid_fails_the_soak(tmp_path):
    env = {"LD_LIBRARY_PATH": BUILD / "tests" / "nvml", "NVML_XID": 79}
    result = run(f"{SHORT} -b 1K --results {tmp_path}/r", 2, env)
    assert result.code == 7 and checks(tmp_path / "r")["device faults"] == "fail", result.text
    assert records(tmp_path / "r", "window")[0]["counters"]["gpu_clock_mhz"]["least"] > 0
