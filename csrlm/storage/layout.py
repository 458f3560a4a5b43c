"""The result file's layout, shared by its writers and readers. docs/result-file.md describes it.

A range is a batch of consecutive replicas. A layer is the datasets that share a done flag and a checksum for
each range: the standard measurements, or one further observable.
"""

import math
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from csrlm.config.schema import Block, Model, Tempering, join_blocks
from csrlm.config.symmetry import has_staggered_magnetization
from csrlm.errors import InputError
from csrlm.observables import STORED_OBSERVABLES

FORMAT_NAME = "csrlm"
FORMAT_VERSION = 2
STREAM_VERSION = 1  # raised by any change that gives other samples for the same job
MAX_FILE_BYTES = 10**11

SAMPLES_PER_TEMPERING_RUN = 64
STORED_SENTENCE_COUNT, MAX_STORED_LENGTH = 64, 4096
PADDING_VALUE = 255  # follows the end of a sentence that terminated early
BINS_PER_RANGE = 4
BASE_LAYER = ""

Ensemble = Literal["growth", "equilibrium", "tempered-growth"]
RowKind = Literal["replica", "bin", "range", "stored replica"]  # the last word is stored as the axis label
Arrays = dict[str, NDArray[Any]]  # by dataset name


class Shard(NamedTuple):
    number: int = 1  # from 1
    total: int = 1

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


class DatasetSpec(NamedTuple):
    """A dataset with the axes T, `row_kind`, and then `axes`."""

    row_kind: RowKind
    dtype: np.dtype[Any]
    axes: Mapping[str, int]


class ObservableSpec(NamedTuple):
    """What a file records about an observable of `[measure]`."""

    name: str
    source: str  # as the job names it
    digest: str  # of its source code
    component_count: int | None  # None for a scalar
    is_binned: bool = False  # whether a row is the mean of a bin of replicas


class Layer(NamedTuple):
    data: dict[str, DatasetSpec]  # in the order of the checksum
    prefix: str = ""  # of the names of its status datasets

    @property
    def datasets(self) -> dict[str, DatasetSpec]:
        """The data, and then the status. The done flag is last, because it must be written last."""
        types = ({} if self.prefix else {"seconds": "<f4"}) | {"checksum": "<u4", "done": "u1"}
        return self.data | {self.prefix + x: DatasetSpec("range", np.dtype(types[x]), {}) for x in types}


