"""Opens the result file through MPI-IO, if that works on every rank."""

import fcntl
import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import h5py

from csrlm.storage.writer import Writer

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def has_parallel_hdf5() -> bool:
    return bool(h5py.get_config().mpi)


def open_parallel_writers(
    comm: "Intracomm", paths: Iterable[Path], stack: ExitStack
) -> tuple[dict[Path, Writer], str]:
    """Collective. Returns a writer for each path, which `stack` closes; or none, and the cause."""
    writers = {}
    with ExitStack() as opened:
        for path in dict.fromkeys(paths):
            writer, cause = _open_writer(comm, path)
            if writer is None:
                return {}, cause
            writers[path] = opened.enter_context(writer)
        stack.enter_context(opened.pop_all())
    return writers, ""


def _open_writer(comm: "Intracomm", path: Path) -> tuple[Writer | None, str]:
    """Collective. Returns a writer on every rank, or None and the cause on every rank."""
    probes = comm.allgather(_probe_file(path, comm.rank))
    for rank, (identity, cause) in enumerate(probes):
        if cause or identity != probes[0][0]:
            return None, f"rank {rank} {cause or f'sees another file at {path}'}"
    try:
        writer, cause = Writer(path, comm), ""
    except (OSError, RuntimeError) as error:
        writer, cause = None, f"MPI-IO cannot open {path}: {error}"
    causes = comm.allgather(cause)
    if writer and any(causes):  # closing it would be collective
        raise OSError(f"{max(causes)} on some ranks; use --writer rank0")
    return writer, cause


def _probe_file(path: Path, rank: int) -> tuple[tuple[int, int] | None, str]:
    """Returns the file's inode and size, or the cause of a failure."""
    try:
        with path.open("r+b") as file:
            # MPI-IO takes byte-range locks on NFS, and aborts the job if one fails.
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, rank)
            status = os.fstat(file.fileno())
    except OSError as error:
        return None, f"cannot open and lock {path}: {error.strerror}"
    return (status.st_ino, status.st_size), ""
