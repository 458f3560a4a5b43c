"""The `SentenceBatch` of sentences on a GPU. Only the measured values are copied to the host."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from csrlm.kernels import _measure
from csrlm.kernels.base import IndexArray, Letters
from csrlm.kernels.cuda.arguments import PackedSentences
from csrlm.kernels.cuda.driver import DeviceArray
from csrlm.observables import LetterStatistics

MAX_READ_BYTES = 2**24


def copy_to_device(values: ArrayLike, dtype: DTypeLike | None = None) -> DeviceArray:
    values = np.asarray(values, dtype)
    array = DeviceArray(values.size, values.dtype)
    array.write(values)
    return array


class DeviceSentenceBatch:
    def __init__(
        self,
        run_function: Callable[[str, int, tuple[Any, ...]], object],
        packed: PackedSentences,
        shape: tuple[int, int],
        K: int,
    ) -> None:
        self._run_function, self._packed, self._K = run_function, packed, K
        self.sentence_count, self.length = shape

    @cached_property
    def letter_statistics(self) -> LetterStatistics:
        counts, structure_factors = (
            DeviceArray(self.sentence_count * self._K, np.int32),
            DeviceArray(self.sentence_count, np.float64),
        )
        phases = map(copy_to_device, _measure.compute_phases(self.length))
        arguments = self._packed, self.length, self._K, *phases, counts, structure_factors
        self._run_function("measurement.count_letters", self.sentence_count, arguments)
        return LetterStatistics(counts.read().reshape(-1, self._K), structure_factors.read())

    def count_equal_pairs(self, distances: ArrayLike, sites: range | None = None) -> IndexArray:
        sites, on_device = range(self.length) if sites is None else sites, copy_to_device(distances, np.int64)
        pair_counts = DeviceArray(self.sentence_count * on_device.size, np.int32)
        arguments = self._packed, sites.start, sites.stop, on_device, on_device.size, pair_counts
        self._run_function("measurement.count_equal_pairs", pair_counts.size, arguments)
        return pair_counts.read().reshape(self.sentence_count, on_device.size)

    def read_letters(self, sites: ArrayLike, rows: IndexArray | None = None) -> Letters:
        rows, on_device = (
            np.arange(self.sentence_count) if rows is None else rows,
            copy_to_device(sites, np.int32),
        )
        letters, chunk_size = (
            np.empty((len(rows), on_device.size), np.uint8),
            max(1, MAX_READ_BYTES // on_device.size),
        )
        for start in range(0, len(rows), chunk_size):
            chunk = slice(start, start + chunk_size)
            output = DeviceArray(letters[chunk].size, np.uint8)
            arguments = self._packed, copy_to_device(rows[chunk], np.int32), on_device, on_device.size, output
            self._run_function("measurement.read_letters", output.size, arguments)
            letters[chunk] = output.read().reshape(-1, on_device.size)
        return letters
