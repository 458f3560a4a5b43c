"""The chain's energy, E = −J Σ_(i<j) w(j − i) coupling[σ_i][σ_j] − Σ_i field[σ_i]."""

import math

import numpy as np
from numpy.typing import NDArray

from csrlm.kernels import _weights
from csrlm.kernels.base import IndexArray, Kernel, Letters, iterate_chunks
from csrlm.kernels.interaction import get_interaction
from csrlm.kernels.weights import get_weight_tables

DISTANCES_PER_FFT = 700  # comparing bytes at this many distances costs as much as one Fourier transform
DIGIT_BITS, DIGIT_COUNT = 24, 2  # of a coupling; a transform of each digit is exact after rounding


def compute_energies(kernel: Kernel, letters: Letters) -> NDArray[np.float64]:
    """Returns E for each sentence, from an integer sum over the pairs at each distance."""
    model = kernel.model
    sum_pairs = _sum_coupled_pairs if model.coupling else _sum_equal_pairs
    max_distance = _weights.compute_interaction_range(model, letters.shape[1])
    energies = np.zeros(len(letters))
    if max_distance:
        energies = -model.J * get_interaction(model).weight_scale * sum_pairs(kernel, letters, max_distance)
    if model.field:
        energies -= (kernel.count_letters(letters).counts * np.array(model.field)).sum(axis=1)
    return energies


def _sum_coupled_pairs(kernel: Kernel, letters: Letters, max_distance: int) -> NDArray[np.float64]:
    (count, N), K, coupling = letters.shape, kernel.model.K, np.array(kernel.model.coupling)
    unit, digits = 2.0 ** math.frexp(np.abs(coupling).max())[1], {}
    for _ in range(DIGIT_COUNT):
        if coupling.any():
            digits[unit] = np.rint(coupling / (unit := unit / 2**DIGIT_BITS))
            coupling = coupling - digits[unit] * unit
    sums, weight_sums, size = np.zeros(count), np.zeros(count), _select_fft_size(N + max_distance)
    for rows in iterate_chunks(count, 10 * N * K, kernel.poll):
        if max_distance > K:
            spectra = np.fft.rfft(letters[rows, None] == np.arange(K)[:, None], size).view(float)
        for unit, digit in digits.items():
            if max_distance > K:
                products = np.einsum("skf,skf->sf", spectra, digit @ spectra)
                pair_sums = np.fft.irfft(products[:, ::2] + products[:, 1::2], size)[:, 1 : max_distance + 1]
            else:
                pairs = ((letters[rows, :-d], letters[rows, d:]) for d in range(1, max_distance + 1))
                pair_sums = np.column_stack([digit[pair].sum(axis=1) for pair in pairs])
            cumulative = get_weight_tables(kernel.model, N).cumulative
            _weights.sum_pair_weights(np.rint(pair_sums).astype(np.int64), cumulative, weight_sums[rows])
            sums[rows] += unit * weight_sums[rows]
    return sums


def _select_fft_size(min_size: int) -> int:
    """Padding keeps pairs from wrapping around; these sizes have small prime factors."""
    return min(f << max(0, ((min_size - 1) // f).bit_length()) for f in (2, 3, 5))


def _sum_equal_pairs(kernel: Kernel, letters: Letters, max_distance: int) -> NDArray[np.float64]:
    (count, N), model = letters.shape, kernel.model
    weight_sums = np.zeros(count)
    use_fft = max_distance > DISTANCES_PER_FFT * (2 if model.K == 2 else model.K + 1) * _get_plane_speedup(
        model.K
    )
    for rows in iterate_chunks(count, 10 * N, kernel.poll):
        if use_fft:
            pair_counts = _count_equal_pairs_by_fft(kernel, letters[rows], max_distance)
        else:
            pair_counts = kernel.count_equal_pairs(letters[rows], np.arange(1, max_distance + 1))
        _weights.sum_pair_weights(pair_counts, get_weight_tables(model, N).cumulative, weight_sums[rows])
    return weight_sums


def _get_plane_speedup(K: int) -> int:
    """Returns how much faster the kernel compares bit planes than bytes."""
    return 4 if K == 2 else 2 if K <= 16 else 1


def _count_equal_pairs_by_fft(kernel: Kernel, letters: Letters, max_distance: int) -> IndexArray:
    """O(K N log N). Rounding errors stay far below 1/2, so the counts are exact."""
    N, K = letters.shape[1], kernel.model.K
    size = _select_fft_size(N + max_distance)
    power = np.zeros((len(letters), size // 2 + 1))
    for letter in range(1 if K == 2 else K):
        spectrum = np.fft.rfft(1.0 - 2.0 * letters if K == 2 else (letters == letter).astype(float), size)
        power += spectrum.real**2 + spectrum.imag**2
        kernel.poll()
    products = np.rint(np.fft.irfft(power, size)[:, 1 : max_distance + 1]).astype(np.int64)
    return (products + N - np.arange(1, max_distance + 1)) // 2 if K == 2 else products
