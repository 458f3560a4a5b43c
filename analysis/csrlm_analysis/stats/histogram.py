"""Histograms of the magnetization M, which lies between 0 and 1."""

from typing import NamedTuple

import numpy as np

from csrlm_analysis.stats.estimate import Array

BIN_COUNT = 50
BIN_CENTERS = (np.arange(BIN_COUNT) + 0.5) / BIN_COUNT


class Histograms(NamedTuple):
    """The distribution of M at one temperature."""

    counts: Array  # [N, bin]
    rank_sums: Array  # [bin, rank]: at the longest N, the sum of each sentence's sorted letter counts


def compute_bin_indices(M: Array) -> Array:
    """Returns each sample's bin. M = 1 is in the last; the offset keeps M = 0.58 out of the bin below."""
    indices: Array = np.minimum((M * BIN_COUNT + 1e-9).astype(int), BIN_COUNT - 1)
    return indices


def compute_histograms(M_by_length: list[Array], letter_counts: Array) -> Histograms:
    """Bins `M_by_length[N][sample]`. `letter_counts[sample, letter]` belong to the last length."""
    indices = [compute_bin_indices(M) for M in M_by_length]
    ranked = np.sort(letter_counts, axis=1).T
    return Histograms(
        np.array([np.bincount(x, minlength=BIN_COUNT) for x in indices]),
        np.column_stack([np.bincount(indices[-1], x, BIN_COUNT) for x in ranked]),
    )
