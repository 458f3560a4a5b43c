"""The indicators of a first-order transition, on constructed histograms."""

import numpy as np
import pytest

from csrlm_analysis.fitting.first_order import Coexistence, TransitionOrder, classify_transition_order
from csrlm_analysis.stats.estimate import NAN_ESTIMATE, Estimate
from csrlm_analysis.stats.histogram import compute_histograms
from csrlm_analysis.stats.resampled import BootstrapGrid

from support.synthetic_data import draw_resamples


@pytest.mark.parametrize(
    ("depths", "exponent", "expected"),
    [
        ((0.5, 2.0), 0.95, "yes"),
        ((2.0, 0.5), 0.95, "undecided"),
        ((0.5, 2.0), 0.1, "undecided"),
        ((np.nan, np.nan), 0.95, "undecided"),
        ((np.nan, np.nan), 0.1, "no"),
    ],
)
def test_first_order_needs_both_indicators(depths, exponent, expected):
    by_size = [Coexistence(64, NAN_ESTIMATE, 1.0, Estimate(depth, 0.1)) for depth in depths]
    assert TransitionOrder([], by_size, Estimate(exponent, 0.05), None, True).first_order == expected


@pytest.mark.parametrize(("unresolved_interval", "is_precise"), [((0.5, 0.7), True), (None, False)])
def test_a_coarse_grid_or_few_samples_leave_the_order_undecided(unresolved_interval, is_precise):
    by_size = [Coexistence(N, NAN_ESTIMATE) for N in (256, 1024)]
    assert (
        TransitionOrder([], by_size, NAN_ESTIMATE, unresolved_interval, is_precise).first_order == "undecided"
    )


def test_coexisting_phases_are_classified_as_first_order():
    rng, N, count = np.random.default_rng(1), np.array([64, 256, 1024]), 10_000
    # A disordered peak at M ~ N^−1/2, an ordered peak, and a background that decays with N.
    M = [
        np.concatenate(
            [rng.rayleigh(size**-0.5, count), rng.normal(0.8, 0.03, count), rng.random(10**6 // size)]
        )
        for size in N
    ]
    letter_counts = np.tile([800, 112, 112], (len(M[-1]), 1))
    values = {"M": np.ones((1, 3)), "binder": -N[None] / 64}
    resamples = {name: draw_resamples(rng, x, 0.01) for name, x in values.items()}
    grid = BootstrapGrid("equilibrium", np.array([1.0]), N, resamples)
    order = classify_transition_order(grid, [compute_histograms(M, letter_counts)])
    assert order.first_order == "yes"
    assert [peak.is_disordered for peak in order.peaks] == [True, False]
    assert (order.peaks[1].M, order.peaks[1].letter_count) == (pytest.approx(0.8, abs=0.02), 1)
    assert abs(order.binder_exponent.value - 1) < 4 * order.binder_exponent.error
