"""report and compare name the slow one among like runs, and pool no others."""

import gzip
import random
import re

import pytest
from launch import ROOT, run


def log(hosts, speed=lambda size: 1, sizes=range(10, 31, 2), setting=None):
    """20 us of latency, and 100 GB/s."""
    lines = [
        "# Collective test starting: all_reduce_perf",
        f"# nThread 1 nGpus 1 minBytes {1 << sizes[0]} maxBytes {1 << sizes[-1]} iters: 20",
    ]
    for rank, host in enumerate(hosts * 2):
        lines.append(f"#  Rank {rank} Group 0 Pid 7 on n{host:04} device 0 [0000:1b:00] GPU")
    if setting:
        lines.append(f"n:7:7 [0] NCCL INFO NCCL_ALGO set by environment to {setting}")
    lines.append("# size count type redop root" + " time algbw busbw #wrong" * 2)
    for size in (1 << power for power in sizes):
        times = [(20 + size / 1e5) / speed(size) for _ in range(2)]
        cells = "".join(f" {t:.2f} {size / t / 1e3:.2f} {size / t / 1e3:.2f} 0" for t in times)
        lines.append(f"{size} {size // 4} float sum -1{cells}")
    return "\n".join([*lines, "# Out of bounds values : 0 OK", "# Avg bus bandwidth : 1", ""])


def scattered(dice, share=1, scatter=0.02):
    """Launches differ, more so at small sizes. Below the largest, 1 figure in 100 is far off."""
    small, large = dice.lognormvariate(0, 4 * scatter), dice.lognormvariate(0, scatter)

    def speed(size):
        blip = 0.4 if size < 2**28 and dice.random() < 0.01 else 1
        return share * blip * (small if size < 2**20 else large) * dice.gauss(1, scatter / 2)

    return speed


def fleet(folder, count, shares=None, group=1, seed=1, scatter=0.02, name="", **options):
    dice = random.Random(seed)
    folder.mkdir(exist_ok=True)
    for i in range(count):
        speed = scattered(dice, (shares or {}).get(i, 1), scatter)
        hosts = [*range(i * group, (i + 1) * group)]
        (folder / f"{name}{i}.log").write_text(log(hosts, speed, **options))
    return folder


def collbench(*words):
    return run(["collbench", *words])


def findings(done):
    return re.findall(r"^  (slow_\w+): (?:hosts? )?(\S+)", done.out, re.M)


@pytest.mark.parametrize(
    ("count", "share"), [(2, 0.6), (3, 0.6), (5, 0.1), (13, 0.75), (40, 0.5), (5000, 0.8)]
)
def test_the_slow_host_is_named_among_any_number(tmp_path, count, share):
    logs = fleet(tmp_path / "logs", count, {1: share})
    done = collbench("report", logs, "--output", tmp_path / "r.html")
    assert (done.code, findings(done)) == (7, [("slow_host", "n0001")]), done.text
    banner = re.search(r'class="verdict fail">.*', (tmp_path / "r.html").read_text())
    assert "host n0001 ran all_reduce" in banner[0]


@pytest.mark.parametrize("count", [2, 3, 4, 6, 13, 100])
def test_healthy_folders_pass(tmp_path, count):
    for seed in range(10):
        before, after = (
            fleet(tmp_path / str(side), count, seed=2 * seed + side) for side in (0, 1)
        )
        done = collbench("report", before)
        assert done.code == 0, done.text
        assert findings(collbench("compare", before, after)) == []


@pytest.mark.parametrize(
    ("group", "finding"), [(2, ("slow_pair", "n0006")), (4, ("slow_group", "n[0012-0015]"))]
)
def test_a_slow_group_fails(tmp_path, group, finding):
    done = collbench("report", fleet(tmp_path, 16, {3: 0.5}, group))
    assert (done.code, findings(done)) == (7, [finding]), done.text


