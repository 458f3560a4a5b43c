# Serial mode: SIMD over consecutive steps of one replica. It runs long sentences and small batches.
#
# The rule and the site of a step do not depend on the letters, so a batch of steps is drawn in advance. Its
# sites are traced back to the sentence before the batch, against which all rewrites are evaluated together.
# The steps are then applied in order. A rewrite is evaluated again if an earlier step changed its window.

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memset

from csrlm.kernels._batch cimport Batch
from rng cimport RngState, draw_word
from rules cimport Rules, Step, draw_children, extract_rule_variate
from simd cimport (
    compute_proximity_mask, count_leading_zeros, count_set_bits, find_lowest_set_bit, narrow_words_x32,
    prefetch, unlikely,
)


cdef struct LookaheadBuffer:
    StepBatch steps
    int32_t sites[STEP_BATCH_SIZE]  # before the batch
    int32_t cache_indices[STEP_BATCH_SIZE]  # into GapBuffer.block_lookup_cache
    uint16_t short_sites[STEP_BATCH_SIZE]  # modulo 2^16; a collision only causes a redundant evaluation
    RngState growth_rngs[STEP_BATCH_SIZE]  # of a growth: the generator before it draws its children
    uint32_t growth_mask, termination_mask
    uint32_t gap_crossing_mask  # the steps whose window crosses a gap
    int step_count


cdef inline void draw_steps(
    ReplicaState *replica, LookaheadBuffer *lookahead, int64_t max_count, uint64_t K
) noexcept nogil:
    """Draw up to `max_count` steps. A length event or the last termination ends the batch."""
    cdef RngState rng = replica.rng  # local copies stay in registers
    cdef uint64_t rewrite_threshold = replica.rules.rewrite_threshold, word, rule_variate
    cdef uint64_t nonterminal_count = replica.sentence.nonterminal_count
    cdef int64_t index = 0, length = replica.sentence.length
    cdef uint8_t unused_children[2]
    lookahead.growth_mask = lookahead.termination_mask = 0
    while index < max_count:
        word = draw_word(&rng)
        lookahead.steps.words[index], lookahead.steps.nonterminal_counts[index] = word, nonterminal_count
        rule_variate = extract_rule_variate(word, nonterminal_count, K)
        if unlikely(rule_variate >= rewrite_threshold):
            if rule_variate < replica.rules.growth_threshold:
                lookahead.growth_mask |= 1U << index
                lookahead.growth_rngs[index] = rng
                draw_children(replica.rules, &rng, 0, unused_children)  # any parent takes the same words
                nonterminal_count, length = nonterminal_count + 1, length + 1
            else:
                lookahead.termination_mask |= 1U << index
                nonterminal_count -= 1
            if length == replica.next_update_length or not nonterminal_count:
                max_count = 0
        index += 1
    replica.rng, lookahead.step_count = rng, index


cdef inline void trace_indices(LookaheadBuffer *lookahead) noexcept nogil:
    """Set `sites` to the nonterminal indices before the batch. A child gets the index of its parent."""
    cdef uint32_t remaining_mask = lookahead.growth_mask | lookahead.termination_mask
    cdef int32_t index, step, is_termination, last_unchanged, shift
    narrow_words_x32(lookahead.sites, lookahead.steps.nonterminal_indices, 0)
    while remaining_mask:
        step = 31 - count_leading_zeros(remaining_mask)
        remaining_mask ^= 1U << step
        is_termination = lookahead.termination_mask >> step & 1
        last_unchanged = lookahead.steps.nonterminal_indices[step] - is_termination
        shift = 2 * is_termination - 1
        for index in range(STEP_BATCH_SIZE):
            lookahead.sites[index] += shift & -(index > step) & -(lookahead.sites[index] > last_unchanged)


cdef inline void locate_sites(
    const GapBuffer *sentence, LookaheadBuffer *lookahead, bint is_multiblock, bint has_terminals,
    bint is_binary,
) noexcept nogil:
    """Set the addresses and prefetch the windows. Constant flags specialize the inlined loop."""
    cdef GapBuffer local_sentence = sentence[0]  # a local copy stays in registers
    cdef StepBatch *steps = &lookahead.steps
    cdef BlockPosition position
    cdef int64_t index, radius = get_approximate_radius(is_binary)
    cdef uint32_t gap_crossing_mask = 0
    for index in range(lookahead.step_count):
        if not has_terminals:  # one comparison then tests the cached block and both of its ends
            position.block = local_sentence.block_lookup_cache[lookahead.cache_indices[index]]
            position.offset = lookahead.sites[index] - local_sentence.first_site[position.block]
        if has_terminals or unlikely(not is_interior(&local_sentence, position, radius)):
            position = locate_nonterminal(
                &local_sentence, lookahead.sites[index], lookahead.cache_indices[index], is_multiblock,
                has_terminals
            )
            lookahead.sites[index] = local_sentence.first_site[position.block] + position.offset
            if is_multiblock and not is_interior(&local_sentence, position, radius):
                gap_crossing_mask |= 1U << index
        steps.addresses[index] = local_sentence.block_start[position.block] + position.offset
        if is_multiblock and not is_binary:
            prefetch(get_pointer(steps.addresses[index] - radius, is_binary))
            prefetch(get_pointer(steps.addresses[index] + radius, is_binary))
    lookahead.gap_crossing_mask = gap_crossing_mask


