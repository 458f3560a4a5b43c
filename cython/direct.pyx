"""The reference kernel: every rewrite sums its whole context. The tuned kernel must match it exactly."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memmove

from csrlm.kernels._batch cimport Batch
from rng cimport RngState, draw_word
from rules cimport (
    Rules, Step, compute_coupled_term, compute_side_range, compute_sum_threshold, decode_step, draw_children,
    propose_letter,
)


def run_batch(Batch batch):
    """Run every replica of a batch to completion, at a cost of O(N) per step.

    Parameters
    ----------
    batch : Batch
        Its state is advanced in place.
    """
    cdef bytearray no_terminals = bytearray(batch.max_length)
    cdef uint8_t *is_terminal = no_terminals
    cdef int64_t row
    for index in range(batch.replica_count):
        row = batch.rows[index]
        if batch.is_terminal:
            is_terminal = batch.is_terminal + row * batch.max_length
        run_replica(batch, row, is_terminal)


cdef int run_replica(Batch batch, int64_t row, uint8_t *is_terminal) except -1 nogil:
    cdef const Rules *rules = &batch.rules
    cdef RngState *rng = &batch.rng_states[row]
    cdef uint8_t *next_snapshot = batch.snapshots + row * batch.snapshot_stride
    cdef uint8_t *letters = next_snapshot + batch.snapshot_stride - batch.max_length
    cdef const int64_t *next_snapshot_length = batch.lengths
    cdef int64_t N = batch.current_lengths[row], nonterminal_count = batch.nonterminal_counts[row], site
    cdef Step step
    while next_snapshot_length[0] <= N and next_snapshot != letters:
        next_snapshot += next_snapshot_length[0]
        next_snapshot_length += 1

    while nonterminal_count and (
        N < batch.max_length if rules.q else batch.step_counts[row] < batch.step_limit
    ):
        batch.poll_if_due(N)
        batch.step_counts[row] += 1
        step = decode_step(draw_word(rng), nonterminal_count, rules.K)
        site = (
            step.nonterminal_index if nonterminal_count == N
            else find_nonterminal(is_terminal, step.nonterminal_index)
        )
        if step.rule_variate < rules.rewrite_threshold:
            apply_rewrite(rules, letters, N, site, step, batch.temperatures[row])
        elif step.rule_variate < rules.growth_threshold:
            memmove(letters + site + 1, letters + site, N - site)
            memmove(is_terminal + site + 1, is_terminal + site, N - site)
            draw_children(rules, rng, letters[site], letters + site)
            N += 1
            nonterminal_count += 1
            if N == next_snapshot_length[0] and N < batch.max_length:
                memcpy(next_snapshot, letters, N)
                next_snapshot += N
                next_snapshot_length += 1
        else:
            is_terminal[site] = True
            nonterminal_count -= 1
        batch.current_lengths[row], batch.nonterminal_counts[row] = N, nonterminal_count
    return 0


cdef int64_t find_nonterminal(const uint8_t *is_terminal, int64_t nonterminal_index) noexcept nogil:
    """Return the site of the nonterminal that has `nonterminal_index` nonterminals before it."""
    cdef int64_t site = 0
    while is_terminal[site] or nonterminal_index:
        nonterminal_index -= not is_terminal[site]
        site += 1
    return site


cdef void apply_rewrite(
    const Rules *rules, uint8_t *letters, int64_t N, int64_t site, Step step, double temperature
) noexcept nogil:
    """Propose a letter at `site`, and store it if the test accepts it."""
    cdef uint8_t old_letter = letters[site]
    cdef uint8_t new_letter = propose_letter(step.proposal_index, old_letter, rules.K - 1)
    cdef int64_t left_range = compute_side_range(rules, rules.r_minus, N)
    cdef int64_t right_range = compute_side_range(rules, rules.r_plus, N)
    cdef int64_t energy_change = 0, other_site, distance
    for other_site in range(max(site - left_range, 0), min(site + right_range + 1, N)):
        distance = max(other_site - site, site - other_site)
        if distance and rules.couplings:
            energy_change += compute_coupled_term(
                rules, distance, old_letter, new_letter, letters[other_site]
            )
        elif distance:
            energy_change += ((letters[other_site] == old_letter) - (letters[other_site] == new_letter)) * (
                rules.cumulative_weights[distance] - rules.cumulative_weights[distance - 1]
            )
    if rules.is_negative != (energy_change <= compute_sum_threshold(
        rules, step.rule_variate, temperature, left_range + right_range, old_letter, new_letter
    )):
        letters[site] = new_letter