def test_fast_runs_clear_their_hosts(tmp_path):
    fleet(tmp_path, 6, group=4)
    (tmp_path / "mixed.log").write_text(log([0, 5, 9, 77], lambda size: 0.5))
    (tmp_path / "again.log").write_text(log([0, 1, 2, 3], lambda size: 0.3))
    done = collbench("report", tmp_path)
    assert (done.code, findings(done)) == (
        7,
        [("slow_run", "n[0000-0003]"), ("slow_host", "n0077")],
    )


def test_many_slow_hosts_do_not_hide_each_other(tmp_path):
    done = collbench("report", fleet(tmp_path, 120, dict.fromkeys(range(70), 0.5)))
    assert done.code == 7 and len(findings(done)) == 51 and "20 more are slow: n[" in done.out
    done = collbench("report", fleet(tmp_path, 120, dict.fromkeys(range(110), 0.5)))
    assert (done.code, findings(done)) == (8, []) and "most runs are slow" in done.out


def test_wide_scatter_hides_no_large_loss(tmp_path):
    done = collbench("report", fleet(tmp_path, 20, {4: 0.1}, scatter=0.1))
    assert done.code == 7 and findings(done)[0] == ("slow_host", "n0004"), done.text


def test_slow_small_sizes_count(tmp_path):
    fleet(tmp_path, 8)
    (tmp_path / "3.log").write_text(log([3], lambda size: 0.25 if size < 2**16 else 1))
    done = collbench("report", tmp_path)
    assert (done.code, findings(done)) == (7, [("slow_host", "n0003")]), done.text


def test_settings_are_not_pooled(tmp_path):
    base, new = tmp_path / "base", tmp_path / "new"
    for setting, share in ("Ring", 1), ("Tree", 0.5), ("NVLS", 2):
        shares = dict.fromkeys(range(6), share)
        fleet(base, 6, shares, scatter=0.005, name=setting, setting=setting)
        shares = dict.fromkeys(range(6), 0.4) if setting == "Tree" else shares
        fleet(new, 6, shares, scatter=0.005, name=setting, setting=setting, seed=2)
    done = collbench("report", base)
    medians = re.findall(r"6 like runs .*=(\w+):\n.*\n +all_reduce +\S+ +1 KiB +(\S+)", done.out)
    assert {name: round(float(rate), -1) for name, rate in medians} == {
        "RING": 100,
        "TREE": 50,
        "NVLS": 200,
    }
    assert done.code == 0
    done = collbench("compare", base, new)
    worse = {re.search(r"=(\w+)", table)[1] for table in done.out.split("\n\n") if "WORSE" in table}
    assert (done.code, worse) == (7, {"TREE"}), done.text


def test_old_logs_that_name_no_collective(tmp_path):
    def write(test, host, share):
        text = log([host], lambda size: share).split("\n", 1)[1]
        (tmp_path / f"{test}-n{host:04}.log").write_text(text)

    for host in range(8):
        write("reduce", host, 1)
        write("alltoall", host, 0.3)
    assert collbench("report", tmp_path).code == 0
    write("reduce", 5, 0.3)
    done = collbench("report", tmp_path)
    assert (done.code, findings(done)) == (7, [("slow_host", "n0005")]), done.text


def test_a_slow_host_with_its_own_settings_is_no_pass(tmp_path):
    fleet(tmp_path, 8)
    (tmp_path / "3.log").write_text(log([3], lambda size: 0.3, setting="Tree"))
    done = collbench("report", tmp_path)
    assert (done.code, findings(done)) == (8, [("slow_host", "n0003")]), done.text
    assert "settings differ from most (NCCL_ALGO=TREE)" in done.out


def test_compare_names_the_host_that_lost_speed(tmp_path):
    base = fleet(tmp_path / "base", 20)
    done = collbench("compare", base, fleet(tmp_path / "new", 20, {7: 0.5}, seed=2))
    assert (done.code, findings(done)) == (7, [("slow_host", "n0007")]), done.text
    assert "Verdict: FAIL, n0007 lost" in done.out and "no regression" not in done.out


