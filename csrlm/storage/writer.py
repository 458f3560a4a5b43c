"""Creates a result file at its full size, and fills it without changing its metadata.

The file therefore survives a kill at any moment, and can be read during a run.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import h5py
import msgspec
import numpy as np

from csrlm.errors import InputError
from csrlm.storage.filesystem import copy_permissions, get_free_bytes, preallocate_file, sync_file
from csrlm.storage.header import create_group, encode_groups
from csrlm.storage.layout import FORMAT_NAME, FORMAT_VERSION, STREAM_VERSION, Arrays, FileLayout, GroupLayout
from csrlm.storage.provenance import Provenance
from csrlm.storage.reader import create_file_access

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


class Writer:
    """Writes rows in place. With a communicator, only opening and closing are collective."""

    def __init__(self, path: Path, comm: "Intracomm | None" = None) -> None:
        access = create_file_access()
        if comm is not None:
            from mpi4py import MPI

            access.set_fapl_mpio(comm, MPI.INFO_NULL)
        self._file = h5py.File(h5py.h5f.open(os.fsencode(path), h5py.h5f.ACC_RDWR, access))
        self._is_collective = comm is not None  # querying the file's driver would itself be collective
        self._datasets: dict[tuple[str, str], Any] = {}

    def write_ranges(
        self, group: GroupLayout, temperature_indices: range, ranges: range, arrays: Arrays
    ) -> None:
        """Writes each `arrays[name][temperature, row, ...]` to its dataset, the done flags last."""
        for name, spec in group.datasets.items():
            if name not in arrays or not arrays[name].size:
                continue
            key = group.name, name
            if key not in self._datasets:
                dataset = h5py.h5d.open(self._file.id, "/".join(key).encode())
                self._datasets[key] = dataset, dataset.get_space(), dataset.get_type()
            dataset, file_space, data_type = self._datasets[key]
            array = np.ascontiguousarray(arrays[name], spec.dtype)
            first_row = group.get_row_slice(ranges, spec.row_kind, group.range_indices).start
            shape = 1, *array.shape[1:]
            memory_space = h5py.h5s.create_simple(shape)
            # One contiguous extent at a time: MPI-IO may read and rewrite the bytes between extents.
            for index, rows in zip(temperature_indices, array, strict=True):
                file_space.select_hyperslab((index, first_row) + (0,) * len(spec.axes), shape)
                dataset.write(memory_space, file_space, rows, data_type)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *exception: object) -> None:
        if exception_type is None or not self._is_collective:  # a failing rank must not wait for the others
            self._file.close()


@contextmanager
def create_result_file(
    path: Path, layout: FileLayout, name: str, provenance: list[Provenance]
) -> Iterator[Writer]:
    """Builds a file under a temporary name. It replaces `path` only if the block raises no exception."""
    size = layout.estimate_file_size()
    temporary_path = path.with_name(path.name + ".tmp")  # the writer lock reserves this name
    try:
        # HDF5 does not recover from a full disk, so check before it writes anything.
        temporary_path.unlink(missing_ok=True)
        if (free := get_free_bytes(path.parent)) is not None and free < size:
            raise InputError(f"{path} needs {size / 1e6:.1f} MB, and its disk has {free / 1e6:.1f} MB free")
        temporary_path.touch(0o600 if path.exists() else 0o666)  # private until it has the mode of `path`
        _reserve_space(temporary_path, size, path)  # detects an exceeded quota
        with h5py.File(temporary_path, "w", locking=False) as file:
            file.attrs.update(
                format=FORMAT_NAME,
                format_version=FORMAT_VERSION,
                stream_version=STREAM_VERSION,
                name=name.encode(errors="replace").decode(),
                job=msgspec.json.encode(layout.job).decode(),
                shard=layout.shard,
                origin=msgspec.json.encode(provenance).decode(),
                **encode_groups(layout),
            )
            for group in layout.groups:
                create_group(file, group)
        _reserve_space(temporary_path, temporary_path.stat().st_size, path)
        with Writer(temporary_path) as writer:
            yield writer
        with temporary_path.open("r+b") as written:
            sync_file(written.fileno())
        if path.exists():
            copy_permissions(path, temporary_path)
        os.replace(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _reserve_space(temporary_path: Path, size: int, path: Path) -> None:
    try:
        preallocate_file(temporary_path, size)
    except OSError as error:
        raise InputError(f"cannot reserve {size / 1e6:.1f} MB for {path}: {error.strerror}") from None
