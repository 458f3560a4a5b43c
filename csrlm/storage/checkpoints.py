"""The checkpoints of unfinished tasks, as one file for each in `RESULT.checkpoints/`."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from csrlm.storage.filesystem import copy_permissions, sync_file
from csrlm.storage.layout import STREAM_VERSION, GroupLayout

logger = logging.getLogger(__name__)

DIGEST_BYTES = 32


class TaskKey(NamedTuple):
    """The samples of a task, independently of any file's layout."""

    stream_digest: str  # of all else that determines them
    temperatures: tuple[float, ...]
    first_replica: int
    replica_stop: int


def compute_stream_digest(group: GroupLayout) -> str:
    keys = STREAM_VERSION, group.seed, group.model, group.ensemble, group.q, group.lengths, group.observables
    tempering = (group.tempering, group.temperatures) if group.has_replica_exchange else None
    return hashlib.sha256(msgspec.json.encode((keys, tempering))).hexdigest()


class CheckpointStore:
    """A file is the SHA-256 of its content, and then that content: its key and its state, as MessagePack."""

    def __init__(self, result_path: Path) -> None:
        self._result_path = result_path
        self.directory = result_path.with_name(result_path.name + ".checkpoints")

    def iterate_keys(self) -> Iterator[TaskKey]:
        """Verifies every checkpoint, and names and removes the damaged ones."""
        for path in sorted(self.directory.glob("[!.]*.checkpoint")):
            if content := self._read_file(path):
                yield content[0]

    def read_state(self, key: TaskKey) -> bytes | None:
        content = self._read_file(self._get_path(key))
        return content and content[1]

    def write_state(self, key: TaskKey, state: bytes) -> bool:
        """Returns whether it was written. A failure leaves the earlier checkpoint of the task."""
        content, temporary_path = msgspec.msgpack.encode((key, state)), self.directory / "checkpoint.tmp"
        try:
            self.directory.mkdir(exist_ok=True)
            temporary_path.touch(0o600)
            with temporary_path.open("wb") as file:
                file.writelines([hashlib.sha256(content).digest(), content])
                file.flush()
                sync_file(file.fileno())
            copy_permissions(self._result_path, temporary_path)
            os.replace(temporary_path, self._get_path(key))
        except OSError as error:
            logger.warning("cannot write a checkpoint in %s: %s", self.directory, error.strerror)
            return False
        return True

    def remove_state(self, key: TaskKey) -> None:
        self._get_path(key).unlink(missing_ok=True)

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            (self.directory / "checkpoint.tmp").unlink(missing_ok=True)
            self.directory.rmdir()

    def _get_path(self, key: TaskKey) -> Path:
        digest = hashlib.sha256(msgspec.json.encode(key)).hexdigest()[:16]
        return self.directory / f"T={key.temperatures[0]},replica={key.first_replica},{digest}.checkpoint"

    def _read_file(self, path: Path) -> tuple[TaskKey, bytes] | None:
        with suppress(OSError):
            data = memoryview(path.read_bytes())
            if hashlib.sha256(data[DIGEST_BYTES:]).digest() == data[:DIGEST_BYTES]:
                return msgspec.msgpack.decode(data[DIGEST_BYTES:], type=tuple[TaskKey, bytes])
        logger.warning("the checkpoint %s is damaged, so its samples are computed from the start", path)
        with suppress(OSError):
            path.unlink()
        return None
