"""The modules that each entry point loads."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("code", "forbidden_modules"),
    [
        (
            "import csrlm_analysis.cli.main, csrlm_analysis.reports.html",
            ["csrlm.kernels._batch", "csrlm.kernels.cpu", "csrlm.parallel.communicator"],
        ),
        (
            "import csrlm.mpi_run, csrlm.parallel.worker, csrlm.api",
            ["matplotlib", "scipy", "h5py", "mpi4py"],
        ),
        ("import csrlm_analysis.cli.main", ["h5py", "numpy"]),  # main() sets their environment variables
        (
            "from csrlm_analysis.cli.main import main; main(['table', 'absent.h5'])",
            ["matplotlib", "jinja2", "scipy.optimize", "scipy.interpolate", "scipy.signal"],
        ),
    ],
    ids=["analysis", "worker", "entry point", "argument parser"],
)
def test_an_entry_point_loads_only_what_it_needs(code, forbidden_modules):
    code += f"; import sys; print([name for name in {forbidden_modules} if name in sys.modules])"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert result.stdout == "[]\n"
