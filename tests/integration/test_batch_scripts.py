"""The shipped batch scripts, with stand-ins for the schedulers' commands and for mpirun."""

import os
import subprocess
import time
from pathlib import Path

import pytest

from support import ROOT
from support.processes import wait_until

STOPPED_WITH_WORK = "echo 'run.h5: stopped, 64 new samples, 64 of 128 in all'"
STOPPED_WITHOUT_WORK = "echo 'run.h5: stopped, 0 new samples, 0 of 128 in all'"
SLURM_VARIABLES = {
    "SLURM_JOB_ID": "7",
    "SLURM_NTASKS": "2",
    "SLURM_ARRAY_JOB_ID": "5",
    "SLURM_ARRAY_TASK_ID": "3",
    "SLURM_ARRAY_TASK_COUNT": "4",
}


def start_script(name, commands, **environment):
    """Each stand-in appends its arguments to NAME.log, one a line, and then runs its shell code."""
    Path("bin").mkdir()
    for command, code in commands.items():
        Path("bin", command).write_text(f'#!/bin/bash\nprintf "%s\\n" "$@" >>{command}.log\n{code}\n')
        Path("bin", command).chmod(0o755)
    path = f"{Path('bin').resolve()}{os.pathsep}{os.environ['PATH']}"
    return subprocess.Popen(["bash", ROOT / "jobs" / name], env=os.environ | environment | {"PATH": path})


def read_arguments(command):
    log = Path(f"{command}.log")
    return log.read_text().splitlines() if log.exists() else []


def test_the_pbs_script_keeps_its_options_and_follows_the_wall_time():
    Path("attributes").write_text(
        "Job Id: 7.server\n    Resource_List.walltime = 12:08:00\n"
        "    Submit_arguments = -l walltime=12:08:00 -W depend=afterok:6 -A x -q long -v J\n"
        "\tOB=jobs/mine.toml jobs/job.pbs\n    project = none\n"
    )
    Path("nodes").write_text("a\nb\n")
    commands = {"qstat": "cat attributes", "qsub": "", "mpirun": f"{STOPPED_WITH_WORK}; exit 75"}
    variables = {"PBS_O_WORKDIR": ".", "PBS_JOBID": "7", "PBS_NODEFILE": "nodes", "JOB": "jobs/mine.toml"}
    assert start_script("job.pbs", commands, **variables).wait(30) == 75
    expected = "-l walltime=12:08:00 -A x -q long -v JOB=jobs/mine.toml jobs/job.pbs"
    assert read_arguments("qsub") == expected.split()
    assert 43_100 < int(read_arguments("mpirun")[-1].removesuffix("s")) <= 43_184


@pytest.mark.parametrize(("script", "job_id"), [("slurm.sbatch", "7"), ("slurm_array.sbatch", "5_3")])
@pytest.mark.parametrize(
    ("summary", "reason", "is_requeued"),
    [
        (STOPPED_WITH_WORK, "TimeLimit", True),
        (STOPPED_WITHOUT_WORK.replace("all", "all, 2 new checkpoints"), "TimeLimit", True),
        (STOPPED_WITH_WORK, "None", False),
        (STOPPED_WITHOUT_WORK, "TimeLimit", False),
    ],
    ids=["time limit", "checkpoint", "scancel", "no new work"],
)
def test_sigterm_during_a_slow_shutdown(script, job_id, summary, reason, is_requeued):
    shutdown = f"{summary}; touch stopping; while [[ ! -e released ]]; do /bin/sleep 0.05; done"
    commands = {"mpirun": shutdown, "squeue": f"echo {reason}", "scontrol": "", "sleep": ""}
    process = start_script(script, commands, **SLURM_VARIABLES)
    try:
        wait_until(Path("stopping").exists)
        time.sleep(0.1)  # until the script is in `wait`
        process.terminate()
        process.wait(30)
    finally:
        Path("released").touch()
    assert read_arguments("scontrol") == (["requeue", job_id] if is_requeued else [])


@pytest.mark.parametrize(("status", "is_requeued"), [(75, True), (1, False)])
def test_a_clean_stop_requeues_and_a_failure_does_not(status, is_requeued):
    commands = {"mpirun": f"{STOPPED_WITH_WORK}; exit {status}", "scontrol": "", "sleep": ""}
    assert start_script("slurm.sbatch", commands, **SLURM_VARIABLES).wait(30) == status
    assert bool(read_arguments("scontrol")) == is_requeued
