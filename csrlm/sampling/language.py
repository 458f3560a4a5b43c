"""The built-in observables of `[measure]`. Each takes `letters[sentence, N]`, as a user's function does."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from csrlm.kernels import _measure
from csrlm.kernels.base import Letters
from csrlm.observables import DOMAIN_BIN_COUNT, get_ngram_length, list_ngram_ranks

MAX_TABLE_CELLS = 2**16  # the counts of one chunk of sentences stay in the cache


def measure_domain_lengths(letters: Letters, K: int) -> NDArray[np.float64]:
    """Component k is the number of domains for each letter with lengths from 2^k to 2^(k+1) − 1."""
    counts = np.zeros((len(letters), DOMAIN_BIN_COUNT), np.int32)
    _measure.count_domains(letters, counts)
    densities: NDArray[np.float64] = counts / letters.shape[1]
    return densities


def measure_block_entropy(letters: Letters, K: int) -> NDArray[np.float64]:
    """Component n − 1 is the Shannon entropy, in nats, of the frequencies of a sentence's n-grams."""
    N, entropies = letters.shape[1], np.zeros((len(letters), get_ngram_length(K)))
    max_n, table = min(entropies.shape[1], N), np.arange(min(N, MAX_TABLE_CELLS) + 1.0)
    table *= np.log(np.maximum(table, 1))
    for rows, counts in _iterate_ngram_counts(letters, K, max_n):
        for n in range(max_n, 0, -1):
            terms = table.take(counts) if N < len(table) else counts * np.log(np.maximum(counts, 1))
            entropies[rows, n - 1] = np.log(N - n + 1) - terms.sum(axis=1) / (N - n + 1)
            # Every shorter n-gram but the first ends a longer one.
            counts = counts.reshape(len(counts), K, -1).sum(axis=1, dtype=np.int32)
            counts[np.arange(len(counts)), letters[rows, : n - 1] @ K ** np.arange(n - 1)[::-1]] += 1
    return entropies


def measure_rank_frequency(letters: Letters, K: int) -> NDArray[np.float64]:
    """The relative frequency of a sentence's n-grams at each of `list_ngram_ranks`; 0 if N < n."""
    n, N, ranks = get_ngram_length(K), letters.shape[1], np.array(list_ngram_ranks(K))
    frequencies = np.zeros((len(letters), len(ranks)))
    for rows, counts in _iterate_ngram_counts(letters, K, n) if N >= n else ():
        counts.sort(axis=1)
        frequencies[rows] = counts[:, -ranks] / (N - n + 1)
    return frequencies


def _iterate_ngram_counts(letters: Letters, K: int, n: int) -> Iterator[tuple[slice, NDArray[np.int32]]]:
    size = max(1, MAX_TABLE_CELLS // K**n)
    for rows in (slice(start, start + size) for start in range(0, len(letters), size)):
        counts = np.zeros((len(letters[rows]), K**n), np.int32)
        _measure.count_ngrams(letters[rows], K, n, counts)
        yield rows, counts


BUILT_IN_OBSERVABLES = {
    "domain_lengths": measure_domain_lengths,
    "block_entropy": measure_block_entropy,
    "rank_frequency": measure_rank_frequency,
}
BUILT_IN_VERSION = "1"  # stands for their digest; any change of a definition must raise it
