"""What report makes of folders of two-host runs."""

import random
import re
from itertools import combinations

import pytest
from launch import run

SLOTS = [f"0000:{bus}:00" for bus in ("1b", "43", "52", "61", "9d", "c3", "d1", "df")]


def log(ends, busbw, top=30, finished=True):
    lines = [
        "# Collective test starting: sendrecv_perf",
        f"# nThread 1 nGpus 1 minBytes {1 << top - 2} maxBytes {1 << top} step: 2(factor)",
        "# Using devices",
    ]
    for rank, (host, slot) in enumerate(ends):
        lines.append(f"#  Rank {rank} Group 0 Pid 7 on n{host:03} device 0 [{slot}] GPU")
    lines.append("# size count type redop root" + " time algbw busbw #wrong" * 2)
    for size in (1 << power for power in range(top - 2, top + 1) if finished):
        half = f" {size / busbw / 1e3:.1f} {busbw:.2f} {busbw:.2f} 0"
        lines.append(f"{size} {size // 4} float sum -1{half}{half}")
    if finished:
        lines += ["# Out of bounds values : 0 OK", f"# Avg bus bandwidth : {busbw:.2f}"]
    return "\n".join(lines) + "\n"


def write(folder, hosts, slow=None, scatter=0.01, slots=1, gpus=1, name="a", broken=None):
    """A log for each pair. `slow` and `broken` are given its hosts and its (host, slot) ends."""
    dice = random.Random(1)
    for pair in combinations(range(hosts), 2):
        ends = [(host, SLOTS[(sum(pair) + host + i) % slots]) for host in pair for i in range(gpus)]
        busbw = 20 * gpus * dice.gauss(1, scatter) * (0.5 if slow and slow(pair, ends) else 1)
        text = log(ends, busbw, dice.choice((29, 30)), not (broken and broken(pair)))
        (folder / f"{name}-{pair[0]}-{pair[1]}.log").write_text(text)


def judge(folder):
    result = run(["collbench", "report", folder])
    return result.code, " ".join(result.out.split())


def named(text):
    """The hosts, GPUs and slots that it blames or suspects."""
    return re.findall(r"((?:GPU \S+ of )?host \S+|GPU slot \S+) (?:at best|is in|ran)", text)


def test_scatter_and_mixed_fleets_blame_nobody(tmp_path):
    write(tmp_path, 16, scatter=0.04, slots=8)
    write(tmp_path, 6, slots=8, gpus=8, name="b")
    code, text = judge(tmp_path)
    assert (code, named(text)) == (0, []), text


def test_slow_host_even_if_only_with_all_gpus(tmp_path):
    write(tmp_path, 8)
    write(tmp_path, 8, lambda pair, _: 3 in pair, slots=8, gpus=8, name="b")
    code, text = judge(tmp_path)
    assert (code, named(text)) == (7, ["host n003"]) and " ran " not in text, text


def test_slow_device(tmp_path):
    write(tmp_path, 16, lambda _, ends: (5, SLOTS[1]) in ends, slots=2)
    code, text = judge(tmp_path)
    assert (code, named(text)) == (7, [f"GPU {SLOTS[1]} of host n005"]), text


def test_slow_pair_fails_only_when_repeated(tmp_path):
    for name, expected in ("a", 8), ("b", 7):
        write(tmp_path, 8, lambda pair, _: pair == (2, 6), name=name)
        code, text = judge(tmp_path)
        assert (code, named(text), text.count("slow_pair: ")) == (expected, [], 1), text


def test_slow_pairs_beyond_the_list_are_counted(tmp_path):
    write(tmp_path, 40, lambda pair, _: pair[1] - pair[0] in (7, 19))
    code, text = judge(tmp_path)
    assert (code, named(text)) == (8, []) and "slow_pairs: 54 pairs are slow" in text, text


def test_slot_shared_across_hosts(tmp_path):
    write(tmp_path, 17, lambda pair, ends: ends[1][1] == SLOTS[4], slots=8)
    text = judge(tmp_path)[1]
    assert named(text) == [f"GPU slot {SLOTS[4]}"] and "common_slot: " in text, text


def test_slot_that_all_use_is_no_lead(tmp_path):
    write(tmp_path, 16, lambda pair, _: sum(pair) == 15)
    code, text = judge(tmp_path)
    assert (code, named(text), text.count("] ran sendrecv")) == (8, [], 8), text


def test_hosts_behind_a_slow_uplink_are_not_blamed(tmp_path):
    write(tmp_path, 12, lambda pair, _: pair[0] < 2 <= pair[1])
    code, text = judge(tmp_path)
    assert (code, named(text)) == (8, []) and "n[000-001] are fast among" in text, text


def test_host_common_to_unfinished_runs(tmp_path):
    write(tmp_path, 12, broken=lambda pair: pair in ((0, 4), (4, 5), (4, 9), (1, 2)))
    assert named(judge(tmp_path)[1]) == []
    write(tmp_path, 12, broken=lambda pair: 4 in pair)
    text = judge(tmp_path)[1]
    assert named(text) == ["host n004"] and "common_host: " in text, text


def test_device_common_to_unfinished_runs(tmp_path):
    write(tmp_path, 24, slots=2, broken=lambda pair: 4 in pair and sum(pair) % 2 == 0)
    text = judge(tmp_path)[1]
    assert f"common_device: GPU {SLOTS[0]} of host n004" in text, text


@pytest.mark.parametrize("hosts", [3, 4, 5])
def test_slow_host_among_few(tmp_path, hosts):
    write(tmp_path, hosts)
    assert judge(tmp_path)[0] == 0
    write(tmp_path, hosts, lambda pair, _: 0 in pair)
    code, text = judge(tmp_path)
    assert (code, named(text)) == (7, ["host n000"]), text


def test_slow_host_at_small_sizes(tmp_path):
    for share, expected in (1, (0, [])), (0.25, (7, ["host n003"])):
        for pair in combinations(range(8), 2):
            text = log([(host, SLOTS[0]) for host in pair], 20 * (share if 3 in pair else 1), 23)
            (tmp_path / f"{pair}.log").write_text(text)
        code, text = judge(tmp_path)
        assert (code, named(text)) == expected, text


def test_wide_scatter_is_no_pass(tmp_path):
    write(tmp_path, 12, scatter=0.2)
    code, text = judge(tmp_path)
    assert (code, named(text)) == (8, []) and "scatter so much" in text, text


def test_fast_minority_is_no_pass(tmp_path):
    write(tmp_path, 20, lambda pair, _: pair[1] > 3)
    code, text = judge(tmp_path)
    assert (code, named(text)) == (8, []) and "far faster" in text, text
