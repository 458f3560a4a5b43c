# Lockstep mode: SIMD over replicas whose sentences fit in one block. Each lane holds one replica, and
# an iteration applies one step in every lane of a group.
#
# Two groups are software-pipelined: the SIMD evaluation of one overlaps the unpredictable branches
# that apply the steps of the other.

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t, uint8_t

from csrlm.kernels._batch cimport Batch
from rng cimport RngState, advance_sfc64
from rules cimport Rules, Step
from simd cimport (
    ByteWindowTable, count_leading_zeros, count_set_bits, extract_sign_mask, find_lowest_set_bit,
    narrow_words_x32, unlikely,
)

cdef enum:
    LANES_PER_GROUP = STEP_BATCH_SIZE
    GROUP_COUNT = 2
    MIN_ACTIVE_LANES = 16  # with fewer, serial mode is faster


cdef struct LaneGroup:
    # Fields of `replicas` as a structure of arrays, so that loops over the lanes vectorize. Without
    # terminals, the generators, addresses and lengths here are ahead of those in `replicas`.
    uint64_t rng_a[LANES_PER_GROUP]
    uint64_t rng_b[LANES_PER_GROUP]
    uint64_t rng_c[LANES_PER_GROUP]
    uint64_t rng_counter[LANES_PER_GROUP]
    Address block_start[LANES_PER_GROUP]
    int32_t lengths[LANES_PER_GROUP]
    int32_t next_update_lengths[LANES_PER_GROUP]
    int32_t left_limits[LANES_PER_GROUP]
    int32_t right_limits[LANES_PER_GROUP]
    int32_t sites[LANES_PER_GROUP]  # of the current steps
    uint16_t *nonterminal_offsets[LANES_PER_GROUP]  # NULL without terminals
    StepBatch steps
    # Each mask has one bit per lane.
    uint32_t active_mask  # the lane holds a running replica
    uint32_t clipped_window_mask  # ReplicaState.is_window_clipped
    uint32_t non_rewrite_mask  # the current step may be a growth or a termination
    uint32_t finished_mask  # the replica finished, and is not yet finalized
    int64_t iteration_count  # not yet added to ReplicaState.step_count
    ReplicaState replicas[LANES_PER_GROUP]


cdef inline RngState load_lane_rng(const LaneGroup *group, int lane) noexcept nogil:
    return RngState(group.rng_a[lane], group.rng_b[lane], group.rng_c[lane], group.rng_counter[lane])


cdef inline void store_lane_rng(LaneGroup *group, int lane, RngState rng) noexcept nogil:
    group.rng_a[lane], group.rng_b[lane], group.rng_c[lane] = rng.a, rng.b, rng.c
    group.rng_counter[lane] = rng.counter


cdef inline void sync_lane(LaneGroup *group, int lane) noexcept nogil:
    """Copy the state of the replica in `lane` to the group's arrays."""
    cdef const ReplicaState *replica = &group.replicas[lane]
    store_lane_rng(group, lane, replica.rng)
    group.lengths[lane], group.next_update_lengths[lane] = replica.sentence.length, replica.next_update_length
    group.left_limits[lane], group.right_limits[lane] = replica.left_limit, replica.right_limit
    group.steps.nonterminal_counts[lane], group.block_start[lane] = (
        replica.sentence.nonterminal_count, replica.sentence.block_start[0]
    )
    group.steps.threshold_scales[lane], group.steps.error_bounds[lane] = (
        replica.threshold_scale, replica.error_bound
    )
    group.clipped_window_mask = (
        group.clipped_window_mask & ~(1U << lane) | <uint32_t>replica.is_window_clipped << lane
    )


cdef inline ReplicaState *sync_replica(LaneGroup *group, int lane) noexcept nogil:
    """Copy the state of `lane` back to its replica, and return the replica."""
    cdef ReplicaState *replica = &group.replicas[lane]
    cdef GapBuffer *sentence = &replica.sentence
    replica.rng, sentence.block_start[0] = load_lane_rng(group, lane), group.block_start[lane]
    sentence.length = sentence.first_site[1] = group.lengths[lane]
    sentence.nonterminal_count = group.steps.nonterminal_counts[lane]
    return replica


cdef inline void draw_lane_steps(LaneGroup *group, bint is_binary) noexcept nogil:
    """Draw and locate one step in every lane."""
    cdef StepBatch *steps = &group.steps
    cdef int lane
    for lane in range(LANES_PER_GROUP):
        steps.words[lane] = advance_sfc64(
            &group.rng_a[lane], &group.rng_b[lane], &group.rng_c[lane], &group.rng_counter[lane]
        )
    decode_steps(steps, is_binary)
    if group.nonterminal_offsets[0]:
        for lane in range(LANES_PER_GROUP):
            group.sites[lane] = group.nonterminal_offsets[lane][steps.nonterminal_indices[lane]]
            steps.addresses[lane] = group.block_start[lane] + group.sites[lane]
    else:
        narrow_words_x32(group.sites, steps.nonterminal_indices, 0)
        for lane in range(LANES_PER_GROUP):
            steps.addresses[lane] = group.block_start[lane] + steps.nonterminal_indices[lane]
    if is_binary:
        for lane in range(LANES_PER_GROUP):
            set_side_counts(
                steps, lane, group.sites[lane], group.lengths[lane], group.left_limits[lane],
                group.right_limits[lane]
            )


