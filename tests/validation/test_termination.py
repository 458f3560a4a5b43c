"""Sentences that terminate, against the Catalan law."""

import numpy as np
import pytest

from support.commands import read_table, run_job
from support.jobs import make_job_toml


@pytest.mark.parametrize("t", [0.3, 0.5, 0.7])
def test_finished_lengths_follow_the_catalan_law(t):
    *bins, total = read_table(run_job(make_job_toml(0.8, 0.2, 64, 40_000, t=t)), "--finished")
    assert [row["catalan"] for row in bins[:3]] == pytest.approx(
        [t, (1 - t) * t**2, 2 * (1 - t) ** 2 * t**3 + 5 * (1 - t) ** 3 * t**4]
    )
    for row in [*bins, total]:
        p = row["catalan"]
        assert abs(row["share"] - p) < 4 * np.sqrt(p * (1 - p) / 40_000) + 1 / 40_000
    assert abs(bins[0]["share"] - 1.05 * t) > 4 * bins[0]["share_err"]
    assert bins[0]["M"] == 1
