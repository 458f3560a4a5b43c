# The second approximate Metropolis test: one rewrite, from the window and shell 1. It decides most of the
# rewrites that the first leaves undecided, at a lower cost than evaluate_exact().

from libc.math cimport fabsf
from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

from simd cimport (
    BitWindowTable, ByteWindowTable, CouplingRows, LetterPair, create_letter_pair, load_bits,
    sum_byte_lookups, sum_coupled_span, sum_coupled_window, sum_first_shell, sum_window,
    weigh_first_bit_shell,
)

cdef enum:
    NEIGHBORHOOD_BYTES = 640  # centered on a site, it covers shell 1 and the primitives' reads beyond


cdef inline NeighborhoodSum sum_bit_neighborhood(
    const ReplicaState *replica, Address address, int64_t site, int64_t length, bint has_first_shell
) noexcept nogil:
    cdef const BitWindowTable *table = <const BitWindowTable *>replica.quantized.window_table
    cdef const int64_t *cumulative = replica.rules.cumulative_weights
    cdef int64_t left_count = min(site, replica.left_limit)
    cdef int64_t right_count = min(length - 1 - site, replica.right_limit)
    cdef int64_t left_inner = min(left_count, <int64_t>BIT_WINDOW_RADIUS)
    cdef int64_t right_inner = min(right_count, <int64_t>BIT_WINDOW_RADIUS)
    cdef uint64_t left = load_bits(address - BIT_WINDOW_RADIUS)
    cdef uint64_t center = -(left >> BIT_WINDOW_RADIUS & 1)
    cdef float window_sum = sum_byte_lookups(
        table, (left ^ center) & ~<uint64_t>0 << (BIT_WINDOW_RADIUS - left_inner),
        (load_bits(address + 1) ^ center) & (<uint64_t>1 << right_inner) - 1,
    )
    cdef NeighborhoodSum sums
    sums.window = sums.total = (
        <float>(cumulative[left_inner] + cumulative[right_inner]) * replica.inverse_window_unit - window_sum
    )
    if has_first_shell:
        sums.total = (
            <float>(cumulative[left_count] + cumulative[right_count]) * replica.inverse_window_unit
            - window_sum - replica.first_shell_unit * <float>(2 * weigh_first_bit_shell(
                address, BIT_WINDOW_RADIUS, left_count - left_inner, right_count - right_inner, center,
                replica.quantized.shell_weights,
            ))
        )
    return sums


cdef NeighborhoodSum sum_coupled_neighborhood(
    const ReplicaState *replica, const uint8_t *center, uint8_t new_code, bint has_first_shell
) noexcept nogil:
    """The window has both digits of the couplings."""
    cdef const QuantizedWeights *quantized = replica.quantized
    cdef const ByteWindowTable *table = <const ByteWindowTable *>quantized.window_table
    cdef CouplingRows rows = get_coupling_rows(quantized, replica.sentence.K, center[0], new_code, 0)
    cdef int64_t left_count = max(replica.left_limit - <int>BYTE_WINDOW_RADIUS, 0)
    cdef NeighborhoodSum sums
    sums.window = sums.total = <float>(1.0 / COUPLING_SCALE) * (
        sum_coupled_window(center, replica.window_weights, table.scales, rows)
        + <float>(1.0 / SECOND_DIGIT_SCALE) * sum_coupled_window(
            center, replica.window_weights, table.scales,
            get_coupling_rows(quantized, replica.sentence.K, center[0], new_code, 1),
        )
    )
    if has_first_shell:
        sums.total += replica.first_shell_unit * <float>(1.0 / COUPLING_SCALE) * (
            sum_coupled_span(
                center - BYTE_WINDOW_RADIUS - left_count, quantized.shell_weights - left_count, left_count,
                rows,
            ) + sum_coupled_span(
                center + BYTE_WINDOW_RADIUS + 1, quantized.shell_weights,
                replica.right_limit - <int>BYTE_WINDOW_RADIUS, rows,
            )
        )
    return sums


cdef inline NeighborhoodSum sum_neighborhood(
    const ReplicaState *replica, Address address, int64_t site, int64_t length, uint8_t new_code,
    bint has_first_shell, bint is_binary,
) noexcept nogil:
    """Return the quantized ΔE of the window, and optionally shell 1. They must be contiguous at `address`."""
    if is_binary:
        return sum_bit_neighborhood(replica, address, site, length, has_first_shell)
    cdef const uint8_t *center = get_pointer(address, False)
    if unlikely(replica.quantized.coupling_rows != NULL):
        return sum_coupled_neighborhood(replica, center, new_code, has_first_shell)
    cdef LetterPair pair = create_letter_pair(center[0], new_code)
    cdef const ByteWindowTable *table = <const ByteWindowTable *>replica.quantized.window_table
    cdef NeighborhoodSum sums
    sums.window = sums.total = sum_window(center, replica.window_weights, table.scales, pair)
    if has_first_shell:
        sums.total += replica.first_shell_unit * <float>sum_first_shell(
            center, replica.quantized.shell_weights, max(replica.left_limit - <int>BYTE_WINDOW_RADIUS, 0),
            max(replica.right_limit - <int>BYTE_WINDOW_RADIUS, 0), pair,
        )
    return sums


