"""Jobs and options that must be refused."""

from pathlib import Path

import pytest

from support.commands import call_run
from support.jobs import make_job_toml

VALID_JOB = make_job_toml([0.1, 0.2, 0.3], 0.1, [8, 16], 10_000)


@pytest.mark.parametrize(
    ("options", "expected_texts"),
    [
        ("--set model.ss=1", ["model.ss", "did you mean model.s"]),
        ("--set K=3", ["K = 3", "misplaced", "[model]"]),
        ("--set grid.seed=3", ["misplaced", "at the top"]),
        ("--set model.K=256", ["model.K = 256", "2 to 255"]),
        ("--set model.K=2.5", ["model.K = 2.5", "whole number"]),
        ("--set model.J=true", ["model.J = true"]),
        ("--set model.s=nan", ["model.s = nan", "above 0"]),
        ("--set model.t=1", ["model.t = 1", "below 1"]),
        ("--set grid.temperatures=nan", ["grid.temperatures = nan"]),
        ("--set grid.temperatures=[]", ["grid.temperatures", "empty"]),
        ("--set grid.temperatures={start=0,stop=1,step=0}", ["step"]),
        ("--set grid.temperatures={start=0,stop=1,step=1e-12}", ["limit"]),
        ("--set grid.lengths=1e9", ["grid.lengths", "33554432"]),
        ("--set replicas=1e9 --set model.K=200", ["GB", "limit"]),
        ("--set replicas=0", ["replicas = 0"]),
        ("--set grid.q=0 --set model.r_plus=0.5", ["q = 0", "r_minus = r_plus", "Boltzmann"]),
        ("--set grid.q=0 --set model.t=0.1", ["model.t = 0", "Boltzmann"]),
        ("--set tempering.during_growth=true --set grid.temperatures=0,1", ["during_growth", "above 0"]),
        ("--set model.rule=XX --set model.p_copy=0.5", ["p_copy", "YZ"]),
        ("--output job.toml/run.h5", ["cannot be written"]),
        ("--output .", ["cannot be written"]),
        ("--output job.toml", ["not an HDF5 file"]),
        ("--walltime 5", ["HH:MM:SS"]),
        ("--shard 5/4", ["I from 1 to N"]),
        ("--kernel fast", ["direct"]),
    ],
)
def test_invalid_input_is_refused_before_any_work(options, expected_texts):
    Path("job.toml").write_text(VALID_JOB)
    status, out, err = call_run("job.toml", *options.split())
    assert (status, out, err.count("error:")) == (2, "", 1)
    assert all(text in err for text in expected_texts), err
    assert [path.name for path in Path().iterdir()] == ["job.toml"]
    assert Path("job.toml").read_text() == VALID_JOB
