"""The equilibration tests and the replica-exchange statistics at q = 0."""

from pathlib import Path

import numpy as np

from csrlm.observables import estimate_autocorrelation_time
from csrlm_analysis import open_result
from csrlm_analysis.data.ladder_statistics import count_round_trips

from support.commands import call_analyze, parse_csv, read_table, run_job
from support.jobs import make_job_toml


def test_unequilibrated_rows_are_flagged_and_excluded_from_fits():
    tempering = {"cluster_sweeps": 0, "exchanges": False, "burn_in": 4, "spacing": 1}
    path = run_job(make_job_toml([0.5, 0.6, 0.7, 3.0], 0, [128, 256, 512], 512, tempering=tempering))
    assert [row["equilibrated"] for row in read_table(path, "--T", ":1")] == ["no"] * 9
    assert "N=128, T=0.5: not equilibrated" in call_analyze("status", path).out
    assert call_analyze("plot", path, "--kind", "M-T", "--output", "M.svg", "--csv").status == 0
    notes = [row["note"] for row in parse_csv(Path("M.csv").read_text()) if row["x"] < 1]
    assert notes == ["not equilibrated"] * 9
    with open_result(path) as result:
        series = result.series()
        assert (np.isnan(series.resamples.values["M"][0]) == (series.equilibrated == "no")).all()
    status, _, err = call_analyze("collapse", path)
    assert status == 2 and "a collapse needs at least" in err


def test_the_defaults_equilibrate(small_file):
    assert {row["equilibrated"] for row in read_table(small_file, "--q", 0)} == {"yes"}


def test_status_names_pairs_that_are_too_far_apart():
    out = call_analyze("status", run_job(make_job_toml([0.001, 0.9, 0.92, 2.0], 0, 256, 64))).out
    assert "too far apart to exchange (under 5%): 0.001-0.9, 0.92-2" in out
    assert "untested" in out


def test_the_autocorrelation_time_of_a_known_series():
    rng, series = np.random.default_rng(1), np.zeros((40, 20, 2000))
    series[..., 0] = rng.standard_normal((40, 20)) / 0.6
    for t in range(1, 2000):
        series[..., t] = 0.8 * series[..., t - 1] + rng.standard_normal((40, 20))
    taus = estimate_autocorrelation_time(series)
    assert abs(taus.mean() - 4.5) < 4 * taus.std() / np.sqrt(40) < 0.3


def test_round_trips_are_counted_within_runs():
    walkers = np.array([[0, 1, 2], [1, 0, 2], [1, 2, 0], [1, 0, 2], [0, 1, 2]]).T
    assert count_round_trips(walkers, np.zeros(5, int), 0, 2) == 1
    assert count_round_trips(walkers, np.array([0, 0, 0, 1, 1]), 0, 2) == 0
