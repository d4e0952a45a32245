"""Runs shell scripts in the soft-RoCE machine of tests/vm, which boots once for all tests."""

import os
import shlex
import subprocess
import time

import pytest
from launch import BUILD, ROOT, Run, finish, start

BOOT = ROOT / "tests/vm/boot"
LIFETIME = 1800

# The guest runs 1.sh, 2.sh, ... as they appear in the shared folder.
SERVER = f"""
PATH={shlex.quote(str(BUILD))}:$PATH
for ((job = 1; ; job++)); do
    until [[ -e $job.sh ]]; do sleep 0.1; done
    bash $job.sh >$job.out 2>$job.err </dev/null
    echo $? >code && mv code $job.code
done
"""


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.jobs = 0
        (folder / "main").write_text(SERVER)
        self.qemu = start([BOOT, folder, str(LIFETIME)])

    def run(self, script, timeout=240):
        """Runs in `folder`, with the build folder on the path."""
        self.jobs += 1
        job = self.folder / str(self.jobs)
        job.write_text(f"timeout -k 1 {timeout} bash -c {shlex.quote(script)}")
        job.rename(job.with_suffix(".sh"))
        results = [job.with_suffix(suffix) for suffix in (".code", ".out", ".err")]
        while not results[0].exists():
            assert self.qemu.poll() is None, self.last_words()
            time.sleep(0.05)
        code, out, err = (path.read_text(errors="replace") for path in results)
        return Run(int(code), out, err)

    def last_words(self):
        console = self.folder / "console"
        return finish(self.qemu).text + (console.read_text() if console.exists() else "")

    def stop(self):
        self.qemu.terminate()
        finish(self.qemu)


@pytest.fixture(scope="session", name="vm")
def machine(tmp_path_factory):
    check = subprocess.run([BOOT], capture_output=True, text=True)
    if check.returncode != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(check.stderr.strip())
    booted = Machine(tmp_path_factory.mktemp("vm"))
    yield booted
    booted.stop()
