"""report and compare, on made-up results and on the files that releases have stored."""

import csv
import io
import json
import random

import pytest
from launch import ROOT, records, run

STORED = sorted((ROOT / "tests" / "stored").glob("*/*.jsonl"))
HOSTILE = '=cmd|"<script>\x1b[2J'


def result(size, time_us, **fields):
    rate = size / time_us / 1e3
    figures = {"size": size, "count": size // 4, "time_us": time_us, "algbw": rate, "busbw": rate}
    names = {"collective": "all_reduce", "type": "float", "op": "sum", "placement": "out"}
    counts = {"ranks": 2, "ops": 20, "verified_ops": 1, "wrong": 0}
    return {"record": "result", **names, **figures, **counts, **fields}


def sweep(speed=lambda size: 1, cycles=1, noise=0, seed=1, **fields):
    """10 us of latency, and 100 GB/s."""
    rng = random.Random(seed)
    return [
        result(size, (10 + size / 1e5) / speed(size) * rng.gauss(1, noise), **fields)
        for _ in range(cycles)
        for size in (2**power for power in range(3, 31))
    ]


def save(path, body, status="pass", **header):
    first = {"record": "run", "schema": 1, "command": "sweep", "backend": "nccl", "ranks": 2}
    end = [{"record": "end", "status": status}] if status else []
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(r) + "\n" for r in [{**first, **header}, *body, *end]))
    return path


def report(*words):
    return run(["collbench", "report", *words])


def compare(*words):
    return run(["collbench", "compare", *words])


def test_the_summary_has_latency_plateau_half_size_and_cliffs(tmp_path):
    smooth = report(save(tmp_path / "a", sweep()))
    row = next(line.split() for line in smooth.out.splitlines() if "all_reduce" in line)
    assert row == ["all_reduce", "10", "8", "B", "99.81", "1", "GiB", "1", "MiB"]
    assert smooth.code == 0 and "cliff" not in smooth.out and "Verdict: PASS" in smooth.out
    broken = report(save(tmp_path / "b", sweep(lambda size: 0.4 if size == 2**25 else 1)))
    assert broken.out.count("cliff") == 1 and "at 16 MiB to" in broken.out
    assert "still rising" in report(save(tmp_path / "c", sweep()[:17])).out


@pytest.mark.parametrize(
    ("body", "status", "code", "verdict"),
    [
        (sweep(), None, 8, "INCOMPLETE"),
        (sweep(), "interrupted", 8, "INCOMPLETE"),
        (sweep(), "inconclusive", 8, "INCONCLUSIVE"),
        (sweep(), "fail", 7, "FAIL"),
        (sweep(wrong=1), "pass", 7, "FAIL"),
        ([{"record": "finding", "kind": "lasting_loss", "message": "low"}], None, 7, "FAIL"),
    ],
)
def test_the_worst_run_sets_the_verdict(tmp_path, body, status, code, verdict):
    save(tmp_path / "good.jsonl", sweep())
    save(tmp_path / "other.jsonl", body, status)
    outcome = report(tmp_path)
    assert outcome.code == code and f"Verdict: {verdict}" in outcome.out, outcome.text


@pytest.mark.parametrize("others", [0, 13])
def test_a_pass_names_its_findings(tmp_path, others):
    for index in range(others):
        save(tmp_path / str(index), sweep())
    save(tmp_path / "a", [*sweep(), {"record": "finding", "kind": "slow_group", "message": "low"}])
    assert "PASS, with findings: slow_group" in report(tmp_path).out
    assert "with findings: slow_group" in report(tmp_path, "--format", "html").out


def test_the_page_has_the_path_and_draws_the_worst_curves(tmp_path):
    path = {"record": "path", "groups": [{"hosts": "a", "carried": "mlx5_7", "unknown": "eth9"}]}
    curves = [result(2**20, ranks, ranks=ranks) for ranks in range(2, 20)]
    page = report(save(tmp_path / "a", [*curves, path]), "--format", "html").out
    assert "mlx5_7" in page and "eth9" in page
    assert "19 ranks: time" in page and " 2 ranks: time" not in page


def test_nothing_to_report_is_no_pass(tmp_path):
    assert report(tmp_path).code == 8
    (tmp_path / "slurm-1.out").write_text("")
    assert report(tmp_path).code == 8
    save(tmp_path / "slurm-20.out", sweep())
    outcome = report(tmp_path)
    assert outcome.code == 8 and "slurm-1.out" in outcome.out
    (tmp_path / ".copy").write_text(report(tmp_path, "--format", "jsonl").out)
    assert report(tmp_path / ".copy").code == 8
    assert report(tmp_path / "absent").code == report().code == 6


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("all_reduce 1G busbw >= 99", 0),
        ("alltoall 1G busbw >= 49\nranks 2\nbackend nccl", 0),
        ("stall <= 1 s", 8),
        ("alltoall 1G busbw >= 60", 7),
        ("all_reduce 8 time <= 9 us", 7),
        ("all_reduce 8G busbw >= 1", 7),
        ("ranks 4", 7),
        ("gpus 8", 8),
    ],
)
def test_criteria_apply_over_all_inputs(tmp_path, line, code):
    (tmp_path / "c").write_text(line)
    cycles = sweep(collective="alltoall") + sweep(lambda size: 0.5, collective="alltoall") * 2
    files = save(tmp_path / "a", sweep()), save(tmp_path / "b", cycles + cycles[:28])
    outcome = report(*files, "--criteria", tmp_path / "c")
    assert outcome.code == code, outcome.text


