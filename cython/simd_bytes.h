/* SIMD primitives for sentences whose letters are bytes. */
#pragma once
#include "simd.h"

/* The weights at offsets -32 to 31, and one factor for each two adjacent weights. */
typedef struct { int8_t weights[64]; int16_t scales[32]; } ByteWindowTable;

/* The two codes of a rewrite, each in every byte. */
typedef struct { VecI8 old_codes, new_codes; } LetterPair;

FORCE_INLINE LetterPair create_letter_pair(uint8_t old_code, uint8_t new_code) {
    return (LetterPair){(VecI8){0} + (int8_t)old_code, (VecI8){0} + (int8_t)new_code};
}

/* Return the terms weight * ((code == old_code) - (code == new_code)), with adjacent terms added in
 * pairs. The weights must be 0 to 127. */
FORCE_INLINE VecI16 compute_terms(VecI8 codes, VecI8 weights, LetterPair pair) {
    VecI8 old_codes = pair.old_codes, new_codes = pair.new_codes;
#if VECTOR_BYTES == 64
    NativeVector is_new = _mm512_movm_epi8(X86_OP(cmpeq_epi8_mask, codes, new_codes));
    return multiply_add_bytes((VecU8)weights, (VecI8)_mm512_mask_mov_epi8(
        is_new, X86_OP(cmpeq_epi8_mask, codes, old_codes), _mm512_set1_epi8(1)));
#elif defined(X86_OP)
    return multiply_add_bytes((VecU8)weights, (codes == new_codes) - (codes == old_codes));
#else
    VecU16 terms = (VecU16)(((codes == old_codes) & weights) - ((codes == new_codes) & weights));
    return ((VecI16)(terms << 8) >> 8) + ((VecI16)terms >> 8);
#endif
}

/* The same for weights of both signs. */
FORCE_INLINE VecI16 compute_signed_terms(VecI8 codes, VecI8 weights, LetterPair pair) {
    VecI8 is_negative = weights < 0, signs = (codes == pair.new_codes) - (codes == pair.old_codes);
    return multiply_add_bytes((VecU8)((weights ^ is_negative) - is_negative),
                              (signs ^ is_negative) - is_negative);
}

/* A three-level tree of MERGE_SUMS reduces eight results of SCALE_TERMS to one vector, whose elements
 * k, k + 8, ... add up to the sum of input vector k. */
#if VECTOR_BYTES == 16
#if !defined(__clang__) && __GNUC__ < 12
#define __builtin_shufflevector(a, b, ...) __builtin_shuffle(a, b, (VecI16x8){__VA_ARGS__})
#endif
/* Interleave four elements of `a` and of `b` from index i, in runs of 1, 2 or 4 elements. */
#define ZIP1(a, b, i) __builtin_shufflevector(a, b, i, i + 8, i + 1, i + 9, i + 2, i + 10, i + 3, i + 11)
#define ZIP2(a, b, i) __builtin_shufflevector(a, b, i, i + 1, i + 8, i + 9, i + 2, i + 3, i + 10, i + 11)
#define ZIP3(a, b, i) __builtin_shufflevector(a, b, i, i + 1, i + 2, i + 3, i + 8, i + 9, i + 10, i + 11)
#define MERGE_SUMS(level, a, b) (ZIP##level(a, b, 0) + ZIP##level(a, b, 4))
#define SCALE_TERMS(terms, scales) ((terms) * (scales))
typedef VecI16 PartialSums;
#else
#define SCALE_TERMS(terms, scales) ((PartialSums)X86_OP(madd_epi16, terms, scales))
#define MERGE_SUMS(level, a, b)                          \
    (level == 3 ? (PartialSums)X86_OP(packs_epi32, a, b) \
                : SCALE_TERMS(X86_OP(packs_epi32, a, b), (VecI16){0} + 1))
typedef VecU32 PartialSums;
#endif

/* Return the sum of the terms at offsets -32 to 31 from `center`. Two adjacent weights share a scale. */
FORCE_INLINE int sum_window(const uint8_t *center, const int8_t *weights, const int16_t *scales,
                            LetterPair pair) {
    VecI16 sums = {0};
    for (int offset = 0; offset < 64; offset += VECTOR_BYTES)
        sums += compute_terms(DEREF(VecI8, center - 32 + offset), DEREF(VecI8, weights + offset), pair) *
                DEREF(VecI16, scales + offset / 2);
    return sum_elements(sums);
}

