/* SIMD primitives of the tuned kernel that do not depend on how letters are stored. There are three
 * variants: AVX-512, AVX2 and portable.
 * The compiler flags select one. All three return the same integers. */
#pragma once
#include <stdint.h>
#include <string.h>

#if defined(__AVX512BW__)
#define VECTOR_BYTES 64
#define NativeVector __m512i
#define X86_OP(operation, a, b) _mm512_##operation((NativeVector)(a), (NativeVector)(b))
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define NativeVector __m256i
#define X86_OP(operation, a, b) _mm256_##operation((NativeVector)(a), (NativeVector)(b))
#else
#define VECTOR_BYTES 16
#ifdef __SSSE3__
#define NativeVector __m128i
#define X86_OP(operation, a, b) _mm_##operation((NativeVector)(a), (NativeVector)(b))
#endif
#endif
#ifdef X86_OP
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define FORCE_INLINE static inline __attribute__((always_inline))
#undef CYTHON_INLINE /* the kernel relies on inlining to specialize functions for constant arguments */
#define CYTHON_INLINE inline __attribute__((always_inline))
#define VECTOR_TYPE(type, bytes) type __attribute__((vector_size(bytes), aligned(1), may_alias))

typedef VECTOR_TYPE(int8_t, VECTOR_BYTES) VecI8;
typedef VECTOR_TYPE(uint8_t, VECTOR_BYTES) VecU8;
typedef VECTOR_TYPE(int16_t, VECTOR_BYTES) VecI16;
typedef VECTOR_TYPE(uint16_t, VECTOR_BYTES) VecU16;
typedef VECTOR_TYPE(int32_t, VECTOR_BYTES) VecI32;
typedef VECTOR_TYPE(uint32_t, VECTOR_BYTES) VecU32;
typedef VECTOR_TYPE(uint64_t, VECTOR_BYTES) VecU64;
typedef VECTOR_TYPE(int16_t, 16) VecI16x8;

/* A member of this type aligns its enclosing struct to a cache line, which Cython cannot express. */
typedef uint32_t CacheAlignedUint32 __attribute__((aligned(64)));

/* The vector at `pointer`, as an lvalue. It need not be aligned. */
#define DEREF(type, pointer) (*(type *)(pointer))

/* Return table[index] for each byte of `indices`, which must be below 16. */
FORCE_INLINE VecU8 look_up_bytes(const uint8_t *table, VecU8 indices) {
#if VECTOR_BYTES == 64
    return (VecU8)X86_OP(shuffle_epi8, _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)table)),
                         indices);
#elif VECTOR_BYTES == 32
    return (VecU8)X86_OP(shuffle_epi8, _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table)),
                         indices);
#elif defined(X86_OP)
    return (VecU8)X86_OP(shuffle_epi8, DEREF(VecU8, table), indices);
#elif defined(__aarch64__)
    return (VecU8)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)indices);
#else
    for (int index = 0; index < VECTOR_BYTES; index++) indices[index] = table[indices[index]];
    return indices;
#endif
}

/* Return the sums of adjacent products of the unsigned bytes of `a` and the signed bytes of `b`. */
FORCE_INLINE VecI16 multiply_add_bytes(VecU8 a, VecI8 b) {
#ifdef X86_OP
    return (VecI16)X86_OP(maddubs_epi16, a, b);
#else
    return (VecI16)((VecU16)a & 255) * ((VecI16)((VecU16)b << 8) >> 8) +
           (VecI16)((VecU16)a >> 8) * ((VecI16)b >> 8);
#endif
}

/* Return the sums of adjacent products of `a` and `b`. */
FORCE_INLINE VecI32 multiply_add_words(VecI16 a, VecI16 b) {
#ifdef X86_OP
    return (VecI32)X86_OP(madd_epi16, a, b);
#else
    return ((VecI32)((VecU32)a << 16) >> 16) * ((VecI32)((VecU32)b << 16) >> 16) +
           ((VecI32)a >> 16) * ((VecI32)b >> 16);
#endif
}

/* Return eight sums: element k is the sum of elements k, k + 8, ... of `values`. */
FORCE_INLINE VecI16x8 reduce_to_x8(VecI16 values) {
#if VECTOR_BYTES == 16
    return values;
#else
#if VECTOR_BYTES == 64
    __m256i sums = _mm256_add_epi16(_mm512_castsi512_si256((NativeVector)values),
                                    _mm512_extracti64x4_epi64((NativeVector)values, 1));
#else
    __m256i sums = (NativeVector)values;
#endif
    return (VecI16x8)_mm256_castsi256_si128(sums) + (VecI16x8)_mm256_extracti128_si256(sums, 1);
#endif
}

