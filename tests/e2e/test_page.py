"""The HTML page, in headless Chromium, which is driven over pipes and opens only files."""

import json
import os
import shlex
import shutil
import signal
import subprocess
from contextlib import suppress

import pytest
from launch import program

HOSTILE = "<script>window.hit=1</script>\"'&amp;</title><img src=x onerror=window.hit=1>"
QUIET = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--no-proxy-server",
    "--remote-debugging-pipe",
    "--window-size=1100,900",
]


class Browser:
    def __init__(self, profile):
        words = ["chromium", *QUIET, "--host-resolver-rules=MAP * ~NOTFOUND"]
        self.process = subprocess.Popen(
            [
                "sh",
                "-c",
                'exec "$@" 3<&0 4>&1 >/dev/null',
                "-",
                *words,
                f"--user-data-dir={profile}",
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.unread, self.events, self.session = b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            assert more, "Chromium ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (reply := self.receive()):
            pass
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def value(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def open(self, path):
        """Returns the page's text."""
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        text = self.value("document.body.innerText")
        requests = [each["request"]["url"] for each in self.seen("Network.requestWillBeSent")]
        assert requests == [path.as_uri()]
        assert not self.seen("Runtime.exceptionThrown") and not self.seen("Log.entryAdded")
        assert self.value("document.querySelectorAll('script, img').length") == 1
        assert self.value("window.hit") is None
        return text

    def hover(self, selector, x="box.x + box.width / 2"):
        """Points at the middle of an element, or at its picture's `x`, and returns the tip."""
        place = self.value(f"""{{
            const element = document.querySelector({json.dumps(selector)});
            element.scrollIntoView({{block: "center"}});
            const box = element.getBBox();
            const point = new DOMPoint({x}, box.y + box.height / 2);
            point.matrixTransform(element.getScreenCTM()).toJSON() }}""")
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=place["x"], y=place["y"])
        return self.value("document.getElementById('tip').innerText")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


def store(path, records, hosts=("a", "b"), **fields):
    header = {
        "record": "run",
        "schema": 1,
        "command": "sweep",
        "start_time": "2027-01-04T00:00:00Z",
        "ranks": len(hosts),
        "hosts": len(hosts),
        "host_names": hosts,
    }
    end = {"record": "end", "status": "pass", "exit_code": 0}
    path.write_text("".join(json.dumps(each) + "\n" for each in [header | fields, *records, end]))
    return path


def page(folder, *words, code=0):
    path = folder / "page.html"
    line = program(["collbench", *words, "--output", path])
    done = subprocess.run(line, capture_output=True, timeout=60, check=False)
    assert done.returncode == code, done.stderr
    assert path.stat().st_size < 5e6
    path.read_text(encoding="utf-8")
    return path


def load(size, collective="all_reduce"):
    return {
        "collective": collective,
        "size": size,
        "type": "float",
        "op": "sum",
        "placement": "out",
    }


def sweep(busbw=40, collective="all_reduce"):
    common = {"record": "result", "ranks": 2, "group": 0, "cycle": 0, "verified_ops": 1, "wrong": 0}
    return [
        common | load(size, collective) | {"busbw": busbw, "time_us": size / busbw / 1e3}
        for size in (1 << 20, 1 << 22, 1 << 24)
    ]


def pair(sender, receiver, bandwidth):
    ends = {"host": sender, "peer_host": receiver}
    return {"record": "pair", "purpose": "all_pairs", "bandwidth": bandwidth, **ends}


def window(t, size, busbw, **fields):
    times = {"t": t, "seconds": 1, "ops": 9, "p50_us": 20, "p99_us": 30, "max_us": 40}
    return {"record": "window", "busbw": busbw, **times, **load(size), **fields}


def test_hover_shows_a_value_and_the_unknown_stays_unknown(browser, tmp_path):
    text = browser.open(page(tmp_path, "report", store(tmp_path / "a", sweep(), simulated=True)))
    assert text.index("SIMULATED") < text.index("PASS") < text.index("Summary")
    assert "The command is unknown" in text
    tip = browser.hover(".look0 .line")
    assert "4 MiB" in tip and "40 GB/s" in tip


def test_hostile_text_stays_text(browser, tmp_path):
    finding = {"record": "finding", "kind": HOSTILE, "message": HOSTILE, "t": 1}
    check = {"record": "check", "name": HOSTILE, "detail": HOSTILE, "outcome": "fail"}
    fields = {key: {HOSTILE: HOSTILE} for key in ("versions", "settings", "environment")}
    fields |= {"hosts": ["<b>\"'&", HOSTILE], "host_switches": [HOSTILE] * 2, "command": HOSTILE}
    fields |= {"arguments": ["collbench", HOSTILE, ""], "inventory": [{"hosts": HOSTILE}]}
    records = [finding, check, pair("<b>\"'&", HOSTILE, 5), *sweep(collective=HOSTILE)]
    swept = store(tmp_path / os.fsdecode(b"<img src=x>\xff"), records, **fields)
    soaked = store(tmp_path / "b", [finding, window(0, 8, 1, collective=HOSTILE)], **fields)

    assert HOSTILE in browser.open(page(tmp_path, "report", swept, soaked, code=7))
    assert shlex.split(browser.value("document.querySelector('pre').textContent")) == [
        "collbench",
        HOSTILE,
        "",
    ]
    assert "from <b>\"'&" in browser.hover(".tiles .shade5")
    assert HOSTILE in browser.open(
        page(tmp_path, "compare", store(tmp_path / "c", sweep()), swept, code=7)
    )


def test_a_week_keeps_a_dip_of_one_window(browser, tmp_path):
    sizes = [(1 << 20) + (i << 16) for i in range(12)]
    records = [
        window(t, size, 3.21 if (t, size) == (302400, sizes[9]) else 40 + t % 7 / 10)
        for t in range(0, 7 * 86400, 600)
        for size in sizes
    ]
    text = browser.open(page(tmp_path, "report", store(tmp_path / "a", records, command="soak")))
    assert "3.21 GB/s" in text and "6 of 12 loads" in text
    lowest = "+element.closest('svg').dataset.readings.split(';').find(c => /3\\.21 /.test(c))"
    tip = browser.hover(".look0 .band", lowest + ".split('|')[0]")
    assert "2027-01-07 1" in tip and "(3.21 GB/s to" in tip


def test_one_slow_pair_shows_among_1024_hosts(browser, tmp_path):
    hosts = [f"gpu{i:04}" for i in range(1024)]
    # Every tile is measured, and neighbours differ in colour: the largest map that there can be.
    records = [
        pair(hosts[a], hosts[b + 1], (40, 45, 36)[(a + b) // 8 % 3])
        for a in range(0, 1024, 8)
        for b in range(0, 1024, 8)
    ]
    records.append(pair("gpu0700", "gpu0123", 4.5))
    devices = [{"rank": i, "host": hosts[i // 8], "name": "H100"} for i in range(8192)]
    switches = [f"leaf{i // 32:02}" for i in range(1024)]
    path = store(tmp_path / "a", records, hosts, host_switches=switches, devices=devices)
    text = browser.open(page(tmp_path, "report", path))
    assert "gpu0700 (leaf21)\tgpu0123 (leaf03)\t4.5 GB/s" in text
    assert browser.hover(".tiles .shade0") == "4.5 GB/s\nfrom gpu0700 (leaf21)\nto gpu0123 (leaf03)"


def test_many_runs_are_bounded_and_the_slowest_is_drawn(browser, tmp_path):
    runs = [store(tmp_path / f"run{i}", sweep(9 if i == 250 else 40), ["a"]) for i in range(300)]
    text = browser.open(page(tmp_path, "report", *runs, code=7))
    assert "41 of 300 runs" in text and "4 of 300 runs in detail" in text
    assert "run250: 9 GB/s" in browser.hover(".look0 .line")


def test_a_comparison_draws_both_sides(browser, tmp_path):
    base = store(tmp_path / "a", sweep(40), versions={"nccl": "2.27.3"})
    new = store(tmp_path / "b", sweep(20), versions={"nccl": "2.28.9"})
    text = browser.open(page(tmp_path, "compare", base, new, code=7))
    assert "2.27.3\t2.28.9" in text and "-50.0%" in text
    assert browser.hover(".look0 .line") == "4 MiB\nnew: 20 GB/s\nbase: 40 GB/s"
