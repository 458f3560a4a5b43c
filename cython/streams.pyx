"""Seeding and uniform draws for arrays of SFC64 states."""

from libc.stdint cimport uint64_t, uint8_t

from rng cimport RngState, draw_word, extract_bounded_int


cdef uint64_t mix_bits(uint64_t word) noexcept:
    """Apply the SplitMix64 finalizer, which is a bijection."""
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9ULL
    word = (word ^ (word >> 27)) * 0x94d049bb133111ebULL
    return word ^ (word >> 31)


def seed_states(const uint64_t[::1] key, const uint64_t[::1] stream_indices, uint64_t[:, ::1] rng_states):
    """Derive one SFC64 state from `key` and each stream index.

    Parameters
    ----------
    key : uint64 array, shape (3,)
    stream_indices : uint64 array, shape (stream_count,)
        For example, replica indices. Distinct indices give distinct states.
    rng_states : uint64 array, shape (stream_count, 4)
        Output.
    """
    cdef Py_ssize_t row, column
    for row in range(stream_indices.shape[0]):
        for column in range(3):
            rng_states[row, column] = mix_bits(key[column] + stream_indices[row] * 0x9e3779b97f4a7c15ULL)
        rng_states[row, 3] = 1
        for _ in range(12):  # SFC64's seeding procedure discards the first 12 words
            draw_word(<RngState *>&rng_states[row, 0])


def fill_words(uint64_t[:, ::1] rng_states, uint64_t[:, ::1] out):
    """Draw uniform 64-bit words from each stream.

    Parameters
    ----------
    rng_states : uint64 array, shape (stream_count, 4)
        Advanced in place.
    out : uint64 array, shape (stream_count, word_count)
        Output.
    """
    cdef Py_ssize_t row, column
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[row, column] = draw_word(<RngState *>&rng_states[row, 0])


def fill_letters(uint64_t[:, ::1] rng_states, uint64_t K, uint8_t[:, ::1] out):
    """Draw uniform letters from each stream, consuming one word per letter.

    Parameters
    ----------
    rng_states : uint64 array, shape (stream_count, 4)
        Advanced in place.
    K : int
        The alphabet size.
    out : uint8 array, shape (stream_count, letter_count)
        Output: letters from 0 to K - 1.
    """
    cdef Py_ssize_t row, column
    cdef uint64_t word
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            word = draw_word(<RngState *>&rng_states[row, 0])
            out[row, column] = extract_bounded_int(&word, K)