def test_compare_sees_a_fast_host_become_ordinary_and_a_host_go_missing(tmp_path):
    base, new = fleet(tmp_path / "base", 20, {7: 1.35}), fleet(tmp_path / "new", 20, seed=2)
    done = collbench("compare", base, new)
    assert (done.code, findings(done)) == (7, [("slow_host", "n0007")]), done.text
    (new / "7.log").unlink()
    done = collbench("compare", base, new)
    assert done.code == 8 and "or sizes that BASE has on n0007" in done.out, done.text


def test_other_hosts_do_not_cover_for_sizes_that_one_host_lacks(tmp_path):
    base, new = fleet(tmp_path / "base", 20), fleet(tmp_path / "new", 20, seed=2)
    assert collbench("compare", base, new).code == 0
    (new / "7.log").write_text(log([7], sizes=range(10, 21, 2)))
    done = collbench("compare", base, new)
    assert done.code == 8 and "or sizes that BASE has on n0007" in done.out, done.text


def test_a_threshold_must_be_met_on_every_host(tmp_path):
    (tmp_path / "c").write_text("all_reduce 1G busbw >= 40")
    logs = fleet(tmp_path / "logs", 2)
    (logs / "small.log").write_text(log([1], sizes=range(10, 15)))
    assert collbench("report", logs, "--criteria", tmp_path / "c").code == 0
    for share, code in (1, 8), (0.1, 7):
        (logs / "short.log").write_text(log([9], lambda size, s=share: s, range(10, 30, 2)))
        done = collbench("report", logs, "--criteria", tmp_path / "c")
        assert done.code == code and "n0009 ran all_reduce, but not at this size" in done.out


def test_a_run_with_other_variables_does_not_cover_for_a_threshold(tmp_path):
    (tmp_path / "c").write_text("all_reduce 1G busbw >= 40")
    logs = fleet(tmp_path / "logs", 1)
    (logs / "short.log").write_text(log([0], lambda size: 0.1, range(10, 30, 2), "Tree"))
    done = collbench("report", logs, "--criteria", tmp_path / "c")
    assert done.code == 8 and "n0000 ran all_reduce, but not at this size" in done.out


def test_a_missed_threshold_shows_among_many_runs_and_criteria(tmp_path):
    lines = [f"all_reduce 1G busbw >= {limit}" for limit in range(1, 30)]
    (tmp_path / "c").write_text("\n".join(lines))
    logs = fleet(tmp_path / "logs", 60, {9: 0.275}, scatter=0)
    done = collbench("report", logs, "--criteria", tmp_path / "c", "--format", "html")
    assert done.code == 7 and "9.log: FAIL, a check failed: all_reduce 1G busbw >= 28" in done.err
    assert "8 of 29 checks" in done.out


UNLIKE = {
    "fewer GPUs": lambda speed: log([3] * 3, speed),
    "another model": lambda speed: log([3], speed).replace("] GPU", "] GPU2"),
    "no device list": lambda speed: re.sub(r"#  Rank .*\n", "", log([3], speed)),
    "other sizes": lambda speed: log([3], speed, range(11, 31, 2)),
    "larger sizes": lambda speed: log([3], speed, range(31, 34)),
    "small sizes": lambda speed: log([3], speed, range(11, 18, 2)),
}


@pytest.mark.parametrize("unlike", UNLIKE)
def test_a_slow_run_without_like_ones_is_a_doubt(tmp_path, unlike):
    fleet(tmp_path, 16)
    (tmp_path / "3.log").write_text(UNLIKE[unlike](lambda size: 0.85))
    assert collbench("report", tmp_path).code == 0
    (tmp_path / "3.log").write_text(UNLIKE[unlike](lambda size: 0.1))
    done = collbench("report", tmp_path)
    assert done.code == 8 and re.search(r"slow_\w+: .* of most runs", done.out), done.text
    assert [name.endswith(("n0003", "/3.log")) for _, name in findings(done)] == [True]


