"""The temperature at which the decay exponent b is ½, from the local form of b(T).

With u = ln(T/Tc), ln 2b = α u (1 + c u). The curvature c has a normal prior, which enters the error.
"""

import numpy as np
import scipy

from csrlm_analysis.stats.estimate import Array

B_WINDOW = 0.12, 1.3  # of the points that are fitted
CURVATURE_PRIOR = 2.0  # its standard deviation; measured and exact curves have |c| up to about 1
MAX_SLOPE_ERROR = 0.3  # of ln α; with more, the error of Tc is not normal
MAX_DISTANCE = 0.5  # of u


def fit_decay_threshold(
    log_ratio: float, T: Array, margin: Array, error: Array, bracket: tuple[float, float], noise: Array
) -> Array | None:
    """Returns Tc for each resample of `margin[resample, T]` = (N/N′)^(½ − b) − 1, or None.

    `log_ratio` is ln(N/N′), and unit `noise[resample]` draws the prior.
    """
    if bracket[0] <= 0:
        return None
    x, bounds = np.log(np.maximum(T, 1e-300)), np.log(bracket)

    def compute_b(parameters: Array, x: Array) -> Array:
        u, (_, log_slope, curvature) = x - parameters[0], parameters
        b: Array = np.exp(np.minimum(np.exp(log_slope) * u * np.exp(np.tanh(curvature * u)), 5)) / 2
        return b  # the form with exp(tanh) is 1 + c u nearby, and keeps b rising further out

    def compute_residuals(parameters: Array, is_used: Array) -> Array:
        expected = np.expm1((0.5 - compute_b(parameters, x[is_used])) * log_ratio)
        return np.append((expected - margin[0, is_used]) / error[is_used], parameters[2] / CURVATURE_PRIOR)

    is_used = (T >= bracket[0]) & (T <= bracket[1])
    parameters = np.array([bounds.mean(), np.log(np.clip(2 / np.ptp(bounds), 1, 12)), 0.0])
    limits = [bounds[0], -3, -10], [bounds[1], 6, 10]
    # The window follows the fitted curve. Chosen by the noisy points themselves, it would bias the slope.
    for _ in range(3):
        fit = scipy.optimize.least_squares(
            compute_residuals, parameters, bounds=limits, args=(is_used,), ftol=1e-6
        )
        parameters, b, previous = fit.x, compute_b(fit.x, x), is_used
        is_used = (b > B_WINDOW[0]) & (b < B_WINDOW[1]) & (np.abs(x - parameters[0]) < MAX_DISTANCE)
        if is_used.sum() < 2 or (is_used == previous).all():
            break
    if (
        not (is_used[previous].sum() >= 2 and not fit.active_mask.any())
        or np.abs(x[previous] - parameters[0]).max() > MAX_DISTANCE
    ):
        return None
    deviations = np.column_stack([(margin[:, previous] - margin[0, previous]) / error[previous], noise])
    shifts = deviations @ np.linalg.pinv(fit.jac).T  # [resample, parameter]
    if not shifts[1:, 1].std() < MAX_SLOPE_ERROR:
        return None
    degrees_of_freedom = previous.sum() - 2
    misfit = 2 * fit.cost / (degrees_of_freedom + np.sqrt(2 * degrees_of_freedom) + 1)
    roots: Array = np.exp(parameters[0] + shifts[:, 0] * np.sqrt(max(misfit, 1)))
    return roots
