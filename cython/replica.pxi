# The state of a running replica, its length-dependent error bounds, and the steps other than rewrites.

from libc.math cimport M_LN2
from libc.stdint cimport int64_t, int8_t, uint8_t
from libc.string cimport memcpy, memset

from csrlm.kernels._batch cimport Batch, QuantizedWeights
from rng cimport RngState
from rules cimport WEIGHT_FRACTION_BITS, Rules, Step, compute_side_range, draw_children
from simd cimport ByteWindowTable, CacheAlignedUint32, unlikely


# The single-precision fields are in window units.
cdef struct ReplicaState:
    int8_t window_weights[64]  # K > 2: offsets -32 to 31; zero beyond `left_limit` and `right_limit`
    CacheAlignedUint32 is_window_clipped  # boolean: K > 2, and those limits are within the window
    # The interaction range at the last update, up to the end of shell 1. Later additions count as error.
    int32_t left_limit, right_limit
    float threshold_scale  # converts -log2(u) to the acceptance threshold
    float error_bound  # the maximum error of the approximate test's margin
    float window_error_bound, first_shell_error_bound  # the same with the whole window, and with shell 1 too
    float first_shell_unit, inverse_window_unit
    const Rules *rules
    const QuantizedWeights *quantized
    GapBuffer sentence
    RngState rng
    int64_t left_range, right_range  # may be stale: call update_side_ranges() before reading them
    int64_t next_update_length  # the length at which update_error_bounds() must run again
    double temperature
    # Of a NeighborhoodSum, in fixed point: from sites beyond the limits, and float rounding.
    int64_t extra_error
    int64_t row, step_count, max_length
    bint is_running  # initialized, and not yet finalized
    const int64_t *next_snapshot_length  # points into Batch.lengths
    uint8_t *next_snapshot
    uint8_t *final_snapshot  # scratch space until finalize_replica()


cdef void initialize_replica(ReplicaState *replica, Batch batch, int64_t index) noexcept nogil:
    """Load the unfinished replica `index` of the batch. `replica.sentence` must be allocated."""
    cdef int64_t row = batch.rows[index], length = batch.current_lengths[row]
    replica.rules, replica.quantized, replica.max_length = &batch.rules, &batch.quantized, batch.max_length
    replica.row, replica.step_count, replica.rng = row, batch.step_counts[row], batch.rng_states[row]
    replica.next_snapshot_length, replica.next_snapshot = (
        batch.lengths, batch.snapshots + row * batch.snapshot_stride
    )
    replica.final_snapshot = replica.next_snapshot + batch.snapshot_stride - batch.max_length
    while replica.next_snapshot_length[0] <= length and replica.next_snapshot != replica.final_snapshot:
        replica.next_snapshot += replica.next_snapshot_length[0]
        replica.next_snapshot_length += 1
    cdef double unit = replica.quantized.shell_units[0]
    replica.temperature, replica.inverse_window_unit = batch.temperatures[row], 1 / unit
    replica.threshold_scale = min(  # the cap keeps the float finite at J = 0
        replica.temperature * M_LN2 * (<int64_t>1 << WEIGHT_FRACTION_BITS) / unit, 1e30
    )
    replica.first_shell_unit, replica.left_limit = replica.quantized.shell_units[1] / unit, -1
    load_letters(
        &replica.sentence, replica.final_snapshot, length,
        batch.is_terminal + row * batch.max_length if batch.nonterminal_counts[row] < length else NULL,
    )
    update_error_bounds(replica)
    replica.is_running = True


cdef void finalize_replica(ReplicaState *replica, Batch batch) noexcept nogil:
    """Store the replica's state in the batch, whether or not it is finished."""
    cdef GapBuffer *sentence = &replica.sentence
    cdef int64_t row = replica.row
    copy_letters(sentence, replica.final_snapshot)
    if 0 < sentence.nonterminal_count < sentence.length < batch.max_length:
        copy_terminal_flags(sentence, batch.is_terminal + row * batch.max_length)
    batch.rng_states[row], batch.step_counts[row] = replica.rng, replica.step_count
    batch.current_lengths[row], batch.nonterminal_counts[row] = sentence.length, sentence.nonterminal_count
    replica.is_running = False


cdef inline int64_t compute_tail_weight(const ReplicaState *replica, int64_t distance) noexcept nogil:
    """Return the total weight of the context beyond `distance`, which bounds its contribution to |ΔE|."""
    cdef const int64_t *cumulative = replica.quantized.cumulative_magnitudes
    return (
        cumulative[replica.left_range] - cumulative[min(replica.left_range, distance)]
        + cumulative[replica.right_range] - cumulative[min(replica.right_range, distance)]
    )


cdef inline double compute_error_bound(const ReplicaState *replica, int64_t sum_error) noexcept nogil:
    """Return the error bound of a margin, given the fixed-point bound for its ΔE.

    It adds the errors of the logarithms and the field, and 1 for float rounding and ties.
    """
    cdef double unit = replica.quantized.shell_units[0]
    cdef double max_field = replica.quantized.max_field / unit
    cdef double log_error = replica.threshold_scale * LOG2_ERROR_BOUND * (1 + replica.rules.is_glauber)
    if max_field > 1e25:  # the caps on the floats could then change a margin's sign
        return 1e38
    return sum_error / unit + log_error + 1e-6 * max_field + 1


