# The approximate Metropolis test, vectorized over a batch of steps.
#
# The margin is an approximate threshold -T ln u minus the quantized ΔE of the nearest sites. Its sign
# decides a rewrite if its magnitude exceeds the error bound. acceptance_scalar.pxi handles the others.

from libc.math cimport fabsf, log2
from libc.stdint cimport int16_t, int32_t, int8_t, uint32_t, uint64_t, uint8_t

from csrlm.kernels._batch cimport QuantizedWeights
from rules cimport Rules
from simd cimport (
    BitWindowTable, ByteWindowTable, CacheAlignedUint32, CouplingRows, extract_bounded_int_x8,
    extract_sign_mask, narrow_words_x32, sum_bit_windows, sum_coupled_window, sum_window_x8,
)

cdef enum:
    STEP_BATCH_SIZE = 32  # one step per bit of a uint32 mask
    VARIATE_HIGH_BITS = 30  # the approximate threshold uses only this many high bits of rule_variate
    MIN_TRUNCATED_VARIATE = 4096  # below this, the truncation error of log2(u) is too large for the bound
    COUPLING_SCALE = 127  # a quantized coupling of 1
    SECOND_DIGIT_SCALE = 126  # a first digit of 1, in units of the second

# 0.0008 for the cubic in approximate_log2(), 0.0004 for the truncation, and the rest for rounding.
cdef double LOG2_ERROR_BOUND = 0.0013


# Steps that are evaluated together, as a structure of arrays.
cdef struct StepBatch:
    uint64_t words[STEP_BATCH_SIZE]  # random words; after decode_steps(), word >> 1 is the rule_variate
    uint64_t nonterminal_counts[STEP_BATCH_SIZE]
    uint64_t proposal_counts[STEP_BATCH_SIZE]  # K - 1
    uint64_t nonterminal_indices[STEP_BATCH_SIZE]
    uint64_t proposal_indices[STEP_BATCH_SIZE]
    Address addresses[STEP_BATCH_SIZE]
    # K = 2: the sites of the context on each side, up to BIT_APPROXIMATE_RADIUS.
    int32_t left_counts[STEP_BATCH_SIZE]
    int32_t right_counts[STEP_BATCH_SIZE]
    float threshold_scales[STEP_BATCH_SIZE]  # ReplicaState.threshold_scale
    float error_bounds[STEP_BATCH_SIZE]  # ReplicaState.error_bound
    # The outputs of evaluate_approximate():
    uint32_t new_codes[STEP_BATCH_SIZE]  # K > 2: in the low byte
    int32_t truncated_variates[STEP_BATCH_SIZE]  # Glauber: the smaller of u and 1 - u
    float thresholds[STEP_BATCH_SIZE]  # without the field
    int32_t non_rewrite_signs[STEP_BATCH_SIZE]  # negative if the step may be a growth or a termination
    CacheAlignedUint32 accepted_mask  # one bit per step; a step in neither mask is rejected
    uint32_t undecided_mask


cdef union FloatBits:
    float value
    int32_t bits


cdef inline int32_t truncate_variate(uint64_t rule_variate) noexcept nogil:
    return rule_variate >> (63 - VARIATE_HIGH_BITS)


cdef inline int32_t get_float_bits(float value) noexcept nogil:
    cdef FloatBits converter
    converter.value = value
    return converter.bits


cdef inline float approximate_log2(int32_t truncated_variate) noexcept nogil:
    """Return log2(`truncated_variate` + 1), from the float's exponent and a cubic in its mantissa."""
    cdef int32_t bits = get_float_bits(<float>(truncated_variate + 1)) - (127 << 23)
    cdef float mantissa = <float>(bits & 0x7fffff) * <float>(1.0 / 0x800000)
    return (
        <float>bits * <float>(1.0 / 0x800000)
        + (mantissa - mantissa * mantissa) * (<float>0.42286 - <float>0.15922 * mantissa)
    )


cdef float compute_log2_rewrite_threshold(const Rules *rules) noexcept nogil:
    """Return log2 of the truncated variate at which u = 1."""
    return log2(max(rules.rewrite_threshold, <uint64_t>1)) - (63 - VARIATE_HIGH_BITS)


