"""The Makefile's variables."""

import os
import subprocess

import pytest
from launch import ROOT, finish, mpirun, start


def make(folder, *settings):
    line = ["make", "-j2", f"BUILDDIR={folder}", "CFLAGS=-O0", *settings]
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    return subprocess.run(line, cwd=ROOT, env=env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("setting", ["MPI_HOME", "CUDA_HOME", "NCCL_HOME"])
def test_a_home_that_cannot_be_honoured_is_an_error(tmp_path, setting):
    result = make(tmp_path, f"{setting}={tmp_path}/nowhere")
    assert result.returncode != 0 and "_HOME" in result.stderr


def test_a_changed_variable_leaves_nothing_stale(tmp_path):
    words = [f"{tmp_path}/gather_perf_mpi", "--backend", "mpi", "-b", "1K", "-e", "1K"]
    built = make(tmp_path, "MPI=0", "CUDA=0", "NAME_SUFFIX=_mpi")
    assert "MPI: no" in built.stdout, built.stderr
    alone = finish(start(mpirun((2, words))))
    assert alone.code == 6 and "built without MPI" in alone.err and not alone.rows

    make(tmp_path, "MPI=1", "CUDA=0", "NAME_SUFFIX=_mpi")
    together = finish(start(mpirun((2, words))))
    assert together.code == 0 and "starting: gather_perf_mpi" in together.out
    assert ".o" not in make(tmp_path, "MPI=1", "CUDA=0", "NAME_SUFFIX=_mpi").stdout
