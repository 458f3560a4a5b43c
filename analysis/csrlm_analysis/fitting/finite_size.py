"""How a quantity changes with the size N. Arrays have the size on their last axis."""

import numpy as np

from csrlm_analysis.stats.estimate import Array
from csrlm_analysis.stats.resampled import BootstrapGrid

MIN_SIZE_RATIO = 3  # the difference between closer sizes is small against its noise
MIN_GROWTH_EXPONENT = 0.02  # slower growth than N^0.02 counts as bounded


def select_size_tuples(N: Array, count: int) -> list[list[int]]:
    """Returns ascending tuples of `count` indices into `N`, with sizes MIN_SIZE_RATIO apart if possible."""
    for ratio in (MIN_SIZE_RATIO, 1.9, 1 + 1e-9):
        next_smaller = np.searchsorted(N, N / ratio, side="right") - 1
        tuples = [[index] for index in range(len(N))]
        for _ in range(count - 1):
            tuples = [[int(next_smaller[x[0]]), *x] for x in tuples if next_smaller[x[0]] >= 0]
        if tuples:
            break
    return tuples


def select_usable_size_tuples(grid: BootstrapGrid, quantity: str, count: int) -> list[list[int]]:
    """The same among the sizes of `grid` at which `quantity` has data for a crossing."""
    usable = np.flatnonzero(np.isfinite(grid.values[quantity][0]).sum(axis=0) >= min(2, max(len(grid.T), 1)))
    return [usable[indices].tolist() for indices in select_size_tuples(grid.N[usable], count)]


def compute_slopes(y: Array, N: Array) -> Array:
    """Returns dy / d ln N between successive sizes."""
    slopes: Array = np.diff(y) / np.diff(np.log(N))
    return slopes


def compute_effective_exponents(grid: BootstrapGrid, quantity: str, size_indices: list[int]) -> Array:
    """Returns d ln y / d ln N between successive sizes, as [resample, T, step]."""
    with np.errstate(all="ignore"):
        return compute_slopes(np.log(grid.values[quantity][:, :, size_indices]), grid.N[size_indices])


def compute_slope_change(y: Array, N: Array) -> Array:
    """Over three sizes: positive if y diverges, in that its increments in ln N do not shrink."""
    return _subtract_slopes(compute_slopes(y / y[..., 1:2], N))


def compute_exponent_change(y: Array, N: Array) -> Array:
    """Over three sizes: positive if the effective exponent of y rises with N."""
    return _subtract_slopes(compute_slopes(np.log(y), N))


def _subtract_slopes(slopes: Array) -> Array:
    change: Array = slopes[..., 1] - np.maximum(slopes[..., 0], MIN_GROWTH_EXPONENT)
    return change
