"""Shards, and their merge."""

from pathlib import Path

import pytest

from support.commands import (
    call_analyze,
    call_csrlm,
    run_job,
)
from support.jobs import make_job_toml
from support.result_files import read_datasets

T, Q, N = [0.7, 1.0, 1.3], [0, 0.1], [8, 40]


@pytest.mark.parametrize("count", [2, 9])
@pytest.mark.parametrize("during_growth", [False, True])
def test_merged_shards_equal_a_single_run(count, during_growth):
    job = make_job_toml(T, Q, N, 200, tempering={"during_growth": during_growth})
    shards = [run_job(job, f"{k}.h5", "--shard", f"{k}/{count}") for k in range(1, count + 1)]
    assert call_csrlm("merge", "merged.h5", *shards[1:]).status == 75
    assert "unfinished" in call_analyze("table", "merged.h5").err
    assert call_csrlm("merge", "merged.h5", *shards[:2], shards[0]).status == 0  # with duplicates
    assert read_datasets("merged.h5") == read_datasets(run_job(job, "expected.h5"))


def test_merge_refuses_different_jobs():
    status, _, err = call_csrlm(
        "merge",
        "merged.h5",
        run_job(make_job_toml(T, 0.1, N, 10), "a.h5"),
        run_job(make_job_toml(T, 0.1, N, 10, K=3), "b.h5"),
    )
    assert status == 2 and "model.K" in err
    assert not Path("merged.h5").exists()
