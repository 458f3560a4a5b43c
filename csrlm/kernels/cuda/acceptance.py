"""Device code: the Metropolis decision, from shells of 32 sites on each side.

Shell k is the word that ends 32 k sites before the rewritten site, and the word that starts 32 k sites
after it. So shell 0 includes the site itself, with weight 0.
"""

import math
from typing import NamedTuple

from csrlm.kernels.cuda.arguments import TABULATED_SHELL_COUNT, Pointer, ShellTables
from csrlm.kernels.cuda.bit_planes import Block, Buffer, get_low_mask, load_plane, select_block
from csrlm.kernels.cuda.intrinsics import (
    approximate_log2,
    count_bits,
    device_function,
    device_tuple,
    float32,
    int32,
    int64,
    offset_pointer,
    uint32,
    uint64,
)

MAX_THRESHOLD = 4e18
REJECTED, ACCEPTED, UNDECIDED = 0, 1, 2


@device_tuple
class Rewrite(NamedTuple):
    site: int
    old_letter: int
    new_letter: int
    left_count: int  # the sites of the context before `site`
    right_count: int  # and from `site` on


@device_function
def match_letters(
    buffer: Buffer, block: Block, length: int, rewrite: Rewrite, shell: int, side: int
) -> tuple[int, int, int]:
    """For one side (0 left, 1 right) of a shell, returns where the old and the new letter are, as bits.

    The third value is the number of sites of this word that are within the context.
    """
    available = int32((rewrite.right_count if side else rewrite.left_count) - 32 * shell)
    site_count = int32(max(int32(0), min(available, int32(32))))
    mask = get_low_mask(site_count) if side else uint32(~get_low_mask(int32(32 - site_count)))
    start = int32(rewrite.site + 32 * shell if side else rewrite.site - 32 * shell - 32)
    start = start if site_count else rewrite.site  # keeps the address valid without a branch
    block = select_block(buffer, block, start, length)
    is_old, is_new = mask, mask
    for plane in range(buffer.plane_count):
        bits = load_plane(buffer, block, start, plane)
        is_old = uint32(is_old & (bits ^ uint32((rewrite.old_letter >> plane & 1) - 1)))
        is_new = uint32(is_new & (bits ^ uint32((rewrite.new_letter >> plane & 1) - 1)))
    return is_old, is_new, site_count


@device_function
def sum_signed_weights(tables: ShellTables, word: int, bits: int) -> float:
    """Returns half the sum of a word's weights, each with + where its bit is set and − elsewhere."""
    sums = offset_pointer(tables.byte_sums, int32(1024 * word))
    first, second = sums[int32(bits & 255)], offset_pointer(sums, 256)[int32(bits >> 8 & 255)]
    third, fourth = (
        offset_pointer(sums, 512)[int32(bits >> 16 & 255)],
        offset_pointer(sums, 768)[int32(bits >> 24)],
    )
    return float32(first + second + (third + fourth))


@device_function
def sum_tabulated_word(
    tables: ShellTables, word: int, matches: tuple[int, int, int], plane_count: int
) -> float:
    is_old, is_new, site_count = matches
    old_sum = sum_signed_weights(tables, word, is_old)
    if plane_count > 1:
        return float32(old_sum - sum_signed_weights(tables, word, is_new))
    # With two letters, all other sites have the new letter, except those outside the context.
    return float32(old_sum + old_sum + tables.excluded_weights[int32(33 * word + site_count)])


@device_function
def approximate_shell(
    buffer: Buffer, block: Block, length: int, rewrite: Rewrite, shell: int, tables: ShellTables
) -> float:
    """Returns a shell's part of ΔE/J in single precision. `Stage.error_bounds` covers its error."""
    left = match_letters(buffer, block, length, rewrite, shell, 0)
    right = match_letters(buffer, block, length, rewrite, shell, 1)
    left_word, right_word = int32(2 * shell), int32(2 * shell + 1)
    if shell < TABULATED_SHELL_COUNT:
        left_sum = sum_tabulated_word(tables, left_word, left, buffer.plane_count)
        return float32(left_sum + sum_tabulated_word(tables, right_word, right, buffer.plane_count))
    left_sum = float32(int32(count_bits(left[0]) - count_bits(left[1]))) * tables.mean_weights[left_word]
    right_sum = float32(int32(count_bits(right[0]) - count_bits(right[1]))) * tables.mean_weights[right_word]
    return float32(left_sum + right_sum)


@device_function
def approximate_threshold(rule_variate: int, inverse_limit: float, log2_scale: float) -> float:
    """Returns −(T/J) ln u in single precision, where `log2_scale` is (T/J) ln 2."""
    high, low = float32(uint32(rule_variate >> uint64(32))), float32(uint32(rule_variate))
    return float32(
        -log2_scale * approximate_log2((high * float32(2.0**32) + low + float32(0.5)) * inverse_limit)
    )


@device_function
def bracket_threshold(
    rule_variate: int, rewrite_threshold: int, temperature: float, context_size: int, log_tolerance: float
) -> tuple[int, int]:
    """Returns bounds on `compute_acceptance_threshold` of cython/rules.pxd, whose logarithm may differ."""
    value = -temperature * math.log((float(int64(rule_variate)) + 0.5) / float(rewrite_threshold)) * 2.0**55
    low, high = value * (1 - log_tolerance), value * (1 + log_tolerance)
    # A comparison with NaN is false, so that u = 1 at an infinite temperature gives the maximum.
    low, high = low if low < MAX_THRESHOLD else MAX_THRESHOLD, high if high < MAX_THRESHOLD else MAX_THRESHOLD
    return max(int64(low), context_size + 256), max(int64(high), context_size + 256)


@device_function
def evaluate_exact(
    buffer: Buffer, block: Block, length: int, rewrite: Rewrite, cumulative: Pointer, low: int, high: int
) -> int:
    """Compares the exact ΔE with a threshold from `low` to `high`. Returns UNDECIDED if it lies between."""
    left_range, right_range = int64(rewrite.left_count), int64(rewrite.right_count - 1)
    change, tail, shell = int64(0), cumulative[left_range] + cumulative[right_range], int32(0)
    while True:
        for side in range(2):
            is_old, is_new, site_count = match_letters(buffer, block, length, rewrite, shell, side)
            for index in range(1 if side and not shell else 0, site_count):
                bit, distance = index if side else 31 - index, 32 * shell + index + 1 - side
                weight = cumulative[distance] - cumulative[distance - 1]
                change += weight * ((int64(is_old) >> bit & 1) - (int64(is_new) >> bit & 1))
                tail -= weight
        if change + tail <= low:
            return ACCEPTED
        if change - tail > high:
            return REJECTED
        if not tail:
            return UNDECIDED
        shell = int32(shell + 1)
