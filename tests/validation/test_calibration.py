"""No estimator may print a wrong temperature on coarse, noisy or misplaced grids."""

from pathlib import Path

import numpy as np
import pytest

from csrlm_analysis.fitting import crossing

from support.calibration import Tally, run_real_trials, run_synthetic_trials
from support.calibration_runs import REFERENCE_RUNS, ReferenceData, ReferenceRun
from support.commands import run_job

MAX_FAILURE_RATE = 0.01
SHORT_RUNS = [ReferenceRun(2, "YZ", 0.05, 1.1, 256, 2048), ReferenceRun(3, "YZ", 0, 1.0, 128, 1024)]
# The long form keeps its reference runs, which take about a core-hour.
REFERENCE_DIRECTORY = Path(__file__).parents[2] / "results" / "calibration"


def assert_calibrated(tally):
    """Allows three standard errors above the stated rate."""
    print(tally.format_table())
    assert tally.count_total("estimates") > 20 and tally.count_total("windows without") > 100
    for failures, trials in (
        ("wrong estimates", "estimates"),
        ("wrong brackets", "brackets"),
        ("false transitions", "windows without"),
    ):
        limit = MAX_FAILURE_RATE * tally.count_total(trials)
        assert tally.count_total(failures) <= limit + 3 * np.sqrt(limit), failures


@pytest.mark.parametrize("run", SHORT_RUNS, ids=["growth", "equilibrium"])
def test_subsets_of_a_real_run(run):
    tally = Tally()
    run_real_trials(
        tally, ReferenceData(run_job(run.make_toml())), np.random.default_rng(1), 80, with_fits=False
    )
    assert_calibrated(tally)


def test_synthetic_data():
    tally, rng = Tally(), np.random.default_rng(1)
    run_synthetic_trials(tally, rng, 200, with_fits=False)
    run_synthetic_trials(tally, rng, 20)
    assert_calibrated(tally)


def test_an_estimator_that_trusts_the_secant_fails(monkeypatch):
    def compute_secant_roots(T, signal, _error, _likely, k, _noise):
        return T[k - 1] + (T[k] - T[k - 1]) * signal[:, k - 1] / (signal[:, k - 1] - signal[:, k])

    monkeypatch.setattr(crossing, "interpolate_cubic", compute_secant_roots)
    run_synthetic_trials(tally := Tally(), np.random.default_rng(1), 200, with_fits=False)
    with pytest.raises(AssertionError, match="wrong estimates"):
        assert_calibrated(tally)


@pytest.mark.slow
def test_all_estimators_over_many_trials():
    tally, rng = Tally(), np.random.default_rng(2028)
    REFERENCE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for name, run in REFERENCE_RUNS.items():
        run_real_trials(
            tally, ReferenceData(run_job(run.make_toml(), REFERENCE_DIRECTORY / f"{name}.h5")), rng, 200
        )
    run_synthetic_trials(tally, rng, 600)
    assert_calibrated(tally)
