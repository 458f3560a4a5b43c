"""Letter, n-gram and domain counts, and structure factors, of an array of sentences."""

from libc.math cimport M_PI, cos, sin
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np

cdef extern from *:
    int count_leading_zeros "__builtin_clz"(unsigned int bits)

cdef enum:
    CHUNK_SIZE = 256  # exp(ikj) is a tabulated phase within a chunk times the phase of the chunk's start
    BANK_COUNT = 4  # adjacent sites use different accumulators, so equal letters form no dependency chain


cdef struct Accumulator:
    double real, imag
    int64_t count


def compute_phases(Py_ssize_t N):
    """Compute the two factors of exp(2πi j / N).

    Returns
    -------
    chunk_phases, offset_phases : float64 arrays, shapes (chunk_count, 2) and (at most CHUNK_SIZE, 2)
        The cosine and the sine for j // CHUNK_SIZE, and for j % CHUNK_SIZE.
    """
    phases = np.empty(((N + CHUNK_SIZE - 1) // CHUNK_SIZE, 2)), np.empty((min(N, CHUNK_SIZE), 2))
    cdef double[:, ::1] chunk_phases = phases[0], offset_phases = phases[1]
    cdef double wavenumber = 2 * M_PI / N, chunk_cos = 1, chunk_sin = 0
    cdef double rotation_cos = cos(wavenumber * CHUNK_SIZE), rotation_sin = sin(wavenumber * CHUNK_SIZE)
    cdef Py_ssize_t chunk, offset
    for chunk in range(chunk_phases.shape[0]):
        chunk_phases[chunk, 0], chunk_phases[chunk, 1] = chunk_cos, chunk_sin
        chunk_cos, chunk_sin = (
            chunk_cos * rotation_cos - chunk_sin * rotation_sin,
            chunk_cos * rotation_sin + chunk_sin * rotation_cos,
        )
    for offset in range(offset_phases.shape[0]):
        offset_phases[offset, 0] = cos(wavenumber * offset)
        offset_phases[offset, 1] = sin(wavenumber * offset)
    return phases


def count_letters(
    const uint8_t[:, :] letters, const int64_t[::1] lengths, int64_t[:, ::1] counts,
    double[::1] structure_factors,
):
    """Compute the letter counts and the structure factor of each sentence in one pass.

    S(k) = K / ((K - 1) N) Σ_letter |Σ_j δ(σ_j, letter) exp(ikj)|², evaluated at k = 2π/N. With this
    normalization, the mean of S(0) is χ̃.

    Parameters
    ----------
    letters : uint8 array, shape (sentence_count, N)
    lengths : int64 array, shape (sentence_count,)
        The number of leading letters to read in each row. The formula uses N for every row.
    counts : int64 array, shape (sentence_count, K)
        Output: the number of occurrences of each letter.
    structure_factors : float64 array, shape (sentence_count,)
        Output: S(2π/N).
    """
    cdef Py_ssize_t N = letters.shape[1], K = counts.shape[1], row, chunk_start, offset, letter, bank
    cdef const double[:, ::1] chunk_phases, offset_phases
    cdef double chunk_cos, chunk_sin, offset_cos, offset_sin, power
    cdef Accumulator accumulators[256][BANK_COUNT]
    cdef Accumulator *accumulator
    cdef Accumulator total
    chunk_phases, offset_phases = compute_phases(N)
    for row in range(letters.shape[0]):
        for letter in range(K):
            for bank in range(BANK_COUNT):
                accumulators[letter][bank] = Accumulator(0, 0, 0)
        for chunk_start in range(0, lengths[row], CHUNK_SIZE):
            chunk_cos = chunk_phases[chunk_start // CHUNK_SIZE, 0]
            chunk_sin = chunk_phases[chunk_start // CHUNK_SIZE, 1]
            for offset in range(min(CHUNK_SIZE, lengths[row] - chunk_start)):
                offset_cos, offset_sin = offset_phases[offset, 0], offset_phases[offset, 1]
                accumulator = &accumulators[letters[row, chunk_start + offset]][offset & (BANK_COUNT - 1)]
                accumulator.real += chunk_cos * offset_cos - chunk_sin * offset_sin
                accumulator.imag += chunk_cos * offset_sin + chunk_sin * offset_cos
                accumulator.count += 1
        power = 0
        for letter in range(K):
            total = Accumulator(0, 0, 0)
            for bank in range(BANK_COUNT):
                total.real += accumulators[letter][bank].real
                total.imag += accumulators[letter][bank].imag
                total.count += accumulators[letter][bank].count
            counts[row, letter] = total.count
            power += total.real * total.real + total.imag * total.imag
        structure_factors[row] = power * K / ((K - 1.0) * N)


def count_ngrams(const uint8_t[:, ::1] letters, int K, int n, int32_t[:, ::1] counts):
    """Add to `counts[sentence, n-gram]`, where an n-gram is its letters as a number in base K."""
    cdef Py_ssize_t row, site
    cdef int32_t ngram, top = counts.shape[1] // K
    for row in range(letters.shape[0]):
        ngram = 0
        for site in range(n - 1):
            ngram = ngram * K + letters[row, site]
        for site in range(n - 1, letters.shape[1]):
            ngram = ngram * K + letters[row, site]
            counts[row, ngram] += 1
            ngram -= top * letters[row, site - n + 1]


def count_domains(const uint8_t[:, ::1] letters, int32_t[:, ::1] counts):
    """Add each run of equal letters to `counts[sentence, floor(log2 length)]`, or to the last column."""
    cdef Py_ssize_t N = letters.shape[1], row, first, site, index, end_count, column
    cdef int32_t ends[CHUNK_SIZE + 1]  # collected first, because a branch at each site is unpredictable
    for row in range(letters.shape[0]):
        ends[0] = 0
        for first in range(1, N + 1, CHUNK_SIZE):
            end_count = 0
            for site in range(first, min(first + CHUNK_SIZE, N + 1)):
                ends[end_count + 1] = site
                end_count += site == N or letters[row, site] != letters[row, site - 1]
            for index in range(end_count):
                column = 31 - count_leading_zeros(ends[index + 1] - ends[index])
                counts[row, min(column, counts.shape[1] - 1)] += 1
            ends[0] = ends[end_count]
