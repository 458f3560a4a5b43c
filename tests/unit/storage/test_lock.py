"""The writer lock, with and without flock."""

import errno
import fcntl
import os
from pathlib import Path

import pytest

from csrlm.errors import InputError
from csrlm.storage import lock
from csrlm.storage.lock import hold_writer_lock

OUTPUT, LOCK_FILE = Path("run.h5"), Path("run.h5.lock")


@pytest.fixture(autouse=True, params=["flock", "no flock"])
def configure_locking(request, monkeypatch):
    def raise_unsupported(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(lock, "HEARTBEAT_INTERVAL", 0.1)
    if request.param == "no flock":
        monkeypatch.setattr(fcntl, "flock", raise_unsupported)


def test_a_second_writer_is_refused_and_leaves_the_lock_held():
    with hold_writer_lock(OUTPUT):
        for _ in range(2):
            with pytest.raises(InputError, match=f"process {os.getpid()} on"), hold_writer_lock(OUTPUT):
                pass
    assert not LOCK_FILE.exists()


def test_outputs_have_separate_locks():
    with hold_writer_lock(OUTPUT), hold_writer_lock(Path("other.h5")):
        assert len(list(Path().glob("*.lock"))) == 2


@pytest.mark.parametrize("contents", ["", "process 1 on another-node at 5.000"])
def test_a_stale_lock_file_is_taken_over(contents):
    LOCK_FILE.write_text(contents)
    with hold_writer_lock(OUTPUT):
        assert LOCK_FILE.read_text().startswith(f"process {os.getpid()} on")


def test_an_exception_releases_the_lock():
    with pytest.raises(ZeroDivisionError), hold_writer_lock(OUTPUT):
        raise ZeroDivisionError
    assert not LOCK_FILE.exists()
