"""A value with its standard error."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Estimate(NamedTuple):
    """A value and its standard error.

    Attributes
    ----------
    value, error : float or ndarray
        Two numbers, or two arrays of one shape. NaN means that there is no estimate.
    """

    value: Any
    error: Any

    def __str__(self) -> str:
        """Formats a scalar with two digits of the error, as in 0.960(12)."""
        if np.ndim(self.value):
            return repr(self)
        if not self.error > 1e-9 * max(abs(self.value), 1e-3) or math.isinf(self.error):
            lacks_error = math.isfinite(self.value) and not math.isfinite(self.error)
            return f"{self.value:.6g}" + "(nan)" * lacks_error
        decimals = max(0, 1 - math.floor(math.log10(float(f"{self.error:.1e}"))))
        error = f"{self.error:.{decimals}f}"
        return f"{self.value:z.{decimals}f}({error if self.error >= 0.995 else error.lstrip('0.')})"


NAN_ESTIMATE = Estimate(np.nan, np.nan)


def create_errorless_estimate(values: Array) -> Estimate:
    """Returns `values[point]` with NaN errors."""
    return Estimate(values, np.full(len(values), np.nan))


def stack_estimates(estimates: Iterable[Estimate]) -> Estimate:
    """Joins scalar estimates into one estimate of 1-D arrays."""
    return Estimate(*np.array(list(estimates), float).reshape(-1, 2).T)


def estimate_mean(values: Array) -> Estimate:
    """Returns the mean of independent `values[sample]`, with its standard error."""
    count = len(values)
    return Estimate(
        float(values.mean()) if count else np.nan,
        float(values.std(ddof=1) / count**0.5) if count > 1 else np.nan,
    )


def estimate_from_std(resampled: Array) -> Estimate:
    """Returns resample 0 of `resampled[resample, ...]`, with the standard deviation of the others."""
    with np.errstate(invalid="ignore"):
        return Estimate(resampled[0], resampled[1:].std(axis=0, ddof=1))


def estimate_from_quantiles(resampled: Array) -> Estimate:
    """Returns resample 0 with half the central 68% interval, which a few outlying fits cannot inflate."""
    low, high = np.percentile(resampled[1:], [15.87, 84.13], axis=0)
    return Estimate(resampled[0], (high - low) / 2)