def test_other_host_counts_experiments_and_mixed_fleets_are_no_doubt(tmp_path):
    fleet(tmp_path, 8)
    (tmp_path / "wide.log").write_text(log([20, 21, 22], lambda size: 0.1))
    (tmp_path / "more-ranks.log").write_text(log([3, 3], lambda size: 0.1))
    for host in range(8, 16):
        older = log([host], lambda size: 0.5).replace("] GPU", "] older")
        (tmp_path / f"{host}.log").write_text(older)
    done = collbench("report", tmp_path)
    assert done.code == 0, done.text


@pytest.mark.parametrize(
    ("powers", "share", "code"),
    [((24, 26), 0.1, 8), ((24, 26), 0.5, 8), ((24,), 0.1, 0), ((22, 26), 0.1, 0)],
)
def test_two_gross_sizes_in_a_row_are_a_doubt(tmp_path, powers, share, code):
    fleet(tmp_path, 16)
    slow = {1 << power: share for power in powers}
    (tmp_path / "3.log").write_text(log([3], lambda size: slow.get(size, 1)))
    done = collbench("report", tmp_path)
    assert (done.code, findings(done)) == (code, [("slow_host", "n0003")] if code else [])


@pytest.mark.parametrize(("share", "code"), [(0.75, 8), (0.95, 0)])
def test_two_fast_hosts_cast_doubt_on_the_rest(tmp_path, share, code):
    done = collbench("report", fleet(tmp_path, 16, dict.fromkeys(range(14), share)))
    assert (done.code, "most runs are slow" in done.out) == (code, code == 8), done.text


@pytest.mark.parametrize(
    ("hosts", "name", "code"),
    [
        ("ip-a3f ip-b2c", "ip-c1d.log", 8),
        ("alpha beta", "delta.log", 8),
        ("ip-a3f ip-b2c", "ip-a3f.err", 0),
        ("ip-a3f ip-b2c", "ip-a3f-debug.log", 0),
        ("ip-a3f ip-b2c", "nccl-debug.log", 0),
        ("n1 n2", "nccl.log", 0),
    ],
)
def test_a_file_named_for_another_host_is_a_missing_run(tmp_path, hosts, name, code):
    for host in hosts.split():
        (tmp_path / f"{host}.log").write_text(log([0]).replace("n0000", host))
    (tmp_path / name).write_text("bash: all_reduce_perf: command not found\n")
    done = collbench("report", tmp_path)
    assert done.code == code and name in done.out, done.text


@pytest.mark.parametrize(("hosts", "code"), [((0, 1), 8), ((0, 0), 0)])
def test_files_may_be_named_for_hosts_by_an_alias(tmp_path, hosts, code):
    (tmp_path / "ip-a3f.log").write_text(log([hosts[0]]))
    (tmp_path / "ip-b2c.log").write_text(log([hosts[1]]))
    (tmp_path / "ip-c1d.log").write_text("")
    assert collbench("report", tmp_path).code == code


@pytest.mark.parametrize(("time", "code"), [("0.00", 8), ("inf", 8), ("nan", 8), ("9.00", 0)])
def test_a_log_without_a_time_is_no_pass(tmp_path, time, code):
    text = re.sub(r"(float sum -1).*", r"\1" + f" {time} 0.00 0.00 0" * 2, log([0]))
    (tmp_path / "log").write_text(text)
    done = collbench("report", tmp_path / "log")
    assert (done.code, "no_data" in done.out) == (code, code == 8), done.text


@pytest.mark.parametrize("time", ["0.00", "inf"])
def test_one_impossible_time_is_no_pass(tmp_path, time):
    text = re.sub(r"(1073741824 \d+ float sum -1).*", rf"\1 {time} 0 0 0 {time} 0 0 0", log([0]))
    (tmp_path / "log").write_text(text)
    done = collbench("report", tmp_path / "log")
    assert done.code == 8 and "a time of 0, inf or nan" in done.out, done.text


