"""File operations that rely on no optional service of the file system."""

import errno
import os
import shutil
import stat
from contextlib import suppress
from itertools import count
from pathlib import Path

NO_SPACE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_nonempty_file(path: Path) -> bool:
    """Whether `path` exists and is anything but an empty file, such as `mktemp` creates."""
    return path.exists() and not (path.is_file() and path.stat().st_size == 0)


def get_free_bytes(directory: Path) -> int | None:
    """Returns None where the file system does not report its size."""
    with suppress(OSError):
        usage = shutil.disk_usage(directory)
        return usage.free if usage.total else None
    return None


def preallocate_file(path: Path, size: int) -> None:
    """Reserves `size` bytes where the file system can. Raises OSError only for lack of space."""
    # Not in append mode, which glibc's emulation of fallocate refuses.
    with path.open("r+b") as file:
        try:
            if hasattr(os, "posix_fallocate"):  # not on macOS
                os.posix_fallocate(file.fileno(), 0, size)
        except OSError as error:
            if error.errno in NO_SPACE_ERRORS:
                raise


def sync_file(descriptor: int) -> None:
    """Flushes a file. Raises OSError only if a write failed, which NFS may not have reported before."""
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno in (*NO_SPACE_ERRORS, errno.EIO, errno.ESTALE):
            raise


def copy_permissions(source: Path, target: Path) -> None:
    """Copies the owner, group, mode and access control list, as far as the user and the file system may."""
    status = source.stat()
    mode = stat.S_IMODE(status.st_mode)
    with suppress(OSError):
        os.chown(target, -1, status.st_gid)
        os.chown(target, status.st_uid, -1)
    if target.stat().st_gid != status.st_gid:  # the new group gets no more than any other user
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):
        shutil.copystat(source, target)
        os.utime(target)  # copystat also copies the times
    with suppress(OSError):
        target.chmod(mode)


def find_unused_path(path: Path, label: str) -> Path:
    """Returns the first NAME.LABEL-1.h5, NAME.LABEL-2.h5, ... that does not exist."""
    candidates = (path.with_name(f"{path.stem}.{label}-{number}{path.suffix}") for number in count(1))
    return next(candidate for candidate in candidates if not candidate.exists())
