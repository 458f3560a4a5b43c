/* SIMD primitives for sentences whose letters are bits. A bit address is 8 * a byte's address + a bit index.
 */
#include "simd.h"

typedef VECTOR_TYPE(uint64_t, 8) UnalignedU64;

/* The approximate sum is that of 11 terms: a table that is indexed by a byte below 16, times one scale for
 * each byte of a 32-bit word. csrlm/kernels/bit_weights.py lists them in the order of their use here. */
typedef struct {
    uint8_t tables[11][16];
    uint32_t scales[11];
    int32_t near_factor;           /* the unit of the near terms, in that of the far terms */
    int32_t offset;                /* what the tables, which are not negative, leave out */
    int32_t byte_sums[2][7][256];  /* [left or right][byte, in site order][value] */
} BitWindowTable;

static const uint8_t BIT_COUNTS[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};

/* Return at least 57 bits from `address` on. */
FORCE_INLINE uint64_t load_bits(uint64_t address) {
    return DEREF(UnalignedU64, address >> 3)[0] >> (address & 7);
}

/* Return the 8 bytes at each of `addresses` - 28, shifted so that this is bit 0. */
FORCE_INLINE VecU64 gather_windows(const uint64_t *addresses, const uint64_t *pointers) {
#define LOAD_PAIR(k) \
    _mm_loadh_pi((__m128)_mm_loadl_epi64((const __m128i *)pointers[k]), (const __m64 *)pointers[k + 1])
#define LOAD_FOUR(k) _mm256_set_m128(LOAD_PAIR(k + 2), LOAD_PAIR(k))
#if VECTOR_BYTES == 64
    VecU64 words = (VecU64)_mm512_insertf32x8(_mm512_castps256_ps512(LOAD_FOUR(0)), LOAD_FOUR(4), 1);
#elif VECTOR_BYTES == 32
#define BROADCAST(k) _mm256_set1_epi64x(DEREF(UnalignedU64, pointers[k])[0])
    VecU64 words = (VecU64)_mm256_blend_epi32(_mm256_blend_epi32(BROADCAST(0), BROADCAST(1), 0x0c),
                                              _mm256_blend_epi32(BROADCAST(2), BROADCAST(3), 0xc0), 0xf0);
#else
    VecU64 words = {DEREF(UnalignedU64, pointers[0])[0], DEREF(UnalignedU64, pointers[1])[0]};
#endif
    return words >> ((DEREF(VecU64, addresses) - 28) & 7);
}

#define WORDS_PER_VECTOR (VECTOR_BYTES / 4)
#define FOR_EACH_VECTOR(k) _Pragma("GCC unroll 8") for (int k = 0; k < 32 / WORDS_PER_VECTOR; k++)
#define ADD_TABLE_TERM(sums, term, indices) \
    FOR_EACH_VECTOR(k) sums[k] += multiply_add_bytes(look_up_bytes(table->tables[term], (VecU8)(indices)), \
                                                     (VecI8)((VecU32){0} + table->scales[term]))

/* Compute the approximate ΔE of a flip at each of 32 addresses, from up to 28 sites on each side. Each pass
 * covers all addresses, which gives the processor independent work and loads each table once. */
FORCE_INLINE void sum_bit_windows(int32_t *out, const uint64_t *addresses, const int32_t *left_counts,
                                  const int32_t *right_counts, const BitWindowTable *table) {
    /* The sites that differ from the center. The nearest is the top bit on the left, and bit 0 on the right.
     */
    VecU32 left[32 / WORDS_PER_VECTOR], right[32 / WORDS_PER_VECTOR], ones = ~(VecU32){0};
    VecI16 near[32 / WORDS_PER_VECTOR], far[32 / WORDS_PER_VECTOR];
    VecU8 inner_counts[32 / WORDS_PER_VECTOR], outer_counts[32 / WORDS_PER_VECTOR];
    uint64_t pointers[32];
    for (int index = 0; index < 32; index += VECTOR_BYTES / 8)
        DEREF(VecU64, pointers + index) = (DEREF(VecU64, addresses + index) - 28) >> 3;
    __asm__("" : "+m"(pointers)); /* reloading them is faster than extracting them from vectors */
    FOR_EACH_VECTOR(k) {
        VecU8 counts = (VecU8)(((const VecU32 *)left_counts)[k] | ((const VecU32 *)right_counts)[k] << 8);
        outer_counts[k] = (counts - 15) & (VecU8)((VecI8)counts > 15);
        inner_counts[k] = counts - outer_counts[k];
        near[k] = far[k] = (VecI16){0};
    }
    ADD_TABLE_TERM(near, 8, inner_counts[k]);
    ADD_TABLE_TERM(near, 9, inner_counts[k]);
    ADD_TABLE_TERM(near, 10, outer_counts[k]);
    FOR_EACH_VECTOR(k) {
        int index = k * WORDS_PER_VECTOR, middle = index + WORDS_PER_VECTOR / 2;
        VecU64 first = gather_windows(addresses + index, pointers + index);
        VecU64 second = gather_windows(addresses + middle, pointers + middle);
        left[k] = narrow_words(first, second), right[k] = narrow_words(first >> 29, second >> 29);
    }
    FOR_EACH_VECTOR(k) {
        VecU32 center = (VecU32)((VecI32)(left[k] << 3) >> 31);
        left[k] = (left[k] << 4 ^ center) & ~(ones >> ((const VecU32 *)left_counts)[k]);
        right[k] = (right[k] ^ center) & ~(ones << ((const VecU32 *)right_counts)[k]);
    }
#pragma GCC unroll 2
    for (int half = 0; half < 2; half++) {
        ADD_TABLE_TERM(near, 4 * half, right[k] >> 4 * half & 0x0f0f0f0f);
        ADD_TABLE_TERM(far, 4 * half + 2, right[k] >> 4 * half & 0x0f0f0f0f);
        ADD_TABLE_TERM(near, 4 * half + 1, left[k] >> (4 - 4 * half) & 0x0f0f0f0f);
        ADD_TABLE_TERM(far, 4 * half + 3, left[k] >> (4 - 4 * half) & 0x0f0f0f0f);
    }
    FOR_EACH_VECTOR(k)
        ((VecI32 *)out)[k] = multiply_add_words(near[k], (VecI16){0} + (int16_t)table->near_factor) +
                             multiply_add_words(far[k], (VecI16){0} + 1) + table->offset;
}

