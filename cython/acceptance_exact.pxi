# The exact Metropolis test, for the rewrites that the approximate tests leave undecided.
#
# The context is partitioned by distance into shells, of which shell 0 is the window. Shells are added
# with quantized weights, and recomputed with exact weights, until the error bound of ΔE excludes the
# threshold.

from libc.stdint cimport int64_t, int8_t, uint64_t, uint8_t

from rules cimport compute_coupled_term, compute_sum_threshold
from simd cimport (
    create_letter_pair, find_lowest_set_bit, load_bits, match_bytes, sum_coupled_span, sum_weighted_span,
    weigh_bit_span,
)

cdef enum:
    MAX_SHELL_COUNT = 32


cdef struct Rewrite:
    int64_t site, block
    uint8_t old_code, new_code


# The quantized ΔE of the window, and of shells 0 and 1 together, in window units.
cdef struct NeighborhoodSum:
    float window, total


# Consecutive codes of one block, all on one side of the rewritten site.
cdef struct Span:
    Address address
    int64_t offset, count  # the offset is that of the first code from the rewritten site


cdef inline int64_t sum_selected_weights(
    const int64_t *cumulative, Span span, int64_t index, uint64_t selection
) noexcept nogil:
    """Return the exact weight of the codes `index` + k of a span, for the set bits k < 32 of `selection`."""
    cdef int64_t total = 0, direction = 1 if span.offset > 0 else -1, distance
    selection &= (<uint64_t>1 << min(span.count - index, 32)) - 1
    while selection:
        distance = direction * (span.offset + index + find_lowest_set_bit(selection))
        total += cumulative[distance] - cumulative[distance - 1]
        selection &= selection - 1
    return total


cdef inline int64_t sum_bit_span(
    const ReplicaState *replica, const Rewrite *rewrite, Span span, int64_t unit
) noexcept nogil:
    """Return the fixed-point ΔE of a span: exact if `unit` is 0, and otherwise from quantized weights."""
    cdef const int64_t *cumulative = replica.rules.cumulative_weights
    cdef int64_t inner = span.offset - 1 if span.offset > 0 else -span.offset - span.count
    cdef int64_t differing_weight = 0, index, first
    cdef uint64_t center = -<uint64_t>rewrite.old_code
    if unit:
        # Counted from the edge of the window. On the left it is negative, as is the index of its chunk.
        first = span.offset - BIT_WINDOW_RADIUS - 1 if span.offset > 0 else span.offset + BIT_WINDOW_RADIUS
        differing_weight = unit * weigh_bit_span(
            span.address - (first & 255), first & 255, (first & 255) + span.count, center,
            replica.quantized.shell_weights + (first >> 8) * 64,
        )
    else:
        for index in range(0, span.count, 32):
            differing_weight += sum_selected_weights(
                cumulative, span, index, load_bits(span.address + index) ^ center
            )
    return cumulative[inner + span.count] - cumulative[inner] - 2 * differing_weight


cdef inline int64_t sum_byte_span(
    const ReplicaState *replica, const Rewrite *rewrite, Span span, int64_t unit
) noexcept nogil:
    """The same for bytes."""
    cdef const uint8_t *codes = get_pointer(span.address, False)
    cdef const int64_t *cumulative = replica.rules.cumulative_weights
    cdef int64_t total = 0, index
    cdef int64_t first = span.offset + (-BYTE_WINDOW_RADIUS - 1 if span.offset > 0 else BYTE_WINDOW_RADIUS)
    cdef uint8_t K = replica.sentence.K
    if unit and replica.quantized.coupling_rows:
        return <int64_t>(<double>unit / COUPLING_SCALE * sum_coupled_span(
            codes, replica.quantized.shell_weights + first, span.count,
            get_coupling_rows(replica.quantized, K, rewrite.old_code, rewrite.new_code, 0),
        ))
    if replica.rules.couplings:
        for index in range(span.count):
            total += compute_coupled_term(
                replica.rules, max(span.offset + index, -span.offset - index),
                decode_letter(rewrite.old_code, K, False), decode_letter(rewrite.new_code, K, False),
                decode_letter(codes[index], K, False),
            )
        return total
    if unit:
        return unit * sum_weighted_span(
            codes, replica.quantized.shell_weights + first, span.count,
            create_letter_pair(rewrite.old_code, rewrite.new_code),
        )
    for index in range(0, span.count, 32):
        total += sum_selected_weights(cumulative, span, index, match_bytes(codes + index, rewrite.old_code))
        total -= sum_selected_weights(cumulative, span, index, match_bytes(codes + index, rewrite.new_code))
    return total


