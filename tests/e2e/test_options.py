"""Command lines: what is refused, and what keeps its meaning."""

import pytest
from launch import run


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("-q 1", "invalid option '-q'"),
        ("--re 1", "ambiguous"),
        ("-n", "needs a value"),
        ("-b 0", "'minbytes'"),
        ("-e 8X", "invalid size specified for 'maxbytes'"),
        ("-b 64M", "invalid sizes for 'minbytes' and 'maxbytes': 67108864 > 33554432"),
        ("-i 0", "-i 0"),
        ("-n 0", "'iters'"),
        ("-n 20x", "'20x'"),
        ("-f 1.5", "'1.5'"),
        ("-d float33", "'float33' is not one of int8|"),
        ("-o none", "'none'"),
        ("-a 4", "'4'"),
        ("-J x.txt", ".json"),
        ("-G 1 -z 1", "-G"),
        ("-c 0 --verify all", "contradicts"),
        ("--ranks 4", "--dry-run"),
        ("--backend gloo", "'gloo'"),
        ("8M", "unexpected argument '8M'"),
    ],
)
def test_mistakes_are_refused(flags, cause):
    result = run(f"all_reduce_perf {flags}")
    assert (result.code, result.out) == (6, "")
    assert cause in result.err


@pytest.mark.parametrize(
    "name, value",
    [("NCCL_TESTS_SPLIT", "MOD 0"), ("NCCL_TESTS_SPLIT", "XOR 1"), ("NCCL_TESTS_MIN_BW", "fast")],
)
def test_bad_variables_are_refused(name, value):
    result = run("all_reduce_perf", env={name: value})
    assert result.code == 6 and name in result.err


def test_a_mistake_under_a_launcher_is_printed_once():
    result = run("broadcast_perf --backend mpi -r 3", np=3)
    assert result.code == 6
    assert result.err.count("root 3 is out of range") == 1


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("-D 1 -R 2", "-D"),
        ("-H 1 -R 2", "-H"),
        ("--host_rma_implementation 2", "-H"),
        ("--backend mpi -o avg", "avg"),
        ("--backend mpi -d half -o all", "16-bit"),
        ("--backend mpi -g 2", "one rank per process"),
        ("--backend mpi -G 1", "-G"),
    ],
)
def test_what_is_not_supported_exits_5(flags, cause):
    result = run(f"all_reduce_perf -b 8 -e 8 {flags}")
    assert result.code == 5 and cause in result.err and not result.rows


@pytest.mark.parametrize("flags, notices", [("-U 0 -H 0", 0), ("-U 1", 1), ("--tuning=1", 1)])
def test_a_tuning_report_gets_a_notice(flags, notices):
    result = run(f"all_reduce_perf --backend mpi -b 8 -e 8 {flags}", np=2)
    assert result.code == 0 and result.rows and result.text.count("no tuning reports") == notices


def test_perf_names_never_fall_back_to_mpi():
    result = run("all_reduce_perf -b 8 -e 8", env={"CUDA_VISIBLE_DEVICES": ""})
    assert result.code == 5 and "--backend mpi" in result.err and not result.rows


def test_what_all_includes_is_skipped_with_a_line():
    result = run("collbench sweep all --backend mpi -d half -b 64 -e 64")
    assert result.code == 0 and len(result.rows) == 8
    assert "# skipped: reduce_scatter: MPI reduces no 8-bit or 16-bit floats" in result.out


@pytest.mark.parametrize(
    "flags",
    [
        "-b1K -e4K -f4",
        "--minbytes=1KiB --maxbytes 4kb --stepfactor 0x4 --stepbytes 0",
        "--min 1e9 --min 1024 --max 0.004M --stepf 04 --b 0 -V 8 -T -1",
    ],
)
def test_gnu_spellings(flags):
    result = run(f"all_reduce_perf --dry-run {flags}")
    assert [row[0] for row in result.rows] == ["1024", "4096"]


@pytest.mark.parametrize("command", ["gather_perf -h", "collbench sweep --help", "collbench -h"])
def test_help_has_examples(command):
    result = run(command)
    assert result.code == 0
    assert result.out.startswith("USAGE: ") and "Examples:" in result.out


@pytest.mark.parametrize("command", ["collbench", "collbench swep", "collbench sweep allreduce,x"])
def test_unknown_commands_and_collectives(command):
    result = run(command)
    assert result.code == 6 and result.err
