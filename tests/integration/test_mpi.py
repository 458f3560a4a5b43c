"""Real ranks, with whichever MPI and h5py this Python has."""

import subprocess
from pathlib import Path

import h5py
import pytest

from support.commands import run_job
from support.jobs import LONG_TASK_JOB, MIXED_JOB, make_job_toml
from support.processes import (
    MPIRUN,
    run_job_with_mpi,
    start_run,
    wait_for_exit,
)
from support.result_files import read_datasets


@pytest.mark.parametrize("rank_count", [2, 3, 7])
def test_the_file_does_not_depend_on_the_rank_count(rank_count):
    result = run_job_with_mpi(rank_count, MIXED_JOB, "parallel.h5")
    assert ("through mpio" in result.err) == h5py.get_config().mpi
    assert read_datasets("parallel.h5") == read_datasets(run_job(MIXED_JOB))


@pytest.mark.parametrize("rank_count", [2, 3, 5])
@pytest.mark.parametrize("q", [0, 0.1], ids=["equilibrium", "tempered-growth"])
def test_one_ladder_is_shared_by_all_ranks(rank_count, q):
    job = make_job_toml([0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.4], q, 128, 30, tempering={"during_growth": q > 0})
    assert f"groups of {rank_count} ranks" in run_job_with_mpi(rank_count, job, "shared.h5").err
    assert read_datasets("shared.h5") == read_datasets(run_job(job))


def test_more_ranks_than_tasks_and_the_direct_kernel():
    job = make_job_toml(1.0, 0.3, 20, 3, t=0.1)
    run_job_with_mpi(4, job, "many.h5", "--kernel", "direct")
    assert read_datasets("many.h5") == read_datasets(run_job(job))


def test_invalid_input_gives_one_message():
    status, _, err = wait_for_exit(start_run(3, make_job_toml(1.0, 2.0, 16, 10), "run.h5"))
    assert (status, err.count("grid.q = 2.0")) == (2, 1)
    assert "Traceback" not in err


def test_no_launcher_needs_no_mpi_library():
    assert (
        wait_for_exit(start_run(None, MIXED_JOB, "run.h5", MPI4PY_LIBMPI="/flagshere/libmpi.so")).status == 0
    )


def test_a_launcher_of_another_library_is_refused():
    foreign_launcher = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}
    status, _, err = wait_for_exit(start_run(None, MIXED_JOB, "run.h5", **foreign_launcher))
    assert status == 2 and "launcher does not match" in err
    assert not Path("run.h5").exists()


def test_an_error_on_one_rank_ends_the_job():
    Path("failing.py").write_text(
        "import sys\n"
        "from csrlm import mpi_run\n"
        "from csrlm.parallel.worker import Worker\n"
        "Worker.compute_task = lambda *_: 1 / 0\n"
        "sys.exit(mpi_run.main())\n"
    )
    status, _, err = wait_for_exit(start_run(2, LONG_TASK_JOB, "run.h5", entry=["failing.py"]), 60)
    assert status == 1 and "rank 1 failed: ZeroDivisionError" in err


SLURM_SHELL = {"SLURM_STEP_NUM_TASKS": "8", "SLURM_PROCID": "0", "SLURM_PTY_PORT": "1"}


@pytest.mark.parametrize("pmi", [{}, {"PMI_SIZE": "8", "PMI_RANK": "0"}], ids=["no PMI", "pmi2"])
def test_an_interactive_slurm_shell_runs_on_one_rank(pmi):
    status, _, err = wait_for_exit(start_run(None, MIXED_JOB, "run.h5", **SLURM_SHELL, **pmi))
    assert status == 0 and "on 1 rank " in err
    assert wait_for_exit(start_run(None, MIXED_JOB, "run.h5", "--help", **SLURM_SHELL, **pmi)).status == 0


@pytest.mark.parametrize("inherited_size", ["1", "8"])
def test_mpirun_overrides_an_inherited_size(inherited_size):
    if "HYDRA" not in subprocess.run([MPIRUN, "--version"], capture_output=True, text=True).stdout:
        pytest.skip("-pmi-port is an option of MPICH's launcher")
    inherited = SLURM_SHELL | {"SLURM_STEP_NUM_TASKS": inherited_size}
    status, _, err = wait_for_exit(
        start_run(None, MIXED_JOB, "run.h5", prefix=[MPIRUN, "-pmi-port", "-n", "2"], **inherited)
    )
    assert status == 0 and "on 2 ranks" in err


def test_no_rank_sleeps_during_a_transfer():
    """Without single-copy transfer, a receiver would wait for each of the sender's sleeps."""
    Path("transfer.py").write_text(
        "import time\n"
        "from mpi4py import MPI\n"
        "from csrlm.parallel.communicator import Communicator, wait_until\n"
        "world, sleep, sleeps = Communicator(MPI.COMM_WORLD), time.sleep, []\n"
        "time.sleep = lambda seconds: sleeps.append(seconds) or sleep(seconds)\n"
        "if world.rank:\n"
        "    world.send(bytes(2**21), 0)\n"
        "    print('sleeps:', len(sleeps))\n"
        "else:\n"
        "    sleep(0.2)\n"
        "    assert wait_until(world.receive) == bytes(2**21)\n"
    )
    result = wait_for_exit(
        start_run(2, MIXED_JOB, "run.h5", entry=["transfer.py"], MPIR_CVAR_CH4_CMA_ENABLE="0")
    )
    assert (result.status, result.out.split()) == (0, ["sleeps:", "0"])
