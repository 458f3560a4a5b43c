"""The paper's model: independent replicas, each measured when it first reaches each length."""

from collections.abc import Callable, Sequence

import numpy as np

from csrlm.config.schema import Model
from csrlm.kernels.base import Device, GrowthState, Kernel, Letters, RngStates, create_growth_state
from csrlm.kernels.random_streams import create_rng_states, draw_initial_letters
from csrlm.sampling.measurements import MeasurementBuffer, measure_sentences
from csrlm.sampling.task import ProcessGroup
from csrlm.storage.layout import Arrays

MAX_BATCH_BYTES = 2**26


def initialize_replicas(
    model: Model, seed: int, q: float, temperatures: Sequence[float], replicas: range
) -> tuple[RngStates, Letters]:
    """Returns the states and the initial sentences of every replica at every temperature."""
    states = np.concatenate([create_rng_states(seed, model, replicas, q=q, T=T) for T in temperatures])
    return states, draw_initial_letters(states, model)


def select_batch_size(kernel: Kernel, q: float, lengths: Sequence[int]) -> int:
    """Returns the number of sentences that the kernel prefers to grow in one call."""
    size, lane_count = max(1, kernel.batch_bytes // sum(lengths)), kernel.count_lanes(q, lengths[-1])
    return size if lane_count * sum(lengths) > MAX_BATCH_BYTES else -(-size // lane_count) * lane_count


class GrowthSampler:
    """Grows every replica at every temperature, one batch after another."""

    _state: GrowthState

    def __init__(self, buffer: MeasurementBuffer, processes: ProcessGroup) -> None:
        self._buffer, group = buffer, buffer.group
        self._rng_states, self._initial_letters = initialize_replicas(
            group.model, group.seed, group.q, buffer.temperatures, buffer.replicas
        )
        self._start_batch(0)

    def collect_samples(self) -> None:
        buffer, group = self._buffer, self._buffer.group
        while count := len(self._state.lengths):
            temperature_index, row = np.divmod(self._start + np.arange(count), len(buffer.replicas))
            buffer.kernel.grow(self._state, np.take(buffer.temperatures, temperature_index), group.q)
            for N in group.lengths:
                buffer.kernel.poll()
                buffer.record_sentences(
                    temperature_index, row, self._state.get_snapshot(N), self._state.lengths
                )
            self._start_batch(self._start + count)

    def export_state(self) -> Arrays:
        return {"start": np.array(self._start), **self._state.get_arrays()}

    def import_state(self, state: Arrays) -> None:
        self._start = int(state["start"])
        self._state = GrowthState(
            self._buffer.group.lengths, **{x: state[x] for x in self._state.get_arrays()}
        )

    def _start_batch(self, start: int) -> None:
        self._start, group = start, self._buffer.group
        rows = slice(start, start + select_batch_size(self._buffer.kernel, group.q, group.lengths))
        self._state = create_growth_state(
            group.model, self._rng_states[rows], self._initial_letters[rows], group.lengths
        )


def sample_growth_on_device(
    buffers: Sequence[MeasurementBuffer], device: Device, on_progress: Callable[[float], None]
) -> None:
    """Grows the sentences of several tasks together. Their groups may differ only in q."""
    group, counts = buffers[0].group, [buffer.sentence_count for buffer in buffers]
    replicas = (
        initialize_replicas(group.model, group.seed, x.group.q, x.temperatures, x.replicas) for x in buffers
    )
    states, initial_letters = map(np.concatenate, zip(*replicas, strict=True))
    T = np.concatenate([np.repeat(buffer.temperatures, len(buffer.replicas)) for buffer in buffers])
    q = np.repeat([buffer.group.q for buffer in buffers], counts)
    for batch in device.grow_sentences(states, initial_letters, T, q, group.lengths, on_progress):
        values, offset = measure_sentences(group, batch, buffers[0].kernel, buffers[0].functions), 0
        for buffer, count in zip(buffers, counts, strict=True):
            rows = {name: value[offset : offset + count] for name, value in values.items()}
            buffer.store_measurements(slice(None), batch, rows, offset)
            offset += count
