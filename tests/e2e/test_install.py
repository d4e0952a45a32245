"""make install, uninstall, deb and dist, on the existing build; the man pages; completion."""

import os
import re
import shutil
import subprocess

import pytest
import rigs
from launch import BUILD, ROOT, finish, mpirun, run, start

PERF = "alltoall_perf_mpi"


def output(*words, **settings):
    result = subprocess.run(words, capture_output=True, text=True, check=False, **settings)
    assert result.returncode == 0 and not result.stderr, result.stdout + result.stderr
    return result.stdout


def make(*words):
    """With as little environment as sudo leaves."""
    line = ["make", f"BUILDDIR={os.path.relpath(BUILD, ROOT)}", "NAME_SUFFIX=_mpi", *words]
    return output(*line, cwd=ROOT, env={"PATH": os.environ["PATH"]})


def assert_sweeps(program, folder):
    words = ["env", "-C", folder, program, "--backend", "mpi", "-b", "1K", "-e", "2K", "-f", "2"]
    result = finish(start(mpirun((2, words))))
    assert result.code == 0 and [row[8] for row in result.rows] == ["0", "0"], result.text


def regular_files(folder, pattern):
    return output("find", folder, "-maxdepth", "1", "-type", "f", "-name", pattern).splitlines()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    stage = tmp_path_factory.mktemp("a stage")
    built = (BUILD / "collbench").stat().st_mtime_ns
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/cb")
    assert (BUILD / "collbench").stat().st_mtime_ns == built
    return stage / "opt/cb"


@rigs.needs_mpi
def test_the_installed_program_sweeps_without_the_checkout(prefix, tmp_path):
    assert len(regular_files(prefix / "bin", "*_perf_mpi")) == 11
    assert_sweeps(prefix / "bin" / PERF, tmp_path)
    assert str(BUILD) not in output("readelf", "-d", prefix / "bin/collbench")


def test_the_build_folder_has_regular_files():
    assert len(regular_files(BUILD, "*_perf")) == 11


def dynamic_names(program):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "-d", program))


needs_archives = pytest.mark.skipif(
    "shared, so" in (BUILD / "obj/config.mk").read_text(), reason="a library has no archive"
)


@needs_archives
def test_a_program_needs_only_mpi_cuda_and_the_compilers_libraries():
    usual = r"lib(mpi\w*|cudart|c|m|dl|rt|pthread|stdc\+\+|gcc_s)\.so|ld-linux"
    assert [
        name for name in dynamic_names(BUILD / "gather_perf") if not re.match(usual, name)
    ] == []
    # MPI would call these in place of its own.
    assert not re.search(r" (hwloc|ibv|json)_", output("nm", "-D", BUILD / "gather_perf"))


def run_in_bare_image(folder, name, *words):
    """A lone copy of a program, where our libraries are empty files unless MPI needs them."""
    copy = shutil.copy(BUILD / name, folder, follow_symlinks=False)
    mpi = re.search(r"libmpi\S* => (\S+)", output("ldd", BUILD / name))
    kept = output("ldd", mpi[1]) if mpi else ""
    ours = r"(lib(?:jansson|hwloc|ibverbs|yaml|z)[.-]\S*) .* => (\S+)"
    cache = re.findall(rf"\t{ours}", output("/sbin/ldconfig", "-p"))
    hidden = {os.path.realpath(path) for library, path in cache if library not in kept}
    script = "".join(f"mount --bind /dev/null {path} && " for path in hidden) + 'exec "$@"'
    env = {key: str(value) for key, value in rigs.standin_env().items()}
    return finish(start(["unshare", "-Urm", "sh", "-c", script, "sh", copy, *words], env))


@needs_archives
@rigs.needs_nccl
def test_one_program_runs_alone_in_a_bare_image(tmp_path):
    result = run_in_bare_image(tmp_path, "all_reduce_perf", "-g", "2", "-b", "1K", "-e", "1K")
    assert result.code == 0 and [row[8] for row in result.rows] == ["0"], result.text


@needs_archives
@rigs.needs_nccl
@pytest.mark.skipif(not rigs.has_feature("verbs"), reason="the build has no verbs")
def test_a_back_end_whose_library_is_absent_says_so(tmp_path):
    result = run_in_bare_image(tmp_path, "sendrecv_perf", "--backend", "verbs")
    assert result.code == 5 and re.search("cannot load .*libibverbs", result.err), result.text


def test_the_readmes_links_work_once_installed(prefix):
    folder = prefix / "share/doc/collbench"
    links = re.findall(r"\]\(([^)#:]+)[)#]", (folder / "README.md").read_text())
    assert links and [link for link in links if not (folder / link).exists()] == []
    assert (folder / "examples/accept.sbatch").exists()


