"""The `Device` for one GPU: it launches the stages of a growth."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from csrlm.config.schema import Model
from csrlm.kernels import _batch
from csrlm.kernels.base import Letters, Poll, ProfileFunction, RngStates
from csrlm.kernels.cpu import reduce_temperatures
from csrlm.kernels.cuda.arguments import (
    THREADS_PER_BLOCK,
    THRESHOLD_REQUESTED,
    PackedSentences,
    Replicas,
    Rules,
    ShellTables,
    Stage,
)
from csrlm.kernels.cuda.batch import DeviceSentenceBatch, copy_to_device
from csrlm.kernels.cuda.driver import DeviceArray, Gpu
from csrlm.kernels.cuda.planning import (
    Tuning,
    count_padded_words,
    count_planes,
    estimate_profile,
    plan_stages,
)
from csrlm.kernels.cuda.tables import ShellWeights
from csrlm.observables import SentenceBatch

MIN_ITERATION_LIMIT, MAX_ITERATION_LIMIT = 2**8, 2**22
INITIAL_ITERATION_LIMIT = 2**13


class CudaDevice:
    def __init__(
        self, gpu: Gpu, model: Model, max_length: int, poll: Poll, tuning: Tuning | None = None
    ) -> None:
        tuning = tuning or Tuning()
        shared_bytes = min(tuning.max_shared_bytes, gpu.max_shared_bytes // THREADS_PER_BLOCK)
        self._gpu, self._model, self._poll = gpu, model, poll
        self._tuning, self._plane_count = tuning._replace(max_shared_bytes=shared_bytes), count_planes(model)
        self._weights = ShellWeights(model, max_length)
        self._tables = ShellTables(*map(copy_to_device, self._weights.build_tables()))
        copy_threshold = np.uint64(_batch.compute_rule_thresholds(model, 1)[1])
        fixed_range = -1 if model.context is None else model.context
        self._rules = Rules(model.K, copy_threshold, model.r_minus, model.r_plus, fixed_range)
        self.estimate_profile: ProfileFunction = partial(
            estimate_profile,
            name=gpu.name,
            multiprocessor_count=gpu.multiprocessor_count,
            free_bytes=gpu.get_free_bytes(),
            tuning=self._tuning,
        )
        self.profile = self.estimate_profile(model, max_length)
        self.host_threshold_count = 0

    def grow_sentences(
        self,
        states: RngStates,
        initial_letters: Letters,
        T: ArrayLike,
        q: ArrayLike,
        lengths: Sequence[int],
        on_progress: Callable[[float], None] = lambda fraction: None,
    ) -> Iterator[SentenceBatch]:
        (count, initial_length), plane_count = initial_letters.shape, self._plane_count
        q = np.full(count, q, np.float64)
        replicas = self._create_replicas(
            states, initial_length, reduce_temperatures(self._model, T, count), q
        )
        row_size = plane_count * count_padded_words(lengths[-1])
        packed = PackedSentences(DeviceArray(count * row_size, np.uint32), row_size)
        packed.words.write_columns(_pack_letters(initial_letters, plane_count))
        layouts = plan_stages(self._model, lengths, self._tuning)
        words = DeviceArray(count * max(layout.count_words(plane_count) for layout in layouts), np.uint32)
        block_starts = DeviceArray(count * (1 + max(layout.max_block_count for layout in layouts)), np.int32)

        # Each letter that a sentence gains takes 1/q steps.
        letter_fractions = 1 / q / (1 / q).sum() / (lengths[-1] - initial_length)
        current_lengths, iteration_limit = np.full(count, initial_length), INITIAL_ITERATION_LIMIT
        for stop_length, block_words, block_fill, max_block_count in layouts:
            bounds = copy_to_device(self._weights.compute_error_bounds(stop_length))
            function = (
                "growth.advance_in_global_memory" if max_block_count else "growth.advance_in_shared_memory"
            )
            shared_words = 0 if max_block_count else block_words * plane_count
            while current_lengths.min() < stop_length:
                stage = Stage(
                    stop_length, iteration_limit, bounds, bounds.size, self._tuning.log_tolerance,
                    block_words, block_fill, max_block_count, words, block_starts,
                )  # fmt: skip
                arguments = packed, replicas, self._rules, self._tables, stage
                duration = self._run_function(function, count, arguments, shared_words)
                previous_lengths, current_lengths = current_lengths, replicas.lengths.read()
                on_progress(float(((current_lengths - previous_lengths) * letter_fractions).sum()))
                if current_lengths.min() < stop_length:
                    self._supply_thresholds(replicas, current_lengths, q)
                    scaled = iteration_limit * min(self._tuning.launch_duration / duration, 4)
                    iteration_limit = int(min(max(scaled, MIN_ITERATION_LIMIT), MAX_ITERATION_LIMIT))
            if stop_length == lengths[-1]:
                states[:] = replicas.rng_states.read().reshape(-1, 4)
            if stop_length in lengths:
                yield DeviceSentenceBatch(self._run_function, packed, (count, stop_length), self._model.K)

    def _run_function(
        self, name: str, thread_count: int, arguments: tuple[Any, ...], shared_words: int = 0
    ) -> float:
        self._poll()
        return self._gpu.run_function(
            name, self._plane_count, thread_count, arguments, self._poll, shared_words
        )

    def _create_replicas(
        self, states: RngStates, length: int, temperatures: NDArray[np.float64], q: NDArray[np.float64]
    ) -> Replicas:
        q_values, q_index = np.unique(q, return_inverse=True)
        thresholds = np.array(
            [_batch.compute_rule_thresholds(self._model, x)[0] for x in q_values], np.uint64
        )
        # This length minimizes the sum of the threads' waits and the cost of a round's growths.
        round_lengths = 1 + np.sqrt(self._tuning.round_scale * (1 - q_values) / np.maximum(q_values, 1e-3))
        return Replicas(
            copy_to_device(np.full(len(q), length), np.int32),
            copy_to_device(states),
            copy_to_device(thresholds[q_index]),
            copy_to_device(temperatures),
            copy_to_device(np.minimum(temperatures, 1e30) * math.log(2), np.float32),
            copy_to_device(round_lengths.astype(np.int32)[q_index]),
            DeviceArray(len(q), np.int64),
            DeviceArray(len(q), np.uint64),
        )

    def _supply_thresholds(
        self, replicas: Replicas, lengths: NDArray[np.int64], q: NDArray[np.float64]
    ) -> None:
        """Computes, with the CPU kernels' own code, the thresholds that threads have requested."""
        thresholds = replicas.host_thresholds.read()
        if not len(rows := np.flatnonzero(thresholds == THRESHOLD_REQUESTED)):
            return
        states, temperatures = replicas.rng_states.read().reshape(-1, 4), replicas.temperatures.read()
        for row in rows:
            thresholds[row] = _batch.compute_next_threshold(
                self._model, q[row], temperatures[row], states[row], lengths[row]
            )
        replicas.host_thresholds.write(thresholds)
        self.host_threshold_count += len(rows)


def _pack_letters(letters: Letters, plane_count: int) -> NDArray[np.uint32]:
    """Returns [sentence, word × plane], beginning with a word of padding."""
    count, length = letters.shape
    planes = np.zeros((count, plane_count, 4 * (count_padded_words(length) - 1)), np.uint8)
    bits = letters[:, None, :] >> np.arange(plane_count, dtype=np.uint8)[:, None] & 1
    planes[..., 4 : 4 + -(-length // 8)] = np.packbits(bits, axis=2, bitorder="little")
    return planes.view("<u4").swapaxes(1, 2).reshape(count, -1)