cdef inline void update_side_ranges(ReplicaState *replica, int64_t length) noexcept nogil:
    replica.left_range, replica.right_range = (
        compute_side_range(replica.rules, replica.rules.r_minus, length),
        compute_side_range(replica.rules, replica.rules.r_plus, length),
    )


cdef void update_error_bounds(ReplicaState *replica) noexcept nogil:
    """Set `next_update_length`, and the limits and error bounds for all lengths below it."""
    cdef const QuantizedWeights *quantized = replica.quantized
    cdef bint is_binary = replica.sentence.is_binary
    cdef int64_t length = replica.sentence.length, radius = get_approximate_radius(is_binary)
    cdef int64_t total_weight, future_weight, left_count, right_count
    # The next update is due after about 3 steps for each site, or at the next snapshot. At q = 0 the
    # snapshot length equals `length`, and adding 1 keeps the interval non-empty.
    replica.next_update_length = min(
        length + 1 + <int64_t>(length * min(3 * replica.rules.q, 0.125)),
        replica.next_snapshot_length[0] + (replica.next_snapshot_length[0] == length),
    )
    # The total weight never decreases with the length, so its last value bounds the whole interval.
    update_side_ranges(replica, replica.next_update_length - 1)
    total_weight = compute_tail_weight(replica, 0)
    update_side_ranges(replica, length)
    future_weight = total_weight - compute_tail_weight(replica, 0)
    replica.error_bound = compute_error_bound(
        replica, future_weight + compute_tail_weight(replica, radius) + quantized.approximate_error
    )
    replica.window_error_bound = compute_error_bound(
        replica,
        future_weight + compute_tail_weight(replica, quantized.shell_boundaries[1])
        + quantized.shell_error_bounds[0],
    )
    replica.extra_error = future_weight + 2 * quantized.shell_units[0]
    replica.first_shell_error_bound = compute_error_bound(
        replica,
        future_weight + compute_tail_weight(replica, quantized.shell_boundaries[2])
        + quantized.shell_error_bounds[0] + quantized.shell_error_bounds[1],
    )
    if not is_binary and (replica.is_window_clipped or replica.left_limit < 0):
        left_count, right_count = min(replica.left_range, radius), min(replica.right_range, radius)
        replica.is_window_clipped = left_count + right_count < 2 * radius
        memset(replica.window_weights, 0, 64)
        memcpy(
            replica.window_weights + 32 - left_count,
            (<const ByteWindowTable *>quantized.window_table).weights + 32 - left_count,
            left_count + 1 + right_count,
        )
    replica.left_limit = min(replica.left_range, quantized.shell_boundaries[2])
    replica.right_limit = min(replica.right_range, quantized.shell_boundaries[2])


cdef bint handle_length_event(ReplicaState *replica, bint is_gap_exhausted) noexcept nogil:
    """Handle a growth to `next_update_length`, or an exhausted gap. Return whether the replica finished."""
    cdef GapBuffer *sentence = &replica.sentence
    if sentence.length == replica.max_length:
        return True
    if sentence.length == replica.next_snapshot_length[0]:
        copy_letters(sentence, replica.next_snapshot)
        replica.next_snapshot += sentence.length
        replica.next_snapshot_length += 1
    if is_gap_exhausted:
        rebalance_blocks(sentence, replica.final_snapshot)
    update_error_bounds(replica)
    return False


cdef inline void draw_child_codes(
    const Rules *rules, RngState *rng, Address parent, uint8_t *codes, bint is_binary
) noexcept nogil:
    cdef Rules local_rules = rules[0]  # makes K a constant in the binary case
    cdef uint8_t K = 2 if is_binary else <uint8_t>rules.K
    local_rules.K = K
    draw_children(&local_rules, rng, decode_letter(read_code(parent, is_binary), K, is_binary), codes)
    codes[0], codes[1] = encode_letter(codes[0], K, is_binary), encode_letter(codes[1], K, is_binary)


cdef inline bint apply_non_rewrite(
    ReplicaState *replica, RngState *rng, Step step, BlockPosition position, bint is_binary
) noexcept nogil:
    """Apply a growth or a termination at `position`. Return whether the replica finished."""
    cdef GapBuffer *sentence = &replica.sentence
    cdef uint8_t codes[2]
    cdef bint is_gap_exhausted
    if step.rule_variate >= replica.rules.growth_threshold:
        mark_terminal(sentence, position.block, step.nonterminal_index)
        return sentence.nonterminal_count == 0
    draw_child_codes(
        replica.rules, rng, sentence.block_start[position.block] + position.offset, codes, is_binary
    )
    is_gap_exhausted = insert_children(
        sentence, position, step.nonterminal_index, codes[0], codes[1], is_binary
    )
    return (
        unlikely(is_gap_exhausted | (sentence.length == replica.next_update_length))
        and handle_length_event(replica, is_gap_exhausted)
    )
