"""What NCCL prints through stdio keeps its place between our lines, however a run ends."""

import re
import signal

import launch
import rigs

pytestmark = rigs.needs_nccl


@rigs.each_real_nccl
def test_rows_stay_whole_between_the_lines_of_a_log(suite):
    command = "all_reduce_perf -g 2 -b 8 -e 1M -f 2 -n 2"
    result = rigs.on_real_nccl(command, suite=suite, NCCL_DEBUG="INFO", NCCL_DEBUG_SUBSYS="ALL")
    assert result.code == 0, result.text
    rows = [row for row in result.rows if len(row) == 13 and row[2] == "float"]
    assert [int(row[0]) for row in rows] == [8 << power for power in range(18)]
    between = result.out[result.out.index("  524288  ") : result.out.rindex("     1048576  ")]
    assert re.search(r"AllReduce: .*count 262144", between)


def test_the_warning_that_explains_a_failure_comes_before_it():
    result = rigs.on_real_nccl("all_reduce_perf -g 2", NCCL_DEBUG="WARN", NCCL_NET="absent")
    assert result.code == 3, result.text
    assert result.out.index("NCCL WARN") < result.out.index("Test NCCL failure")


def test_the_log_survives_a_kill():
    words = launch.program("all_reduce_perf -g 2 -b 8 -e 8 -N 0", {"NCCL_DEBUG": "VERSION"})
    process = launch.start(rigs.real_nccl() + words)
    seen = ""
    while not re.search(r"^ +8 +2 +float", seen, re.MULTILINE) and process.poll() is None:
        seen += process.stdout.readline()
    process.send_signal(signal.SIGKILL)
    assert launch.finish(process).code == -signal.SIGKILL and "NCCL version" in seen
