"""--precision. What it reaches depends on the machine, so these ask for the easy or the absurd."""

import pytest
from launch import records, run
from rigs import needs_mpi, on_shim

pytestmark = needs_mpi
SWEEP = "collbench sweep all_reduce --backend mpi -b 1K -e 1K --placement out"


def test_the_interval_is_in_the_table_the_records_and_the_comparison(tmp_path):
    flags = f"--precision 50% --budget 20s --results {tmp_path}/r"
    result = on_shim(f"{SWEEP} {flags}", 2, TEST_FAULT="delay,us=10000")
    (found,) = records(tmp_path / "r", "result")
    assert result.code == 0 and "imprecise" not in result.out, result.text
    assert found["samples"] >= 10 and found["interval"] <= 0.5 and found["time_us"] > 10000
    assert float(result.rows[0][9]) == pytest.approx(100 * found["interval"], abs=0.01)
    (tmp_path / "log").write_text(result.out)
    assert run(f"collbench report {tmp_path}/log").code == 0
    change = run(f"collbench compare {tmp_path}/r {tmp_path}/r --tolerance 50")
    assert change.code == 0 and change.rows[0][-2].endswith("%"), change.text


def test_a_missed_precision_is_said():
    result = run(f"{SWEEP} --precision 0.05 --budget 1ms", 2)
    assert result.code == 0 and "imprecise: 1 of 1" in result.out, result.text


def test_wrong_data_in_any_sample_counts(tmp_path):
    command = f"{SWEEP} --verify all --precision 1 --budget 1ms --results {tmp_path}/r"
    assert on_shim(command, 2, TEST_FAULT="low_bit,rank=1,nth=2").code == 7
    assert records(tmp_path / "r", "result")[0]["wrong"] == 1


@pytest.mark.parametrize("flags", ["--precision 0.01", "--precision x%", "--budget 1s"])
def test_mistakes_are_refused(flags):
    assert run(f"{SWEEP} {flags}").code == 6