cdef inline void evaluate_lane_steps(
    LaneGroup *group, Batch batch, float log2_rewrite_threshold, bint is_binary
) noexcept nogil:
    """Run the approximate test on the drawn steps, as if all were rewrites."""
    cdef StepBatch *steps = &group.steps
    cdef const QuantizedWeights *quantized = &batch.quantized
    # The smallest multiple of 8 that includes the last active lane.
    cdef int lane_count = LANES_PER_GROUP - (count_leading_zeros(group.active_mask) & -8)
    if not is_binary and group.clipped_window_mask & group.active_mask:
        evaluate_approximate(
            steps, lane_count, &batch.rules, quantized, group.replicas[0].window_weights,
            sizeof(ReplicaState), log2_rewrite_threshold, is_binary,
        )
    else:
        evaluate_approximate(
            steps, lane_count, &batch.rules, quantized,
            (<const ByteWindowTable *>quantized.window_table).weights, 0, log2_rewrite_threshold, is_binary,
        )
    group.non_rewrite_mask = extract_sign_mask(steps.non_rewrite_signs)


cdef inline void grow_lane(LaneGroup *group, int lane, const Rules *rules, bint is_binary) noexcept nogil:
    """Apply a growth without terminals. Only a length event needs the lane's replica."""
    cdef Address address = group.steps.addresses[lane]
    cdef int64_t site = group.sites[lane], length = group.lengths[lane] + 1
    cdef RngState rng = load_lane_rng(group, lane)
    cdef uint8_t codes[2]
    draw_child_codes(rules, &rng, address, codes, is_binary)
    store_lane_rng(group, lane, rng)
    group.lengths[lane] = group.steps.nonterminal_counts[lane] = length
    group.block_start[lane] -= insert_codes(address, site, length - 2 - site, codes[0], codes[1], is_binary)
    if unlikely(length == group.next_update_lengths[lane]):
        group.finished_mask |= <uint32_t>handle_length_event(sync_replica(group, lane), False) << lane
        sync_lane(group, lane)


cdef inline void apply_lane_steps(LaneGroup *group, Batch batch, bint is_binary) noexcept nogil:
    """Apply the steps from evaluate_lane_steps() in the active lanes."""
    cdef StepBatch *steps = &group.steps
    cdef Rules rules = batch.rules  # stores of codes cannot alias a local copy
    cdef uint32_t non_rewrite_mask = group.non_rewrite_mask & group.active_mask
    cdef uint32_t undecided_mask = steps.undecided_mask & group.active_mask & ~non_rewrite_mask
    cdef uint32_t accepted_mask = steps.accepted_mask & group.active_mask & ~non_rewrite_mask
    cdef int lane
    cdef Step step
    cdef uint8_t new_code
    cdef float margin
    cdef NeighborhoodSum sums
    cdef bint is_accepted
    while accepted_mask:
        lane = find_lowest_set_bit(accepted_mask)
        accepted_mask &= accepted_mask - 1
        write_code_if(True, steps.addresses[lane], steps.new_codes[lane], is_binary)
    while non_rewrite_mask:
        lane = find_lowest_set_bit(non_rewrite_mask)
        non_rewrite_mask &= non_rewrite_mask - 1
        step = Step(steps.nonterminal_indices[lane], 0, steps.words[lane] >> 1)
        # The mask compares truncated values, so it also includes the rewrites closest to the threshold.
        if unlikely(step.rule_variate < rules.rewrite_threshold):
            undecided_mask |= 1U << lane
        elif rules.growth_threshold >> 63:
            grow_lane(group, lane, &rules, is_binary)
        else:
            group.finished_mask |= <uint32_t>apply_non_rewrite(
                sync_replica(group, lane), &group.replicas[lane].rng, step,
                BlockPosition(0, group.sites[lane]), is_binary,
            ) << lane
            sync_lane(group, lane)
    while undecided_mask:
        lane = find_lowest_set_bit(undecided_mask)
        undecided_mask &= undecided_mask - 1
        new_code = steps.new_codes[lane]
        sums = sum_neighborhood(
            &group.replicas[lane], steps.addresses[lane], group.sites[lane], group.lengths[lane], new_code,
            True,
            is_binary,
        )
        margin = compute_margin(
            &group.replicas[lane], steps.thresholds[lane], sums.total, steps.addresses[lane], new_code,
            is_binary,
        )
        is_accepted = margin > 0
        if is_undecided(margin, group.replicas[lane].first_shell_error_bound, steps.truncated_variates[lane]):
            is_accepted = evaluate_exact(
                sync_replica(group, lane), BlockPosition(0, group.sites[lane]), new_code,
                steps.words[lane] >> 1,
                sums,
            )
        write_code_if(is_accepted, steps.addresses[lane], new_code, is_binary)


