"""What a growing sentence retains of its magnetization, and its correlations at long distances."""

from typing import NamedTuple

import numpy as np

from csrlm.errors import InsufficientDataError
from csrlm_analysis.data.block import MIN_UNIT_COUNT
from csrlm_analysis.data.correlations import measure_averaged_correlation
from csrlm_analysis.data.series import Series, cache_in_series
from csrlm_analysis.stats.estimate import Array, Estimate
from csrlm_analysis.stats.resampling import RESAMPLE_COUNT, Propagator, compute_bootstrap_totals

MIN_REPLICA_COUNT = 4 * MIN_UNIT_COUNT


class MemoryMoments(NamedTuple):
    """The last axis is the resample. Without enough replicas all are NaN."""

    products: Array  # [first length, second length]
    weighted_products: Array  # [2]: m₁·m₁ and m₁·m₂, each weighted by m₁·m₁
    mean_products: Array  # as `products`, for the mean vectors


@cache_in_series
def compute_memory_moments(series: Series, T: float, lengths: tuple[int, ...]) -> MemoryMoments:
    """Uses the replicas that reached all three `lengths`."""
    all_samples, K = [series.read_samples(T, N) for N in lengths], series.job.model.K
    common = all_samples[-1].replica
    for samples in all_samples[:-1]:
        common = np.intersect1d(common, samples.replica, assume_unique=True)
    if len(common) < MIN_REPLICA_COUNT:
        return MemoryMoments(*(np.full((*x, 1 + RESAMPLE_COUNT), np.nan) for x in ((3, 3), (2,), (3, 3))))
    counts = np.array([x["counts"][np.searchsorted(x.replica, common)].T / x.N for x in all_samples])
    m = (counts - 1 / K) * np.sqrt(K / (K - 1))  # [length, letter, replica]
    products = np.einsum("akr,bkr->abr", m, m)
    rows = [np.ones((1, len(common))), products.reshape(9, -1), products[1, 1:] * products[1, 1]]
    rows += [m.reshape(3 * K, -1)] * bool(series.job.model.initial_sentence)
    totals = compute_bootstrap_totals([np.vstack(rows)], len(common))
    means = totals[1:] / totals[0]
    vectors = (
        means[11:].reshape(3, -1, means.shape[-1]) if len(means) > 11 else np.zeros((3, 1, means.shape[-1]))
    )
    return MemoryMoments(
        means[:9].reshape(3, 3, -1), means[9:11], np.einsum("akr,bkr->abr", vectors, vectors)
    )


class Correlations(NamedTuple):
    distances: Array
    G: Estimate
    propagate: Propagator


@cache_in_series
def read_correlations(series: Series, T: float, N: int) -> Correlations:
    """Returns G̃ over the middle half, for the sentences whose longest length is N."""
    samples = series.read_stored_samples(T, N)
    if len(samples.block.arrays["correlation"]) < MIN_UNIT_COUNT or not len(samples.replica):
        raise InsufficientDataError(f"too few sentences end at N = {N}")
    propagate = measure_averaged_correlation(samples)
    return Correlations(samples.block.group.distances, propagate(lambda G: G), propagate)
