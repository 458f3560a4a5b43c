"""The noise of text tables, which state no correlations and sometimes no errors."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from csrlm_analysis.fitting.master_curve import LinearResponse
from csrlm_analysis.stats.estimate import Array
from csrlm_analysis.stats.resampled import FitData

DRAW_COUNT = 512
MIN_RELATIVE_RANGE = 30  # of positive values that are weighted by their size


class NoiseModel(Enum):
    RESAMPLES = auto()  # they hold all correlations
    STATED_ERRORS = auto()
    NO_ERRORS = auto()


def has_relative_weights(data: FitData) -> bool:
    y = data.y[0]
    return bool(y.min() > 0 and y.max() > MIN_RELATIVE_RANGE * y.min())


def assign_weights(data: FitData) -> FitData:
    """Returns errors up to a common factor: relative ones for values that span decades, else equal ones."""
    y = data.y[0]
    return replace(data, error=1e-3 * (y if has_relative_weights(data) else np.full(len(y), np.ptp(y) or 1)))


def draw_correlated_noise(
    datasets: Sequence[FitData], residuals: Array, response: LinearResponse
) -> tuple[Array, float]:
    """Returns noise[point, draw] of unit variance, and the fraction of it that is common to a size.

    Reweighted data scatter less from row to row than their errors say. The rest of the variance is taken as
    an offset and a tilt of each size's curve.
    """
    rng = np.random.default_rng(0)
    independent, common = rng.standard_normal((2, len(residuals), DRAW_COUNT))
    curves, offset = [], 0
    for data in datasets:
        for N in np.unique(data.N):
            rows = np.flatnonzero(data.N == N)
            rows = rows[np.argsort(data.T[rows])]
            angle = (data.T[rows] - data.T[rows].mean())[:, None] / (np.ptp(data.T[rows]) or 1)
            level, tilt = rng.standard_normal((2, DRAW_COUNT))
            common[offset + rows] = level * np.cos(angle) + tilt * np.sin(angle)
            curves.append(offset + rows)
        offset += len(data.N)

    def compute_roughness(values: Array) -> Array:
        roughness: Array = np.square(np.concatenate([np.diff(values[rows], axis=0) for rows in curves])).sum(
            axis=0
        )
        return roughness

    observed, expected = compute_roughness(residuals), compute_roughness(response.project_out(independent))
    fraction = float(1 - observed / expected.mean()) if observed < np.percentile(expected, 2) else 0.0
    return np.sqrt(1 - fraction) * independent + np.sqrt(fraction) * common, fraction
