"""Runs the run command as real processes."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from support.commands import CommandResult
from support.jobs import write_job

SCRIPTS = Path(sys.executable).parent
MPIRUN = shutil.which("mpirun", path=f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}")
# By default, Open MPI refuses the root user and more ranks than cores.
OPEN_MPI_VARIABLES = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}


def start_run(
    rank_count, job_toml, output, *options, entry=("-m", "csrlm.mpi_run"), prefix=(), **environment
):
    """Starts the run command under mpirun, or without a launcher if `rank_count` is None."""
    launcher = [MPIRUN, "-n", str(rank_count)] if rank_count else []
    return subprocess.Popen(
        [*prefix, *launcher, sys.executable, *entry, *write_job(job_toml, output), *options],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | OPEN_MPI_VARIABLES | environment,
        start_new_session=True,
    )


def write_entry_script(*statements):
    """Returns the `entry` of a run whose ranks execute these statements first."""
    Path("entry.py").write_text(
        "\n".join([*statements, "from csrlm import mpi_run", "raise SystemExit(mpi_run.main())"])
    )
    return ["entry.py"]


def list_descendants(pid):
    """Returns `pid` and its descendants, parents first."""
    pids = [pid]
    for parent in pids:
        with suppress(OSError):  # the process has just exited
            files = Path(f"/proc/{parent}/task").glob("*/children")
            pids += [int(child) for file in files for child in file.read_text().split()]
    return pids


def kill_process_tree(process):
    for pid in reversed(list_descendants(process.pid)):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.communicate()


def wait_for_exit(process, timeout=180):
    try:
        out, err = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        kill_process_tree(process)
        raise
    return CommandResult(process.returncode, out, err)


def run_job_with_mpi(rank_count, job_toml, output, *options):
    result = wait_for_exit(start_run(rank_count, job_toml, output, *options))
    assert result.status == 0, result
    return result


def wait_until(predicate, timeout=60):
    deadline = time.monotonic() + timeout
    while not predicate():
        assert time.monotonic() < deadline
        time.sleep(0.01)
