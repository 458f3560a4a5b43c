"""The formatting of estimates, and the errors from resampling."""

import numpy as np
import pytest

from csrlm_analysis.stats.estimate import Estimate, estimate_from_quantiles, estimate_from_std, estimate_mean
from csrlm_analysis.stats.resampling import (
    MAX_BIN_COUNT,
    RESAMPLE_COUNT,
    compute_bootstrap_totals,
    compute_jackknife,
)


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (0.96, 0.012, "0.960(12)"),
        (0.96, 0.0999, "0.96(10)"),
        (113.2, 4.04, "113.2(4.0)"),
        (2016.4, 150.2, "2016(150)"),
        (-0.0001, 0.02, "0.000(20)"),
        (0.96, 0.0, "0.96"),
        (0.96, np.nan, "0.96(nan)"),
        (np.nan, np.nan, "nan"),
    ],
)
def test_an_estimate_is_formatted_with_two_digits_of_its_error(value, error, expected):
    assert str(Estimate(value, error)) == expected


def test_the_jackknife_error_of_a_mean_is_its_standard_error():
    values = np.random.default_rng(1).exponential(size=50)
    [estimate] = compute_jackknife(np.array([np.ones(50), values]), lambda totals: [totals[1] / totals[0]])
    assert estimate == pytest.approx(estimate_mean(values))


@pytest.mark.parametrize("unit_count", [100, 3 * MAX_BIN_COUNT + 7])
def test_the_bootstrap_error_of_a_mean_is_its_standard_error(unit_count):
    values = np.random.default_rng(1).standard_normal(unit_count)
    counts, totals = compute_bootstrap_totals([np.array([np.ones(unit_count), values])], unit_count)
    (value, error), expected = estimate_from_std(totals / counts), estimate_mean(values)
    assert value == pytest.approx(expected.value)
    # A standard deviation from n values has a relative error of 1/√(2n); resamples and bins both contribute.
    assert error == pytest.approx(expected.error, rel=4 * np.sqrt(0.5 / RESAMPLE_COUNT + 0.5 / MAX_BIN_COUNT))


def test_outlying_refits_do_not_inflate_the_quantile_error():
    resampled = np.append(0, np.linspace(-1, 1, 128))
    expected = estimate_from_quantiles(resampled)
    resampled[-3:] = 1e6
    assert estimate_from_quantiles(resampled) == expected == pytest.approx((0, 0.6826))
