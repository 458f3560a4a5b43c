"""The ranks of a run. No wait blocks inside MPI, which would spin and keep rank 0 from replying."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from csrlm.errors import RunInterrupted
from csrlm.sampling.task import ProcessGroup

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

# Seconds. An idle rank sleeps longer than one that others may be waiting for.
MAX_IDLE_SLEEP, MAX_ACTIVE_SLEEP = 0.02, 0.001
SPIN_TIME = 2e-4


def wait_until[T](
    predicate: Callable[[], T | None],
    on_idle: Callable[[], object] = lambda: None,
    max_sleep: float = MAX_IDLE_SLEEP,
) -> T:
    """Returns the first true result of `predicate`. The sleeps between calls grow up to `max_sleep`.

    A transfer needs `max_sleep` = 0: without single-copy transfer, both ranks drive each fragment.
    """
    start_time = time.perf_counter()
    while not (result := predicate()):
        on_idle()
        if result := predicate():
            break
        if (elapsed := time.perf_counter() - start_time) < SPIN_TIME or not max_sleep:
            os.sched_yield()
        else:
            time.sleep(min(elapsed / 16, max_sleep))
    return result


class Communicator:
    """With `comm` = None it is a single rank, and needs no MPI library."""

    def __init__(self, comm: "Intracomm | None") -> None:
        self.comm = comm
        self.rank, self.size = (0, 1) if comm is None else (comm.rank, comm.size)

    def broadcast(self, value: Any) -> Any:
        """Collective. Returns the `value` of rank 0."""
        if self.comm is None:
            return value
        wait_until(self.comm.Ibarrier().Test)
        return self.comm.bcast(value)

    def allgather[T](self, value: T) -> list[T]:
        """Collective. Returns the `value` of each rank."""
        if self.comm is None:
            return [value]
        wait_until(self.comm.Ibarrier().Test)
        return self.comm.allgather(value)

    def send(self, message: object, rank: int) -> None:
        assert self.comm is not None
        wait_until(self.comm.isend(message, rank).Test, max_sleep=0)

    def receive(self) -> Any:
        """Returns the next message, or None if none has arrived."""
        matched = None if self.comm is None else self.comm.improbe()
        if not matched:
            return None
        # A blocking receive would not yield to a sender on the same core.
        request = matched.irecv()
        wait_until(request.Get_status, max_sleep=0)
        return request.wait()

    def split(self, color: int | None) -> "Intracomm | None":
        """Collective. Returns the communicator of the ranks with the same `color`; None joins none."""
        from mpi4py import MPI

        assert self.comm is not None
        members = self.comm.Split(MPI.UNDEFINED if color is None else color)
        return None if color is None else MPI.Intracomm(members)


class MpiProcessGroup(ProcessGroup):
    def __init__(self, comm: "Intracomm", on_idle: Callable[[], object]) -> None:
        self._comm, self._on_idle, self._is_interrupted, self._is_suspended = comm, on_idle, False, False
        self.rank, self.size = comm.rank, comm.size

    def allreduce_bits[A: NDArray[Any]](self, array: A) -> A:
        if not self._is_suspended and self._synchronize(False):
            raise RunInterrupted
        return self._allreduce(array, max_sleep=0)  # every member has arrived

    @contextmanager
    def suspend_task(self) -> Iterator[None]:
        self._is_suspended = self._synchronize(True)
        yield
        self._is_suspended = self._is_interrupted = False

    def _synchronize(self, is_interrupted: bool) -> bool:
        """Collective. Returns whether any member is interrupted.

        It precedes every reduction, so an interrupted member can join without knowing the next array's shape.
        """
        if not self._is_interrupted:
            self._is_interrupted = bool(self._allreduce(np.array(is_interrupted), MAX_ACTIVE_SLEEP))
        return self._is_interrupted

    def _allreduce[A: NDArray[Any]](self, array: A, max_sleep: float) -> A:
        from mpi4py import MPI

        result = array.copy()
        request = self._comm.Iallreduce(MPI.IN_PLACE, result.reshape(-1).view(np.uint8), MPI.BOR)
        wait_until(request.Test, self._on_idle, max_sleep)
        return result
