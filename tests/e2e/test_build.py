"""The Makefile's variables."""

import os
import re
import shutil
import subprocess

import pytest
import rigs
from launch import BUILD, ROOT, finish, mpirun, start


def make(folder, *settings):
    line = ["make", "-j2", f"BUILDDIR={folder}", "CFLAGS=-O0", *settings]
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    return subprocess.run(line, cwd=ROOT, env=env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("setting", ["MPI_HOME", "CUDA_HOME", "NCCL_HOME"])
def test_a_home_that_cannot_be_honoured_is_an_error(tmp_path, setting):
    result = make(tmp_path, f"{setting}={tmp_path}/nowhere")
    assert result.returncode == 2 and "_HOME" in result.stderr


def plan(folder, *words):
    """The commands that make would run, once it has found the libraries."""
    result = make(folder, "-n", *words)
    assert result.returncode == 0, result.stderr
    return result.stdout


def built_with(pattern):
    return re.search(pattern, (BUILD / "obj/config.mk").read_text())[1]


@pytest.mark.parametrize("goal", ["src.build", "-C src", "-C src build"])
def test_nccl_tests_goals_build(tmp_path, goal):
    assert f"{tmp_path}/all_reduce_perf\n" in plan(tmp_path, *goal.split())


@pytest.mark.parametrize("goal", ["src.clean", "-C src clean"])
def test_nccl_tests_goals_clean(tmp_path, goal):
    (tmp_path / "all_reduce_perf").touch()
    assert make(tmp_path, *goal.split()).returncode == 0 and not list(tmp_path.iterdir())


@rigs.needs_nccl
@pytest.mark.parametrize("home", ["usr", "usr/lib/{}", "usr/lib/{}/", "usr/include"])
def test_nccl_home_may_be_a_packages_library_folder(tmp_path, home):
    triple = subprocess.check_output(["cc", "-print-multiarch"], text=True).strip()
    for file in ["usr/include/nccl.h", f"usr/lib/{triple}/libnccl.so.2"]:
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).touch()
    commands = plan(tmp_path, f"NCCL_HOME={tmp_path}/{home.format(triple)}")
    assert f"-isystem {tmp_path}/usr/include " in commands
    assert f"-rpath,{tmp_path / 'usr/lib' / triple} " in commands


def test_mpi_include_names_the_headers(tmp_path):
    for file in ["headers/mpi.h", "mpi/lib64/libmpi.so"]:
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).touch()
    commands = plan(
        tmp_path, "MPI=1", f"MPI_HOME={tmp_path}/mpi", f"MPI_INCLUDE={tmp_path}/headers"
    )
    assert f"-isystem {tmp_path}/headers " in commands and f"-L{tmp_path}/mpi/lib64 " in commands


@pytest.mark.parametrize("variable, wrapper", [("CXX", "mpicxx"), ("CC", "mpicc")])
def test_an_mpi_wrapper_as_the_compiler_makes_up_for_mpi_home(tmp_path, variable, wrapper):
    commands = plan(tmp_path, "MPI=1", f"MPI_HOME={tmp_path}/nowhere", f"{variable}={wrapper}")
    assert f"MPI: {shutil.which(wrapper)};" in commands and " -lmpi" in commands


@rigs.needs_nccl
def test_cudas_parts_may_lie_apart(tmp_path):
    nvcc = built_with(r"CUDA_COMPILER := (\S+)")
    (tmp_path / "libcudart.so").symlink_to(built_with(r"CUDA_LIBS := -L(\S+)") + "/libcudart.so")
    parts = [f"NVCC={nvcc}", f"CUDA_LIB={tmp_path}", f"CUDA_INC={tmp_path}/headers", "CXX=c++"]
    commands = plan(tmp_path, f"CUDA_HOME={tmp_path}/nowhere", *parts)
    assert f"{nvcc} -ccbin c++ " in commands and f"-L{tmp_path} " in commands
    assert f"-isystem {tmp_path}/headers " in commands


def test_static_0_links_the_shared_libraries(tmp_path):
    commands = plan(tmp_path, "STATIC=0")
    assert " -ljansson" in commands and "libjansson.a" not in commands


def test_a_changed_variable_leaves_nothing_stale(tmp_path):
    words = [f"{tmp_path}/gather_perf_mpi", "--backend", "mpi", "-b", "1K", "-e", "1K"]
    built = make(tmp_path, "MPI=0", "CUDA=0", "NAME_SUFFIX=_mpi")
    assert "MPI: no" in built.stdout, built.stderr
    alone = finish(start(mpirun((2, words))))
    assert alone.code == 6 and "built without MPI" in alone.err and not alone.rows
    single = finish(start(mpirun((1, [f"{tmp_path}/collbench", "doctor"]))))
    assert single.code == 0, single.text

    make(tmp_path, "MPI=1", "CUDA=0", "NAME_SUFFIX=_mpi")
    together = finish(start(mpirun((2, words))))
    assert together.code == 0 and "starting: gather_perf_mpi" in together.out
    assert ".o" not in make(tmp_path, "MPI=1", "CUDA=0", "NAME_SUFFIX=_mpi").stdout
