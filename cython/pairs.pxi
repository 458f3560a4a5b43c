# Counts of equal letters at given distances. With many distances, a sentence is first split into bit planes.

from libc.stdint cimport int64_t, uint64_t, uint8_t
from libc.string cimport memcpy

from simd cimport count_equal_bytes, count_unequal_bits, load_bits

cdef enum:
    MAX_PLANE_COUNT = 4  # with more, bytes are about as fast
    MIN_PLANE_DISTANCES = 64  # with fewer, building the planes takes longer than it saves


cdef void build_shifted_planes(
    const uint8_t *letters, int64_t N, int plane_count, uint8_t *planes, int64_t stride
) noexcept nogil:
    """Fill planes[shift, plane, `stride`]: bit `plane` of each letter from site `shift` on, for 8 shifts."""
    cdef int64_t plane, shift, index
    cdef uint64_t word
    for plane in range(plane_count):
        pack_bits(letters, N, plane, planes + plane * stride)
    for shift in range(1, 8):
        for index in range(0, plane_count * stride - 8, 7):
            word = load_bits(get_address(planes + index, True) + shift)
            memcpy(planes + shift * plane_count * stride + index, &word, 8)


cdef inline void count_plane_pairs(
    const uint8_t *planes, int64_t N, int plane_count, int64_t stride, const int64_t[::1] distances,
    int64_t *out
) noexcept nogil:
    cdef int64_t column, distance
    for column in range(distances.shape[0]):
        distance = min(distances[column], N)
        out[column] = N - distance - count_unequal_bits(
            planes, planes + distance % 8 * plane_count * stride + distance // 8, N - distance, plane_count,
            stride
        )


def count_equal_pairs(const uint8_t[:, :] letters, int K, const int64_t[::1] distances, int64_t[:, ::1] out):
    """Count the sites i with σ_i = σ_(i+d), for each sentence and each distance d.

    Parameters
    ----------
    letters : uint8 array, shape (sentence_count, N)
        Each row must be contiguous.
    K : int
        The alphabet size. Letters must be below it.
    distances : int64 array, shape (distance_count,)
        Non-negative.
    out : int64 array, shape (sentence_count, distance_count)
        Output.

    Raises
    ------
    ValueError
        If the rows of `letters` are not contiguous.
    """
    cdef int64_t N = letters.shape[1], row, column, stride = (N // 512 + 3) * 64
    cdef int plane_count = (<object>(K - 1)).bit_length()
    cdef bint uses_planes = plane_count <= MAX_PLANE_COUNT and distances.shape[0] >= MIN_PLANE_DISTANCES
    cdef uint8_t[::1] planes = bytearray(8 * plane_count * stride if uses_planes else 1)
    cdef const uint8_t *sentence
    if N > 1 and letters.strides[1] != 1:
        raise ValueError(f"letters has stride {letters.strides[1]} along axis 1, expected 1 (contiguous)")
    for row in range(letters.shape[0]):
        sentence = &letters[row, 0]
        if not uses_planes:
            for column in range(distances.shape[0]):
                out[row, column] = count_equal_bytes(
                    sentence, sentence + distances[column], N - distances[column]
                )
            continue
        build_shifted_planes(sentence, N, plane_count, &planes[0], stride)
        if plane_count == 1:  # constant counts unroll the loop over the planes
            count_plane_pairs(&planes[0], N, 1, stride, distances, &out[row, 0])
        elif plane_count == MAX_PLANE_COUNT:
            count_plane_pairs(&planes[0], N, MAX_PLANE_COUNT, stride, distances, &out[row, 0])
        else:
            count_plane_pairs(&planes[0], N, plane_count, stride, distances, &out[row, 0])
