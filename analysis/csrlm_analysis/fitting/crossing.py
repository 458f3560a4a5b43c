"""Finds the temperature at which a noisy signal falls through zero.

The bracket rests only on the signal's signs. A temperature within it also needs the signal's shape, so it is
given only where the grid resolves that shape, or where the bracket is narrow and its error covers all of it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import scipy

from csrlm_analysis.fitting.interpolation import TAIL_Z_SCORE, interpolate_cubic, interpolate_kink
from csrlm_analysis.stats.estimate import (
    NAN_ESTIMATE,
    Array,
    Estimate,
    estimate_from_quantiles,
    estimate_from_std,
)

MIN_Z_SCORE = 3.5  # on each side of a crossing
# The signal above a transition is inherently weak, so this is enough if that below has twice MIN_Z_SCORE.
MIN_UPPER_Z_SCORE = 2.7
POOL_SIZES = 1, 2, 3, 4, 6, 8, 12, 16, 24, 32  # adjacent temperatures that are tested together
# The rise of the signs' χ² at the ends of the bracket, and of the likely roots. Signals get noisier with T.
BRACKET_CHI2, LIKELY_CHI2 = (16, 16), (5, 9)
# Relative to T, the widest steps of the grid that give a temperature without interpolation and with it.
MAX_UNRESOLVED_STEP, MAX_RESOLVED_STEP = 0.15, 0.5
MAX_RELATIVE_ERROR = 0.25

# From T, the signal, its error, the bracket and unit noise, to the root of each resample.
RootFit = Callable[[Array, Array, Array, tuple[float, float], Array], Array | None]


class CrossingFailure(Enum):
    TOO_FEW_SIZES = auto()
    TOO_FEW_TEMPERATURES = auto()
    NEVER_POSITIVE = auto()
    NEVER_NEGATIVE = auto()
    NOT_SIGNIFICANT = auto()  # neither sign
    UNRESOLVED = auto()  # there is a crossing, but only its bracket is known
    DRIFTS_TO_ZERO = auto()


@dataclass(frozen=True)
class Crossing:
    """It has either `temperatures` or a `failure_reason`. An end of the bracket is NaN if it is unknown."""

    temperatures: Array | None = None  # [resample]
    failure_reason: CrossingFailure | None = None
    bracket: tuple[float, float] = np.nan, np.nan
    usable_temperatures: tuple[float, ...] = ()

    @property
    def T(self) -> Estimate:
        return NAN_ESTIMATE if self.temperatures is None else estimate_from_quantiles(self.temperatures)

    @property
    def is_bracketed(self) -> bool:
        return bool(np.isfinite(self.bracket).all())


class _Pools(NamedTuple):
    """Runs of adjacent temperatures."""

    first: Array
    last: Array
    z_score: Array


def find_crossing(
    T: Array,
    signal: Array,
    may_be_positive: Array | bool = True,
    may_be_negative: Array | bool = True,
    fit_root: RootFit | None = None,
) -> Crossing:
    """Returns where `signal[resample, T]` changes from significantly positive to significantly negative.

    A sign counts as evidence only where `may_be_positive[T]` or `may_be_negative[T]` holds. `fit_root`
    knows the form of the signal, and replaces the interpolation where it applies.
    """
    value, error = estimate_from_std(signal)
    is_known = np.isfinite(value + error)
    T, signal, usable = T[is_known], signal[:, is_known], tuple(T[is_known].tolist())
    if len(T) < 2:
        return Crossing(None, CrossingFailure.TOO_FEW_TEMPERATURES, usable_temperatures=usable)
    error = np.maximum(error[is_known], 1e-6)  # it is zero where all sentences are fully ordered
    pools = _pool_temperatures(signal / error)
    masks = np.array(
        [np.broadcast_to(x, is_known.shape)[is_known] for x in (may_be_negative, may_be_positive)]
    )
    sign_index = (pools.z_score > 0).astype(int)
    pools = pools._replace(
        z_score=pools.z_score * (masks[sign_index, pools.first] & masks[sign_index, pools.last])
    )
    is_positive = pools.z_score > MIN_Z_SCORE
    if not is_positive.any():
        if not (is_negative := pools.z_score < -MIN_Z_SCORE).any():
            return Crossing(None, CrossingFailure.NOT_SIGNIFICANT, usable_temperatures=usable)
        return Crossing(
            None, CrossingFailure.NEVER_POSITIVE, (np.nan, T[pools.last[is_negative].min()]), usable
        )
    if (indices := _find_bracket(pools, is_positive)) is None:
        return Crossing(
            None, CrossingFailure.NEVER_NEGATIVE, (T[pools.first[is_positive].max()], np.nan), usable
        )

    return _locate_root(T, signal, error, *indices, usable, fit_root)


def _locate_root(
    T: Array,
    signal: Array,
    error: Array,
    low: int,
    high: int,
    usable: tuple[float, ...],
    fit_root: RootFit | None,
) -> Crossing:
    """Narrows the bracket from `T[low]` to `T[high]` by the signs within it, then tries to interpolate."""
    z = signal[:, low : high + 1] / error[low : high + 1]
    z = z[0] / max(1, z[1:].sum(axis=1).std() / np.sqrt(z.shape[1]))  # correlated rows count for less
    # These two are [step]: for a root between each temperature and the next.
    chi2 = np.cumsum(np.minimum(z, 0) ** 2 - np.maximum(z, 0) ** 2)[:-1]
    log_odds = np.cumsum(scipy.special.log_ndtr(z) - scipy.special.log_ndtr(-z))[:-1]
    bounds, likely = (
        low
        + np.array(
            [np.flatnonzero(chi2 < chi2.min() + lower)[0], np.flatnonzero(chi2 < chi2.min() + upper)[-1] + 1]
        )
        for lower, upper in (BRACKET_CHI2, LIKELY_CHI2)
    )
    steps, centers = np.diff(T[low : high + 1]), (T[low:high] + T[low + 1 : high + 1]) / 2
    weights = steps * np.exp(log_odds - log_odds.max())
    root = np.average(centers, weights=weights)
    root_error = np.sqrt(np.average((centers - root) ** 2 + steps**2 / 12, weights=weights))
    root_error = max(root_error, np.abs(T[likely] - root).max() / TAIL_Z_SCORE)
    relative_step = np.average(steps / (centers + steps / 2), weights=weights)

    noise = np.append(0, np.random.default_rng([low, high]).standard_normal(len(signal) - 1))
    noise /= estimate_from_quantiles(noise).error
    bracket = float(T[bounds[0]]), float(T[bounds[1]])
    if fit_root and (fitted := fit_root(T, signal, error, bracket, noise)) is not None:
        return Crossing(fitted, None, bracket, usable)
    candidates = [root + noise * root_error] if relative_step <= MAX_UNRESOLVED_STEP else []
    if relative_step <= MAX_RESOLVED_STEP:
        cubic = interpolate_cubic(T, signal, error, likely, int(np.searchsorted(T, root)), noise)
        candidates += [x for x in (cubic, interpolate_kink(T, signal, error, likely, noise)) if x is not None]
    roots = min(candidates, key=lambda x: estimate_from_quantiles(x).error, default=None)
    if roots is not None and estimate_from_quantiles(roots).error > MAX_RELATIVE_ERROR * roots[0]:
        roots = None
    return Crossing(roots, CrossingFailure.UNRESOLVED if roots is None else None, bracket, usable)


def _pool_temperatures(z: Array) -> _Pools:
    """Sums `z[resample, T]` over each run. The resamples supply the correlations between temperatures."""
    count, cumulative = z.shape[1], np.cumsum(np.pad(z, ((0, 0), (1, 0))), axis=1)
    first, last = np.array([(k, k + size - 1) for size in POOL_SIZES for k in range(count - size + 1)]).T
    value, error = estimate_from_std(cumulative[:, last + 1] - cumulative[:, first])
    return _Pools(first, last, value / np.maximum(error, 1))


def _find_bracket(pools: _Pools, is_positive: Array) -> tuple[int, int] | None:
    """Returns the indices of the temperatures around the most significant change from + to −.

    A positive run puts the root above its first temperature, and a negative one below its last.
    """
    candidates = []
    for split in range(1, pools.last.max() + 1):
        is_below, is_above = is_positive & (pools.last < split), pools.first >= split
        if not is_below.any():
            continue
        below_z, above_z = pools.z_score[is_below].max(), -pools.z_score[is_above].min()
        threshold = MIN_UPPER_Z_SCORE if below_z > 2 * MIN_Z_SCORE and above_z < MIN_Z_SCORE else MIN_Z_SCORE
        if above_z >= threshold:
            low, high = (
                pools.first[is_below].max(),
                pools.last[is_above & (pools.z_score <= -threshold)].min(),
            )
            candidates.append((min(below_z, above_z), int(low), int(high)))
    if not candidates:
        return None
    _, low, high = max(candidates)
    return min(
        ((a, b) for _, a, b in candidates if low <= a and b <= high), key=lambda pair: pair[1] - pair[0]
    )
