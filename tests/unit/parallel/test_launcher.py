"""The environments that launchers create."""

import os

import pytest

from csrlm.parallel.launcher import detect_mpi_launch, get_launcher_rank

SLURM_STEP = {"SLURM_STEP_NUM_TASKS": "8", "SLURM_PROCID": "5"}
SLURM_SHELL = {"SLURM_STEP_NUM_TASKS": "8", "SLURM_PROCID": "0", "SLURM_PTY_PORT": "1"}
ENVIRONMENTS = {
    "no launcher": ({}, None, 0),
    "Open MPI": ({"OMPI_COMM_WORLD_SIZE": "4", "OMPI_COMM_WORLD_RANK": "3"}, 4, 3),
    "Open MPI in a step": (SLURM_STEP | {"OMPI_COMM_WORLD_SIZE": "1", "OMPI_COMM_WORLD_RANK": "0"}, None, 0),
    "Hydra": ({"MPI_LOCALNRANKS": "2", "PMI_SIZE": "6", "PMI_RANK": "4"}, 6, 4),
    "Hydra's port mode": (SLURM_SHELL | {"PMI_ID": "1", "MPI_LOCALNRANKS": "2"}, 2, 1),
    "Cray PALS": ({"PALS_RANKID": "2"}, 1, 2),
    "srun": (SLURM_STEP, 8, 5),
    "srun --pty": (SLURM_SHELL, None, 0),
    "srun --pty with PMIx": (SLURM_SHELL | {"PMIX_NAMESPACE": "slurm.pmix.7.0", "PMIX_RANK": "0"}, None, 0),
}


@pytest.mark.parametrize(("environment", "min_size", "rank"), ENVIRONMENTS.values(), ids=ENVIRONMENTS)
def test_the_launch_is_detected(monkeypatch, environment, min_size, rank):
    monkeypatch.setattr(os, "environ", dict(environment))
    launch = detect_mpi_launch()
    assert (launch and launch.min_size, get_launcher_rank()) == (min_size, rank)
