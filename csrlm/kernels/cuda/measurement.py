"""Device code: measurements of packed sentences, which equal those of the CPU kernels bit for bit."""

from csrlm.kernels.cuda.arguments import PackedSentences, Pointer
from csrlm.kernels.cuda.bit_planes import get_low_mask, load_plane, read_letter, view_packed
from csrlm.kernels.cuda.intrinsics import count_bits, device_function, int32, int64, multiply_unfused, uint32

CHUNK_SIZE, BANK_COUNT = 256, 4  # as in cython/measure.pyx


@device_function
def count_letters(
    thread: int,
    shared_words: Pointer,
    plane_count: int,
    arguments: tuple[PackedSentences, int, int, Pointer, Pointer, Pointer, Pointer],
) -> None:
    """A thread measures one sentence. Its sums are taken in the order of `count_letters` in measure.pyx."""
    packed, N, K, chunk_phases, offset_phases, counts, structure_factors = arguments
    buffer, block = view_packed(packed, thread, plane_count)
    power = 0.0
    for letter in range(K):
        count, total_real, total_imag = 0, 0.0, 0.0
        for bank in range(BANK_COUNT):
            real, imag = 0.0, 0.0
            for start in range(0, N, 32):
                matches = int64(get_low_mask(int32(min(N - start, 32)))) & 0x11111111 << bank
                for plane in range(plane_count):
                    matches &= (
                        int64(load_plane(buffer, block, int32(start), plane)) ^ (letter >> plane & 1) - 1
                    )
                chunk = start // CHUNK_SIZE
                chunk_cos, chunk_sin = chunk_phases[2 * chunk], chunk_phases[2 * chunk + 1]
                while matches:
                    offset = start % CHUNK_SIZE + count_bits(uint32(~matches & matches - 1))
                    cos, sin = offset_phases[2 * offset], offset_phases[2 * offset + 1]
                    real += multiply_unfused(chunk_cos, cos) - multiply_unfused(chunk_sin, sin)
                    imag += multiply_unfused(chunk_cos, sin) + multiply_unfused(chunk_sin, cos)
                    matches &= matches - 1
                    count += 1
            total_real += real
            total_imag += imag
        counts[thread * K + letter] = int32(count)
        power += multiply_unfused(total_real, total_real) + multiply_unfused(total_imag, total_imag)
    structure_factors[thread] = power * K / ((K - 1.0) * N)


@device_function
def count_equal_pairs(
    thread: int,
    shared_words: Pointer,
    plane_count: int,
    arguments: tuple[PackedSentences, int, int, Pointer, int, Pointer],
) -> None:
    """A thread counts the pairs of one sentence at one distance, among the sites `start` to `stop` − 1."""
    packed, start, stop, distances, distance_count, pair_counts = arguments
    buffer, block = view_packed(packed, thread // distance_count, plane_count)
    distance, count = distances[thread % distance_count], 0
    for site in range(start, stop - distance, 32):
        matches = get_low_mask(int32(min(stop - distance - site, 32)))
        for plane in range(plane_count):
            first = load_plane(buffer, block, int32(site), plane)
            matches = uint32(matches & ~(first ^ load_plane(buffer, block, int32(site + distance), plane)))
        count += count_bits(matches)
    pair_counts[thread] = int32(count)


@device_function
def read_letters(
    thread: int,
    shared_words: Pointer,
    plane_count: int,
    arguments: tuple[PackedSentences, Pointer, Pointer, int, Pointer],
) -> None:
    """A thread unpacks one letter."""
    packed, rows, sites, site_count, letters = arguments
    buffer, block = view_packed(packed, rows[thread // site_count], plane_count)
    letters[thread] = read_letter(buffer, block, int32(sites[thread % site_count]))
