"""Measures the sentences of one task, into arrays with the shapes of the file's datasets."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from csrlm.kernels.base import IndexArray, Kernel, Letters
from csrlm.observables import (
    STORED_OBSERVABLES,
    LetterStatistics,
    SentenceBatch,
    compute_correlation,
    compute_squared_magnetization,
)
from csrlm.sampling.functions import Functions, measure_observable
from csrlm.sampling.task import Task
from csrlm.storage.layout import PADDING_VALUE, Arrays, GroupLayout

PAIR_COUNTS = "pair_counts"  # for each sentence; the file holds only the mean of each range
MAX_CHUNK_LETTERS = 2**22  # of one call of an observable, unless a sentence is longer


class KernelSentenceBatch:
    """The `SentenceBatch` whose measurements a kernel takes."""

    def __init__(self, kernel: Kernel, letters: Letters) -> None:
        self._kernel, self._letters, self.length = kernel, letters, letters.shape[1]
        self.sentence_count = len(letters)

    @cached_property
    def letter_statistics(self) -> LetterStatistics:
        return self._kernel.count_letters(self._letters)

    def count_equal_pairs(self, distances: ArrayLike, sites: range | None = None) -> IndexArray:
        letters = self._letters if sites is None else self._letters[:, sites.start : sites.stop]
        return self._kernel.count_equal_pairs(letters, distances)

    def read_letters(self, sites: ArrayLike, rows: IndexArray | None = None) -> Letters:
        letters = self._letters if rows is None else self._letters[rows]
        if isinstance(sites, range):
            return letters[:, sites.start : sites.stop : sites.step]
        return letters[:, np.asarray(sites, np.intp)]


def measure_sentences(
    group: GroupLayout, batch: SentenceBatch, kernel: Kernel, functions: Functions
) -> Arrays:
    """Returns what `group` needs of each sentence at this length, as [sentence, ...]."""
    values = {name: x.measure(batch) for name, x in STORED_OBSERVABLES.items()}
    if (N := batch.length) == group.max_length:
        values["middle_probes"] = batch.read_letters(N // 2 + np.append(0, group.distances))
        values[PAIR_COUNTS] = batch.count_equal_pairs(group.distances, range(N // 4, N - N // 4))
    K, size = group.model.K, max(1, MAX_CHUNK_LETTERS // N)
    if "M2_staggered" in group.datasets:
        even_counts = kernel.count_letters(batch.read_letters(range(0, N, 2))).counts
        values["M2_staggered"] = K / (K - 1) * np.square((2 * even_counts - values["counts"]) / N).sum(axis=1)
    chunks: dict[str, list[NDArray[Any]]] = {spec.name: [] for spec in group.observables}
    for start in range(0, batch.sentence_count, size) if chunks else ():
        if start and not group.has_replica_exchange:  # a ladder cannot resume from here
            kernel.poll()
        letters = batch.read_letters(range(N), np.arange(start, min(start + size, batch.sentence_count)))
        for spec in group.observables:
            chunks[spec.name].append(measure_observable(spec, functions, K, letters))
    return values | {name: np.concatenate(parts) for name, parts in chunks.items()}


class MeasurementBuffer:
    """`arrays[name][temperature, row, ...]` start at zero, so a process group can join its members' parts."""

    def __init__(self, group: GroupLayout, task: Task, kernel: Kernel, functions: Functions) -> None:
        self.group, self.task, self.kernel, self.functions = group, task, kernel, functions
        self.temperatures = [group.temperatures[index] for index in task.temperature_indices]
        self.replicas = group.get_row_indices(task.ranges)
        self.arrays: Arrays = {
            name: np.zeros(group.get_shape(spec, len(task.temperature_indices), task.ranges), spec.dtype)
            for name, spec in group.datasets.items()
        }
        self.sentence_count = len(task.temperature_indices) * len(self.replicas)
        shape = len(task.temperature_indices), len(self.replicas), len(group.distances)
        self.arrays[PAIR_COUNTS] = np.zeros(shape, np.uint32)
        for spec in (x for x in group.observables if x.is_binned):  # these too are reduced at the end
            self.arrays[spec.name] = np.zeros(shape[:2] + self.arrays[spec.name].shape[2:], np.float32)

    def record_sentences(
        self,
        temperature_index: IndexArray,
        row: IndexArray,
        letters: Letters,
        final_lengths: IndexArray | None = None,
    ) -> None:
        """Measures sentences of one length. `temperature_index` and `row` locate each within the task."""
        group, N = self.group, letters.shape[1]
        if final_lengths is not None and group.model.t:
            if N == group.max_length:
                self._record_terminations(temperature_index, row, letters, final_lengths)
            reached = final_lengths >= N
            temperature_index, row, letters = temperature_index[reached], row[reached], letters[reached]
        if len(letters):
            batch = KernelSentenceBatch(self.kernel, letters)
            self.store_measurements(
                temperature_index * len(self.replicas) + row,
                batch,
                measure_sentences(group, batch, self.kernel, self.functions),
            )

    def store_measurements(
        self, index: IndexArray | slice, batch: SentenceBatch, values: Arrays, offset: int = 0
    ) -> None:
        """Stores `values` for the task's sentences at `index`, which counts replicas within temperatures.

        They are the sentences of `batch` from `offset` on.
        """
        for name, value in values.items():
            # Each sentence's values move as one item, because NumPy is slow over a short last axis.
            array, item = self.arrays[name], f"V{value[0].size * self.arrays[name].itemsize}"
            column = (
                self.group.lengths.index(batch.length) if name not in ("middle_probes", PAIR_COUNTS) else 0
            )
            items = np.ascontiguousarray(value, array.dtype).reshape(len(value), -1).view(item)
            array.reshape(self.sentence_count, -1).view(item)[index, column] = items[:, 0]
        _, stored_count, stored_length = self.arrays["sentences"].shape
        if batch.length == self.group.max_length and stored_count:
            indices = np.arange(self.sentence_count)[index] if isinstance(index, slice) else index
            temperature_index, row = np.divmod(indices, len(self.replicas))
            stored = np.flatnonzero(row < stored_count)
            letters = batch.read_letters(np.arange(stored_length), offset + stored)
            self.arrays["sentences"][temperature_index[stored], row[stored]] = letters

    def _record_terminations(
        self, temperature_index: IndexArray, row: IndexArray, letters: Letters, final_lengths: IndexArray
    ) -> None:
        arrays, index = self.arrays, (temperature_index, row)
        arrays["last_length"][index] = final_lengths
        arrays["last_counts"][index] = self.kernel.count_letters(letters, final_lengths).counts
        arrays["finished"][index] = final_lengths < self.group.max_length
        _, stored_count, stored_length = arrays["sentences"].shape
        is_stored = row < stored_count
        is_letter = np.arange(stored_length) < final_lengths[is_stored, None]
        padded = np.where(is_letter, letters[is_stored, :stored_length], PADDING_VALUE)
        arrays["sentences"][temperature_index[is_stored], row[is_stored]] = padded

    def finalize_arrays(self, core_seconds: float) -> Arrays:
        """Fills the datasets that have a row for each range, and returns all arrays, ready to write."""
        group, arrays, task = self.group, self.arrays, self.task
        M2 = compute_squared_magnetization(arrays["counts"], np.array(group.lengths))
        reached = np.ones_like(M2)
        if group.model.t:
            reached *= arrays["last_length"][..., None] >= np.array(group.lengths)
        range_starts = np.arange(0, len(self.replicas), group.range_size)
        for k, power in enumerate((reached, np.sqrt(M2), M2, M2 * M2)):
            arrays["moments"][..., k] = np.add.reduceat(power, range_starts, axis=1)
        bin_starts = np.arange(0, len(self.replicas), group.bin_size)
        for spec in (x for x in group.observables if x.is_binned):
            sums = np.add.reduceat(arrays[spec.name], bin_starts, axis=1, dtype=np.float64)
            counts = np.add.reduceat(reached, bin_starts, axis=1)[..., None]
            arrays[spec.name] = (sums / np.maximum(counts, 1)).astype(group.datasets[spec.name].dtype)
        middle_length = group.max_length - group.max_length // 4 * 2
        pair_counts = arrays["moments"][:, :, -1, :1] * (middle_length - group.distances)
        equal_counts = np.add.reduceat(arrays.pop(PAIR_COUNTS), range_starts, axis=1, dtype=np.int64)
        G = compute_correlation(equal_counts / np.maximum(pair_counts, 1), group.model.K)
        arrays["correlation"][:] = np.where(pair_counts > 0, G, 0)

        for offset, T in enumerate(self.temperatures):
            rows = {name: array[offset] for name, array in arrays.items()}
            for layer in group.layers.values():
                arrays[f"{layer.prefix}checksum"][offset] = group.compute_checksums(
                    layer, T, task.ranges, rows
                )
                arrays[f"{layer.prefix}done"][offset] = 1
        arrays["seconds"][:] = core_seconds / task.size
        return arrays