/* Return the sum of `byte_sums` over the seven low bytes of `left` and of `right`. */
FORCE_INLINE int32_t sum_byte_lookups(const BitWindowTable *table, uint64_t left, uint64_t right) {
    uint64_t words[2] = {left, right};
    int32_t sums[2] = {0, 0};
    __asm__("" : "+m"(words)); /* loading a byte takes fewer instructions than extracting it */
    for (int side = 0; side < 2; side++)
        for (int index = 0; index < 7; index++)
            sums[side] += table->byte_sums[side][index][((uint8_t *)(words + side))[index]];
    return sums[0] + sums[1];
}

/* Return 64 bytes, of which the first `count` bits are 1 and the rest are 0. */
FORCE_INLINE const uint8_t *get_bit_prefix_mask(uint64_t count) {
#define MASK_ROW(partial_byte) {[0 ... 63] = 255, partial_byte}
    static const uint8_t rows[8][128] = {MASK_ROW(0),  MASK_ROW(1),  MASK_ROW(3),  MASK_ROW(7),
                                         MASK_ROW(15), MASK_ROW(31), MASK_ROW(63), MASK_ROW(127)};
    return rows[count & 7] + 64 - (count >> 3);
}

/* Return the weight of the bits `first` to `stop` - 1 after `address` that differ from those of `center`,
 * where 0 <= first <= stop <= 256. `weights` are 32 for the low nibbles, and 32 for the high ones.
 */
FORCE_INLINE VecI16 weigh_bit_chunk(uint64_t address, uint64_t first, uint64_t stop, uint64_t center,
                                    const int8_t *weights) {
    const uint8_t *bytes = (const uint8_t *)(address >> 3);
    VecI16 sums = {0};
    for (int offset = 0; offset < 32; offset += VECTOR_BYTES) {
        VecU64 bits = DEREF(VecU64, bytes + offset) >> (address & 7);
        bits |= DEREF(VecU64, bytes + offset + 1) << (8 - (address & 7));
        bits ^= center;
        if (!__builtin_constant_p(first) || first)
            bits &= ~DEREF(VecU64, get_bit_prefix_mask(first) + offset);
        if (!__builtin_constant_p(stop) || stop < 256)
            bits &= DEREF(VecU64, get_bit_prefix_mask(stop) + offset);
#if VECTOR_BYTES == 64 /* the upper half of the vector takes the high nibbles */
        bits = (VecU64)_mm512_inserti64x4((NativeVector)bits,
                                          _mm512_castsi512_si256((NativeVector)(bits >> 4)), 1);
#else
        sums += multiply_add_bytes(look_up_bytes(BIT_COUNTS, (VecU8)(bits >> 4) & 15),
                                   DEREF(VecI8, weights + 32 + offset));
#endif
        sums +=
            multiply_add_bytes(look_up_bytes(BIT_COUNTS, (VecU8)bits & 15), DEREF(VecI8, weights + offset));
    }
    return sums;
}

