"""Replica exchange: walkers swap temperatures with their neighbours, on one rank or several."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from csrlm.config.validation import MAX_LADDER_TEMPERATURES
from csrlm.kernels.base import IndexArray
from csrlm.kernels.random_streams import create_rng_states, draw_uniforms
from csrlm.sampling.measurements import MeasurementBuffer
from csrlm.sampling.task import ProcessGroup
from csrlm.storage.layout import Arrays


def compute_log_acceptance(beta: NDArray[np.float64], energies: NDArray[np.float64]) -> NDArray[np.float64]:
    """(β_a − β_b)(E_a − E_b) for each pair of neighbouring temperatures, on the last axis."""
    return np.diff(beta) * np.diff(energies)


class ReplicaExchange:
    """Independent ladders, each with one walker (a sentence and its random stream) for every temperature.

    A rank holds the same walkers of every ladder. `states`, `ladder_index`, `walker_index` and
    `temperature_index` have one row for each. Walkers never move between ranks; their temperatures do.
    """

    def __init__(
        self,
        buffer: MeasurementBuffer,
        processes: ProcessGroup,
        ladders: range,
        **stream_key: object,
    ) -> None:
        self.buffer, self.processes, group = buffer, processes, buffer.group
        self.temperatures: NDArray[np.float64] = np.array(group.temperatures)
        ladder_count, temperature_count = len(ladders), len(self.temperatures)
        local_walkers = np.arange(processes.rank, temperature_count, processes.size)
        self.ladder_index = np.repeat(np.arange(ladder_count), len(local_walkers))
        self.walker_index = np.tile(local_walkers, ladder_count)
        self.temperature_index: IndexArray = self.walker_index.copy()
        self._walker_order = np.tile(np.arange(temperature_count), (ladder_count, 1))  # [ladder, temperature]
        # Accepted and attempted exchanges with the next temperature.
        self._exchange_counts = np.zeros((ladder_count, temperature_count, 2), np.int64)
        self._round_count = np.zeros((), np.int64)

        stream_key |= {"q": group.q, "ladder": group.temperatures}
        walkers = (ladders.start + self.ladder_index) * MAX_LADDER_TEMPERATURES + self.walker_index
        self.states = create_rng_states(group.seed, group.model, walkers, purpose="walker", **stream_key)
        self.shared_states = create_rng_states(
            group.seed, group.model, ladders, purpose="exchange", **stream_key
        )

    @property
    def T(self) -> NDArray[np.float64]:
        """The current temperature of each of this rank's walkers."""
        return self.temperatures[self.temperature_index]

    def gather_by_walker(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Collective. Turns each rank's `values[row, ...]` into [ladder, walker, ...] on all ranks."""
        return self.processes.allreduce_bits(self._scatter_rows(values))

    def sort_by_temperature(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turns `values[ladder, walker, ...]` into [ladder, temperature, ...]."""
        return values[np.arange(len(values))[:, None], self._walker_order]

    def attempt_exchanges(self, energies: NDArray[np.float64]) -> None:
        """Takes `energies[ladder, walker]`. Calls alternate between even and odd pairs."""
        energies = self.sort_by_temperature(energies)
        pairs = slice(int(self._round_count) % 2, len(self.temperatures) - 1, 2)
        self._round_count += 1
        with np.errstate(all="ignore"):  # 1/T may overflow, and the resulting NaN rejects the exchange
            log_acceptance_ratio = compute_log_acceptance(1 / self.temperatures, energies)[:, pairs]
        uniforms = draw_uniforms(self.shared_states, log_acceptance_ratio.shape[1])
        is_accepted = np.log(uniforms) < log_acceptance_ratio
        self._exchange_counts[:, pairs, 0] += is_accepted
        self._exchange_counts[:, pairs, 1] += 1
        lower, upper = self._walker_order[:, pairs], self._walker_order[:, pairs.start + 1 :: 2]
        lower[is_accepted], upper[is_accepted] = upper[is_accepted], lower[is_accepted]
        self._update_temperature_index()

    def record_exchange_counts(self, range_offsets: IndexArray) -> None:
        """Adds each ladder's counts, which all ranks have, to the task's range at `range_offsets[ladder]`."""
        by_range = self.buffer.arrays["exchanges"].swapaxes(0, 1)
        np.add.at(by_range, range_offsets, self._exchange_counts.astype(by_range.dtype))

    def export_state(self, walker_arrays: Arrays) -> Arrays:
        """Returns this rank's part of the state, with the caller's `walker_arrays[name][row, ...]`."""
        walker_arrays = walker_arrays | {"rng_states": self.states}
        return self._get_shared_arrays() | {name: self._scatter_rows(x) for name, x in walker_arrays.items()}

    def import_state(self, state: Arrays, walker_arrays: Arrays) -> Arrays:
        """Returns this rank's rows of the arrays that were exported under the names of `walker_arrays`."""
        for name, array in self._get_shared_arrays().items():
            array[...] = state[name]
        self._update_temperature_index()
        rows = {
            name: state[name][self.ladder_index, self.walker_index] for name in [*walker_arrays, "rng_states"]
        }
        self.states = rows["rng_states"]
        return {name: rows[name] for name in walker_arrays}

    def _get_shared_arrays(self) -> Arrays:
        return {
            "shared_states": self.shared_states,
            "walker_order": self._walker_order,
            "exchange_counts": self._exchange_counts,
            "exchange_round_count": self._round_count,
        }

    def _scatter_rows(self, values: NDArray[Any]) -> NDArray[Any]:
        scattered = np.zeros((*self._walker_order.shape, *values.shape[1:]), values.dtype)
        scattered[self.ladder_index, self.walker_index] = values
        return scattered

    def _update_temperature_index(self) -> None:
        self.temperature_index = np.argsort(self._walker_order, axis=1)[self.ladder_index, self.walker_index]