@pytest.mark.parametrize(
    ("other", "code"),
    [
        (result(2**30 - 1024, 1e6, ranks=None), 7),
        (result(2**30, 1e6, collective=None), 8),
        (result(2**30, 1e6, group_hosts=2), 0),
    ],
)
def test_a_threshold_sees_logs_and_not_small_groups(tmp_path, other, code):
    (tmp_path / "c").write_text("all_reduce 1G busbw >= 99")
    files = save(tmp_path / "a", sweep()), save(tmp_path / "b", [other], source="log", ranks=8)
    outcome = report(*files, "--criteria", tmp_path / "c")
    assert outcome.code == code, outcome.text


def test_users_text_stays_text(tmp_path):
    pair = {"record": "pair", "host": HOSTILE, "peer_host": "-1", "bandwidth": 1.5}
    note = {"record": "finding", "kind": "skipped", "message": HOSTILE}
    path = save(tmp_path / 'a,"b', [pair, note, result(8, 1)])
    rows = list(csv.DictReader(io.StringIO(report(path, "--format", "csv").out)))
    assert [(row["file"], row["record"]) for row in rows] == [
        (str(path), "pair"),
        (str(path), "result"),
    ]
    assert (rows[0]["host"], rows[0]["peer_host"]) == (f"'{HOSTILE}", "'-1")
    assert "\x1b" not in report(path).out


def test_output_replaces_only_a_page_of_ours(tmp_path):
    path = save(tmp_path / "in" / "a.jsonl", sweep())
    before = path.read_text()
    for _ in range(2):
        assert report(path, "--output", tmp_path / "r.html").code == 0
    for kind in ("html", "jsonl"):
        assert report(path, "--output", path, "--format", kind).code == 6
    assert path.read_text() == before and report(path, "--output", "r.pdf").code == 6
    assert report(path, "--output", "/dev/full", "--format", "csv").code == 1
    assert report(path, tmp_path / "absent", "--output", tmp_path / "r.csv").code == 6
    assert report(path.parent, "--output", path.parent / "z.jsonl").code == 6
    assert not (tmp_path / "r.csv").exists() and list(path.parent.iterdir()) == [path]


def findings_last(found):
    def place(record):
        return record["kind"] if record["record"] == "finding" else ""

    return [{k: v for k, v in r.items() if k != "severity"} for r in sorted(found, key=place)]


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_stored_results_open_whole(path, tmp_path):
    stored = records(path)
    outcome = report(path, "--format", "jsonl")
    assert outcome.code == stored[-1]["exit_code"], outcome.err
    copied = [json.loads(line) for line in outcome.out.splitlines()]
    assert all(record["severity"] for record in copied if record["record"] == "finding")
    # A finding whose severity depends on the end waits for it.
    assert findings_last(copied) == findings_last(stored)
    assert report(path, "--output", tmp_path / "r.html").code == outcome.code


def test_each_command_has_stored_results():
    commands = {records(path)[0]["command"] for path in STORED}
    assert commands >= {
        "all_reduce_perf",
        "sweep",
        "doctor",
        "diagnose",
        "accept",
        "soak",
        "replay",
    }


def slower(share, least=0, most=2**40):
    return lambda size: 1 - share if least <= size <= most else 1


@pytest.mark.parametrize(
    ("speed", "cycles", "noise", "code"),
    [
        (slower(0), 1, 0.01, 0),
        (slower(0.08, 2**24), 1, 0, 7),
        (slower(0.12, 0, 4096), 1, 0, 0),
        (slower(0.2, 0, 4096), 1, 0, 8),
        (slower(0.3, 0, 2**19), 1, 0, 7),
        (slower(0.09, 2**29), 1, 0, 7),
        (slower(0.09, 2**24, 2**25), 1, 0, 8),
        (slower(0.5, 0, 4096), 1, 0, 7),
        (slower(0.15, 2**24, 2**24), 1, 0, 8),
        (slower(0.15, 2**24, 2**24), 5, 0.01, 7),
        (slower(0), 5, 0.04, 0),
        (slower(-0.5), 5, 0.01, 0),
    ],
)
def test_a_change_is_judged_against_the_noise(tmp_path, speed, cycles, noise, code):
    base = save(tmp_path / "base", sweep(cycles=cycles, noise=noise))
    outcome = compare(base, save(tmp_path / "new", sweep(speed, cycles, noise, seed=2)))
    assert outcome.code == code and ("WORSE" in outcome.out) == (code == 7), outcome.text


