"""The observables stored for each sentence, and the formulas that the run and the analysis share."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

DOMAIN_BIN_COUNT = 16  # octaves of the length; the last has all longer domains
MAX_NGRAM_LENGTH, MAX_NGRAM_COUNT = 8, 1024
# An observable of the user's becomes a dataset, a column and a moment, beside these.
RESERVED_NAMES = re.compile(
    r"T|N|K|J|E|M[24]?|q|s|t|name|rule|r_minus|r_plus|p_copy|context|acceptance|coupling|field|"
    r"distance_weights|growth_matrix|initial_sentence|ensemble|replicas?|equilibrated|reached|counts|unequal|"
    r"structure|(end|middle)_probes?|sentences|moments|correlation|last_length|last_counts|finished|energy|"
    r"exchanges|walker|rounds|seconds|checksum|done|distance|letter|site|power|range|bin|stored_replica|"
    r"accepted_offered|burn_in_spacing|component|chi|chi_tilde|binder|correlation_ratio|G_quarter|log_ratio|"
    r"specific_heat|(effective|decay)_exponent|decay_margin|ends_equal|overlap|previous_M2|E_\w+|M_mean|"
    r"chi_connected|(M[24]?|chi|binder)_staggered|(paired_|previous_)?frequency(_\d+)?|Tc|"
    r"\w+_(err|done|checksum|component)"
)


class LetterStatistics(NamedTuple):
    counts: NDArray[np.int64]  # [sentence, letter]
    structure_factor: NDArray[np.float64]  # [sentence]: S(2π/N)


class SentenceBatch(Protocol):
    """Sentences of one length, as an observable sees them."""

    @property
    def length(self) -> int: ...

    @property
    def sentence_count(self) -> int: ...

    @property
    def letter_statistics(self) -> LetterStatistics: ...

    def count_equal_pairs(self, distances: ArrayLike, sites: range | None = None) -> NDArray[np.int64]:
        """Returns [sentence, distance]: the number of pairs among `sites`, or all, with σ_i = σ_(i+d)."""

    def read_letters(self, sites: ArrayLike, rows: NDArray[np.int64] | None = None) -> NDArray[np.uint8]:
        """Returns [sentence, site], for the sentences with the indices `rows`, or all."""


class StoredObservable(NamedTuple):
    """A dataset with the axes T, replica and N, then those of `get_axes(K)`."""

    measure: Callable[[SentenceBatch], NDArray[Any]]  # returns [sentence, *axes]
    dtype: str | None  # None: the smallest unsigned integer that holds the longest length
    get_axes: Callable[[int], Mapping[str, int]] = lambda K: {}


# These and their order enter the checksum, so they are part of the file format.
STORED_OBSERVABLES = {
    "counts": StoredObservable(lambda batch: batch.letter_statistics.counts, None, lambda K: {"letter": K}),
    "unequal": StoredObservable(lambda batch: batch.length - 1 - batch.count_equal_pairs([1])[:, 0], None),
    "structure": StoredObservable(lambda batch: batch.letter_statistics.structure_factor, "<f4"),
    "end_probes": StoredObservable(
        lambda batch: batch.read_letters([0, max(batch.length // 4 - 1, 0)]), "u1", lambda K: {"site": 2}
    ),
}


def is_reserved_name(name: str) -> bool:
    return bool(RESERVED_NAMES.fullmatch(name))


def get_ngram_length(K: int) -> int:
    """Returns the longest n of the block entropy, which is also that of the rank-frequency law."""
    return max(n for n in range(2, MAX_NGRAM_LENGTH + 1) if n == 2 or K**n <= MAX_NGRAM_COUNT)


def list_ngram_ranks(K: int) -> list[int]:
    return sorted({3, *(2**k for k in range((K ** get_ngram_length(K)).bit_length()))})


def compute_squared_magnetization(counts: NDArray[Any], N: NDArray[Any] | int) -> NDArray[np.float64]:
    """M² = (K Σ (n_k/N)² − 1)/(K − 1) from `counts[..., letter]`; 0 where all counts are 0."""
    K = counts.shape[-1]
    # Sums of these squares are exact, so the order of summation cannot matter.
    squares = np.einsum("...k,...k->...", counts, counts, dtype=np.float64)
    N2 = np.square(N, dtype=np.float64)
    M2: NDArray[np.float64] = np.maximum(K * squares - N2, 0) / ((K - 1) * N2)
    return M2


def compute_correlation(equal_fraction: NDArray[np.float64], K: int) -> NDArray[np.float64]:
    """G = (K ⟨δ⟩ − 1)/(K − 1), from the fraction ⟨δ⟩ of pairs whose letters are equal."""
    return (K * equal_fraction - 1) / (K - 1)


def estimate_autocorrelation_time(series: NDArray[np.float64]) -> NDArray[np.float64]:
    """τ = 1/2 + Σ ρ(lag) of `series[..., run, time]`, pooled over the runs; 1/2 for a constant series.

    The sum ends before the first pair of lags that is not positive (Geyer's initial sequence).
    The mean is taken over all runs, so runs in different metastable states give a long τ.
    """
    n = series.shape[-1]
    shifted = series - series[..., :1, :1]  # makes a constant series exactly zero
    spectrum = np.fft.rfft(shifted - shifted.mean(axis=(-2, -1), keepdims=True), 2 * n)
    covariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=-2))[..., : n + n % 2]
    rho = covariance / np.where(covariance[..., :1] > 0, covariance[..., :1], np.inf)
    pairs = rho[..., 0::2] + rho[..., 1::2]
    is_initial = np.cumprod(pairs > 1e-9, axis=-1)
    total = (pairs * is_initial).sum(axis=-1)
    tau: NDArray[np.float64] = np.maximum(total - 0.5, 0.5)
    return tau
