"""Settings are recorded and compared as NCCL sees them: files, spelling and defaults."""

import json
import shlex

import pytest
from launch import finish, mpirun, program, records, run, start
from rigs import needs_nccl, standin_env

pytestmark = needs_nccl

PERF = "all_reduce_perf -b 1K -e 1K -n 1"
NEWEST = 23007


def on_nccl(command, env, version=NEWEST):
    return program(command, standin_env(STANDIN_NCCL_VERSION=version, **env))


def run_ranks(*environments, command=PERF, version=NEWEST):
    return finish(start(mpirun(*[(1, on_nccl(command, env, version)) for env in environments])))


def conf(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return {"NCCL_CONF_FILE": path}


def recorded(folder, env, version=NEWEST, system=""):
    """The run record of a process with its own /etc, where its home is `folder`/account."""
    conf(folder / "etc/nccl.conf", system)
    conf(folder / "etc/passwd", f"root:x:0:0::{folder}/account:/bin/sh\n")
    words = on_nccl(f"{PERF} --results {folder}/r -J {folder}/j.json", env, version)
    layers = f"lowerdir={folder}/etc:/etc"
    script = f"mount -t overlay -o {layers} etc /etc && {shlex.join(words)}"
    result = finish(start(["unshare", "-Urm", "sh", "-c", script]))
    assert result.code == 0, result.text
    return records(folder / "r", "run")[0]


def test_the_environment_wins_then_the_users_file_then_the_systems(tmp_path):
    env = conf(tmp_path / "own", "NCCL_ALGO=Tree\nNCCL_PROTO=LL\nNCCL_PROTO=LL128\nNCCL_IB_TC=1")
    system = "NCCL_ALGO=PAT\nNCCL_PROTO=Simple\nNCCL_IB_SL=3\nFI_EFA_FORK_SAFE=1\n"
    header = recorded(tmp_path, env | {"NCCL_ALGO": "Ring", "NCCL_IB_TC": ""}, system=system)
    wanted = {"NCCL_ALGO": "Ring", "NCCL_PROTO": "LL", "NCCL_IB_SL": "3", "NCCL_IB_TC": ""}
    assert wanted.items() <= header["environment"].items()
    assert header["environment_files"] == {
        "NCCL_PROTO": f"{tmp_path}/own",
        "NCCL_IB_SL": "/etc/nccl.conf",
        "FI_EFA_FORK_SAFE": "/etc/nccl.conf",
    }
    assert "NCCL_IB_SL=3" in json.loads((tmp_path / "j.json").read_text())["env"]


@pytest.mark.parametrize(
    "version, named, winner",
    [
        (22203, True, "account"),
        (22304, True, "named"),
        (22907, False, "account"),
        (23003, False, "home"),
    ],
)
def test_which_file_is_the_users_depends_on_the_version(tmp_path, version, named, winner):
    for place in ["account", "home", "named"]:
        env = conf(
            tmp_path / place / ".nccl.conf", f"NCCL_IB_HCA={place}\nNCCL_{place.upper()}=1\n"
        )
    header = recorded(tmp_path, (env if named else {}) | {"HOME": tmp_path / "home"}, version)
    assert header["environment"]["NCCL_IB_HCA"] == winner
    assert set(header["environment_files"]) == {"NCCL_IB_HCA", f"NCCL_{winner.upper()}"}


@pytest.mark.parametrize("version, hca", [(22907, "=mlx5 # all\r"), (23003, "=mlx5 # all")])
def test_lines_are_read_as_nccl_reads_them(tmp_path, version, hca):
    ignored = (
        "#NCCL_A=1\nexport NCCL_B=1\nNCCL_C =1\n NCCL_D=1\nNCCL_E\n\nNCCL_TESTS_MIN_BW=9\nPATH=/\n"
    )
    header = recorded(tmp_path, {}, version, ignored + "NCCL_IB_HCA==mlx5 # all\r\n")
    assert list(header["environment_files"]) == ["NCCL_IB_HCA"]
    assert header["environment"]["NCCL_IB_HCA"] == hca


@pytest.mark.parametrize("command", [PERF, "collbench doctor"])
def test_a_difference_in_a_file_is_refused_and_the_file_named(tmp_path, command):
    odd = conf(tmp_path / "odd", "NCCL_IB_DISABLE=1\n")
    result = run_ranks({"NCCL_IB_DISABLE": 0}, odd, {}, command=command)
    assert result.code == 6 and not result.rows
    assert "NCCL_IB_DISABLE is '1' for rank 1 (host " in result.out
    assert f"it is '1' in {tmp_path}/odd" in result.out
    assert "it is '0' in the environment, which NCCL takes as not set" in result.out


def test_a_file_counts_only_where_nccl_reads_it(tmp_path):
    odd = conf(tmp_path / "odd", "NCCL_IB_DISABLE=1\n")
    result = run_ranks({}, odd, command=f"{PERF} --backend mpi")
    assert result.code == 0 and "mismatch" not in result.out, result.text


def test_copy_engines_that_a_file_asks_for_get_their_notice(tmp_path):
    env = conf(tmp_path / "c", "NCCL_CTA_POLICY=2\n")
    result = run_ranks(env, env, command="scatter_perf -b 4K -e 4K -R 2 -r 1")
    assert result.code == 0 and "# setting_lowered: NCCL's copy engines" in result.out, result.text


def test_only_the_values_of_known_settings_are_stored(tmp_path):
    hidden = {
        "NCCL_PROFILER_ENDPOINT": "https://user:hunter2@example.org/",
        "NCCL_TOPO_FILE": "topo.xml?token=hunter2",
        "NCCL_OTEL_HEADERS": "Authorization=Bearer hunter2",
        "NCCL_GRAPH_FILE": "/a/token=hunter2",
        "NCCL_GCPKEY": "hunter2",
        "UCX_WHATEVER": "hunter2",
    }
    shown = {"NCCL_IB_HCA": "=mlx5_0:1", "NCCL_IB_PKEY": "0x7fff", "UCX_WHICHEVER": "64K"}
    command = f"{PERF} --results {tmp_path}/r -J {tmp_path}/j.json"
    other = hidden | shown | {"UCX_WHATEVER": "hunter22"}
    result = run_ranks(hidden | shown, other, command=command)
    assert result.code == 0 and "# mismatch: UCX_WHATEVER" in result.out, result.text
    header, *rest = records(tmp_path / "r")
    assert shown.items() <= header["environment"].items()
    assert header["environment"]["UCX_WHATEVER"] == "(withheld)"
    stored = (tmp_path / "r").read_text() + (tmp_path / "j.json").read_text()
    assert "hunter2" not in result.text + stored

    header["environment"] |= hidden  # as an earlier release stored them
    (tmp_path / "old").write_text("".join(json.dumps(each) + "\n" for each in [header, *rest]))
    for kind in ("html", "jsonl"):
        page = run(f"collbench report {tmp_path}/old --format {kind}")
        assert page.code == 0 and "UCX_WHATEVER" in page.out and "hunter2" not in page.out


def test_a_secret_in_a_file_is_neither_stored_nor_shown(tmp_path):
    env = conf(tmp_path / "c", "NCCL_PLUGIN_TOKEN=hunter2\n")
    result = run_ranks(env, {}, {}, command=f"{PERF} --results {tmp_path}/r -J {tmp_path}/j.json")
    assert result.code == 0 and f"it is set in {tmp_path}/c" in result.out
    stored = (tmp_path / "r").read_text() + (tmp_path / "j.json").read_text()
    assert "hunter2" not in result.text + stored


# A name, two texts (None for unset), and the version that reads them.
ALIKE = [
    ("NCCL_ALGO", "Ring,tree", "TREE,RING", NEWEST),
    ("NCCL_NET", "Socket", "socket", NEWEST),
    ("NCCL_MAX_NCHANNELS", "0x10", "16", NEWEST),
    ("NCCL_NET_GDR_LEVEL", "5", "SYS", NEWEST),
    ("NCCL_IB_DISABLE", "0", None, NEWEST),
    ("NCCL_P2P_DISABLE", "0", None, NEWEST),
    ("NCCL_SHM_DISABLE", "true", None, NEWEST),
    ("NCCL_BUFFSIZE", "", None, NEWEST),
    ("NCCL_NVLS_ENABLE", "2", None, NEWEST),
    ("NCCL_COLLNET_ENABLE", "0", None, 22203),
    ("NCCL_CUMEM_ENABLE", "0", None, 21805),
    ("NCCL_IB_TIMEOUT", "18", None, 22203),
    ("NCCL_IB_TIMEOUT", "20", None, 22304),
    ("NCCL_IB_DISABLE", "0", None, 29900),
]
UNLIKE = [
    ("NCCL_ALGO", "^Ring", "Ring", NEWEST),
    ("NCCL_MAX_NCHANNELS", "010", "10", NEWEST),
    ("NCCL_SOCKET_FAMILY", "af_inet", "AF_INET", NEWEST),
    ("NCCL_NET_GDR_LEVEL", "sys", "SYS", NEWEST),
    ("NCCL_NVLS_ENABLE", "0", None, NEWEST),
    ("NCCL_CUMEM_ENABLE", "0", None, 21903),
    ("NCCL_IB_TIMEOUT", "18", None, 22304),
    ("NCCL_IB_TIMEOUT", "20", None, 29900),
]


def sides(cases):
    return [{case[0]: case[side] for case in cases if case[side] is not None} for side in (1, 2)]


def by_version(cases):
    return [(v, [c for c in cases if c[3] == v]) for v in sorted({case[3] for case in cases})]


@pytest.mark.parametrize("version, cases", by_version(ALIKE))
def test_ranks_that_nccl_takes_alike_run(version, cases):
    result = run_ranks(*sides(cases), version=version)
    assert result.code == 0 and "mismatch" not in result.out, result.text


@pytest.mark.parametrize("version, cases", by_version(UNLIKE))
def test_ranks_that_nccl_tells_apart_are_named(version, cases):
    result = run_ranks(*sides(cases), version=version)
    assert result.out.count("# mismatch: ") == len(cases), result.text
    assert all(f"{name} is " in result.out for name, *_ in cases)


def test_a_file_and_the_environment_can_agree(tmp_path):
    result = run_ranks(conf(tmp_path / "c", "NCCL_ALGO=ring\n"), {"NCCL_ALGO": "Ring"})
    assert result.code == 0 and "mismatch" not in result.out, result.text


def test_a_file_can_allow_a_shared_gpu(tmp_path):
    allowed = conf(tmp_path / "c", "NCCL_MULTI_RANK_GPU_ENABLE=1\n") | {"NCCL_TESTS_DEVICE": 0}
    assert "shared_gpu" in run_ranks(allowed, allowed).out
    refused = allowed | {"NCCL_MULTI_RANK_GPU_ENABLE": 0}
    result = run_ranks(refused, refused)
    assert result.code == 6 and "several ranks on one GPU" in result.err


def store(path, env, version=NEWEST):
    result = finish(start(on_nccl(f"{PERF} --results {path}", env, version)))
    assert result.code == 0, result.text


def compared(folder):
    lines = run(f"collbench compare {folder}/a {folder}/b").out.splitlines()
    assert lines
    return [line.strip() for line in lines if "NCCL_" in line]


@pytest.mark.parametrize("version, cases", by_version(ALIKE) + by_version(UNLIKE))
def test_compare_lists_only_what_nccl_tells_apart(tmp_path, version, cases):
    for name, env in zip("ab", sides(cases), strict=True):
        store(tmp_path / name, env, version)
    assert len(compared(tmp_path)) == sum(case in UNLIKE for case in cases)


def test_compare_names_the_file_unless_one_side_never_recorded_files(tmp_path):
    store(tmp_path / "a", {})
    store(tmp_path / "b", conf(tmp_path / "c", "NCCL_IB_TC=106\n"))
    (line,) = compared(tmp_path)
    assert line.endswith(f"NCCL_IB_TC: (unset) -> 106 (in {tmp_path}/c)")

    older = records(tmp_path / "a")
    del older[0]["environment_files"]
    (tmp_path / "a").write_text("".join(json.dumps(record) + "\n" for record in older))
    assert compared(tmp_path) == []
