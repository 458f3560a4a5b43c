"""Reads a result file. A range is valid only if its done flag is set and its checksum matches."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import h5py
import msgspec
import numpy as np
from numpy.typing import NDArray

from csrlm.config.schema import Job
from csrlm.errors import InputError
from csrlm.storage.grouping import build_groups
from csrlm.storage.header import decode_groups
from csrlm.storage.layout import (
    BASE_LAYER,
    FORMAT_NAME,
    FORMAT_VERSION,
    STREAM_VERSION,
    Arrays,
    FileLayout,
    GroupLayout,
    Shard,
    find_true_runs,
)

CHUNK_BYTES = 2**24


class RangeData(NamedTuple):
    """Consecutive ranges at one temperature. The rows of a range that is not valid are undefined."""

    ranges: range
    arrays: Arrays  # each [row, ...]
    validity: dict[str, NDArray[np.bool_]]  # by layer: [range]
    corruption: dict[str, NDArray[np.bool_]]  # the same: flagged as done, but with a wrong checksum

    @property
    def is_valid(self) -> NDArray[np.bool_]:
        return self.validity[BASE_LAYER]


def create_file_access() -> Any:
    """Returns the HDF5 file access properties that allow reading during a run."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    access.set_file_locking(False, True)  # HDF5's lock would exclude readers; `lock` excludes writers
    access.set_sieve_buf_size(0)  # the buffer would delay writes, and return stale data to readers
    return access


class ResultFile:
    """A result file, open for reading. A run may be writing it, because a run changes no metadata."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise InputError(f"{path} is a directory" if path.is_dir() else f"there is no file {path}")
        try:
            self._file = h5py.File(
                h5py.h5f.open(os.fsencode(path), h5py.h5f.ACC_RDONLY, create_file_access())
            )
        except OSError as error:
            causes = {"signature not found": "is not an HDF5 file", "truncated": "is truncated"}
            cause = next((text for key, text in causes.items() if key in str(error)), "cannot be read")
            raise InputError(f"{path} {cause}: {error}") from None
        try:
            self._read_header()
        except InputError:
            self.close()
            raise
        except (KeyError, OSError, RuntimeError, ValueError, msgspec.DecodeError) as error:
            self.close()
            raise InputError(f"{path} is damaged beyond repair; its metadata are invalid: {error}") from None

    def _read_header(self) -> None:
        attributes = self._file.attrs
        if str(attributes.get("format")) != FORMAT_NAME:
            raise InputError(f"{self.path} is an HDF5 file, but not a csrlm result file")
        if (version := int(attributes["format_version"])) > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, and this csrlm reads up to {FORMAT_VERSION}; "
                "upgrade csrlm"
            )
        try:
            self.job = msgspec.json.decode(attributes["job"], type=Job)
        except msgspec.ValidationError as error:
            raise InputError(
                f"{self.path} holds a job that this version does not support ({error}); upgrade csrlm"
            ) from None
        self.name: str = attributes["name"]
        self.stream_version = int(attributes["stream_version"])
        self.provenance = msgspec.json.decode(attributes["origin"], type=list[dict[str, str]])
        shard = Shard(*attributes["shard"].tolist())
        # In format 1 the job has one block, which determines the groups.
        groups = build_groups(self.job, shard) if version == 1 else decode_groups(attributes, self.job)
        self.layout = FileLayout(groups, shard)
        self._datasets = {
            group.name: {
                name: h5py.h5d.open(self._file.id, f"{group.name}/{name}".encode()) for name in group.datasets
            }
            for group in groups
        }

    def validate_stream_version(self) -> None:
        """Raises InputError unless this version of csrlm would draw the file's samples."""
        if self.stream_version != STREAM_VERSION:
            raise InputError(
                f"{self.path} was drawn with version {self.stream_version} of the random streams, and this "
                f"csrlm has version {STREAM_VERSION}; it can be analysed, but not resumed, merged or regrown"
            )

    def _get_datasets(self, group: GroupLayout) -> dict[str, Any]:
        if not self._file:
            raise InputError(f"{self.path} is closed; read it before close(), or open it again")
        return self._datasets[group.name]

    def read_done_flags(self, group: GroupLayout) -> dict[str, NDArray[np.bool_]]:
        """Returns each layer's flags as [temperature, range], without verifying any checksum."""
        datasets = self._get_datasets(group)
        return {name: h5py.Dataset(datasets[f"{x.prefix}done"])[()] != 0 for name, x in group.layers.items()}

    def read_ranges(
        self,
        group: GroupLayout,
        temperature_index: int,
        ranges: range,
        done: Mapping[str, NDArray[np.bool_]] | None = None,
    ) -> RangeData:
        """Reads every dataset's rows for `ranges` at one temperature, and verifies their checksums.

        `done[layer][range]` is an earlier snapshot of the flags. Ranges that it lacks then count as not done.
        """
        datasets, data = self._get_datasets(group), RangeData(ranges, {}, {}, {})
        for layer_name, layer in group.layers.items():
            is_done = np.ones(len(ranges), bool) if done is None else done[layer_name].copy()
            # Flags first: a range that a live run finishes meanwhile then counts as not done.
            for name, spec in reversed(layer.datasets.items()):
                shape = group.get_shape(spec, 1, ranges)
                array = np.zeros(shape, spec.dtype)
                if array.size and is_done.any():
                    first_row = group.get_row_slice(ranges, spec.row_kind, group.range_indices).start
                    space = datasets[name].get_space()
                    space.select_hyperslab((temperature_index, first_row) + (0,) * len(spec.axes), shape)
                    datasets[name].read(h5py.h5s.create_simple(shape), space, array)
                data.arrays[name] = array[0]
                if name == f"{layer.prefix}done":
                    is_done &= array[0] != 0
            is_valid = is_done.copy()
            if is_done.any():
                checksums = group.compute_checksums(
                    layer, group.temperatures[temperature_index], ranges, data.arrays
                )
                is_valid &= checksums == data.arrays[f"{layer.prefix}checksum"]
            data.validity[layer_name], data.corruption[layer_name] = is_valid, is_done & ~is_valid
        return data

    def iterate_chunks(self, group: GroupLayout) -> Iterator[tuple[int, RangeData]]:
        """Reads a whole group in chunks of bounded size. Yields each with its temperature index."""
        size = max(1, CHUNK_BYTES // group.count_bytes(range(1)))
        for index in range(len(group.temperatures)):
            for start in range(0, len(group.range_indices), size):
                yield index, self.read_ranges(group, index, group.range_indices[start : start + size])

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def describe_corrupt_ranges(group: GroupLayout, temperature_index: int, data: RangeData) -> Iterator[str]:
    """Yields the group, T and replicas of each run of corrupt ranges."""
    for layer, is_corrupt in data.corruption.items():
        for ranges in find_true_runs(is_corrupt, data.ranges.start):
            replicas, T = group.get_row_indices(ranges), group.temperatures[temperature_index]
            yield f"{group.name}, T={T}, replicas {replicas[0]} to {replicas[-1]}" + f", {layer}" * bool(
                layer
            )
