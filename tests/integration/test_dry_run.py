"""The estimates of --dry-run."""

from pathlib import Path

import pytest

from support import ROOT
from support.commands import call_run, run_job
from support.jobs import make_job_toml


@pytest.mark.parametrize("job", sorted(ROOT.glob("jobs/*.toml")), ids=lambda path: path.stem)
def test_a_dry_run_of_each_shipped_job_writes_nothing(job):
    status, out, _ = call_run(job, "--dry-run")
    assert status == 0
    assert all(word in out for word in ("temperatures", "core-hours", "memory", "file size"))
    assert not list(Path().iterdir())


def test_the_estimated_file_size_is_an_upper_bound():
    size = run_job(make_job_toml([0.5, 1], [0, 0.5], [16, 512], 700)).stat().st_size
    estimate = float(call_run("run.toml", "--dry-run").out.split()[-2]) * 1e6
    assert size - 5e4 <= estimate < 1.5 * size