def test_plain_text_joined_to_gzip_is_read_or_refused(tmp_path):
    packed, joined = gzip.compress(log([0]).encode()), tmp_path / "joined"
    for share, code in (1, 0), (0.1, 7):
        plain = log([1], lambda size, s=share: s).encode()
        joined.write_bytes(packed + plain)
        done = collbench("report", joined)
        assert done.code == code and "run 2" in done.out, done.text
    joined.write_bytes(plain + packed)
    done = collbench("report", joined)
    assert done.code == 6 and "gzip data follows plain text" in done.err, done.text


def test_a_host_that_never_ran_a_thresholds_collective_is_a_doubt(tmp_path):
    (tmp_path / "c").write_text("all_reduce 1G busbw >= 40")
    logs = fleet(tmp_path / "logs", 3)
    for host, code in (2, 0), (7, 8):
        (logs / "other.log").write_text(log([host]).replace("all_reduce", "all_gather"))
        done = collbench("report", logs, "--criteria", tmp_path / "c")
        assert (done.code, "n0007 ran no all_reduce" in done.out) == (code, code == 8), done.text


@pytest.mark.parametrize(
    ("line", "files", "code", "says"),
    [
        ("loss <= 5%", "log", 8, "no input is a soak"),
        ("flaps <= 0", "soak log", 8, "n0000 ran no soak"),
        ("flaps <= 0", "soak", 0, "flaps <= 0"),
        ("loss <= 100%", "log", 0, "PASS"),
        ("loss <= 5%", "accept", 0, "skipped"),
    ],
)
def test_a_soaks_limit_needs_a_soak(tmp_path, line, files, code, says):
    (tmp_path / "c").write_text(line)
    (tmp_path / "log").write_text(log([0]))
    stored = ROOT / "tests/stored/schema-1"
    (tmp_path / "soak").write_text((stored / "soak.jsonl").read_text())
    sweep = (stored / "sweep.jsonl").read_text()
    (tmp_path / "accept").write_text(sweep.replace('"sweep"', '"accept"'))
    paths = [tmp_path / name for name in files.split()]
    done = collbench("report", *paths, "--criteria", tmp_path / "c")
    assert done.code == code and says in done.out, done.text


@pytest.mark.parametrize("kind", ["text", "html", "jsonl"])
def test_quoted_lines_keep_no_secret(tmp_path, kind):
    secrets = "https://u:hunter2@h/?token=hunter2 u:hunter2@h /a/token=hunter2 Bearer hunter2"
    warning = f"n0000:7:7 [0] NCCL WARN Is mlx5_0:1 up? {secrets} status=12\n"
    failure = f"n0000: Test NCCL failure common.cu:401 {secrets}\n"
    (tmp_path / "log").write_text(log([0]).split("# Out of")[0] + warning + failure)
    stored = collbench("report", tmp_path / "log", "--format", "jsonl").out
    (tmp_path / "old").write_text(stored.replace("(withheld)", "https://h/hunter2"))
    for name in "log", "old":
        done = collbench("report", tmp_path / name, "--format", kind)
        assert done.code == 7 and "hunter2" not in done.text
        assert "Is mlx5_0:1 up? (withheld)" in done.out and "(withheld) status=12" in done.out


def test_noise_alone_is_not_called_a_regression():
    replay = ROOT / "tests/stored/schema-1/replay.jsonl"
    done = collbench("compare", replay, replay)
    assert done.code == 8 and "noise could hide a loss" in done.out, done.text
    assert "regressed" not in done.out


def test_an_unproven_loss_may_be_a_regression(tmp_path):
    (tmp_path / "base").write_text(log([0]))
    (tmp_path / "new").write_text(log([0], lambda size: 0.8 if size == 2**24 else 1))
    done = collbench("compare", tmp_path / "base", tmp_path / "new")
    assert done.code == 8 and "may have regressed" in done.out, done.text
