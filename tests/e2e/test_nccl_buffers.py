"""Where NCCL asks more of buffers than their role needs, and where NCCL itself is at fault."""

import json

import launch
import pytest
import rigs
from test_nccl import EVERYTHING, ONE_SIZE, TWO_SIZES, Sweep

pytestmark = rigs.needs_nccl

ROOTED = ["broadcast", "reduce", "gather", "scatter"]
COPY_ENGINES = "-R 2 -x 2"
REPLAY = f"replay {launch.ROOT}/examples/moe.txt --rescale -n 1 -w 0 --size-scale 0.001"
DETOUR = "in-place scatter from a root other than 0"
KNOWN_FAULT = "known fault of NCCL 2.19 to 2.29.3"
# The two blocks of NCCL's one-rank kernel take 4000 of these 8001 floats each.
UNEVEN = "-b 32004 -e 32004 -n 1"
WARNING = "lib wrapper not initialized"


@pytest.mark.parametrize("flags", ["-R 1", "-R 2", "-G 2", "-R 1 -r 2 -m 2 --verify all"])
@pytest.mark.parametrize("collective", ROOTED)
def test_registered_buffers_cover_a_rooted_collective_run_alone(tmp_path, collective, flags):
    done = Sweep(tmp_path, f"{collective}_perf -g 3 {TWO_SIZES} {flags}")
    assert done.seen("placement") == {"out", "in"}


@pytest.mark.parametrize(
    "np, command",
    [
        (None, f"soak broadcast -g 3 -b 4K --duration 0.3 {rigs.ANY_LOSS} -R 1"),
        (
            None,
            f"soak scatter -g 3 -b 4K --duration 0.3 {rigs.ANY_LOSS} --placement in {COPY_ENGINES}",
        ),
        pytest.param(4, f"{REPLAY} -R 1", marks=rigs.needs_mpi),
        pytest.param(4, f"{REPLAY} {COPY_ENGINES}", marks=rigs.needs_mpi),
    ],
)
def test_other_commands_pass_with_registered_buffers(tmp_path, np, command):
    run = rigs.on_standins(f"collbench {command} --backend nccl", np, TEST_TRACE=tmp_path / "trace")
    assert run.code == 0, run.text
    assert {"register", "window"} & {n.split()[0] for n in rigs.traced_notes(tmp_path / "trace")}


@pytest.mark.parametrize("flags", ["", "-u 1", "-m 2 --verify all", "-G 2"])
def test_collectives_verify_on_copy_engines(tmp_path, flags):
    done = Sweep(tmp_path, f"{EVERYTHING} -g 4 {TWO_SIZES} {COPY_ENGINES} {flags}")
    for collective in ("all_gather", "gather", "scatter", "alltoall"):
        assert done.notes[f"copy_engine {collective}"] > 0
    assert DETOUR not in done.run.text


def test_gather_verifies_on_copy_engines_for_every_root(tmp_path):
    done = Sweep(tmp_path, f"gather_perf -g 4 {TWO_SIZES} {COPY_ENGINES} -r all")
    assert done.seen("root") == {0, 1, 2, 3}
    assert done.calls == {"init", "gather", "finalize"}


@pytest.mark.parametrize(
    "flags, settings, detours",
    [
        (f"{COPY_ENGINES} -r 1", {}, True),
        (f"{COPY_ENGINES} -r all", {}, True),
        ("-R 2 -r 3", {"NCCL_CTA_POLICY": 2}, True),
        ("-R 2 -r 3", {"NCCL_CTA_POLICY": "efficiency|zero"}, True),
        (f"{COPY_ENGINES} -r 1 --placement out", {}, False),
        ("-R 2 -r 1", {}, False),
        ("-R 1 -x 2 -r 1", {}, False),
    ],
)
def test_a_scatter_that_copy_engines_would_misplace_is_sent_instead(
    tmp_path, flags, settings, detours
):
    done = Sweep(tmp_path, f"scatter_perf -g 4 {TWO_SIZES} {flags}", **settings)
    assert "scatter" in done.calls
    assert ("send" in done.calls) == detours
    assert done.run.out.count(DETOUR) == detours


def test_wrong_data_from_copy_engines_is_still_found():
    command = f"scatter_perf -g 4 {ONE_SIZE} {COPY_ENGINES} --placement in"
    run = rigs.on_standins(command, TEST_FAULT="low_bit,rank=2")
    assert run.code == 7, run.text
    assert "rank 2 (host" in run.out and "rank 1 (host" not in run.out


def wrong_data(folder, command, **settings):
    results = folder / "results.jsonl"
    run = rigs.on_standins(f"{command} --results {results}", **settings)
    assert run.code == 7, run.text
    return run, [f for f in launch.records(results, "finding") if f["kind"] == "wrong_data"]


@pytest.mark.parametrize("op", ["avg", "mulsum"])
@pytest.mark.parametrize("version", [21903, 22903])
def test_the_one_rank_fault_fails_and_is_put_down_to_nccl(tmp_path, version, op):
    command = f"all_reduce_perf {UNEVEN} -o {op}"
    run, (finding,) = wrong_data(tmp_path, command, STANDIN_NCCL_VERSION=version)
    assert KNOWN_FAULT in run.out and "2.29.7" in finding["message"]
    assert not finding.get("host") and not finding.get("device")


@pytest.mark.parametrize("version", [21805, 22907])
def test_other_versions_have_no_one_rank_fault(tmp_path, version):
    done = Sweep(tmp_path, f"all_reduce_perf {UNEVEN} -o avg", STANDIN_NCCL_VERSION=version)
    assert KNOWN_FAULT not in done.run.text


@pytest.mark.parametrize(
    "flags, fault",
    [
        (f"{UNEVEN} -o avg", "low_bit"),
        (f"{UNEVEN} -o sum", "last_block"),
        (f"{ONE_SIZE} -o avg", "last_block"),
    ],
)
def test_other_wrong_data_is_not_put_down_to_nccl(tmp_path, flags, fault):
    run, findings = wrong_data(tmp_path, f"all_reduce_perf {flags}", TEST_FAULT=fault)
    assert KNOWN_FAULT not in run.text
    assert findings and all(finding["host"] for finding in findings)


@pytest.mark.parametrize("settings, code", [({}, 0), ({"TEST_FAULT": "low_bit"}, 7)])
def test_nccls_last_warning_ends_only_a_run_that_fails(tmp_path, settings, code):
    command = f"all_reduce_perf -g 2 {ONE_SIZE} -J {tmp_path}/out.json"
    run = rigs.on_standins(command, STANDIN_NCCL_WARNING=WARNING, **settings)
    assert run.code == code, run.text
    assert (f"# error: {WARNING}\n" in run.out) == (code != 0)
    assert json.loads((tmp_path / "out.json").read_text())["errors"] == [WARNING if code else ""]


def test_a_library_that_cannot_load_gives_the_loaders_reason(tmp_path):
    (tmp_path / "libnccl.so.2").write_text("cut short")
    run = rigs.on_standins("all_reduce_perf", LD_LIBRARY_PATH=f"{tmp_path}:{rigs.STANDINS}")
    assert run.code == 5, run.text
    assert f"{tmp_path}/libnccl.so.2: file too short" in run.err
    assert "LD_LIBRARY_PATH" not in run.text
