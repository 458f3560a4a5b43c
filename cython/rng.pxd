# The SFC64 random number generator. Every kernel draws through these functions, so a change here
# changes every result and must increment STREAM_VERSION in csrlm/storage/layout.py.

from libc.stdint cimport int64_t, uint64_t

cdef extern from *:
    ctypedef uint64_t uint128_t "__uint128_t"
    ctypedef int64_t int128_t "__int128_t"


cdef struct RngState:  # same layout as the state of numpy.random.SFC64
    uint64_t a, b, c, counter


cdef inline uint64_t advance_sfc64(uint64_t *a, uint64_t *b, uint64_t *c, uint64_t *counter) noexcept nogil:
    """Take the state by field, so that lockstep.pxi can store each field as an array over its lanes."""
    cdef uint64_t word = a[0] + b[0] + counter[0]
    counter[0] += 1
    a[0] = b[0] ^ (b[0] >> 11)
    b[0] = c[0] + (c[0] << 3)
    c[0] = ((c[0] << 24) | (c[0] >> 40)) + word
    return word


cdef inline uint64_t draw_word(RngState *rng) noexcept nogil:
    return advance_sfc64(&rng.a, &rng.b, &rng.c, &rng.counter)


cdef inline uint64_t extract_bounded_int(uint64_t *word, uint64_t bound) noexcept nogil:
    """Return floor(bound * word / 2^64), and store the remainder in `word` for the next extraction."""
    cdef uint64_t value = <uint64_t>(<uint128_t>word[0] * bound >> 64)
    word[0] *= bound
    return value
