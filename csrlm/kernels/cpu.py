"""The Cython kernels: the tuned kernel in each SIMD variant, and the direct sum."""

from importlib import import_module

import numpy as np
from numpy.typing import ArrayLike, NDArray

from csrlm.config.schema import Model
from csrlm.kernels import _batch, _cluster, _measure, _weights
from csrlm.kernels.base import GrowthState, IndexArray, Letters, Poll, RngStates, iterate_chunks
from csrlm.kernels.interaction import get_interaction
from csrlm.kernels.weights import get_weight_tables
from csrlm.observables import LetterStatistics

SIMD_VARIANTS = _batch.get_simd_variants()  # those of this processor, the fastest first


class TunedKernel:
    """The `Kernel` that decides most rewrites from a partial sum. docs/kernel.md explains it.

    `block_capacity` (at least 128 letters) overrides the gap buffer's block size. It changes only the speed.
    """

    batch_bytes = 2**22  # small enough to be measured from the cache

    def __init__(
        self,
        model: Model,
        poll: Poll = lambda: None,
        simd_variant: str = SIMD_VARIANTS[0],
        block_capacity: int | None = None,
    ) -> None:
        self.model, self.poll, self.name = model, poll, simd_variant
        self._block_capacity, self._is_binary = block_capacity, get_interaction(model).is_binary
        self._simd_module = import_module(f"csrlm.kernels._tuned_{simd_variant}")
        self._run_batch = self._simd_module.run_batch

    def grow(self, state: GrowthState, T: ArrayLike, q: float) -> None:
        self._advance(state, T, q, 2**63 - 1)

    def run_metropolis_steps(
        self, states: RngStates, letters: Letters, T: ArrayLike, step_counts: IndexArray, step_limit: int
    ) -> None:
        count, N = letters.shape
        lengths, no_terminals = np.full(count, N), np.empty((count, 0), np.uint8)
        state = GrowthState((N,), states, letters, no_terminals, lengths, lengths, step_counts)
        self._advance(state, T, 0.0, step_limit)

    def run_cluster_sweeps(
        self, states: RngStates, letters: Letters, T: ArrayLike, sweep_counts: IndexArray, sweep_limit: int
    ) -> None:
        (count, N), K = letters.shape, self.model.K
        temperatures, parents = reduce_temperatures(self.model, T, count), np.empty(N, np.int32)
        cumulative = get_weight_tables(self.model, N).cumulative
        interaction_range = _weights.compute_interaction_range(self.model, N)
        for sweep in range(sweep_counts.min(), sweep_limit):
            for rows in iterate_chunks(count, 25 * N, self.poll):
                _cluster.run_cluster_sweep(
                    letters[rows], states[rows], temperatures[rows], sweep_counts[rows], sweep, K, cumulative,
                    interaction_range, parents,
                )  # fmt: skip
            self.poll()

    def count_letters(self, letters: Letters, lengths: IndexArray | None = None) -> LetterStatistics:
        count, N = letters.shape
        statistics = LetterStatistics(np.empty((count, self.model.K), np.int64), np.empty(count))
        _measure.count_letters(letters, np.full(count, N) if lengths is None else lengths, *statistics)
        return statistics

    def count_equal_pairs(self, letters: Letters, distances: ArrayLike) -> IndexArray:
        distances = np.asarray(distances, np.int64)
        pair_counts = np.empty((len(letters), len(distances)), np.int64)
        self._simd_module.count_equal_pairs(letters, self.model.K, distances, pair_counts)
        return pair_counts

    def count_lanes(self, q: float, max_length: int) -> int:
        return 64 if self._fits_one_block(q, max_length) else 1

    def estimate_step_time(self, q: float, max_length: int) -> float:
        nanoseconds = (3.2 if self._is_binary else 6.0) * (2.3 if self.name == "portable" else 1)
        nanoseconds *= 2 + self.model.K // 16 if self.model.coupling else 1
        if not self._fits_one_block(q, max_length):
            return 2.5 * nanoseconds
        return (
            1.6 * nanoseconds
            if self.model.t or max_length > (2**17 if self._is_binary else 2**15)
            else nanoseconds
        )

    def _advance(self, state: GrowthState, T: ArrayLike, q: float, step_limit: int) -> None:
        max_length = state.snapshot_lengths[-1]
        batch = _batch.Batch(
            self.model,
            get_weight_tables(self.model, max_length),
            q,
            state,
            reduce_temperatures(self.model, T, len(state.lengths)),
            step_limit,
            self._block_capacity or self._select_block_capacity(q, max_length),
            self.poll,
        )
        self._run_batch(batch)

    def _fits_one_block(self, q: float, max_length: int) -> bool:
        """Only such sentences run in lockstep. The limit is lower where growth is frequent or costly."""
        if self._is_binary and not self.model.t:  # letters are bits
            return q * max_length <= 2700 or max_length <= 32768
        return q == 0 or max_length <= (65536 if q <= 0.1 and not self.model.t else 16384)

    def _select_block_capacity(self, q: float, max_length: int) -> int:
        """Large blocks have fewer windows that cross a gap; small ones move fewer letters at a growth."""
        if self._fits_one_block(q, max_length):
            return max_length
        if self._is_binary and not self.model.t:
            return int(np.clip(4 * (max_length / q) ** 0.5, 4096, 2**17))
        return 8192 if q < 0.03 and not self.model.t else 4096


class DirectKernel(TunedKernel):
    """The reference `Kernel`: every rewrite sums its whole context."""

    def __init__(self, model: Model, poll: Poll = lambda: None) -> None:
        super().__init__(model, poll)
        self.name, self._run_batch = "direct", import_module("csrlm.kernels._direct").run_batch

    def estimate_step_time(self, q: float, max_length: int) -> float:
        model = self.model
        context = (
            (model.r_minus + model.r_plus) * max_length
            if model.fixed_range is None
            else 2 * model.fixed_range
        )
        return 20 + 0.6 * min(context, max_length)


def reduce_temperatures(model: Model, T: ArrayLike, sentence_count: int) -> NDArray[np.float64]:
    """Returns each sentence's T in the kernels' unit; infinity where every rewrite is accepted."""
    unit = get_interaction(model).unit
    with np.errstate(over="ignore"):
        return np.full(sentence_count, np.divide(T, unit) if unit else np.inf)