@dataclass(frozen=True)
class GroupLayout:
    """One HDF5 group: the same replicas and lengths at several temperatures. At q = 0 it has one length."""

    seed: int
    model: Model
    tempering: Tempering
    ensemble: Ensemble
    q: float
    lengths: tuple[int, ...]
    temperatures: tuple[float, ...]
    replicas: range  # it begins with a range
    job_replicas: range  # of all shards
    observables: tuple[ObservableSpec, ...] = ()
    part: int = 1  # among the groups with one `base_name`
    is_remainder: bool = False  # it ends in a partial range, which a larger group has yet to compute
    # At t > 0, for each temperature: the end of the replicas that were all finished before more were added.
    complete_counts: tuple[int, ...] = ()

    @property
    def base_name(self) -> str:
        return f"{self.ensemble}/q={self.q!r}" if self.q else f"{self.ensemble}/N={self.max_length}"

    @cached_property
    def name(self) -> str:
        return self.base_name + f",part={self.part}" * (self.part > 1)

    @property
    def max_length(self) -> int:
        return self.lengths[-1]

    @property
    def has_replica_exchange(self) -> bool:
        """Whether the temperatures are computed together, so that a row depends on all of them."""
        return self.ensemble != "growth"

    @cached_property
    def range_size(self) -> int:
        """The replicas in a range. At q = 0 they are the samples of one parallel-tempering run."""
        if self.ensemble == "equilibrium":
            return SAMPLES_PER_TEMPERING_RUN
        factor = math.ceil(len(self.temperatures) / 4) if self.has_replica_exchange else 1
        return max(1, 32 >> max(0, (self.max_length * factor - 1).bit_length() - 14))

    @property
    def bin_size(self) -> int:
        return max(1, self.range_size // BINS_PER_RANGE)

    @cached_property
    def range_indices(self) -> range:
        """Range 0 begins with replica 0, whether or not this group holds it."""
        return range(-(-self.replicas.start // self.range_size), -(-self.replicas.stop // self.range_size))

    @property
    def status_shape(self) -> tuple[int, int]:
        return len(self.temperatures), len(self.range_indices)

    def get_complete_count(self, temperature_index: int) -> int:
        return self.complete_counts[temperature_index] if self.complete_counts else 0

    def get_row_indices(self, ranges: range, row_kind: RowKind = "replica") -> range:
        """Returns the indices, within the whole job, of a dataset's rows for `ranges`."""
        if row_kind == "range":
            return ranges
        end = (
            min(self.replicas.stop, STORED_SENTENCE_COUNT)
            if row_kind == "stored replica"
            else self.replicas.stop
        )
        start, stop = min(ranges.start * self.range_size, end), min(ranges.stop * self.range_size, end)
        size = self.bin_size if row_kind == "bin" else 1
        return range(-(-start // size), -(-stop // size))

    def get_row_slice(self, ranges: range, row_kind: RowKind, array_ranges: range) -> slice:
        """Returns the rows of `ranges` in an array that holds `array_ranges`."""
        rows, offset = self.get_row_indices(ranges, row_kind), self.get_row_indices(array_ranges, row_kind)
        return slice(rows.start - offset.start, rows.stop - offset.start)

    def get_range_slice(self, ranges: range) -> slice:
        """Returns the columns of `ranges` in an array of `status_shape`."""
        return self.get_row_slice(ranges, "range", self.range_indices)

    def get_range_sizes(self, ranges: range) -> NDArray[np.int64]:
        """Returns the number of replicas in each range; the group's last range may be shorter."""
        edges = np.arange(ranges.start, ranges.stop + 1) * self.range_size
        return np.diff(np.minimum(edges, self.replicas.stop))

    @cached_property
    def distances(self) -> NDArray[np.int64]:
        """The distances of the correlations: two an octave, up to the last site to the right of N/2."""
        max_distance = self.max_length - 1 - self.max_length // 2
        geometric = {round(2 ** (k / 2)) for k in range(2 * max_distance.bit_length())}
        return np.array(sorted({min(d, max_distance) for d in geometric}), np.int64)

    @cached_property
    def layers(self) -> dict[str, Layer]:
        layers = {BASE_LAYER: Layer(self._list_standard_datasets())}
        for x in self.observables:
            axes = {"N": len(self.lengths)} | ({"component": x.component_count} if x.component_count else {})
            spec = (
                DatasetSpec("bin", np.dtype("<f4"), axes)
                if x.is_binned
                else DatasetSpec("replica", np.dtype("<f8"), axes)
            )
            layers[x.name] = Layer({x.name: spec}, f"{x.name}_")
        return layers

    def _list_standard_datasets(self) -> dict[str, DatasetSpec]:
        count = np.min_scalar_type(self.max_length).newbyteorder("<")
        byte, real = np.dtype("u1"), np.dtype("<f8")
        N, K, distance_count = {"N": len(self.lengths)}, self.model.K, len(self.distances)
        specs = {
            name: DatasetSpec("replica", np.dtype(x.dtype or count), {**N, **x.get_axes(K)})
            for name, x in STORED_OBSERVABLES.items()
        }
        stored_length = min(self.max_length, MAX_STORED_LENGTH)
        specs["middle_probes"] = DatasetSpec("replica", byte, {"site": 1 + distance_count})
        specs["sentences"] = DatasetSpec("stored replica", byte, {"site": stored_length})
        specs["moments"] = DatasetSpec("range", real, N | {"power": 4})
        specs["correlation"] = DatasetSpec("range", real, {"distance": distance_count})
        if has_staggered_magnetization(self.model):
            specs["M2_staggered"] = DatasetSpec("replica", np.dtype("<f4"), N)
        if self.model.t:
            specs["last_length"] = DatasetSpec("replica", count, {})
            specs["last_counts"] = DatasetSpec("replica", count, {"letter": K})
            specs["finished"] = DatasetSpec("replica", byte, {})
        if self.has_replica_exchange:
            specs["exchanges"] = DatasetSpec("range", np.dtype("<u8"), {"accepted, offered": 2})
        if self.ensemble == "equilibrium":
            walker = np.min_scalar_type(len(self.temperatures)).newbyteorder("<")
            specs["energy"] = DatasetSpec("replica", real, N)
            specs["walker"] = DatasetSpec("replica", walker, {})
            specs["rounds"] = DatasetSpec("range", np.dtype("<u4"), {"burn-in, spacing": 2})
        return specs

    @cached_property
    def datasets(self) -> dict[str, DatasetSpec]:
        """In the order of writing. An observable is complete before the standard measurements are."""
        return {name: x for layer in reversed(self.layers.values()) for name, x in layer.datasets.items()}

    def get_shape(self, spec: DatasetSpec, temperature_count: int, ranges: range) -> tuple[int, ...]:
        return (temperature_count, len(self.get_row_indices(ranges, spec.row_kind)), *spec.axes.values())

    def count_bytes(self, ranges: range) -> int:
        """Returns the size of `ranges` at one temperature."""
        return sum(math.prod(self.get_shape(x, 1, ranges)) * x.dtype.itemsize for x in self.datasets.values())

    def compute_checksums(self, layer: Layer, T: float, ranges: range, arrays: Arrays) -> NDArray[np.uint32]:
        """Returns a CRC-32 of each range's T, index and data. `arrays` hold `ranges` at one temperature."""
        # Between these edges all ranges have the same size in bytes, so they are the rows of a matrix.
        stored_end = max(ranges.start, min(STORED_SENTENCE_COUNT // self.range_size, ranges.stop - 1))
        edges = sorted({ranges.start, stored_end, ranges.stop - 1, ranges.stop})
        checksums: list[int] = []
        for part in map(range, edges, edges[1:]):
            key = np.empty((len(part), 2), "<i8")
            key[:, 0], key[:, 1] = np.float64(T).view(np.int64), np.arange(part.start, part.stop)
            data = [
                arrays[name][self.get_row_slice(part, spec.row_kind, ranges)]
                for name, spec in layer.data.items()
            ]
            columns = [x.reshape(len(part), -1).view(np.uint8) for x in (key, *data) if x.size]
            checksums += map(zlib.crc32, np.concatenate(columns, axis=1))
        return np.array(checksums, np.uint32)


class FileLayout:
    """The groups of a file. They share a seed, a model, tempering keys and observables.

    `job` has the values of all groups on its axes, and their largest number of replicas.
    """

    def __init__(self, groups: Sequence[GroupLayout], shard: Shard | None = None) -> None:
        self.groups, self.shard, first = list(groups), shard or Shard(), groups[0]
        blocks = [Block(x.temperatures, (x.q,), x.lengths, x.job_replicas.stop) for x in groups]
        self.job = replace(join_blocks(blocks, first.seed, first.model, first.tempering), blocks=())
        self.observables = first.observables
        self.sample_count = sum(len(x.temperatures) * len(x.replicas) for x in groups if not x.is_remainder)

    def estimate_file_size(self) -> int:
        """Returns an upper bound in bytes, with HDF5's metadata. Raises InputError above MAX_FILE_BYTES."""
        size = 16384 + len(str(self.job.model))
        for group in self.groups:
            coordinate_bytes = 8 * len(group.replicas) + 32 * len(group.lengths) + 4 * MAX_STORED_LENGTH
            size += len(group.temperatures) * (group.count_bytes(group.range_indices) + 80)
            size += coordinate_bytes + 2048 * len(group.datasets)
        if size > MAX_FILE_BYTES:
            raise InputError(
                f"replicas = {self.job.replicas} on this grid needs a file of {size / 1e9:.0f} GB; the limit "
                f"is {MAX_FILE_BYTES / 1e9:.0f} GB. Use fewer replicas, grid points or lengths, or --shard"
            )
        return size


def count_samples(groups: Iterable[GroupLayout], masks: Iterable[NDArray[np.bool_]]) -> int:
    """Returns the replicas × temperatures in the ranges where each group's mask is true."""
    pairs = zip(groups, masks, strict=True)
    return sum(int(mask.sum(axis=0) @ group.get_range_sizes(group.range_indices)) for group, mask in pairs)


def find_true_runs(mask: NDArray[np.bool_], offset: int = 0) -> Iterator[range]:
    """Yields the indices of each run of True in `mask`, plus `offset`."""
    edges = (np.flatnonzero(np.diff(mask, prepend=False, append=False)) + offset).tolist()
    return map(range, edges[::2], edges[1::2])
