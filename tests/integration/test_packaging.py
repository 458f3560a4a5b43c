"""Installs as users do, outside the checkout. Each test builds the kernels again."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

from support import ROOT


def run_checked(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel from sdist", "git"])
def test_an_installed_copy_writes_and_runs_the_shipped_jobs(source):
    run_checked("git", "clone", "--quiet", ROOT, "checkout")
    requirement = f"git+{Path('checkout').resolve().as_uri()}"
    if source != "git":
        run_checked(sys.executable, "-m", "build", "checkout", "--outdir", "dist")
        [requirement] = Path("dist").glob("*.whl")
    venv.create("env", with_pip=True)
    scripts = Path("env", "bin").resolve()
    run_checked(scripts / "pip", "install", "--quiet", requirement)

    run_checked(scripts / "csrlm", "jobs", "mine")
    shipped = {path.name for path in Path("checkout/jobs").iterdir()} - {"__init__.py"}
    assert {path.name for path in Path("mine").iterdir()} == shipped
    overrides = "--set", "replicas=64", "--set", "grid.lengths=16,32"
    # At the root of a checkout, the sources shadow the installed package.
    for directory, job in {".": "mine/quick.toml", "checkout": "jobs/quick.toml"}.items():
        assert "finished" in run_checked(
            scripts / "python", "-m", "csrlm.mpi_run", job, *overrides, cwd=directory
        )
    run_checked(scripts / "csrlm-analyze", "report", "results/quick.h5")
    assert "<img" in Path("results/quick.html").read_text()
