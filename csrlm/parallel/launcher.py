"""Detects an MPI launcher from the environment, before MPI is initialized."""

import os
from typing import NamedTuple

# Slurm's comes last: mpirun inside an allocation starts its own helpers through srun.
RANK_VARIABLES = (
    "OMPI_COMM_WORLD_RANK",
    "PMI_ID",
    "PALS_RANKID",
    "ALPS_APP_PE",
    "PMI_RANK",
    "PMIX_RANK",
    "SLURM_PROCID",
)


class Launch(NamedTuple):
    variable: str  # the environment variable that gives `min_size`
    min_size: int  # 1 if the launcher gives no size


def detect_mpi_launch() -> Launch | None:
    """Returns None for a process that runs alone, and so needs no MPI library.

    Variables are inherited from an enclosing Slurm step, so those that only mpirun sets come first.
    """
    environment = os.environ
    is_slurm_pmix = environment.get("PMIX_NAMESPACE", "").startswith("slurm")
    if "OMPI_COMM_WORLD_SIZE" in environment:
        return _read_size("OMPI_COMM_WORLD_SIZE")
    if "PMI_ID" in environment:  # Hydra's port mode gives only the size on this node
        return _read_size("MPI_LOCALNRANKS") or Launch("PMI_ID", 1)
    if "MPI_LOCALNRANKS" in environment and "PMI_SIZE" in environment:  # Hydra
        return _read_size("PMI_SIZE")
    for variable in ("PALS_RANKID", "ALPS_APP_PE", *(() if is_slurm_pmix else ("PMIX_RANK",))):
        if variable in environment:
            return _read_size("PMI_SIZE") or Launch(variable, 1)
    if _is_in_slurm_shell():
        return None
    for variable in ("PMI_SIZE", "SLURM_STEP_NUM_TASKS"):
        if variable in environment:
            return _read_size(variable)
    return Launch("PMI_RANK", 1) if "PMI_RANK" in environment else None


def get_launcher_rank() -> int:
    return next((int(os.environ[name]) for name in RANK_VARIABLES if name in os.environ), 0)


def _read_size(variable: str) -> Launch | None:
    size = int(os.environ.get(variable, 1))
    return Launch(variable, size) if size > 1 else None


def _is_in_slurm_shell() -> bool:
    """Whether Slurm's variables describe an `srun --pty` shell, and not this process."""
    task_pid = os.environ.get("SLURM_TASK_PID")
    if "SLURM_PTY_PORT" not in os.environ or task_pid == str(os.getpid()):
        return False
    try:
        # A step started from the shell inherits SLURM_PTY_PORT, but its tasks have no terminal.
        return os.readlink(f"/proc/{task_pid}/fd/0").startswith("/dev/pts/")
    except OSError:
        return os.environ.get("SLURM_PROCID") == "0"
