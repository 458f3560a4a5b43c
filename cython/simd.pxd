# The primitives are documented in their headers.

from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t

cdef extern from "simd.h" nogil:
    ctypedef uint32_t CacheAlignedUint32

    void extract_bounded_int_x8(uint64_t *words, const uint64_t *bounds, uint64_t *out)
    void narrow_words_x32(int32_t *out, const uint64_t *words, int shift)
    uint32_t extract_sign_mask(const int32_t *values)
    uint32_t compute_proximity_mask(const uint16_t *sites, uint16_t center)

    int find_lowest_set_bit "__builtin_ctzll"(uint64_t bits)
    int count_leading_zeros "__builtin_clz"(uint32_t bits)
    int count_set_bits "__builtin_popcountll"(uint64_t bits)
    void prefetch "__builtin_prefetch"(const void *address)
    bint unlikely(bint condition)  # Cython's own macro

cdef extern from "simd_bytes.h" nogil:
    ctypedef struct ByteWindowTable:
        int8_t weights[64]
        int16_t scales[32]

    ctypedef struct LetterPair:
        pass

    LetterPair create_letter_pair(uint8_t old_code, uint8_t new_code)
    int sum_window(const uint8_t *center, const int8_t *weights, const int16_t *scales, LetterPair pair)
    void sum_window_x8(
        int16_t *out, uint8_t **centers, const int8_t *weights, int weight_stride, const int16_t *scales,
        const uint64_t *proposal_indices, uint32_t *new_codes, bint is_signed,
    )
    int sum_first_shell(
        const uint8_t *center, const int8_t *weights, int64_t left_count, int64_t right_count, LetterPair pair
    )
    int64_t sum_weighted_span(const uint8_t *codes, const int8_t *weights, int64_t count, LetterPair pair)
    uint32_t match_bytes(const uint8_t *codes, uint8_t code)
    int64_t count_equal_bytes(const uint8_t *first, const uint8_t *second, int64_t count)
    void shift_bytes_outward(uint8_t *center, int64_t count, int64_t direction)

cdef extern from "simd_couplings.h" nogil:
    ctypedef struct CouplingRows:
        const uint8_t *old_row
        const uint8_t *new_row
        uint8_t K

    int32_t sum_coupled_window(
        const uint8_t *center, const int8_t *weights, const int16_t *scales, CouplingRows rows
    )
    int64_t sum_coupled_span(const uint8_t *codes, const int8_t *weights, int64_t count, CouplingRows rows)

cdef extern from "simd_bits.h" nogil:
    ctypedef struct BitWindowTable:
        pass

    uint64_t load_bits(uint64_t address)
    void sum_bit_windows(
        int32_t *out, const uint64_t *addresses, const int32_t *left_counts,
        const int32_t *right_counts, const BitWindowTable *table,
    )
    int32_t sum_byte_lookups(const BitWindowTable *table, uint64_t left, uint64_t right)
    int64_t weigh_bit_span(
        uint64_t address, uint64_t first, uint64_t stop, uint64_t center, const int8_t *weights
    )
    int weigh_first_bit_shell(
        uint64_t address, int radius, uint64_t left_count, uint64_t right_count, uint64_t center,
        const int8_t *weights,
    )
    int64_t count_unequal_bits(
        const uint8_t *first, const uint8_t *second, int64_t count, int plane_count, int64_t stride
    )
    void shift_bits_outward(uint64_t address, uint64_t count, uint64_t shifts_left)