/* Compute sum_window for eight sites with one shared reduction. The weights of consecutive sites are
 * `weight_stride` bytes apart. */
FORCE_INLINE void sum_window_x8(int16_t *out, uint8_t *const *centers, const int8_t *weights,
                                int weight_stride, const int16_t *scales, const uint64_t *proposal_indices,
                                uint32_t *new_codes, int is_signed) {
    PartialSums sums[8] = {{0}};
#pragma GCC unroll 8
    for (int index = 0; index < 8; index++) {
        LetterPair pair = create_letter_pair(*centers[index], *(const uint8_t *)(proposal_indices + index));
        pair.new_codes = (VecI8)((VecU8)pair.new_codes + 1);
        pair.new_codes |= pair.new_codes == pair.old_codes; /* propose_code() in codes.pxi */
        new_codes[index] = ((VecU32)pair.new_codes)[0];
        for (int offset = 0; offset < 64; offset += VECTOR_BYTES) {
            VecI8 codes = DEREF(VecI8, centers[index] - 32 + offset);
            VecI8 site_weights = DEREF(VecI8, weights + index * weight_stride + offset);
            VecI16 terms = is_signed ? compute_signed_terms(codes, site_weights, pair)
                                     : compute_terms(codes, site_weights, pair);
            sums[index] += SCALE_TERMS(terms, DEREF(VecI16, scales + offset / 2));
        }
    }
    PartialSums sums01 = MERGE_SUMS(1, sums[0], sums[1]), sums23 = MERGE_SUMS(1, sums[2], sums[3]);
    PartialSums sums0123 = MERGE_SUMS(2, sums01, sums23);
    PartialSums sums45 = MERGE_SUMS(1, sums[4], sums[5]), sums67 = MERGE_SUMS(1, sums[6], sums[7]);
    PartialSums sums4567 = MERGE_SUMS(2, sums45, sums67);
    DEREF(VecI16x8, out) = reduce_to_x8((VecI16)MERGE_SUMS(3, sums0123, sums4567));
}

/* Return 256 bytes, of which the first `count` are 0xff and the rest are 0. */
FORCE_INLINE const int8_t *get_prefix_mask(int64_t count) {
    static const int8_t ones_then_zeros[512] = {[0 ... 255] = -1};
    return ones_then_zeros + 256 - count;
}
FORCE_INLINE VecI8 load_prefix_mask(int64_t count) { return DEREF(VecI8, get_prefix_mask(count)); }

/* Return the sum of the terms at distances 32 to 287 from `center`, restricted to the nearest `left_count`
 * and `right_count` sites. The left side's weights end at `weights`. Their sum must fit in 16 bits. */
FORCE_INLINE int sum_first_shell(const uint8_t *center, const int8_t *weights, int64_t left_count,
                                 int64_t right_count, LetterPair pair) {
    const int8_t *left_excluded = get_prefix_mask(256 - left_count);
    const int8_t *right_included = get_prefix_mask(right_count);
    VecI16 sums = {0};
    if (left_count + right_count == 512)
        for (int offset = 0; offset < 256; offset += VECTOR_BYTES)
            sums += compute_terms(DEREF(VecI8, center - 287 + offset),
                                  DEREF(VecI8, weights - 256 + offset), pair) +
                    compute_terms(DEREF(VecI8, center + 32 + offset),
                                  DEREF(VecI8, weights + offset), pair);
    else
        for (int offset = 0; offset < 256; offset += VECTOR_BYTES)
            sums += compute_terms(
                        DEREF(VecI8, center - 287 + offset),
                        DEREF(VecI8, weights - 256 + offset) & ~DEREF(VecI8, left_excluded + offset), pair) +
                    compute_terms(
                        DEREF(VecI8, center + 32 + offset),
                        DEREF(VecI8, weights + offset) & DEREF(VecI8, right_included + offset), pair);
    return sum_elements(sums);
}

