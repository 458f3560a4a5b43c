/* SIMD primitives for bytes with a coupling matrix, or with weights of both signs. */
#include "simd_bytes.h"

/* The rows of the quantized matrix for the old and the new letter, indexed by min(code, K). */
typedef struct { const uint8_t *old_row, *new_row; uint8_t K; } CouplingRows;

/* Return the terms weight * (old_row[code] - new_row[code]), with adjacent terms added in pairs. */
FORCE_INLINE VecI16 compute_coupled_terms(VecU8 codes, VecI8 weights, CouplingRows rows) {
    VecU8 indices = codes ^ ((codes ^ rows.K) & (VecU8)(codes == 255)), differences = {0};
    if (rows.K < 16)
        differences = look_up_bytes(rows.old_row, indices) - look_up_bytes(rows.new_row, indices);
    else
        for (int first = 0; first <= rows.K; first += 16)
            differences |= (look_up_bytes(rows.old_row + first, indices & 15) -
                            look_up_bytes(rows.new_row + first, indices & 15)) &
                           (VecU8)((indices & 240) == (uint8_t)first);
    VecI8 is_negative = weights < 0;
    return multiply_add_bytes((VecU8)((weights ^ is_negative) - is_negative),
                              ((VecI8)differences ^ is_negative) - is_negative);
}

FORCE_INLINE int32_t sum_words(VecI32 values) {
    int32_t total = 0;
    for (int index = 0; index < VECTOR_BYTES / 4; index++) total += values[index];
    return total;
}

/* The equivalent of sum_window. */
FORCE_INLINE int32_t sum_coupled_window(const uint8_t *center, const int8_t *weights, const int16_t *scales,
                                        CouplingRows rows) {
    VecI32 sums = {0};
    for (int offset = 0; offset < 64; offset += VECTOR_BYTES)
        sums += multiply_add_words(
            compute_coupled_terms(DEREF(VecU8, center - 32 + offset), DEREF(VecI8, weights + offset), rows),
            DEREF(VecI16, scales + offset / 2));
    return sum_words(sums);
}

/* The equivalent of sum_weighted_span. */
FORCE_INLINE int64_t sum_coupled_span(const uint8_t *codes, const int8_t *weights, int64_t count,
                                      CouplingRows rows) {
    int64_t total = 0;
    for (int64_t offset = 0; offset < count;) {
        int64_t stop = offset + 65536 < count ? offset + 65536 : count; /* 2^16 * 127^2 fits in 32 bits */
        VecI32 sums = {0};
        for (; offset < stop; offset += VECTOR_BYTES) {
            VecI8 site_weights = DEREF(VecI8, weights + offset);
            if (stop - offset < VECTOR_BYTES) site_weights &= load_prefix_mask(stop - offset);
            sums += multiply_add_words(compute_coupled_terms(DEREF(VecU8, codes + offset), site_weights, rows),
                                       (VecI16){0} + 1);
        }
        total += sum_words(sums);
    }
    return total;
}
