"""Runs shell scripts inside scripts/lab."""

import os
import subprocess

import pytest
from launch import BUILD, ROOT, finish, start

needs_lab = pytest.mark.skipif(
    not os.environ.get("CI") and subprocess.run([ROOT / "scripts/lab", "true"]).returncode != 0,
    reason="this machine cannot make network namespaces",
)


def in_lab(options, script, timeout=120):
    """The build folder is on the script's path."""
    words = [ROOT / "scripts/lab", *options.split(), "bash", "-c", script]
    return finish(start(words, {"PATH": f"{BUILD}:{os.environ['PATH']}"}), timeout)
