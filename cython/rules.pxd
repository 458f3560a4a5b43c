# The model's rules, and the mapping from random words to steps. Every kernel uses these functions, so
# a change here changes every result and must increment STREAM_VERSION in csrlm/storage/layout.py.

from libc.math cimport log
from libc.stdint cimport int64_t, uint8_t, uint64_t

from rng cimport RngState, draw_word, extract_bounded_int, int128_t


# The thresholds are probabilities multiplied by 2^63.
cdef struct Rules:
    uint64_t K
    double q
    uint64_t rewrite_threshold  # a step is a rewrite if rule_variate < rewrite_threshold,
    uint64_t growth_threshold  # else a growth if rule_variate < growth_threshold, else a termination
    uint64_t copy_threshold  # the probability that a child copies its parent
    double r_minus, r_plus
    int64_t fixed_range  # context sites on each side, or -1 if the range is floor(N r)
    const int64_t *cumulative_weights  # element d is the sum of the weights at distances 1 to d
    # The rest is as in csrlm/kernels/interaction.py. A pointer is NULL for None.
    bint is_general, is_binary, is_glauber, is_negative
    const double *fields
    const int64_t *couplings
    const uint64_t *growth_thresholds


cdef struct Step:
    uint64_t nonterminal_index  # the selected site, counting nonterminals only
    uint64_t proposal_index  # 0 to K - 2; see propose_letter()
    uint64_t rule_variate  # uniform below 2^63; selects the rule, and gives a rewrite's Metropolis variate u


cdef enum:
    WEIGHT_FRACTION_BITS = 55  # weights are integers in units of 2^-55, so sums do not depend on order
    COUPLING_FRACTION_BITS = 62


cdef inline uint64_t extract_rule_variate(
    uint64_t word, uint64_t nonterminal_count, uint64_t K
) noexcept nogil:
    """Return the top 63 bits of the remainder of `word` after both indices of a Step are extracted."""
    return word * (nonterminal_count * (K - 1)) >> 1


cdef inline Step decode_step(uint64_t word, uint64_t nonterminal_count, uint64_t K) noexcept nogil:
    """Decode one word. With N <= 2^25 and K < 2^8, `rule_variate` has at least 31 random bits."""
    cdef Step step
    step.rule_variate = extract_rule_variate(word, nonterminal_count, K)
    step.nonterminal_index = extract_bounded_int(&word, nonterminal_count)
    step.proposal_index = extract_bounded_int(&word, K - 1)
    return step


cdef inline uint8_t propose_letter(
    uint8_t proposal_index, uint8_t old_letter, uint8_t last_letter
) noexcept nogil:
    """Return a letter other than `old_letter`, uniformly: `proposal_index` never equals `last_letter`."""
    # No branch.
    return proposal_index ^ (proposal_index ^ last_letter) & -<uint8_t>(proposal_index == old_letter)


cdef inline int find_pair(const uint64_t *thresholds, int K, uint64_t variate) noexcept nogil:
    """Return the number of the K² ascending `thresholds` that do not exceed `variate`."""
    cdef int first = 0, count = K * K, half_count
    while count > 1:
        half_count = count >> 1
        first += half_count & -(thresholds[first + half_count - 1] <= variate)
        count -= half_count
    return first


cdef inline void draw_children(
    const Rules *rules, RngState *rng, uint8_t parent, uint8_t *children
) noexcept nogil:
    cdef uint64_t word
    cdef int child
    if rules.growth_thresholds:
        child = find_pair(rules.growth_thresholds + parent * rules.K * rules.K, rules.K, draw_word(rng) >> 1)
        children[0], children[1] = child // <int>rules.K, child % <int>rules.K
        return
    if rules.copy_threshold >> 63:  # copy probability 1: the XX rule consumes no words
        children[0] = children[1] = parent
        return
    word = draw_word(rng)
    for child in range(2):
        children[child] = extract_bounded_int(&word, rules.K)
        if rules.copy_threshold and draw_word(rng) >> 1 < rules.copy_threshold:
            children[child] = parent


cdef inline int64_t compute_side_range(const Rules *rules, double r, int64_t N) noexcept nogil:
    """Return the interaction range on one side: `fixed_range` or floor(N r), and at most N - 1.

    The factor 1 + 1e-15 compensates for rounding, so that r = 0.29 and N = 100 give 29.
    """
    cdef int64_t site_count = rules.fixed_range if rules.fixed_range >= 0 else <int64_t>(N * r * (1 + 1e-15))
    return min(site_count, N - 1)


cdef inline int64_t compute_acceptance_threshold(
    const Rules *rules, uint64_t rule_variate, double temperature, int64_t context_size
) noexcept nogil:
    """Return the largest ΔE/J that is accepted, -(T/J) ln u, in the fixed-point unit of the weights.

    The result is at least the rounding error of `context_size` weights, so ΔE = 0 is accepted at T = 0.
    """
    cdef double u = (<int64_t>rule_variate + 0.5) / <double>rules.rewrite_threshold
    cdef double threshold = -temperature * log(u) * (<int64_t>1 << WEIGHT_FRACTION_BITS)
    if not threshold < 4e18:  # exceeds any ΔE; also covers J = 0, where `temperature` is infinite
        return 4000000000000000000
    return max(<int64_t>threshold, context_size + 256)


cdef inline int64_t compute_coupled_term(
    const Rules *rules, int64_t distance, uint8_t old_letter, uint8_t new_letter, uint8_t letter
) noexcept nogil:
    """Return the term of S for `letter` at `distance`. It is rounded, so that sums do not depend on order."""
    cdef int64_t weight = rules.cumulative_weights[distance] - rules.cumulative_weights[distance - 1]
    cdef const int64_t *column = rules.couplings + letter
    return <int64_t>(
        <int128_t>weight * (column[old_letter * rules.K] - column[new_letter * rules.K])
        >> COUPLING_FRACTION_BITS
    )


cdef inline int64_t compute_sum_threshold(
    const Rules *rules, uint64_t rule_variate, double temperature, int64_t context_size, uint8_t old_letter,
    uint8_t new_letter,
) noexcept nogil:
    """Return θ such that the rewrite is accepted if S <= θ, or with `is_negative` if S > θ."""
    if not rules.is_general:
        return compute_acceptance_threshold(rules, rule_variate, temperature, context_size)
    cdef double complement = rules.rewrite_threshold - rule_variate - 1, variate = <int64_t>rule_variate + 0.5
    # Glauber: u < 1 / (1 + exp(ΔE/T)) means ΔE < T ln((1 - u) / u).
    cdef double exponent = log((complement + 0.5 + (0 if rules.is_glauber else variate)) / variate)
    cdef double threshold = temperature * exponent * (<int64_t>1 << WEIGHT_FRACTION_BITS)
    cdef double tolerance = 2 * context_size + 4096  # a ΔE within it is a tie, which the sign of u decides
    threshold = max(threshold, tolerance) if exponent >= 0 else min(threshold, -tolerance)
    threshold = min(max(threshold - (rules.fields[old_letter] - rules.fields[new_letter]), -4e18), 4e18)
    return ~<int64_t>threshold if rules.is_negative else <int64_t>threshold
