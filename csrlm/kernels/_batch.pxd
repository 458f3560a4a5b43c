from libc.stdint cimport int64_t, int8_t, uint8_t

from rng cimport RngState
from rules cimport Rules


# Pointers into the quantized tables of WeightTables, in csrlm/kernels/weights.py. Shell k contains the
# distances d with shell_boundaries[k] < d <= shell_boundaries[k + 1]. Shell 0 is the window.
cdef struct QuantizedWeights:
    const void *window_table  # a BitWindowTable at K = 2, and otherwise a ByteWindowTable
    int64_t approximate_error  # the maximum quantization error of the approximate test, in fixed point
    const int8_t *shell_weights  # shells 1 and above: the left side ends here, and the right side begins
    const int64_t *shell_boundaries
    const int64_t *shell_units  # [shell]: the fixed-point value of a quantized weight of 1
    const int64_t *shell_error_bounds  # [shell]: the maximum quantization error of its sum, in fixed point
    const int64_t *cumulative_magnitudes  # as Rules.cumulative_weights, for the weights' magnitudes
    const uint8_t *coupling_rows  # [code, digit, coupling_stride]; NULL if comparisons give the terms
    int64_t coupling_stride
    const float *fields  # [code], in window units; NULL without a field
    double max_field  # in fixed point


# The docstring in cython/batch.pyx describes the arrays.
cdef class Batch:
    cdef Rules rules
    cdef QuantizedWeights quantized
    cdef int64_t max_length, snapshot_stride, step_limit, block_capacity
    cdef int64_t replica_count  # of those that are unfinished
    cdef const int64_t *rows  # [replica_count]: their indices into the arrays below
    cdef const int64_t *lengths  # ascending; the last is max_length
    cdef const double *temperatures  # [row]: T / J
    cdef RngState *rng_states  # [row]
    cdef uint8_t *snapshots  # [row, snapshot_stride]
    cdef uint8_t *is_terminal  # [row, max_length]; NULL without terminals
    cdef int64_t *current_lengths  # [row]
    cdef int64_t *nonterminal_counts  # [row]
    cdef int64_t *step_counts  # [row]
    cdef object array_references  # keeps the memory behind the pointers allocated
    cdef object poll
    cdef int64_t work_since_clock_read
    cdef double next_poll_time  # CLOCK_MONOTONIC, in seconds

    cdef int poll_if_due(self, int64_t work) except -1 nogil
