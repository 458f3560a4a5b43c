"""Growth with replica exchange between sentences of equal length. This is not the paper's model."""

import math

import numpy as np

from csrlm.kernels.base import GrowthState, Letters, create_growth_state
from csrlm.kernels.energy import compute_energies
from csrlm.kernels.random_streams import draw_initial_letters
from csrlm.sampling.measurements import MeasurementBuffer
from csrlm.sampling.replica_exchange import ReplicaExchange
from csrlm.sampling.task import ProcessGroup
from csrlm.storage.layout import Arrays


def get_exchange_lengths(max_length: int) -> set[int]:
    """Returns the lengths ⌈2^(k/4)⌉ below `max_length`. One round of exchanges follows each."""
    lengths = {math.isqrt(math.isqrt(2**k - 1)) + 1 for k in range(4 * max_length.bit_length())}
    return {N for N in lengths if N < max_length}


class TemperedGrowthSampler:
    """Each replica is a separate ladder, with one sentence at every temperature."""

    _state: GrowthState

    def __init__(self, buffer: MeasurementBuffer, processes: ProcessGroup) -> None:
        self._buffer, self._processes, group = buffer, processes, buffer.group
        self._exchange_lengths = get_exchange_lengths(group.max_length)
        self._stage_lengths = sorted(
            N for N in self._exchange_lengths | set(group.lengths) if N >= group.model.initial_length
        )
        size = max(1, buffer.kernel.batch_bytes // (group.max_length * len(group.temperatures)))
        self._start_batch(range(min(size, len(buffer.replicas))))

    def collect_samples(self) -> None:
        buffer, group = self._buffer, self._buffer.group
        while self._rows:
            ladders, [N] = self._ladders, self._state.snapshot_lengths
            buffer.kernel.grow(self._state, ladders.T, group.q)
            letters = self._state.snapshots
            if N in group.lengths:
                buffer.record_sentences(
                    ladders.temperature_index, self._rows.start + ladders.ladder_index, letters
                )
            is_exchange = N in self._exchange_lengths
            # All members pass from one stage to the next together, directly after this reduction.
            energies = ladders.gather_by_walker(
                compute_energies(buffer.kernel, letters) if is_exchange else np.zeros(len(letters))
            )
            if is_exchange:
                ladders.attempt_exchanges(energies)
            if N < group.max_length:
                self._start_stage(letters, self._stage_lengths[self._stage_lengths.index(N) + 1])
            else:
                ladders.record_exchange_counts(np.array(self._rows) // group.range_size)
                self._start_batch(range(len(buffer.replicas))[self._rows.stop :][: len(self._rows)])

    def export_state(self) -> Arrays:
        position = {"position": np.array([self._rows.start, self._rows.stop, *self._state.snapshot_lengths])}
        return position | self._ladders.export_state(self._state.get_arrays()) if self._rows else position

    def import_state(self, state: Arrays) -> None:
        start, stop, N = state["position"].tolist()
        self._start_batch(range(start, stop))
        if self._rows:
            self._state = GrowthState((N,), **self._ladders.import_state(state, self._state.get_arrays()))

    def _start_batch(self, rows: range) -> None:
        self._rows, buffer = rows, self._buffer
        if rows:
            self._ladders = ReplicaExchange(buffer, self._processes, buffer.replicas[rows.start : rows.stop])
            self._start_stage(
                draw_initial_letters(self._ladders.states, buffer.group.model), self._stage_lengths[0]
            )

    def _start_stage(self, letters: Letters, N: int) -> None:
        self._state = create_growth_state(self._buffer.group.model, self._ladders.states, letters, [N])
