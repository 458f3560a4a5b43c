"""Zero crossings of noisy signals."""

import numpy as np
import pytest

from csrlm_analysis.fitting.crossing import CrossingFailure, find_crossing
from csrlm_analysis.fitting.transitions import compute_difference, compute_difference_below_minimum


def add_noise(values):
    values = np.array(values, float)
    return values + 0.01 * np.random.default_rng(5).standard_normal((257, *values.shape))


def test_the_rise_above_a_binder_minimum_is_no_crossing():
    T = np.linspace(0.1, 0.8, 8)
    short, long = [0.2, -0.4, -1.0, -1.2, -0.6, -0.2, 0.1, 0.1], [0.2, -0.4, -1.2, -1.6, -0.3, 0, 0, 0]
    U, N = add_noise(np.transpose([short, long])), np.array([64, 256])
    assert find_crossing(T, compute_difference(U, N)).T.value > 0.6
    crossing = find_crossing(T, compute_difference_below_minimum(U, N))
    assert crossing.failure_reason == CrossingFailure.NEVER_POSITIVE


def test_a_crossing_among_excluded_rows_has_the_error_of_the_gap():
    crossing = find_crossing(np.linspace(0.56, 0.68, 7), add_noise([5, 5, 5, np.nan, -0.2, -0.2, -0.2]))
    assert crossing.T.value == pytest.approx(0.62) and 0.01 < crossing.temperatures.std() < 0.013


@pytest.mark.parametrize(
    ("signal", "expected"),
    [
        ([1, np.nan, np.nan], CrossingFailure.TOO_FEW_TEMPERATURES),
        ([-1, -1, -1], CrossingFailure.NEVER_POSITIVE),
        ([1, 1, 1], CrossingFailure.NEVER_NEGATIVE),
    ],
)
def test_a_missing_crossing_has_a_failure_reason(signal, expected):
    crossing = find_crossing(np.arange(3.0), add_noise(signal))
    assert (crossing.temperatures, crossing.failure_reason) == (None, expected)
    assert np.isnan(crossing.T).all()
