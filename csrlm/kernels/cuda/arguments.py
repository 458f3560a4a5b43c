"""The arguments of the device functions. Arrays are flat, and reach the device as plain pointers."""

from typing import Any, NamedTuple

Pointer = Any  # a `DeviceArray` on the host

THREADS_PER_BLOCK = 32
TABULATED_SHELL_COUNT = 256  # beyond these, all sites of a word get its mean weight
THRESHOLD_REQUESTED = -1


class PackedSentences(NamedTuple):
    words: Pointer  # uint32 [sentence, word, plane]; `bit_planes` describes the format
    row_size: int  # the words of one sentence in all planes, with two words of padding in each


class Replicas(NamedTuple):
    """One element for each sentence."""

    lengths: Pointer  # int32
    rng_states: Pointer  # uint64 [sentence, 4]
    rewrite_thresholds: Pointer  # uint64: (1 − q) 2^63
    temperatures: Pointer  # float64: T/J
    log2_scales: Pointer  # float32: (T/J) ln 2, and finite
    round_lengths: Pointer  # int32: the iterations between two opportunities to grow
    # The acceptance threshold from the host's logarithm, for the step with this value of the RNG's counter.
    host_thresholds: Pointer  # int64: 0, THRESHOLD_REQUESTED, or the threshold
    host_threshold_counters: Pointer  # uint64


class Rules(NamedTuple):
    """As in cython/rules.pxd."""

    K: int
    copy_threshold: Any  # uint64
    r_minus: float
    r_plus: float
    fixed_range: int


class ShellTables(NamedTuple):
    """A word's index is 2 × shell + side. All arrays but the first are float32."""

    cumulative: Pointer  # `WeightTables.cumulative`
    byte_sums: Pointer  # [word, byte, value]: half the sum of eight weights, signed by the value's bits
    excluded_weights: Pointer  # [word, n]: the sum of all but the word's n nearest weights, for n = 0 to 32
    mean_weights: Pointer  # [word]


class Stage(NamedTuple):
    """The launches that bring all sentences to `stop_length`."""

    stop_length: int
    iteration_limit: int  # of one launch
    error_bounds: Pointer  # float32 [shell]: on ΔE/J, after summing up to that shell in single precision
    shell_count: int  # a rewrite that is undecided after these is evaluated exactly
    log_tolerance: float  # the most that the device's and the host's threshold can differ, relatively
    block_words: int  # in each plane, with two words of padding
    # Unless the sentences are in shared memory:
    block_fill: int  # the most letters that a block receives at the start of a launch
    max_block_count: int
    words: Pointer  # uint32 [sentence, block, word, plane]
    block_starts: Pointer  # int32 [sentence, block + 1]
