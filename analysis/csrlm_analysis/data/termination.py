"""Statistics of the sentences that terminate, at t > 0."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

from csrlm.observables import compute_squared_magnetization
from csrlm_analysis.data.series import Series, cache_in_series
from csrlm_analysis.stats.estimate import Array, Estimate, estimate_mean


class LengthBin(NamedTuple):
    """The sentences that terminated with `min_length` to `max_length` letters."""

    min_length: int
    max_length: int
    replica_count: int  # of all lengths
    finished_count: int
    fraction: Estimate
    expected_fraction: float  # by the Catalan law
    M: Estimate


def compute_catalan_law(t: float, lengths: Array) -> Array:
    """Returns the probability to terminate with L letters, at any q and T: C_(L−1) (1 − t)^(L−1) t^L."""
    n, gammaln = lengths - 1.0, scipy.special.gammaln
    log_catalan = gammaln(2 * n + 1) - gammaln(n + 1) - gammaln(n + 2)
    probabilities: Array = np.exp(log_catalan + n * np.log1p(-t) + lengths * np.log(t))
    return probabilities


@cache_in_series
def compute_length_bins(series: Series, T: float) -> list[LengthBin]:
    """Returns the bins 1, 2, 3-4, 5-8, ..., and then one bin of all lengths; nothing without samples."""
    if not series.job.model.t or not (blocks := series.list_blocks(T)):
        return []
    block = blocks[0].get_part(blocks[0].N[-1])
    group = block.group
    powers = 2 ** np.arange(group.max_length.bit_length() + 1)
    edges = np.unique(np.minimum([0, *powers], group.max_length - 1)).tolist()
    probabilities = compute_catalan_law(group.model.t, np.arange(1, group.max_length))
    lengths = block.arrays["last_length"].astype(int)
    M = np.sqrt(compute_squared_magnetization(block.arrays["last_counts"], lengths))
    bins = []
    for low, high in [*pairwise(edges), (0, group.max_length - 1)]:
        is_inside = (lengths > low) & (lengths <= high)
        bins.append(
            LengthBin(
                min_length=low + 1,
                max_length=high,
                replica_count=len(lengths),
                finished_count=int(is_inside.sum()),
                fraction=estimate_mean(is_inside),
                expected_fraction=float(probabilities[low:high].sum()),
                M=estimate_mean(M[is_inside]),
            )
        )
    return bins
