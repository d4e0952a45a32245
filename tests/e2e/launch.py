"""Runs the product as users do, with all traffic held to loopback and shared memory."""

import json
import os
import shutil
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILDDIR", "build")

STARTED = []

MPI_ENV = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    # Open MPI 5's launcher
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
# MPICH. Its transports' variables would also reach UCC, so other MPIs do without them.
if Path(shutil.which("mpirun") or "mpirun").resolve().name.endswith("hydra"):
    MPI_ENV |= {
        "HYDRA_IFACE": "lo",
        "UCX_TLS": "self,sm",
        "FI_PROVIDER": "tcp",
        "FI_TCP_IFACE": "lo",
        "MPIR_CVAR_DEVICE_COLLECTIVES": "none",  # these spin, and the ranks share cores
    }


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def rows(self):
        """The table's rows, as lists of fields."""
        lines = (line.split() for line in self.out.splitlines())
        return [fields for fields in lines if fields and fields[0].isdigit()]


def program(command, env=None):
    """The words of `command`, whose first is a program in the build folder, under `env`."""
    name, *arguments = command.split() if isinstance(command, str) else map(str, command)
    settings = [f"{key}={value}" for key, value in (env or {}).items()]
    return (["env", *settings] if settings else []) + [str(BUILD / name), *arguments]


def mpirun(*parts):
    """An mpirun command line from (process count, words) pairs."""
    line = ["mpirun"]
    for count, words in parts:
        line += ["-np", str(count), *words, ":"]
    return line[:-1]


def start(words, env=None):
    process = subprocess.Popen(
        words,
        env={**os.environ, **MPI_ENV, **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    )
    STARTED.append(process)
    return process


def finish(process, timeout=120):
    try:
        out, err = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGTERM)
        out, err = process.communicate(timeout=20)
        raise AssertionError(f"still running after {timeout} s:\n{out}{err}") from None
    return Run(process.returncode, out, err)


def run(command, np=None, env=None, timeout=120):
    """Runs `command` alone, or as `np` processes. `env` reaches the product, not the launcher."""
    words = program(command, env)
    return finish(start(mpirun((np, words)) if np else words), timeout)


def records(path, kind=None):
    found = [json.loads(line) for line in Path(path).read_text().splitlines()]
    return [record for record in found if kind in (None, record["record"])]