cdef int64_t sum_sites(
    const ReplicaState *replica, const Rewrite *rewrite, int64_t start, int64_t stop, int64_t unit
) noexcept nogil:
    """Return the ΔE of the sites in [`start`, `stop`) that exist, with one span per block."""
    cdef const GapBuffer *sentence = &replica.sentence
    cdef int64_t total = 0, block = rewrite.block
    cdef Span span
    start, stop = max(start, 0), min(stop, sentence.length)
    while start < stop:
        while start < sentence.first_site[block]:
            block -= 1
        while start >= sentence.first_site[block + 1]:
            block += 1
        span = Span(
            sentence.block_start[block] + start - sentence.first_site[block], start - rewrite.site,
            min(stop, sentence.first_site[block + 1]) - start,
        )
        total += (
            sum_bit_span(replica, rewrite, span, unit) if sentence.is_binary
            else sum_byte_span(replica, rewrite, span, unit)
        )
        start += span.count
    return total


cdef inline int64_t sum_shell(
    const ReplicaState *replica, const Rewrite *rewrite, int shell, bint is_exact
) noexcept nogil:
    """Return the fixed-point ΔE of the context sites in `shell`."""
    cdef int64_t inner_radius = replica.quantized.shell_boundaries[shell]
    cdef int64_t outer_radius = replica.quantized.shell_boundaries[shell + 1]
    cdef int64_t unit = 0 if is_exact else replica.quantized.shell_units[shell]
    return sum_sites(
        replica, rewrite, rewrite.site - min(outer_radius, replica.left_range), rewrite.site - inner_radius,
        unit
    ) + sum_sites(
        replica, rewrite, rewrite.site + inner_radius + 1,
        rewrite.site + min(outer_radius, replica.right_range) + 1, unit,
    )


cdef bint evaluate_exact(
    ReplicaState *replica, BlockPosition position, uint8_t new_code, uint64_t rule_variate,
    NeighborhoodSum neighborhood,
) noexcept nogil:
    """Return whether the rewrite is accepted."""
    cdef const QuantizedWeights *quantized = replica.quantized
    cdef const GapBuffer *sentence = &replica.sentence
    cdef Rewrite rewrite = Rewrite(
        sentence.first_site[position.block] + position.offset, position.block,
        read_code(sentence.block_start[position.block] + position.offset, sentence.is_binary), new_code,
    )
    cdef int64_t estimates[MAX_SHELL_COUNT]  # the quantized ΔE of each shell
    cdef int summed_count = 2, exact_count = 0  # the shells in `energy_change`, and those that are exact
    cdef int64_t energy_change = <int64_t>(<double>neighborhood.total * quantized.shell_units[0])
    cdef const int64_t *error_bounds = quantized.shell_error_bounds
    cdef int64_t quantization_error = error_bounds[0] + error_bounds[1] + replica.extra_error
    cdef int64_t tail_weight, threshold
    update_side_ranges(replica, sentence.length)
    threshold = compute_sum_threshold(
        replica.rules, rule_variate, replica.temperature, replica.left_range + replica.right_range,
        decode_letter(rewrite.old_code, sentence.K, sentence.is_binary),
        rewrite.old_code ^ 1 if sentence.is_binary else decode_letter(new_code, sentence.K, False),
    )
    estimates[0] = <int64_t>(<double>neighborhood.window * quantized.shell_units[0])
    estimates[1] = energy_change - estimates[0]
    tail_weight = compute_tail_weight(replica, quantized.shell_boundaries[2])
    # Invariant: |ΔE - energy_change| <= quantization_error + tail_weight. Each pass reduces the larger term.
    while (
        (energy_change + quantization_error + tail_weight > threshold)
        & (energy_change - quantization_error - tail_weight <= threshold)
    ):
        if tail_weight > quantization_error:
            estimates[summed_count] = sum_shell(replica, &rewrite, summed_count, False)
            energy_change += estimates[summed_count]
            quantization_error += error_bounds[summed_count]
            summed_count += 1
            tail_weight = compute_tail_weight(replica, quantized.shell_boundaries[summed_count])
        else:
            energy_change += sum_shell(replica, &rewrite, exact_count, True) - estimates[exact_count]
            quantization_error -= error_bounds[exact_count] + (exact_count == 1) * replica.extra_error
            exact_count += 1
    return replica.rules.is_negative != (energy_change <= threshold)
