"""Runs the product over the MPI fault shim, the CUDA and NCCL stand-ins, or the real NCCL.

The variables are described in tests/shims/fault.h and tests/standin/standin.h.
"""

import functools
import os
import platform
from dataclasses import dataclass

import launch
import pytest

SHIM = launch.BUILD / "tests" / "mpi_faults.so"
STANDINS = launch.BUILD / "tests" / "standin"
ANY_LOSS = f"--criteria {launch.ROOT}/tests/e2e/any_loss.txt"
WITH_NCCL = launch.ROOT / "scripts" / "with-nccl"


def has_feature(name):
    """Asks the build's settings, so that a rig that was not built fails instead of skipping."""
    return f"FEATURES += {name}\n" in (launch.BUILD / "obj" / "config.mk").read_text()


needs_mpi = pytest.mark.skipif(not has_feature("mpi"), reason="the build has no MPI")
needs_nccl = pytest.mark.skipif(not has_feature("nccl"), reason="the build has no NCCL")


def shim_env(**settings):
    assert SHIM.exists(), "run `make shims`"
    # AddressSanitizer otherwise insists on being the first library.
    return {"LD_PRELOAD": SHIM, "ASAN_OPTIONS": "verify_asan_link_order=0", **settings}


def standin_env(**settings):
    assert (STANDINS / "libnccl.so.2").exists(), "run `make standins`"
    return {"LD_LIBRARY_PATH": STANDINS, "CUDA_VISIBLE_DEVICES": "0,1,2,3,4,5,6,7", **settings}


def without_misuse(run):
    """The product may swallow an error while it cleans up, but the stand-ins print each."""
    assert "stand-in:" not in run.err, run.text
    return run


def on_shim(command, np, **settings):
    return launch.run(command, np, shim_env(**settings))


def on_standins(command, np=None, **settings):
    return without_misuse(launch.run(command, np, standin_env(**settings)))


each_real_nccl = pytest.mark.parametrize("suite", ["stable", "sid"])


@functools.cache
def prepare_real_nccl(suite):
    return launch.finish(launch.start([WITH_NCCL, "--suite", suite, "true"]), timeout=600)


def real_nccl(suite="stable"):
    """The words that put a command over a Debian suite's NCCL. On Debian, stable's must work."""
    assert (STANDINS / "real_nccl" / "front.o").exists(), "run `make standins`"
    prepared = prepare_real_nccl(suite)
    required = suite == "stable" and platform.freedesktop_os_release()["ID"] == "debian"
    if prepared.code == 5 and not required:
        pytest.skip(prepared.err.splitlines()[-1])
    assert prepared.code == 0, prepared.text
    return [WITH_NCCL, "--suite", suite]


def on_real_nccl(command, np=None, suite="stable", **settings):
    words = launch.program(command, settings)
    words = real_nccl(suite) + (launch.mpirun((np, words)) if np else words)
    return without_misuse(launch.finish(launch.start(words)))


def on_real_nccl_in_lab(options, script, suite="stable", **settings):
    """Like lab.in_lab. The settings reach the ranks on every host."""
    words = [*real_nccl(suite), launch.ROOT / "scripts/lab", *options.split(), "bash", "-c", script]
    env = {key: str(value) for key, value in settings.items()}
    env["PATH"] = f"{launch.BUILD}:{os.environ['PATH']}"
    return without_misuse(launch.finish(launch.start(words, env)))


@dataclass
class Call:
    rank: int
    name: str
    bytes: int
    placement: str
    fault: str


def traced_calls(path):
    lines = (line.split() for line in path.read_text().splitlines() if not line.startswith("#"))
    return [Call(int(rank), name, int(size), *rest) for rank, name, size, *rest in lines]


def traced_notes(path):
    return [line[2:] for line in path.read_text().splitlines() if line.startswith("# ")]