/* The same for any `first` < `stop`, with 64 weights for each 256 bits. */
FORCE_INLINE int64_t weigh_bit_span(uint64_t address, uint64_t first, uint64_t stop, uint64_t center,
                                    const int8_t *weights) {
    uint64_t chunk = first / 256, last = (stop - 1) / 256;
    int64_t total =
        sum_elements(weigh_bit_chunk(address + 256 * chunk, first % 256,
                                     chunk == last ? stop - 256 * chunk : 256, center, weights + 64 * chunk));
    if (chunk++ == last) return total;
    VecI32 sums = {0}; /* no element overflows in a span of 2^25 bits */
    for (; chunk < last; chunk++)
        sums += multiply_add_words(
            weigh_bit_chunk(address + 256 * chunk, 0, 256, center, weights + 64 * chunk), (VecI16){0} + 1);
    sums += multiply_add_words(
        weigh_bit_chunk(address + 256 * last, 0, stop - 256 * last, center, weights + 64 * last),
        (VecI16){0} + 1);
    for (int index = 0; index < VECTOR_BYTES / 4; index++) total += sums[index];
    return total;
}

/* The same for the nearest `left_count` and `right_count` of the 256 bits beyond `radius` on each side. The
 * left side's weights end at `weights`. The sum must fit in 16 bits. */
FORCE_INLINE int weigh_first_bit_shell(uint64_t address, int radius, uint64_t left_count,
                                       uint64_t right_count, uint64_t center, const int8_t *weights) {
    return sum_elements(
        weigh_bit_chunk(address - radius - 256, 256 - left_count, 256, center, weights - 64) +
        weigh_bit_chunk(address + radius + 1, 0, right_count, center, weights));
}

FORCE_INLINE VecU8 count_bits(VecU8 bits) {
    return look_up_bytes(BIT_COUNTS, bits & 15) + look_up_bytes(BIT_COUNTS, (VecU8)((VecU64)bits >> 4) & 15);
}

FORCE_INLINE VecU8 find_differences(const uint8_t *first, const uint8_t *second, int plane_count,
                                    int64_t stride) {
    VecU8 bits = {0};
    for (int plane = 0; plane < plane_count; plane++)
        bits |= DEREF(VecU8, first + plane * stride) ^ DEREF(VecU8, second + plane * stride);
    return bits;
}

/* Return the number of bit indices below `count` at which any of `plane_count` planes differs between `first`
 * and `second`. The planes are `stride` bytes apart. Reads up to one vector past the end. */
FORCE_INLINE int64_t count_unequal_bits(const uint8_t *first, const uint8_t *second, int64_t count,
                                        int plane_count, int64_t stride) {
    int64_t total = 0, whole_bytes = count / 8 & -VECTOR_BYTES;
    for (int64_t offset = 0; offset <= whole_bytes;) {
        int64_t stop = offset + 30 * VECTOR_BYTES; /* the 8-bit counters overflow after 31 vectors */
        VecU8 counters = {0};
        for (stop = stop < whole_bytes ? stop : whole_bytes; offset < stop; offset += VECTOR_BYTES)
            counters += count_bits(find_differences(first + offset, second + offset, plane_count, stride));
        if (offset == whole_bytes) {
            counters += count_bits(find_differences(first + offset, second + offset, plane_count, stride) &
                                   DEREF(VecU8, get_bit_prefix_mask(count - 8 * whole_bytes)));
            offset += VECTOR_BYTES;
        }
        total += sum_elements(multiply_add_bytes(counters, (VecI8){0} + 1));
    }
    return total;
}

/* Shift the `count` bits on one side of `address` away from it by one bit, and copy its own bit into the free
 * position. Up to 1087 further bits are also shifted, and must be zero. */
FORCE_INLINE void shift_bits_outward(uint64_t address, uint64_t count, uint64_t shifts_left) {
    uint64_t *center = (uint64_t *)(address >> 6 << 3), word = *center;
    uint64_t chunk_count = count / 1024 + 1, upper_shift = 1 + 62 * shifts_left;
    int64_t stride = (1 - 2 * (int64_t)shifts_left) * (VECTOR_BYTES / 8);
    uint64_t *destination = center + (int64_t)chunk_count * (128 / VECTOR_BYTES) * stride +
                            (shifts_left - 1) * (VECTOR_BYTES / 8 - 1);
    VecU64 upper_shifts = (VecU64){0} + upper_shift, lower_shifts = 64 - upper_shifts;
#if VECTOR_BYTES > 16 /* a shift by a vector of counts is faster than by one count */
    __asm__("" : "+v"(upper_shifts), "+v"(lower_shifts));
#endif
    do
        for (int index = 0; index < 128 / VECTOR_BYTES; index++, destination -= stride)
            DEREF(VecU64, destination) = DEREF(VecU64, destination + shifts_left) << upper_shifts |
                                         DEREF(VecU64, destination + shifts_left - 1) >> lower_shifts;
    while (--chunk_count);
    uint64_t moved = (((uint64_t)2 >> shifts_left << (address & 63)) - 1) ^ (shifts_left - 1);
    *center = word ^ ((word ^ (word << upper_shift | word >> (64 - upper_shift))) & moved);
}
