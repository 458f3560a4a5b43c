"""Runs the examples of the README and docs/, in a directory that has jobs/ and the results that they name."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from csrlm.config.job_file import read_job_file

from support import ROOT
from support.commands import call_run
from support.processes import OPEN_MPI_VARIABLES, SCRIPTS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Commands that install software, need a batch system, or take minutes at any size.
SKIPPED_COMMAND = re.compile(
    r"--kernel cuda|\b(make|module|micromamba|pip|venv|source|sbatch|qsub|benchmarks)\b"
)


def list_examples(language):
    return [
        pytest.param(code, id=f"{page.stem}-{index}")
        for page in PAGES
        for index, code in enumerate(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))
    ]


@pytest.fixture(scope="session")
def project_directory(tmp_path_factory):
    """Each shipped job is replaced by a small form of `quick`, and is run on first use."""
    directory = tmp_path_factory.mktemp("project")
    (directory / "jobs").mkdir()
    small_job = re.sub(r"replicas = \d+", "replicas = 256", (ROOT / "jobs" / "quick.toml").read_text())
    for job in ROOT.glob("jobs/*.toml"):
        (directory / "jobs" / job.name).write_text(small_job.replace("512, 1024", "512"))
    shutil.copy(ROOT / "jobs" / "refine.sh", directory / "jobs")
    shutil.copy(ROOT / "jobs" / "phase_diagram.toml", directory / "jobs")
    result = call_run(directory / "jobs" / "quick.toml", "--output", directory / "results" / "quick.h5")
    assert result.status == 0, result
    return directory


def run_example(command, code, project_directory):
    shutil.copytree(project_directory, ".", dirs_exist_ok=True)
    for name in set(re.findall(r"results/\w+\.h5", code)) - {"results/quick.h5"}:
        shutil.copy("results/quick.h5", name)
    if match := re.search(r"(\w+)\.shard-\*-of-(\d+)", code):
        for number in range(1, int(match[2]) + 1):
            assert call_run(f"jobs/{match[1]}.toml", "--shard", f"{number}/{match[2]}").status == 0
    variables = {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}", "MPLBACKEND": "agg"}
    environment = os.environ | OPEN_MPI_VARIABLES | variables
    result = subprocess.run([*command, code], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("code", list_examples("python"))
def test_a_python_example_runs(code, project_directory):
    run_example([sys.executable, "-c"], code, project_directory)


@pytest.mark.parametrize("code", list_examples("sh"))
def test_a_shell_example_runs(code, project_directory):
    lines = code.replace("\\\n", "").replace("mpirun -n 256", "mpirun -n 2").splitlines()
    if not (lines := [line for line in lines if not SKIPPED_COMMAND.search(line.partition("#")[0])]):
        pytest.skip("it only installs, submits or needs a GPU")
    run_example(["bash", "-ec"], "\n".join(lines), project_directory)


@pytest.mark.parametrize("code", list_examples("toml"))
def test_a_job_example_is_valid(code):
    Path("job.toml").write_text(code)
    assert read_job_file(Path("job.toml")).jobs[0].replicas > 0
