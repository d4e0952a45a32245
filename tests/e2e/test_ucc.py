"""The UCC back end, on the real library."""

import os

import pytest
from launch import records, run
from rigs import has_feature

pytestmark = pytest.mark.skipif(
    not has_feature("ucc") and not os.environ.get("CI"), reason="the build has no UCC"
)
SHARED_MEMORY = {"UCX_TLS": "self,sm", "UCC_TLS": "ucp,self"}


def sweep(path, flags, np, **env):
    command = f"collbench sweep {flags} --backend ucc --results {path}"
    result = run(command, np, {**SHARED_MEMORY, **env})
    assert result.code == 0, result.text
    results = records(path, "result")
    assert all(r["wrong"] == 0 for r in results)
    return result, results


@pytest.mark.parametrize("np", [1, 2, 3, 4])
def test_every_collective_type_and_op_verifies(tmp_path, np):
    flags = f"all -b 8 -e 100K -f 100 -d all -o all -r {np - 1} -n 2"
    result, results = sweep(tmp_path / "r", flags, np)
    assert len({r["collective"] for r in results}) == 11
    reduced = {(r["type"], r["op"]) for r in results if r["collective"] == "all_reduce"}
    assert {("bfloat16", "sum"), ("float", "avg"), ("int8", "prod")} <= reduced
    assert "backend=ucc" in result.out and "UCC has no mulsum" in result.out


def test_large_messages_in_groups_with_every_operation_verified(tmp_path):
    flags = "all -b 3M -e 3M -n 2 -m 2 --verify all"
    _, results = sweep(tmp_path / "r", flags, 5, NCCL_TESTS_SPLIT="MOD 2")
    assert {(r["group"], r["ranks"]) for r in results} == {(0, 3), (1, 2)}


def test_times_over_ranks(tmp_path):
    result, results = sweep(tmp_path / "r", "gather -b 1K -e 1K --rank-times --placement out", 3)
    shown = [float(field) for field in result.rows[0][9:12]]
    times = [results[0][f"time_{which}_us"] for which in ("min", "mean", "max")]
    assert shown == pytest.approx(times, rel=0.01, abs=0.01) and times == sorted(times)


def test_what_ucc_lacks_is_refused():
    result = run("all_reduce_perf --backend ucc -o mulsum", 2, SHARED_MEMORY)
    assert result.code == 5 and "mulsum" in result.err