cdef inline float approximate_threshold(
    float threshold_scale, float log2_rewrite_threshold, int32_t truncated_variate
) noexcept nogil:
    """Return -T ln u, in window units."""
    return threshold_scale * (log2_rewrite_threshold - approximate_log2(truncated_variate))


cdef inline void decode_steps(StepBatch *steps, bint is_binary) noexcept nogil:
    """Apply the equivalent of decode_step() to all of `steps.words`."""
    cdef int index
    for index in range(0, STEP_BATCH_SIZE, 8):
        extract_bounded_int_x8(
            steps.words + index, steps.nonterminal_counts + index, steps.nonterminal_indices + index
        )
        if not is_binary:
            extract_bounded_int_x8(
                steps.words + index, steps.proposal_counts + index, steps.proposal_indices + index
            )


cdef inline void set_side_counts(
    StepBatch *steps, int index, int32_t site, int32_t length, int32_t left_limit, int32_t right_limit
) noexcept nogil:
    """The counts are in range even for an unused step, whose `site` may lie beyond `length`."""
    steps.left_counts[index] = min(<uint32_t>site, <uint32_t>left_limit, <uint32_t>BIT_APPROXIMATE_RADIUS)
    steps.right_counts[index] = min(
        <uint32_t>(length - 1 - site), <uint32_t>right_limit, <uint32_t>BIT_APPROXIMATE_RADIUS
    )


cdef inline CouplingRows get_coupling_rows(
    const QuantizedWeights *quantized, uint8_t K, uint8_t old_code, uint8_t new_code, int digit
) noexcept nogil:
    return CouplingRows(
        quantized.coupling_rows + (2 * old_code + digit) * quantized.coupling_stride,
        quantized.coupling_rows + (2 * new_code + digit) * quantized.coupling_stride, K,
    )


cdef inline void compute_thresholds(
    StepBatch *steps, const Rules *rules, float log2_rewrite_threshold
) noexcept nogil:
    cdef int32_t rewrite_threshold = truncate_variate(rules.rewrite_threshold), variate, complement
    cdef int index
    narrow_words_x32(steps.truncated_variates, steps.words, 64 - VARIATE_HIGH_BITS)
    for index in range(STEP_BATCH_SIZE):
        steps.non_rewrite_signs[index] = rewrite_threshold - 1 - steps.truncated_variates[index]
    if not unlikely(rules.is_glauber):
        for index in range(STEP_BATCH_SIZE):
            steps.thresholds[index] = approximate_threshold(
                steps.threshold_scales[index], log2_rewrite_threshold, steps.truncated_variates[index]
            )
        return
    for index in range(STEP_BATCH_SIZE):
        variate, complement = steps.truncated_variates[index], max(steps.non_rewrite_signs[index], 0)
        steps.thresholds[index] = approximate_threshold(
            steps.threshold_scales[index], approximate_log2(complement), variate
        )
        steps.truncated_variates[index] = min(variate, complement)


cdef inline void sum_byte_windows(
    float *sums, StepBatch *steps, int step_count, const QuantizedWeights *quantized,
    const int8_t *window_weights, int weight_stride, bint is_signed,
) noexcept nogil:
    cdef int16_t window_sums[STEP_BATCH_SIZE]
    cdef int index
    for index in range(STEP_BATCH_SIZE):
        window_sums[index] = 0
    for index in range(0, step_count, 8):
        sum_window_x8(
            window_sums + index, <uint8_t **>(steps.addresses + index),
            window_weights + index * weight_stride, weight_stride,
            (<const ByteWindowTable *>quantized.window_table).scales, steps.proposal_indices + index,
            steps.new_codes + index, is_signed,
        )
    for index in range(STEP_BATCH_SIZE):
        sums[index] = window_sums[index]


cdef inline void sum_coupled_windows(
    float *sums, StepBatch *steps, int step_count, uint8_t K, const QuantizedWeights *quantized,
    const int8_t *window_weights, int weight_stride,
) noexcept nogil:
    cdef const uint8_t *center
    cdef int index
    for index in range(step_count):
        center = get_pointer(steps.addresses[index], False)
        steps.new_codes[index] = propose_code(steps.proposal_indices[index], center[0], False)
        sums[index] = <float>(1.0 / COUPLING_SCALE) * sum_coupled_window(
            center, window_weights + index * weight_stride,
            (<const ByteWindowTable *>quantized.window_table).scales,
            get_coupling_rows(quantized, K, center[0], steps.new_codes[index], 0),
        )