def test_uninstall_removes_only_our_files(prefix, tmp_path):
    shutil.copytree(prefix, tmp_path / "p", symlinks=True)
    theirs = tmp_path / "p/bin" / PERF
    theirs.unlink()
    theirs.write_text("nccl-tests")
    make("uninstall", f"PREFIX={tmp_path}/p")
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == [theirs]


def test_each_man_page_is_clean_and_has_every_word_of_the_help(prefix):
    commands = re.findall(r"^  (\w+)  +\w", run("collbench --help").out, re.M)
    pages = {f"collbench-{name}": ["collbench", name] for name in commands}
    pages |= {"collbench": ["collbench"], PERF: [PERF]}
    assert len(list(prefix.glob("share/man/man1/*.1"))) == len(pages) + 10
    for page, (program, *command) in pages.items():
        path = prefix / f"share/man/man1/{page}.1"
        text = output("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", path)
        help_text = output(prefix / "bin" / program, *command, "--help")
        words = re.sub(r"^USAGE:|^\w+( \[default\])?:$|`", "", help_text, flags=re.M).split()
        assert " ".join(words[:2]) in text and set(words) <= set(text.split()), page
        for flag in re.findall(r"^  ((?:-., )?--\S+(?: \S+)?)", help_text, re.M):
            assert re.search(rf"^ +{re.escape(flag)}( |$)", text, re.M), flag
        assert re.search(r"EXIT STATUS\n +0 +passed", text)


def complete(prefix, line):
    """Calls the registered function as bash would at the end of `line`."""
    script = """
        . "$1/share/bash-completion/completions/$2"
        PATH=$1/bin:$PATH COMP_WORDS=("${@:2}") COMP_CWORD=$(($# - 2))
        compopt() { echo FILES; }
        read -r _ _ function _ < <(complete -p "$2")
        $function "$2" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    """
    return output("bash", "-c", script, "bash", prefix, *line.split(" ")).split()


@pytest.mark.parametrize(
    "line, offers",
    [
        ("collbench d", "doctor diagnose"),
        ("collbench sweep all", "all_reduce all_gather alltoall alltoallv all"),
        ("collbench soak gather,s", "gather,scatter gather,sendrecv"),
        ("collbench sweep all --dry-run --pla", "--placement"),
        ("collbench sweep all --placement ", "out in both"),
        ("collbench sweep all --verify = a", "after all"),
        ("collbench sweep all -b ", ""),
        ("collbench compare --format ", "text html"),
        ("collbench report --collective hy", "hypercube"),
        ("collbench accept --criteria ", "FILES"),
        ("collbench replay --dry-run ", "FILES"),
        ("collbench nonsense -", ""),
        (f"{PERF} -d f8", "f8e4m3 f8e5m2"),
        (f"{PERF} --minb", "--minbytes"),
    ],
)
def test_completion(prefix, line, offers):
    assert complete(prefix, line) == offers.split()


@rigs.needs_mpi
@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="dpkg-dev is not installed")
def test_the_package_names_its_libraries_and_sweeps(tmp_path):
    package = ROOT / re.search(r"Built (.*\.deb)", make("deb", "DEB_MAINTAINER=A 'site'"))[1]
    fields = output("dpkg-deb", "--field", package)
    assert re.search(r"^Depends: .*mpi", fields, re.M) and "Maintainer: A 'site'" in fields
    output("dpkg-deb", "--extract", package, tmp_path)
    package.unlink()
    assert (tmp_path / "usr/share/man/man1/collbench.1.gz").exists()
    assert_sweeps(tmp_path / "usr/bin" / PERF, tmp_path)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")
def test_the_tarball_has_all_that_make_needs(tmp_path):
    make("dist", f"BUILDDIR={tmp_path}")
    (tarball,) = tmp_path.iterdir()
    output("tar", "-xf", tarball, "-C", tmp_path)
    top = tarball.name.removesuffix(".tar.gz")
    env = {"PATH": os.environ["PATH"]}
    plan = output("make", "-n", "install", "CUDA=0", cwd=tmp_path / top, env=env)
    assert "src/cli/main.c" in plan and os.access(tmp_path / top / "packaging/install", os.X_OK)


def test_version_names_the_libraries():
    text = run("collbench --version").out
    for title, feature in [("MPI", "mpi"), ("NCCL", "nccl"), ("CUDA runtime", "cuda")]:
        version = r".*\d\.\d" if rigs.has_feature(feature) else "not in this build"
        assert re.search(f"^{title}: {version}", text, re.M), text
    assert re.search(r"^built against: jansson \d", text, re.M) and "  " not in text


@rigs.needs_nccl
def test_version_says_when_a_library_cannot_be_loaded(tmp_path):
    (tmp_path / "libnccl.so.2").write_text("not a library")
    result = run("collbench --version", env={"LD_LIBRARY_PATH": tmp_path})
    assert result.code == 0 and "NCCL: cannot load NCCL" in result.out
