"""The jackknife and the bootstrap over independent units."""

from collections.abc import Callable, Iterable
from functools import lru_cache

import numpy as np

from csrlm_analysis.stats.estimate import Array, Estimate

RESAMPLE_COUNT = 256
MAX_BIN_COUNT = 1024  # the bootstrap sums more units than this into bins, which bounds its memory

# Returns the estimate, with its error, of a function of y[point, resample].
Propagator = Callable[[Callable[[Array], Array]], Estimate]


def sum_by_unit(values: Array, unit_indices: Array) -> Array:
    """Sums `values[..., sample]` to [..., unit]. `unit_indices[sample]` must be ascending."""
    starts = np.flatnonzero(np.diff(unit_indices, prepend=-1))
    return values if len(starts) == len(unit_indices) else np.add.reduceat(values, starts, axis=-1)


def compute_jackknife(sums: Array, evaluate: Callable[[Array], Iterable[Array]]) -> list[Estimate]:
    """Returns a delete-one jackknife estimate for each array that `evaluate` returns.

    `sums[..., unit]` are additive over the units. `evaluate` takes totals of shape [..., resample].
    """
    return compute_chunked_jackknife(lambda: [sums], evaluate)


def compute_chunked_jackknife(
    iterate_sums: Callable[[], Iterable[Array]], evaluate: Callable[[Array], Iterable[Array]]
) -> list[Estimate]:
    """The same in two passes over chunks of the units, so that only one chunk is in memory."""
    totals, counts = zip(*((x.sum(axis=-1, keepdims=True), x.shape[-1]) for x in iterate_sums()), strict=True)
    total, unit_count = np.sum(totals, axis=0), sum(counts)
    weights, estimates = np.divide(counts, max(unit_count, 1)), []
    with np.errstate(all="ignore"):  # a mean of no samples is NaN
        by_chunk = [
            [(x.var(axis=-1), x.mean(axis=-1) if len(counts) > 1 else 0) for x in evaluate(total - sums)]
            for sums in iterate_sums()
        ]
        for full, *moments in zip(evaluate(total), *by_chunk, strict=True):
            variance = moments[0][0]
            if len(counts) > 1:
                variances, means = np.moveaxis(np.array(moments), 0, -1)
                variance = (variances + np.square(means - (means @ weights)[..., None])) @ weights
            factor = unit_count - 1 if unit_count > 1 else np.nan
            estimates.append(Estimate(full[..., 0][()], np.sqrt(factor * variance)))
    return estimates


def compute_bootstrap_totals(chunks: Iterable[Array], unit_count: int) -> Array:
    """Turns chunks of `sums[..., unit]` into totals[..., resample]. Resample 0 is the original data.

    The weights depend only on the number of units, so rows that share their units keep their correlation.
    """
    bin_count, binned = min(unit_count, MAX_BIN_COUNT), np.zeros(0)
    for sums in chunks:
        binned = binned if binned.size else np.zeros((*sums.shape[:-1], bin_count))
        for start in range(0, sums.shape[-1], bin_count):
            part = sums[..., start : start + bin_count]
            binned[..., : part.shape[-1]] += part
    totals: Array = binned.reshape(-1, bin_count) @ _draw_weights(bin_count)
    return totals.reshape(*binned.shape[:-1], -1)


@lru_cache(maxsize=4)
def _draw_weights(bin_count: int) -> Array:
    # One draw fewer than there are bins makes the variance unbiased.
    probabilities = np.full(bin_count, 1 / bin_count)
    counts = np.random.default_rng(0).multinomial(max(bin_count - 1, 1), probabilities, RESAMPLE_COUNT)
    return np.column_stack([np.ones(bin_count), counts.T])