/* Return the sum of the terms of `count` codes. Reads up to 63 bytes past the end of both arrays. */
FORCE_INLINE int64_t sum_weighted_span(const uint8_t *codes, const int8_t *weights, int64_t count,
                                       LetterPair pair) {
    int64_t total = 0;
    for (int64_t offset = 0; offset < count;) {
        int64_t stop = offset + 256 < count ? offset + 256 : count; /* 256 * 127 fits in 16 bits */
        VecI16 sums = {0};
        for (; offset + VECTOR_BYTES <= stop; offset += VECTOR_BYTES)
            sums += compute_terms(DEREF(VecI8, codes + offset), DEREF(VecI8, weights + offset), pair);
        if (offset < stop)
            sums += compute_terms(DEREF(VecI8, codes + offset),
                                  DEREF(VecI8, weights + offset) & load_prefix_mask(stop - offset), pair);
        total += sum_elements(sums), offset = stop;
    }
    return total;
}

/* Return a mask whose bit k is set if codes[k] equals `code`, for 32 codes. */
FORCE_INLINE uint32_t match_bytes(const uint8_t *codes, uint8_t code) {
#if VECTOR_BYTES > 16
    return _mm256_movemask_epi8(
        _mm256_cmpeq_epi8(_mm256_loadu_si256((const __m256i *)codes), _mm256_set1_epi8(code)));
#else
    uint32_t mask = 0;
    for (int index = 0; index < 32; index += 16) {
        VecU64 bits =
            ((VecU64)(DEREF(VecU8, codes + index) == code) & 0x8040201008040201) * 0x0101010101010101 >> 56;
        mask |= (uint32_t)(bits[0] | bits[1] << 8) << index;
    }
    return mask;
#endif
}

/* Return the number of indices below `count` at which `first` and `second` are equal. */
FORCE_INLINE int64_t count_equal_bytes(const uint8_t *first, const uint8_t *second, int64_t count) {
    int64_t total = 0, offset = 0;
    while (offset + VECTOR_BYTES <= count) {
        /* The 8-bit counters overflow after 255 vectors. */
        int64_t stop = offset + 255 * VECTOR_BYTES < count ? offset + 255 * VECTOR_BYTES : count;
        VecU8 counters = {0};
#pragma GCC unroll 4
        for (; offset + VECTOR_BYTES <= stop; offset += VECTOR_BYTES)
            counters -= (VecU8)(DEREF(VecI8, first + offset) == DEREF(VecI8, second + offset));
        total += sum_elements((VecI16)(((VecU16)counters & 255) + ((VecU16)counters >> 8)));
    }
    if (offset && offset < count) { /* the last vector overlaps the previous one */
        VecI8 is_equal =
            DEREF(VecI8, first + count - VECTOR_BYTES) == DEREF(VecI8, second + count - VECTOR_BYTES);
        VecU16 matches = (VecU16)(is_equal & ~load_prefix_mask(VECTOR_BYTES - (count - offset)) & 1);
        return total + sum_elements((VecI16)((matches & 255) + (matches >> 8)));
    }
    for (; offset < count; offset++) total += first[offset] == second[offset];
    return total;
}

/* Shift the `count` bytes on one side of `center` away from it by one byte; `direction` is 1 or -1.
 * Up to 256 further bytes are also shifted, and must be zero. All stores except the last are aligned. */
FORCE_INLINE void shift_bytes_outward(uint8_t *center, int64_t count, int64_t direction) {
    int64_t stride = direction * VECTOR_BYTES, vector_count = (count + 127) / 128 * (128 / VECTOR_BYTES);
    uint8_t *nearest = center + (direction > 0 ? 1 : -VECTOR_BYTES);
    uint8_t *destination =
        (uint8_t *)((uintptr_t)(center + (direction > 0 ? 1 : -2)) & -VECTOR_BYTES) + vector_count * stride;
    VecI8 nearest_bytes = DEREF(VecI8, nearest);
    for (; vector_count; vector_count -= 128 / VECTOR_BYTES)
        for (int index = 0; index < 128 / VECTOR_BYTES; index++, destination -= stride)
            DEREF(VecI8, destination) = DEREF(VecI8, destination - direction);
    DEREF(VecI8, nearest + direction) = nearest_bytes;
}
