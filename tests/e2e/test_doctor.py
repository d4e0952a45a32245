"""Doctor, the inventory, the path taken and the ceiling."""

import pytest
from lab import in_lab, needs_lab
from launch import BUILD, finish, mpirun, program, records, run, start
from rigs import needs_mpi

NVML = BUILD / "tests" / "nvml"
MPIRUN = "timeout -k 1 60 mpirun"


def plant_ports(folder, host, *states):
    """A host's /sys/class, with its real interfaces, and ports whose counters stand still."""
    (folder / host).mkdir()
    (folder / host / "net").symlink_to("/sys/devices/virtual/net")
    for index, state in enumerate(states):
        files = {
            "device/uevent": f"PCI_SLOT_NAME=000f:2{index}:00.0",
            "ports/1/state": state,
            "ports/1/phys_state": "5: LinkUp" if "ACTIVE" in state else "2: Polling",
            "ports/1/rate": "400 Gb/sec (4X NDR)",
            "ports/1/counters/port_xmit_data": "1000",
            "ports/1/counters/port_rcv_data": "1000",
        }
        for name, content in files.items():
            path = folder / host / "infiniband" / f"mlx5_{index}" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content + "\n")


def with_ports(folder, command):
    """A script that runs `command` with each host's made-up ports."""
    mount = f"mount --bind {folder}/$(hostname) /sys/class"
    return f"{MPIRUN} unshare -m sh -c '{mount} && exec {command} --results {folder}/r'"


def kinds(path):
    return [finding["kind"] for finding in records(path, "finding")]


def faults(path):
    found = records(path, "finding")
    return [f for f in found if (f["evidence"] or {}).get("fault")]


def test_doctor_needs_no_launcher_and_no_gpu(tmp_path):
    result = run(f"collbench doctor --results {tmp_path}/r")
    assert result.code == (7 if faults(tmp_path / "r") else 0), result.text
    assert "1 host checked" in result.out
    (kind,) = records(tmp_path / "r")[0]["inventory"]
    assert kind["count"] == 1 and kind["cpus"] > 0


@pytest.mark.parametrize(
    "fault, kind",
    [
        ("none", None),
        ("foreign", None),
        ("ecc", "gpu_ecc"),
        ("hot", "gpu_throttled"),
        ("nvlink", "nvlink_down"),
        ("lost", "gpu_unusable"),
    ],
)
def test_nvml_tells_of_a_gpus_health(tmp_path, fault, kind):
    assert NVML.exists(), "run `make test-rigs`"
    env = {"LD_LIBRARY_PATH": NVML, "NVML_FAULT": fault}
    result = run(f"collbench doctor --results {tmp_path}/r", env=env)
    assert "x Stand-in GPU, 18 NVLinks up" in result.out
    assert [f["kind"] for f in faults(tmp_path / "r")] == ([kind] if kind else [])
    assert result.code == (7 if kind else 0), result.text
    assert records(tmp_path / "r")[-1]["status"] == ("fail" if kind else "pass")


@needs_mpi
def test_one_host_has_an_inventory_but_no_ceiling(tmp_path):
    command = (
        f"collbench sweep all_reduce -b 8 -e 8 --backend mpi --link-rate 100 --results {tmp_path}/r"
    )
    result = finish(start(["timeout", "-k", "1", "60", *mpirun((2, program(command)))]))
    assert result.code == 0 and "Ceiling" not in result.out, result.text
    assert [kind["count"] for kind in records(tmp_path / "r")[0]["inventory"]] == [1]
    assert {r["ceiling_busbw"] for r in records(tmp_path / "r", "result")} == {None}


@needs_lab
@pytest.mark.parametrize("state, down", [("4: ACTIVE", False), ("1: DOWN", True)])
def test_a_port_that_is_down_is_named(tmp_path, state, down):
    for host in ("node01", "node02", "node03"):
        plant_ports(
            tmp_path, host, "4: ACTIVE", state if host == "node02" else "4: ACTIVE", "1: DOWN"
        )
    result = in_lab("--hosts 3 --slots 2", with_ports(tmp_path, "collbench doctor"))
    found = faults(tmp_path / "r")
    assert result.code == (7 if found else 0), result.text
    # The lab cannot raise this machine's memlock limit.
    named = [(f["kind"], f["host"], f["device"]) for f in found if f["kind"] != "memlock"]
    assert named == ([("port_down", "node02", "mlx5_1")] if down else [])
    groups = [kind["hosts"] for kind in records(tmp_path / "r")[0]["inventory"]]
    assert groups == (["node[01,03]", "node02"] if down else ["node[01-03]"])


@needs_lab
def test_ethernet_beside_idle_ports_fails_a_sweep(tmp_path):
    for host in ("node01", "node02"):
        plant_ports(tmp_path, host, "4: ACTIVE", "4: ACTIVE")
    command = "collbench sweep all_reduce --backend mpi -b 8M -e 8M -n 5"
    result = in_lab("--hosts 2 --rate 10gbit", with_ports(tmp_path, command))
    assert result.code == 7 and kinds(tmp_path / "r") == ["slow_path"], result.text
    assert run(f"collbench report {tmp_path}/r").code == 7


@needs_lab
def test_ethernet_beside_idle_ports_is_a_finding_that_trips_no_parser(tmp_path):
    for host in ("node01", "node02"):
        plant_ports(tmp_path, host, "4: ACTIVE", "4: ACTIVE")
    command = "all_reduce_perf --backend mpi -b 8M -e 8M -n 5"
    result = in_lab("--hosts 2 --slots 2 --rate 10gbit", with_ports(tmp_path, command))
    assert result.code == 0 and kinds(tmp_path / "r") == ["slow_path"], result.text
    finding = result.out[result.out.index("# slow_path") : result.out.index("# Out of bounds")]
    assert " on " not in finding and "bandwidth" not in finding
    assert all(line.startswith("#") for line in finding.splitlines())
    assert "Ceiling" not in result.out and "Path" not in result.out
    (group,) = records(tmp_path / "r", "path")[0]["groups"]
    assert (group["carried"], group["idle"]) == ("eth0", "mlx5_[0-1]")
    assert {r["ceiling_busbw"] for r in records(tmp_path / "r", "result")} == {100}


@needs_lab
def test_a_virtual_link_has_a_ceiling_only_when_given_its_rate(tmp_path):
    sweep = f"{MPIRUN} collbench sweep sendrecv --backend mpi"
    result = in_lab(
        "--hosts 2 --rate 1gbit",
        f"{sweep} -b 8 -e 8 --results {tmp_path}/unknown && "
        f"{sweep} -b 4M -e 4M -n 8 --link-rate 1 --results {tmp_path}/r",
    )
    assert result.code == 0 and kinds(tmp_path / "r") == [], result.text
    assert {r["ceiling_share"] for r in records(tmp_path / "unknown", "result")} == {None}
    for record in records(tmp_path / "r", "result"):
        assert record["ceiling_busbw"] == pytest.approx(0.125)
        assert record["ceiling_share"] == pytest.approx(record["busbw"] / 0.125)
        assert 0 < record["nic_gbps"] < 1.05
    assert result.out.count("# Ceiling: sendrecv reaches") == 1
    assert "# Path of node[01-02]: eth0" in result.out
