"""Indicators of a first-order transition: coexisting peaks of M, and a Binder minimum that grows as −N."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import scipy

from csrlm_analysis.fitting.finite_size import select_size_tuples
from csrlm_analysis.stats.estimate import NAN_ESTIMATE, Array, Estimate, estimate_from_std
from csrlm_analysis.stats.histogram import BIN_CENTERS, Histograms
from csrlm_analysis.stats.resampled import BootstrapGrid

MIN_SIZE = 64  # below it, the discrete values of M resemble peaks
MIN_PROMINENCE = 4  # standard errors
MIN_DECAY_EXPONENT = 0.25  # a disordered peak moves to zero as N^−1/2; one slower than N^−1/4 is ordered
# To rule out coexistence, M must fall from above the first value to below the second, in small steps.
ORDERED_M, DISORDERED_M, MAX_M_STEP = 0.4, 0.2, 0.2
MIN_SAMPLE_COUNT = 1000  # for a histogram that would show a second peak


class Peak(NamedTuple):
    T: float
    M: float
    is_disordered: bool
    letter_count: int  # the letters that are more frequent than 1/K in its sentences


class Coexistence(NamedTuple):
    """The deepest histogram minimum between a disordered and an ordered peak, at one size."""

    N: int
    binder_minimum: Estimate
    T: float | None = None
    depth: Estimate = NAN_ESTIMATE  # ln(lower peak / minimum)


@dataclass(frozen=True)
class TransitionOrder:
    peaks: list[Peak]  # at the largest size, at each T that has several
    by_size: list[Coexistence]
    binder_exponent: Estimate  # −U_min ~ N^this; NaN without a significantly negative minimum
    # Where coexistence could hide at the largest size; (0, 0) if the window does not span the fall of M.
    unresolved_interval: tuple[float, float] | None
    is_precise: bool  # whether there are enough samples to show a second peak

    @property
    def first_order(self) -> Literal["yes", "no", "undecided"]:
        depths = [x.depth for x in self.by_size if np.isfinite(x.depth.value)]
        exponent, error = self.binder_exponent
        is_deepening = len(depths) > 1 and (
            depths[-1].value - depths[0].value > 2 * np.hypot(depths[-1].error, depths[0].error)
        )
        if is_deepening and exponent - 2 * error > 0.5:
            return "yes"
        is_tested = len(self.by_size) > 1 and self.unresolved_interval is None and self.is_precise
        return "no" if is_tested and not depths and not exponent + 2 * error > 0.5 else "undecided"


def compute_binder_minima(grid: BootstrapGrid) -> Array:
    """Returns U as [resample, N], at the T where resample 0 has its minimum."""
    binder = grid.values["binder"]
    minima: Array = binder[:, np.nan_to_num(binder[0], nan=np.inf).argmin(axis=0), np.arange(len(grid.N))]
    return minima


def classify_transition_order(grid: BootstrapGrid, histograms: Sequence[Histograms]) -> TransitionOrder:
    """`histograms[T]` must cover the temperatures and sizes of `grid`."""
    N, minima = grid.N, compute_binder_minima(grid)
    pairs = [(small, large) for small, large in select_size_tuples(N, 2) if N[small] >= MIN_SIZE]
    by_size = {large: Coexistence(int(N[large]), estimate_from_std(minima[:, large])) for _, large in pairs}
    peaks = []
    for T, M, (counts, rank_sums) in zip(grid.T.tolist(), grid.values["M"][0], histograms, strict=True):
        usable = np.flatnonzero(np.isfinite(M) & (N >= MIN_SIZE)).tolist()
        centers = {index: _find_peak_centers(counts[index]) for index in usable}
        for small, large in pairs:
            if not centers.get(small) or len(centers.get(large, ())) < 2:
                continue
            modes = [_find_mode(counts[large], center) for center in centers[large]]
            decay = (N[small] / N[large]) ** MIN_DECAY_EXPONENT
            max_position = (_find_mode(counts[small], centers[small][0]) + 0.5) * decay
            is_disordered = bool(modes[0] + 0.5 < min(max_position, modes[1] / 2))
            if large == len(N) - 1:
                for index, (center, mode) in enumerate(zip(centers[large], modes, strict=True)):
                    profile = rank_sums[_get_neighborhood(center)].sum(axis=0)
                    letter_count = int((profile > profile.mean()).sum())
                    peaks.append(Peak(T, float(BIN_CENTERS[mode]), is_disordered and not index, letter_count))
            depth = _estimate_minimum_depth(counts[large], modes[0], modes[1])
            if is_disordered and not depth.value <= by_size[large].depth.value:  # also if that is NaN
                by_size[large] = by_size[large]._replace(T=T, depth=depth)
    binder_exponent = _estimate_binder_exponent(minima, N, *pairs[-1]) if pairs else NAN_ESTIMATE
    is_precise = min(x.counts[-1].sum() for x in histograms) >= MIN_SAMPLE_COUNT
    return TransitionOrder(
        peaks, list(by_size.values()), binder_exponent, _find_unresolved_interval(grid), bool(is_precise)
    )


def _find_unresolved_interval(grid: BootstrapGrid) -> tuple[float, float] | None:
    """Returns the temperatures around the largest step of M, if it is too large or spans an excluded row."""
    M = grid.values["M"][0, :, -1]
    usable = np.flatnonzero(np.isfinite(M))
    if not (M[usable].max(initial=0) > ORDERED_M and M[usable].min() < DISORDERED_M):
        return 0.0, 0.0
    steps = -np.diff(M[usable])
    steps[(np.diff(usable) > 1) & (steps > MAX_M_STEP / 4)] += MAX_M_STEP
    low, high = grid.T[usable[steps.argmax() :][:2]].tolist()
    return (low, high) if steps.max() > MAX_M_STEP else None


def _smooth_counts(counts: Array) -> Array:
    """Sums three neighboring bins, so that the result is still Poisson distributed."""
    return np.convolve(counts, np.ones(3), "same")


def _find_peak_centers(counts: Array) -> list[int]:
    """Returns the bins of the significant maxima of the smoothed histogram."""
    indices, shape = scipy.signal.find_peaks(np.pad(_smooth_counts(counts), 1), height=0, prominence=0)
    heights, prominences = shape["peak_heights"], shape["prominences"]
    return list((indices[prominences > MIN_PROMINENCE * np.sqrt(2 * heights - prominences)] - 1).tolist())


def _get_neighborhood(center: int) -> slice:
    return slice(max(center - 1, 0), center + 2)


def _find_mode(counts: Array, center: int) -> int:
    """Returns the fullest of the three bins around `center`."""
    bins = _get_neighborhood(center)
    return int(bins.start + counts[bins].argmax())


def _estimate_minimum_depth(counts: Array, low_bin: int, high_bin: int) -> Estimate:
    """Returns ln(lower peak / minimum between the peaks), with Poisson errors."""
    heights = _smooth_counts(counts)[low_bin : high_bin + 1]
    peak, minimum = min(heights[0], heights[-1]), max(heights.min(), 1)
    return Estimate(float(np.log(peak / minimum)), float(np.sqrt(1 / peak + 1 / minimum)))


def _estimate_binder_exponent(minima: Array, N: Array, small: int, large: int) -> Estimate:
    value, error = estimate_from_std(minima[:, [small, large]])
    if not (value < -4.5 * error).all():  # the minimum of many noisy zeros is several errors below zero
        return NAN_ESTIMATE
    with np.errstate(invalid="ignore"):
        return estimate_from_std(np.log(minima[:, large] / minima[:, small]) / np.log(N[large] / N[small]))
