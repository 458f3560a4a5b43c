"""The arguments of one kernel call, and the detection of processor features."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport ldexp
from libc.stdint cimport int64_t, int8_t, uint64_t, uint8_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from csrlm.kernels._weights cimport compute_interaction_range, create_range_rules
from rng cimport RngState, draw_word
from rules cimport Rules, compute_acceptance_threshold, compute_side_range, extract_rule_variate

import numpy as np

from csrlm.kernels.interaction import get_interaction

cdef extern from *:
    """
    #if defined(__x86_64__)
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("bmi") && HAS("bmi2"))
    #define HAS_AVX512 (HAS_AVX2 && HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"))
    """
    bint HAS_AVX2, HAS_AVX512

cdef enum:
    WORK_PER_CLOCK_READ = 8192  # amortizes the cost of clock_gettime()

cdef double POLL_INTERVAL_SECONDS = 0.001


def get_simd_variants():
    """List the SIMD variants of the tuned kernel that this processor supports.

    Returns
    -------
    list of str
        A subset of "avx512", "avx2" and "portable", fastest first. "portable" is always included.
    """
    is_supported = {"avx512": HAS_AVX512, "avx2": HAS_AVX2, "portable": True}
    return [variant for variant in is_supported if is_supported[variant]]


cdef uint64_t convert_to_threshold(double probability):
    """Return `probability` multiplied by 2^63, the scale of the thresholds in Rules."""
    return <uint64_t>ldexp(probability, 63)


cdef Rules create_rules(model, double q):
    """Return Rules without their tables."""
    cdef Rules rules = create_range_rules(model)
    rules.K, rules.q = model.K, q
    rules.rewrite_threshold = convert_to_threshold(1) - convert_to_threshold(q)
    rules.growth_threshold = convert_to_threshold(1) - convert_to_threshold(q * model.t)
    rules.copy_threshold = convert_to_threshold(1 if model.rule == "XX" else model.p_copy)
    return rules


def compute_rule_thresholds(model, double q):
    """Compute `rewrite_threshold` and `copy_threshold` of Rules, for a kernel outside Cython."""
    cdef Rules rules = create_rules(model, q)
    return rules.rewrite_threshold, rules.copy_threshold


def compute_next_threshold(model, double q, double temperature, const uint64_t[::1] rng_state, int64_t N):
    """Compute the acceptance threshold of the next step of N nonterminals. `temperature` is T / J."""
    cdef Rules rules = create_rules(model, q)
    cdef RngState rng = RngState(rng_state[0], rng_state[1], rng_state[2], rng_state[3])
    cdef uint64_t rule_variate = extract_rule_variate(draw_word(&rng), N, rules.K)
    cdef int64_t context_size = (
        compute_side_range(&rules, rules.r_minus, N) + compute_side_range(&rules, rules.r_plus, N)
    )
    return compute_acceptance_threshold(&rules, rule_variate, temperature, context_size)


cdef const void *get_data(array) except? NULL:
    """Return the memory of a contiguous array, or NULL for None."""
    if array is None:
        return NULL
    cdef const uint8_t[::1] data = array.reshape(-1, copy=False).view(np.uint8)
    return &data[0]


cdef check_shape(str name, tuple shape, tuple expected_shape):
    if shape != expected_shape:
        raise ValueError(f"{name} has shape {shape}, expected {expected_shape}")


cdef class Batch:
    """The arguments of `run_batch`: validated arrays, stored as pointers for use without the GIL.

    At q > 0 each replica grows until it has the last of `state.snapshot_lengths`, or has no nonterminals. At
    q = 0 it runs at that length until its step count is `step_limit`.

    Parameters
    ----------
    model : Model
    weight_tables : WeightTables
        Must cover the interaction range at the longest length.
    q : float
        The probability that a step is not a rewrite.
    state : GrowthState
        Advanced in place, also if `poll` raises.
    temperatures : float64 array, shape (row_count,)
        In units of `Interaction.unit`.
    step_limit : int
        The number of steps at q = 0. Pass 2^63 - 1 at q > 0.
    block_capacity : int
        The letters per block of the tuned kernel's gap buffer: at least 128, or at least the longest
        length. It affects only the speed.
    poll : callable
        Called without arguments about once per millisecond. It may raise to cancel the batch.

    Raises
    ------
    ValueError
        If the shapes, the lengths and `weight_tables` are inconsistent.
    """

    def __init__(
        self, model, weight_tables, double q, state, const double[::1] temperatures, int64_t step_limit,
        int64_t block_capacity, poll,
    ):
        cdef const int64_t[::1] cumulative_weights = weight_tables.cumulative
        cdef const int8_t[::1] window_table = weight_tables.window_table
        cdef const int8_t[::1] shell_weights = weight_tables.shell_weights
        cdef const int64_t[:, ::1] shell_parameters = weight_tables.shell_parameters
        cdef const int64_t[::1] lengths = np.array(state.snapshot_lengths, np.int64)
        cdef uint64_t[:, ::1] rng_states = state.rng_states
        cdef uint8_t[:, ::1] snapshots = state.snapshots, is_terminal = state.is_terminal
        cdef int64_t[::1] current_lengths = state.lengths, nonterminal_counts = state.nonterminal_counts
        cdef int64_t[::1] step_counts = state.step_counts
        cdef int64_t row_count = len(temperatures), interaction_range

        self.max_length, self.snapshot_stride = lengths[lengths.shape[0] - 1], sum(state.snapshot_lengths)
        check_shape("rng_states", state.rng_states.shape, (row_count, 4))
        check_shape("snapshots", state.snapshots.shape, (row_count, self.snapshot_stride))
        check_shape("is_terminal", state.is_terminal.shape, (row_count, self.max_length if model.t else 0))
        for name in ("lengths", "nonterminal_counts", "step_counts"):
            check_shape(name, getattr(state, name).shape, (row_count,))
        interaction_range = compute_interaction_range(model, self.max_length)
        if len(cumulative_weights) <= interaction_range:
            raise ValueError(
                f"weight_tables.cumulative has {len(cumulative_weights)} elements, expected more than the "
                f"interaction range {interaction_range} at length {self.max_length}"
            )
        if state.lengths.max() > self.max_length or not q and state.lengths.min() < self.snapshot_stride:
            raise ValueError(
                f"lengths are {state.lengths.min()} to {state.lengths.max()}, which do not suit the "
                f"snapshot lengths {state.snapshot_lengths} at q = {q}"
            )
        is_unfinished = state.lengths < self.max_length if q else state.step_counts < step_limit
        cdef const int64_t[::1] rows = np.flatnonzero(is_unfinished & (state.nonterminal_counts > 0))
        self.replica_count, self.rows = len(rows), &rows[0] if len(rows) else NULL

        self.rules = create_rules(model, q)
        self.rules.cumulative_weights = &cumulative_weights[0]
        interaction = get_interaction(model)
        self.rules.is_general, self.rules.is_binary = interaction.is_general, interaction.is_binary
        self.rules.is_glauber, self.rules.is_negative = model.acceptance == "glauber", interaction.sign < 0
        if interaction.is_general and not interaction.sign:
            self.rules.fixed_range = 0
        self.rules.fields = <const double *>get_data(interaction.fields)
        self.rules.couplings = <const int64_t *>get_data(interaction.couplings)
        self.rules.growth_thresholds = <const uint64_t *>get_data(interaction.growth_thresholds)

        self.quantized.cumulative_magnitudes = <const int64_t *>get_data(weight_tables.cumulative_magnitudes)
        self.quantized.coupling_rows = <const uint8_t *>get_data(weight_tables.coupling_rows)
        self.quantized.coupling_stride = (model.K // 16 + 1) * 16
        self.quantized.fields = <const float *>get_data(weight_tables.fields)
        self.quantized.max_field = interaction.fields.max()

        self.quantized.window_table = &window_table[0]
        self.quantized.approximate_error = weight_tables.approximate_error
        self.quantized.shell_weights = &shell_weights[shell_weights.shape[0] // 2]
        self.quantized.shell_boundaries = &shell_parameters[0, 0]
        self.quantized.shell_units = &shell_parameters[1, 0]
        self.quantized.shell_error_bounds = &shell_parameters[2, 0]

        self.rng_states, self.temperatures = <RngState *>&rng_states[0, 0], &temperatures[0]
        self.lengths, self.snapshots = &lengths[0], &snapshots[0, 0]
        self.is_terminal = &is_terminal[0, 0] if model.t else NULL
        self.current_lengths, self.nonterminal_counts = &current_lengths[0], &nonterminal_counts[0]
        self.step_counts = &step_counts[0]
        self.step_limit, self.block_capacity, self.poll = step_limit, block_capacity, poll
        self.array_references = weight_tables, interaction, state, temperatures, lengths, rows

    cdef int poll_if_due(self, int64_t work) except -1 nogil:
        """Check for signals and call `poll` if POLL_INTERVAL_SECONDS have elapsed. Both may raise.

        `work` is the cost since the previous call: steps in the tuned kernel, sites in the direct one.
        """
        cdef timespec now
        self.work_since_clock_read += work
        if self.work_since_clock_read < WORK_PER_CLOCK_READ:
            return 0
        self.work_since_clock_read = 0
        clock_gettime(CLOCK_MONOTONIC, &now)
        if now.tv_sec + 1e-9 * now.tv_nsec > self.next_poll_time:
            with gil:
                PyErr_CheckSignals()
                self.poll()
            clock_gettime(CLOCK_MONOTONIC, &now)
            self.next_poll_time = now.tv_sec + 1e-9 * now.tv_nsec + POLL_INTERVAL_SECONDS
        return 0
