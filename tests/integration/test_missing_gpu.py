"""`--kernel cuda` on a machine that cannot run it."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from support import ROOT
from support.commands import call_run
from support.jobs import MIXED_JOB
from support.processes import start_run, wait_for_exit


@pytest.mark.parametrize("rank_count", [None, 3])
def test_the_run_is_refused_and_names_what_to_install(rank_count):
    process = start_run(rank_count, MIXED_JOB, "run.h5", "--kernel", "cuda", CUDA_VISIBLE_DEVICES="")
    status, _, err = wait_for_exit(process)
    expected = "NVIDIA" if find_spec("numba_cuda_mlir") else "pip install '.[cuda]'"
    assert (status, err.count("error:"), expected in err) == (2, 1, True), err
    assert not Path("run.h5").exists()


def test_a_dry_run_needs_no_gpu():
    status, out, _ = call_run(ROOT / "jobs" / "long.toml", "--kernel", "cuda", "--dry-run")
    [gpu_hours] = (float(line.split()[2]) for line in out.splitlines() if line.startswith("GPU-hours"))
    assert status == 0 and 0.05 < gpu_hours < 2 and "core-hours   about 0," in out
