"""Detects a result file that is removed, replaced or overwritten while a run writes it."""

import os
import shutil
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from csrlm.errors import InputError, OutputLostError
from csrlm.storage.filesystem import find_unused_path, sync_file
from csrlm.storage.layout import BASE_LAYER, FileLayout
from csrlm.storage.reader import ResultFile

CHECK_INTERVAL = 1.0  # seconds; a stat() is a round trip on a network file system


class OutputMonitor:
    """Keeps the file open, so that its contents outlive its name."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("rb", buffering=0)
        self._status = os.fstat(self._file.fileno())
        self._next_check = 0.0

    def is_intact(self) -> bool:
        """A cheap check for use during the run; it reads the file system once in CHECK_INTERVAL."""
        if time.monotonic() < self._next_check:
            return True
        self._next_check = time.monotonic() + CHECK_INTERVAL
        return self._is_at_path() and os.fstat(self._file.fileno()).st_size == self._status.st_size

    def sync_output(self) -> None:
        sync_file(self._file.fileno())

    def verify_output(self, layout: FileLayout, written: Sequence[NDArray[np.bool_]]) -> None:
        """Raises OutputLostError unless the file at the path has `layout` and all `written` ranges."""
        if not self._is_at_path():
            cause = "replaced" if self._path.exists() else "removed or moved"
            raise OutputLostError(f"{self._path} was {cause} during the run; {self._recover_file()}")
        self.sync_output()
        with suppress(InputError, OSError), ResultFile(self._path) as stored:
            flags = [stored.read_done_flags(group)[BASE_LAYER] for group in stored.layout.groups]
            is_same_job = (stored.job.seed, stored.job.model, stored.job.grid) == (
                layout.job.seed,
                layout.job.model,
                layout.job.grid,
            )
            if (
                is_same_job
                and len(flags) == len(written)
                and all(
                    actual.shape == expected.shape and actual[expected].all()
                    for actual, expected in zip(flags, written, strict=True)
                )
            ):
                return
        raise OutputLostError(f"{self._path} was overwritten during the run, and lacks this run's results")

    def close(self) -> None:
        self._file.close()

    def _is_at_path(self) -> bool:
        with suppress(OSError):
            return os.path.samestat(os.fstat(self._file.fileno()), self._path.stat())
        return False

    def _recover_file(self) -> str:
        """Copies the open file to a new name, and describes the outcome."""
        target = find_unused_path(self._path, "recovered")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.touch(stat.S_IMODE(self._status.st_mode))
            with target.open("wb") as copy:
                shutil.copyfileobj(self._file, copy)
        except OSError as error:
            with suppress(OSError):
                target.unlink()
            return f"its results could not be recovered: {error.strerror}"
        return f"its results are in {target}. Rename that file, or resume it with --output"