def test_noise_that_could_hide_a_loss_is_no_pass(tmp_path):
    path = save(tmp_path / "a", sweep() + sweep(slower(0.6)))
    outcome = compare(path, path)
    assert outcome.code == 8 and "(0 better, 0 the same, 28 unsure)" in outcome.out, outcome.text
    assert "no regression" not in outcome.out


def test_a_doubt_in_an_interrupted_run_is_no_failure(tmp_path):
    doubt = {"record": "finding", "kind": "slow_switch", "severity": "doubt", "message": "maybe"}
    assert report(save(tmp_path / "a", [doubt], "interrupted")).code == 8
    flap = {"record": "finding", "kind": "counter", "severity": "fault", "message": "flap"}
    outcome = report(save(tmp_path / "b", [flap], "interrupted"), "--format", "html")
    assert outcome.code == 7 and ">fault<" in outcome.out


def test_only_new_may_have_more_collectives(tmp_path):
    both = save(tmp_path / "both", sweep() + sweep(collective="alltoall"))
    one = save(tmp_path / "one", sweep())
    assert (compare(both, one).code, compare(one, both).code) == (8, 0)


def test_steady_cycles_do_not_hide_how_launches_differ(tmp_path):
    for index, loss in enumerate([0, 0.1, 0.02, 0.12, -0.06, 0]):
        save(tmp_path / str(index % 2) / str(index), sweep(slower(loss), 30, 0.001, index))
    assert "WORSE" not in compare(tmp_path / "0", tmp_path / "1").out


def test_noisy_launches_raise_no_alarm_and_differences_are_listed(tmp_path):
    for seed in range(8):
        header = {"versions": {"nccl": f"2.2{seed % 2}"}, "host_names": ["a", f"b{seed % 2}"]}
        header |= {
            "settings": {"seed": seed},
            "environment": {"NCCL_ALGO": "Ring"} if seed % 2 else {},
        }
        save(tmp_path / str(seed % 2) / f"{seed}.jsonl", sweep(noise=0.1, seed=seed), **header)
    outcome = compare(tmp_path / "0", tmp_path / "1")
    assert "WORSE" not in outcome.out and "seed" not in outcome.out, outcome.text
    for line in ("nccl: 2.20 -> 2.21", "host_names: b0 -> b1", "NCCL_ALGO: (unset) -> RING"):
        assert line in outcome.out


@pytest.mark.parametrize(
    ("body", "header", "status", "code", "reason"),
    [
        (sweep(ranks=4), {}, "pass", 8, "BASE has 2 ranks, and NEW 4"),
        (sweep(type="half"), {}, "pass", 8, "only NEW has all_reduce (half"),
        (sweep(), {"simulated": True}, "pass", 8, "simulated"),
        (sweep()[:5], {}, None, 8, "did not finish"),
        (sweep()[:20], {}, "pass", 8, "NEW lacks 8 that BASE has"),
        (sweep()[:20], {"command": "accept"}, "pass", 0, "BASE has 28 sizes and NEW 20"),
        (sweep(wrong=2), {}, "fail", 7, "wrong data"),
    ],
)
def test_runs_that_cannot_be_compared_say_why(tmp_path, body, header, status, code, reason):
    outcome = compare(save(tmp_path / "a", sweep()), save(tmp_path / "b", body, status, **header))
    assert outcome.code == code and reason in outcome.out, outcome.text


def test_the_slowest_repeat_stands_beside_the_mean(tmp_path):
    assert "slowest:" not in report(save(tmp_path / "a", sweep(cycles=4, noise=0.02))).out
    uneven = report(save(tmp_path / "b", [*sweep(cycles=3), *sweep(lambda size: 0.5)]))
    assert "slowest: 49.95 GB/s at 1 GiB" in uneven.out


@pytest.mark.parametrize(
    ("figures", "code"),
    [
        ([(90, 0.3)], 8),
        ([(90, 0.01)], 7),
        ([(110, 0.01)], 0),
        ([(80, 0.5), (90, 0.01)], 7),
        ([(105, 0.01), (120, 0.5)], 8),
    ],
)
def test_a_stored_figure_is_held_to_criteria_with_its_interval(tmp_path, figures, code):
    body = [
        result(2**30, 2**30 / rate / 1e3, samples=9, interval=interval)
        for rate, interval in figures
    ]
    (tmp_path / "criteria").write_text("all_reduce 1G busbw >= 100\n")
    outcome = report(save(tmp_path / "a", body), "--criteria", tmp_path / "criteria")
    assert outcome.code == code, outcome.text
