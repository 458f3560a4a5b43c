"""A weighted straight-line fit on logarithmic axes."""

from typing import NamedTuple

import numpy as np

from csrlm.errors import InsufficientDataError
from csrlm_analysis.stats.estimate import Array, Estimate
from csrlm_analysis.stats.resampling import Propagator


class PowerLawFit(NamedTuple):
    slope: Estimate
    x: Array  # the points that were fitted
    y: Array  # the fitted line at those points


def fit_power_law(x: Array, y: Estimate, is_allowed: Array, propagate: Propagator) -> PowerLawFit:
    """Fits the points with `is_allowed[point]` that lie three errors above zero.

    `propagate` gives the slope's error from the resamples of y, so it includes their correlations.
    """
    is_used = is_allowed & (y.value > 3 * y.error)
    if is_used.sum() < 2:
        raise InsufficientDataError("too few significant points to fit")
    log_x, weights = np.log(x[is_used]), y.value[is_used] / np.maximum(y.error[is_used], 1e-9)
    solver = np.linalg.pinv(np.vander(log_x, 2) * weights[:, None]) * weights  # ln y to (slope, intercept)
    slope = propagate(lambda values: solver[0] @ np.log(np.abs(values[is_used])))
    return PowerLawFit(slope, x[is_used], np.exp(np.polyval(solver @ np.log(y.value[is_used]), log_x)))
