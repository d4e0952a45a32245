"""Runs the product over the MPI fault shim or the CUDA and NCCL stand-ins.

The variables are described in tests/shims/fault.h and tests/standin/standin.h.
"""

from dataclasses import dataclass

import launch
import pytest

SHIM = launch.BUILD / "tests" / "mpi_faults.so"
STANDINS = launch.BUILD / "tests" / "standin"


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
