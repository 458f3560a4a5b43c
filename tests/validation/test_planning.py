"""Planned runs on synthetic models: their errors are honest, and they cost less than an even grid."""

import numpy as np
import pytest

from support import synthetic_planning
from support.synthetic_planning import find_uniform_cost, run_planned_trial


def measure_coverage(trial_count, target):
    z = [run_planned_trial(np.random.default_rng([2, k]), target)[0] for k in range(trial_count)]
    return np.mean(np.abs(z) < 1)


@pytest.mark.parametrize(
    ("trial_count", "target"), [(200, 0.01), pytest.param(1000, 0.003, marks=pytest.mark.slow)]
)
def test_stopping_on_the_error_does_not_bias_it(trial_count, target):
    print(coverage := measure_coverage(trial_count, target))
    assert abs(coverage - 0.683) < 3 * np.sqrt(0.683 * 0.317 / trial_count)


def test_the_coverage_fails_with_errors_that_are_too_small(monkeypatch):
    resample = synthetic_planning.compute_bootstrap_totals

    def halve_deviations(*arguments):
        totals = resample(*arguments)
        return (totals + totals[..., :1]) / 2

    monkeypatch.setattr(synthetic_planning, "compute_bootstrap_totals", halve_deviations)
    assert measure_coverage(60, 0.01) < 0.683 - 3 * np.sqrt(0.683 * 0.317 / 60)


@pytest.mark.parametrize(
    "first_temperatures", [(0.05, 0.1), (6.0, 9.0), (1.0,)], ids=["below", "above", "one"]
)
def test_a_window_that_misses_the_transition_is_widened(first_temperatures):
    for seed in range(5):
        z, _, round_count = run_planned_trial(np.random.default_rng(seed), 0.01, first_temperatures)
        assert abs(z) < 4 and round_count <= 10


@pytest.mark.slow
@pytest.mark.parametrize("target", [0.005, 0.002])  # at 0.01, finding the bracket is most of the cost
def test_planned_runs_cost_less_than_the_best_even_grid(target):
    planned = np.mean([run_planned_trial(np.random.default_rng(seed), target)[1] for seed in range(30)])
    uniform = np.mean([find_uniform_cost(seed, target) for seed in range(30)])
    print(f"{target}: {planned:.0f} against {uniform:.0f} replicas")
    assert planned < uniform / 3
