"""One writer for each result file, through a lock that a kill cannot leave stale.

The system releases `flock` when a process dies. Some cluster file systems lack it, or honour it
only within a node, so the holder also writes a heartbeat. A lock file without one is free to take.
"""

import fcntl
import os
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from csrlm.errors import InputError
from csrlm.storage.filesystem import NO_SPACE_ERRORS

HEARTBEAT_INTERVAL = 0.5  # seconds
MAX_MISSED_HEARTBEATS = 6
SCAN_LOCK_NAME = ".scan.lock"


class Heartbeat(NamedTuple):
    holder: str  # empty if the disk had no space for the text
    version: tuple[str, int] | None  # differs after each heartbeat; None without a lock file


@contextmanager
def hold_writer_lock(output: Path) -> Iterator[None]:
    """Holds NAME.lock beside `output`. Raises InputError if another process holds it, or scans there."""
    with _hold_lock(output.with_name(output.name + ".lock"), output):
        _verify_unlocked([output.with_name(SCAN_LOCK_NAME)], output)
        yield


@contextmanager
def hold_scan_lock(directory: Path) -> Iterator[None]:
    """The same for all files in `directory`, with one lock, because each has a heartbeat."""
    with _hold_lock(directory / SCAN_LOCK_NAME, directory):
        _verify_unlocked(directory.glob("*.h5.lock"), directory)
        yield


def _verify_unlocked(paths: Iterable[Path], output: Path) -> None:
    for path in filter(Path.exists, list(paths)):
        with _hold_lock(path, output):
            pass


@contextmanager
def _hold_lock(path: Path, output: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor = _acquire_lock(path, output)
    except OSError as error:
        if error.errno not in NO_SPACE_ERRORS or not output.exists():
            raise InputError(f"output = {str(output)!r} cannot be written: {error.strerror}") from None
        descriptor = None
    if descriptor is None:
        # No file can be created, so the run only fills in `output`, where two runs write the same bytes.
        yield
        return

    released = threading.Event()

    def send_heartbeats() -> None:
        while not released.wait(HEARTBEAT_INTERVAL):
            _write_heartbeat(descriptor)

    heartbeat_thread = threading.Thread(target=send_heartbeats, daemon=True)
    heartbeat_thread.start()
    try:
        yield
    finally:
        released.set()
        heartbeat_thread.join()
        if _is_at_path(descriptor, path):
            path.unlink(missing_ok=True)
        with suppress(OSError):  # NFS reports a heartbeat that found the disk full
            os.close(descriptor)


def _acquire_lock(path: Path, output: Path) -> int:
    while True:
        try:
            descriptor, is_new = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666), True
        except FileExistsError:
            descriptor, is_new = os.open(path, os.O_RDWR | os.O_CREAT, 0o666), False
        try:
            if not _try_lock(descriptor, path, is_new):
                holder = _read_heartbeat(path).holder or "just started"
                raise InputError(f"another run ({holder}) is writing {output}; wait for it, or use --output")
            if _is_at_path(descriptor, path):  # a holder that has just finished removes the file
                return descriptor
        except BaseException:
            os.close(descriptor)
            raise
        os.close(descriptor)


def _try_lock(descriptor: int, path: Path, is_new: bool) -> bool:
    initial, has_flock = _read_heartbeat(path), True
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # file systems differ in the errno for "not supported"
        has_flock = False
    if is_new or (has_flock and initial.holder.endswith(f" on {socket.gethostname()}")):
        _write_heartbeat(descriptor)
        return True
    for _ in range(MAX_MISSED_HEARTBEATS):
        time.sleep(HEARTBEAT_INTERVAL)
        if _read_heartbeat(path).version not in (initial.version, None):
            return False
    # Of several processes that take over a stale lock together, the last to write wins.
    _write_heartbeat(descriptor)
    time.sleep(HEARTBEAT_INTERVAL / 2)
    return _read_heartbeat(path).holder in (_describe_process(), initial.holder, "")


def _is_at_path(descriptor: int, path: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(os.fstat(descriptor), path.stat())
    return False


def _describe_process() -> str:
    return f"process {os.getpid()} on {socket.gethostname()}"


def _read_heartbeat(path: Path) -> Heartbeat:
    # NFS revalidates its cache when a file is opened, and not on stat().
    with suppress(FileNotFoundError), path.open(errors="replace") as file:
        text = file.read()
        return Heartbeat(text.partition(" at ")[0], (text, os.fstat(file.fileno()).st_mtime_ns))
    return Heartbeat("", None)


def _write_heartbeat(descriptor: int) -> None:
    with suppress(OSError):
        os.utime(descriptor)  # needs no space on the disk
    with suppress(OSError):
        os.pwrite(descriptor, f"{_describe_process()} at {time.time():.3f}".ljust(320).encode(), 0)
        os.fsync(descriptor)  # so that other nodes see it