cdef inline float compute_margin(
    const ReplicaState *replica, float threshold, float total, Address address, uint8_t new_code,
    bint is_binary,
) noexcept nogil:
    """Return the threshold less ΔE, for the quantized sum `total`."""
    cdef const float *fields = replica.quantized.fields
    cdef uint8_t old_code
    if unlikely(replica.rules.is_general):
        total = -total if replica.rules.is_negative else total
        if fields:
            old_code = read_code(address, is_binary)
            total += fields[old_code] - fields[old_code ^ 1 if is_binary else new_code]
    return threshold - total


cdef inline bint is_undecided(float margin, float error_bound, int32_t truncated_variate) noexcept nogil:
    return unlikely((fabsf(margin) < error_bound) | (truncated_variate < MIN_TRUNCATED_VARIATE))


cdef Address gather_neighborhood(
    const GapBuffer *sentence, BlockPosition position, uint64_t *copy
) noexcept nogil:
    """Gather the codes around `position` into `copy`, across gaps. Return the site's address there."""
    cdef bint is_binary = sentence.is_binary
    cdef int64_t radius = NEIGHBORHOOD_BYTES // 2, block = position.block, first, stop, index
    cdef int64_t origin = sentence.first_site[block] + position.offset - radius  # the site of the first code
    cdef Address source
    while block and sentence.first_site[block] > origin:
        block -= 1
    memset(copy, 0, NEIGHBORHOOD_BYTES >> 2 * is_binary)
    while block < sentence.block_count and sentence.first_site[block] < origin + 2 * radius:
        source = sentence.block_start[block] + origin - sentence.first_site[block]
        if is_binary:  # the gaps are zero, and wider than the neighborhood
            for index in range(2 * radius // 64):
                copy[index] |= load_bits(source + 64 * index) | load_bits(source + 64 * index + 32) << 32
        else:
            first = max(sentence.first_site[block] - origin, 0)
            stop = min(sentence.first_site[block + 1] - origin, 2 * radius)
            memcpy(<uint8_t *>copy + first, get_pointer(source + first, False), stop - first)
        block += 1
    return get_address(copy, is_binary) + radius


cdef inline bint crosses_gap(
    const GapBuffer *sentence, BlockPosition position, int64_t radius
) noexcept nogil:
    return unlikely((sentence.block_count > 1) & (not is_interior(sentence, position, radius)))


cdef inline void apply_scalar_rewrite(
    ReplicaState *replica, BlockPosition position, Step step, float threshold, int32_t truncated_variate,
    bint tries_window, bint is_binary,
) noexcept nogil:
    """Evaluate and apply a rewrite. Set `tries_window` if the window alone is likely to decide it."""
    cdef const GapBuffer *sentence = &replica.sentence
    cdef Address address = sentence.block_start[position.block] + position.offset, neighborhood = address
    cdef int64_t site = sentence.first_site[position.block] + position.offset
    cdef uint8_t new_code = propose_code(step.proposal_index, read_code(address, is_binary), is_binary)
    cdef uint64_t copy[NEIGHBORHOOD_BYTES >> 3]
    cdef NeighborhoodSum sums
    cdef float margin
    cdef bint is_accepted
    if tries_window and not crosses_gap(sentence, position, get_window_radius(is_binary)):
        sums = sum_neighborhood(replica, address, site, sentence.length, new_code, False, is_binary)
        margin = compute_margin(replica, threshold, sums.total, address, new_code, is_binary)
        if not is_undecided(margin, replica.window_error_bound, truncated_variate):
            write_code_if(margin > 0, address, new_code, is_binary)
            return
    if crosses_gap(sentence, position, get_window_radius(is_binary) + FIRST_SHELL_WIDTH):
        neighborhood = gather_neighborhood(sentence, position, copy)
    sums = sum_neighborhood(replica, neighborhood, site, sentence.length, new_code, True, is_binary)
    margin = compute_margin(replica, threshold, sums.total, address, new_code, is_binary)
    is_accepted = margin > 0
    if is_undecided(margin, replica.first_shell_error_bound, truncated_variate):
        is_accepted = evaluate_exact(replica, position, new_code, step.rule_variate, sums)
    write_code_if(is_accepted, address, new_code, is_binary)