cdef inline void evaluate_steps(
    const ReplicaState *replica, LookaheadBuffer *lookahead, float log2_rewrite_threshold, bint is_binary
) noexcept nogil:
    """Decode and locate the drawn steps, and run the approximate test as if all were rewrites."""
    cdef const GapBuffer *sentence = &replica.sentence
    cdef StepBatch *steps = &lookahead.steps
    cdef Address block_start = sentence.block_start[0]
    cdef float threshold_scale = replica.threshold_scale, error_bound = replica.error_bound
    cdef int32_t length = sentence.length, left_limit = replica.left_limit, right_limit = replica.right_limit
    cdef int index
    narrow_words_x32(lookahead.cache_indices, steps.words, sentence.cache_shift)
    decode_steps(steps, is_binary)
    if count_set_bits(lookahead.growth_mask | lookahead.termination_mask) == lookahead.step_count:
        return
    trace_indices(lookahead)
    lookahead.gap_crossing_mask = 0
    if sentence.nonterminal_offsets:
        locate_sites(sentence, lookahead, sentence.block_count > 1, True, is_binary)
    elif sentence.block_count > 1:
        locate_sites(sentence, lookahead, True, False, is_binary)
    else:
        for index in range(STEP_BATCH_SIZE):
            steps.addresses[index] = block_start + lookahead.sites[index]
    for index in range(STEP_BATCH_SIZE):
        lookahead.short_sites[index] = lookahead.sites[index]
    for index in range(STEP_BATCH_SIZE):
        steps.threshold_scales[index], steps.error_bounds[index] = threshold_scale, error_bound
        if is_binary:
            set_side_counts(steps, index, lookahead.sites[index], length, left_limit, right_limit)
    evaluate_approximate(
        steps, (lookahead.step_count + 7) & -8, replica.rules, replica.quantized, replica.window_weights, 0,
        log2_rewrite_threshold, is_binary,
    )


cdef inline bint apply_steps(
    ReplicaState *replica, LookaheadBuffer *lookahead, bint is_binary
) noexcept nogil:
    """Apply the evaluated steps in order. Return whether the replica finished."""
    cdef GapBuffer *sentence = &replica.sentence
    cdef StepBatch *steps = &lookahead.steps
    cdef uint32_t drawn_mask = (<uint64_t>1 << lookahead.step_count) - 1
    cdef uint32_t non_rewrite_mask = lookahead.growth_mask | lookahead.termination_mask
    cdef uint32_t scalar_mask = steps.undecided_mask | lookahead.gap_crossing_mask | non_rewrite_mask
    cdef uint32_t pending_mask = (steps.accepted_mask | scalar_mask) & drawn_mask  # these may change a letter
    cdef uint32_t invalidated_mask  # the later steps whose window contains a letter that may have changed
    # After a growth the addresses are stale.
    cdef uint32_t moved_mask = -(lookahead.growth_mask & -lookahead.growth_mask)
    cdef BlockPosition position
    cdef Step step
    cdef int index
    while pending_mask:
        index = find_lowest_set_bit(pending_mask)
        pending_mask &= pending_mask - 1
        if not (scalar_mask | moved_mask) >> index & 1:
            write_code_if(True, steps.addresses[index], steps.new_codes[index], is_binary)
        else:
            step = Step(
                steps.nonterminal_indices[index], steps.proposal_indices[index], steps.words[index] >> 1
            )
            position = locate_nonterminal(
                sentence, step.nonterminal_index, lookahead.cache_indices[index], True,
                sentence.nonterminal_offsets != NULL,
            )
            if non_rewrite_mask >> index & 1:
                if apply_non_rewrite(replica, &lookahead.growth_rngs[index], step, position, is_binary):
                    return True
            elif scalar_mask >> index & 1:
                apply_scalar_rewrite(
                    replica, position, step, steps.thresholds[index], steps.truncated_variates[index],
                    not steps.undecided_mask >> index & 1, is_binary,
                )
            else:
                write_code_if(
                    True, sentence.block_start[position.block] + position.offset, steps.new_codes[index],
                    is_binary,
                )
        invalidated_mask = compute_proximity_mask(lookahead.short_sites, lookahead.short_sites[index]) & (
            drawn_mask & ~1U << index
        )
        if unlikely(invalidated_mask != 0):
            scalar_mask |= invalidated_mask
            pending_mask |= invalidated_mask
    return False


cdef int run_serial(ReplicaState *replica, Batch batch, Alphabet *alphabet) except -1 nogil:
    """Run an initialized replica to completion, and finalize it."""
    cdef bint is_binary = Alphabet is BinaryAlphabet
    cdef LookaheadBuffer lookahead
    cdef float log2_rewrite_threshold = compute_log2_rewrite_threshold(replica.rules)
    cdef uint64_t K = 2 if is_binary else replica.rules.K
    cdef int index
    memset(&lookahead, 0, sizeof(lookahead))
    for index in range(STEP_BATCH_SIZE):
        # evaluate_approximate() also reads the windows of unused entries.
        lookahead.steps.addresses[index] = replica.sentence.block_start[0]
        lookahead.steps.proposal_counts[index] = K - 1
    while replica.step_count < batch.step_limit:
        draw_steps(replica, &lookahead, min(STEP_BATCH_SIZE, batch.step_limit - replica.step_count), K)
        replica.step_count += lookahead.step_count
        evaluate_steps(replica, &lookahead, log2_rewrite_threshold, is_binary)
        if apply_steps(replica, &lookahead, is_binary):
            break
        if unlikely(replica.step_count % 1024 < lookahead.step_count):
            batch.poll_if_due(1024)
    finalize_replica(replica, batch)
    return 0