cdef inline void add_fields(
    float *energy_changes, const StepBatch *steps, int step_count, const float *fields, bint is_binary
) noexcept nogil:
    cdef float binary_changes[2]
    cdef uint8_t code
    cdef int index
    binary_changes[0], binary_changes[1] = fields[0] - fields[1], fields[1] - fields[0]
    for index in range(step_count):
        code = read_code(steps.addresses[index], is_binary)
        energy_changes[index] += (
            binary_changes[code] if is_binary else fields[code] - fields[<uint8_t>steps.new_codes[index]]
        )


cdef inline void evaluate_approximate(
    StepBatch *steps, int step_count, const Rules *rules, const QuantizedWeights *quantized,
    const int8_t *window_weights, int weight_stride, float log2_rewrite_threshold, bint is_binary,
) noexcept nogil:
    """Classify the first `step_count` steps, a multiple of 8, as accepted, rejected or undecided.

    For bytes the `window_weights` of consecutive steps are `weight_stride` bytes apart, which is 0 if they
    are shared. The mask bits from `step_count` on are unspecified.
    """
    cdef int32_t undecided_signs[STEP_BATCH_SIZE]
    cdef int32_t bit_sums[STEP_BATCH_SIZE]
    cdef float energy_changes[STEP_BATCH_SIZE]
    cdef float margins[STEP_BATCH_SIZE]
    cdef int index
    compute_thresholds(steps, rules, log2_rewrite_threshold)
    if is_binary:
        sum_bit_windows(
            bit_sums, steps.addresses, steps.left_counts, steps.right_counts,
            <const BitWindowTable *>quantized.window_table,
        )
        for index in range(STEP_BATCH_SIZE):
            energy_changes[index] = bit_sums[index]
    elif unlikely(rules.couplings != NULL):
        for index in range(STEP_BATCH_SIZE):
            energy_changes[index] = 0
        sum_coupled_windows(
            energy_changes, steps, step_count, rules.K, quantized, window_weights, weight_stride
        )
    elif unlikely(quantized.coupling_rows != NULL):
        sum_byte_windows(energy_changes, steps, step_count, quantized, window_weights, weight_stride, True)
    else:
        sum_byte_windows(energy_changes, steps, step_count, quantized, window_weights, weight_stride, False)
    if unlikely(rules.is_general):
        for index in range(STEP_BATCH_SIZE if rules.is_negative else 0):
            energy_changes[index] = -energy_changes[index]
        if quantized.fields:
            add_fields(energy_changes, steps, step_count, quantized.fields, is_binary)
    for index in range(STEP_BATCH_SIZE):
        margins[index] = steps.thresholds[index] - energy_changes[index]
        # Negative if |margin| < error bound, or if the truncated variate is below its minimum.
        undecided_signs[index] = (
            get_float_bits(fabsf(margins[index]) - steps.error_bounds[index])
            | (steps.truncated_variates[index] - <int32_t>MIN_TRUNCATED_VARIATE)
        )
    steps.undecided_mask = extract_sign_mask(undecided_signs)
    steps.accepted_mask = ~extract_sign_mask(<const int32_t *>margins) & ~steps.undecided_mask


def measure_log2_error():
    """Measure the error of the approximate logarithm on a fine grid over its domain.

    Returns
    -------
    max_error : float
        The largest absolute error in log2, including the truncation of the variate.
    error_bound : float
        The bound that the kernel assumes. The kernel is exact only if `max_error` is below it.
    """
    cdef uint32_t variate = MIN_TRUNCATED_VARIATE
    cdef double max_error = 0
    while variate < 1 << VARIATE_HIGH_BITS:
        max_error = max(
            max_error,
            approximate_log2(variate) - log2(variate),
            log2(variate + 1) - approximate_log2(variate),
        )
        variate += 1 + (variate >> 18)
    return max_error, LOG2_ERROR_BOUND