cdef void run_iterations(
    LaneGroup *groups, Batch batch, int64_t max_iterations, Alphabet *alphabet
) noexcept nogil:
    """Run `max_iterations` iterations of each group. If a replica finishes, drain the pipeline and return."""
    cdef bint is_binary = Alphabet is BinaryAlphabet
    cdef float log2_rewrite_threshold = compute_log2_rewrite_threshold(&batch.rules)
    cdef LaneGroup *group_to_evaluate = &groups[0]
    cdef LaneGroup *group_to_apply = &groups[1]
    cdef int64_t remaining_count = GROUP_COUNT * max_iterations  # iterations of both groups together
    cdef bint is_drawn, has_evaluated_steps = False  # whether group_to_apply has steps pending
    while remaining_count or has_evaluated_steps:
        is_drawn = remaining_count and group_to_evaluate.active_mask
        if is_drawn:
            draw_lane_steps(group_to_evaluate, is_binary)
            evaluate_lane_steps(group_to_evaluate, batch, log2_rewrite_threshold, is_binary)
        if has_evaluated_steps:
            apply_lane_steps(group_to_apply, batch, is_binary)
        has_evaluated_steps = is_drawn
        group_to_evaluate.iteration_count += has_evaluated_steps
        remaining_count = 0 if unlikely(group_to_apply.finished_mask != 0) else max(remaining_count - 1, 0)
        group_to_evaluate, group_to_apply = group_to_apply, group_to_evaluate


cdef int64_t run_lockstep(LaneGroup *groups, Batch batch, Alphabet *alphabet) except -1 nogil:
    """Run replicas until fewer than MIN_ACTIVE_LANES remain, and complete the started ones serially.

    Return the number of finished replicas, which are the first of the batch.
    """
    cdef int64_t started_count = 0, max_iterations, work
    cdef int group_index, lane
    cdef LaneGroup *group
    cdef ReplicaState *replica
    while (
        count_set_bits(groups[0].active_mask) + count_set_bits(groups[1].active_mask)
        + batch.replica_count - started_count >= MIN_ACTIVE_LANES
    ):
        max_iterations = 512  # bounds the time between calls to poll_if_due()
        for group_index in range(GROUP_COUNT):
            group = &groups[group_index]
            for lane in range(LANES_PER_GROUP):
                replica = &group.replicas[lane]
                if not replica.sentence.memory:
                    allocate_buffer(&replica.sentence, &batch.rules, batch.max_length, batch.max_length)
                    group.nonterminal_offsets[lane] = replica.sentence.nonterminal_offsets
                    # evaluate_approximate() also reads the windows of inactive lanes.
                    group.block_start[lane] = get_address(
                        replica.sentence.memory + MIN_GAP_BYTES, batch.rules.is_binary
                    )
                    group.steps.proposal_counts[lane] = batch.rules.K - 1
                if not group.active_mask >> lane & 1 and started_count < batch.replica_count:
                    initialize_replica(replica, batch, started_count)
                    sync_lane(group, lane)
                    group.active_mask |= 1U << lane
                    started_count += 1
                if group.active_mask >> lane & 1:
                    max_iterations = min(max_iterations, batch.step_limit - replica.step_count)
        run_iterations(groups, batch, max_iterations, alphabet)
        work = (groups[0].iteration_count + groups[1].iteration_count) * LANES_PER_GROUP
        for group_index in range(GROUP_COUNT):
            release_finished_lanes(&groups[group_index], batch)
        batch.poll_if_due(work)

    deactivate_lanes(groups)
    for group_index in range(GROUP_COUNT):
        for lane in range(LANES_PER_GROUP):
            if groups[group_index].replicas[lane].is_running:
                run_serial(&groups[group_index].replicas[lane], batch, alphabet)
    return started_count


cdef void deactivate_lanes(LaneGroup *groups) noexcept nogil:
    """End lockstep mode. Each replica then holds its own state."""
    cdef int group_index, lane
    for group_index in range(GROUP_COUNT):
        for lane in range(LANES_PER_GROUP):
            if groups[group_index].active_mask >> lane & 1:
                sync_replica(&groups[group_index], lane)
        groups[group_index].active_mask = 0


cdef void release_finished_lanes(LaneGroup *group, Batch batch) noexcept nogil:
    """Add `iteration_count` to the step counts, finalize the finished replicas and deactivate their lanes."""
    cdef int lane
    cdef ReplicaState *replica
    for lane in range(LANES_PER_GROUP):
        replica = &group.replicas[lane]
        replica.step_count += group.iteration_count
        if group.active_mask >> lane & 1 and replica.step_count == batch.step_limit:
            group.finished_mask |= 1U << lane
        if group.finished_mask >> lane & 1:
            finalize_replica(sync_replica(group, lane), batch)
    group.active_mask &= ~group.finished_mask
    group.finished_mask = group.iteration_count = 0