/* Return the sum of all elements. The sum of every subset must fit in 16 bits. */
FORCE_INLINE int sum_elements(VecI16 values) {
    typedef VECTOR_TYPE(uint64_t, 16) VecU64x2;
    VecI16x8 sums = reduce_to_x8(values);
    VecU64x2 halves = (VecU64x2)sums;
    halves = (VecU64x2)(sums + (VecI16x8)(VecU64x2){halves[1], halves[0]});
    halves = (VecU64x2)((VecI16x8)halves + (VecI16x8)(halves >> 32));
    return ((VecI16x8)halves + (VecI16x8)(halves >> 16))[0];
}

/* Return the low halves of the elements of `first`, and then those of `second`. */
FORCE_INLINE VecU32 narrow_words(VecU64 first, VecU64 second) {
#if VECTOR_BYTES == 64
    const VecU32 even_indices = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return (VecU32)_mm512_permutex2var_epi32((__m512i)first, (__m512i)even_indices, (__m512i)second);
#elif VECTOR_BYTES == 32
    return (VecU32)_mm256_permute4x64_epi64((__m256i)_mm256_shuffle_ps((__m256)first, (__m256)second, 0x88),
                                            0xd8);
#else
    return (VecU32){((VecU32)first)[0], ((VecU32)first)[2], ((VecU32)second)[0], ((VecU32)second)[2]};
#endif
}

/* Store the low 32 bits of words[k] >> `shift` in out[k], for 32 words. */
FORCE_INLINE void narrow_words_x32(int32_t *out, const uint64_t *words, int shift) {
    for (int index = 0; index < 32; index += VECTOR_BYTES / 4)
        DEREF(VecU32, out + index) = narrow_words(DEREF(VecU64, words + index) >> shift,
                                                  DEREF(VecU64, words + index + VECTOR_BYTES / 8) >> shift);
}

/* Apply extract_bounded_int of rng.pxd to eight words. Each bound must be below 2^32. */
FORCE_INLINE void extract_bounded_int_x8(uint64_t *words, const uint64_t *bounds, uint64_t *out) {
#if VECTOR_BYTES == 16
    for (int index = 0; index < 8; index++) {
        __uint128_t product = (__uint128_t)words[index] * bounds[index];
        words[index] = product, out[index] = product >> 64;
    }
#else
    for (int index = 0; index < 8; index += VECTOR_BYTES / 8) {
        VecU64 low = (VecU64)X86_OP(mul_epu32, DEREF(VecU64, words + index), DEREF(VecU64, bounds + index));
        VecU64 high =
            (VecU64)X86_OP(mul_epu32, DEREF(VecU64, words + index) >> 32, DEREF(VecU64, bounds + index));
        DEREF(VecU64, words + index) = low + (high << 32);
        DEREF(VecU64, out + index) = (high + (low >> 32)) >> 32;
    }
#endif
}

/* Return a mask whose bit k is the sign bit of values[k], for 32 values. */
FORCE_INLINE uint32_t extract_sign_mask(const int32_t *values) {
#if VECTOR_BYTES == 64
    return _mm512_kunpackw(_mm512_movepi32_mask((NativeVector)DEREF(VecU32, values + 16)),
                           _mm512_movepi32_mask((NativeVector)DEREF(VecU32, values)));
#elif VECTOR_BYTES == 16
    VecU32 masks = {0}, bits = {1, 2, 4, 8};
    for (int index = 0; index < 32; index += 4, bits <<= 4)
        masks |= -(DEREF(VecU32, values + index) >> 31) & bits;
    return masks[0] | masks[1] | masks[2] | masks[3];
#else
    uint32_t mask = 0;
    for (int index = 0; index < 32; index += 8)
        mask |= (uint32_t)_mm256_movemask_ps(_mm256_loadu_ps((const float *)values + index)) << index;
    return mask;
#endif
}

/* Return a mask whose bit k is set if sites[k] - center is -32 to 31, modulo 2^16, for 32 sites. */
FORCE_INLINE uint32_t compute_proximity_mask(const uint16_t *sites, uint16_t center) {
#define IS_IN_WINDOW(type, index) ((DEREF(type, sites + (index)) - (uint16_t)(center - 32)) >> 6 == 0)
#if VECTOR_BYTES == 64
    return X86_OP(cmplt_epu16_mask, DEREF(VecU16, sites) - (uint16_t)(center - 32), (VecU16){0} + 64);
#elif VECTOR_BYTES == 16
    VecU16 low = {0}, high = {0}, bits = {1, 2, 4, 8, 16, 32, 64, 128};
    for (int index = 0; index < 16; index += 8, bits <<= 8) {
        low |= (VecU16)IS_IN_WINDOW(VecU16, index) & bits;
        high |= (VecU16)IS_IN_WINDOW(VecU16, index + 16) & bits;
    }
    return (uint16_t)sum_elements((VecI16)low) | (uint32_t)sum_elements((VecI16)high) << 16;
#else
    __m256i packed = _mm256_packs_epi16((__m256i)IS_IN_WINDOW(VecU16, 0), (__m256i)IS_IN_WINDOW(VecU16, 16));
    return _mm256_movemask_epi8(_mm256_permute4x64_epi64(packed, 0xd8));
#endif
}
