"""The unit of scheduling, and the ranks that compute one together."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from csrlm.storage.layout import Arrays


class Task(NamedTuple):
    """A rectangle of one group's ranges."""

    group_index: int
    temperature_indices: range
    ranges: range

    @property
    def size(self) -> int:
        return len(self.temperature_indices) * len(self.ranges)


class Sampler(Protocol):
    """Fills a task's `MeasurementBuffer`. Its state is consistent whenever the kernel polls."""

    def collect_samples(self) -> None:
        """After a RunInterrupted, another call continues."""

    def export_state(self) -> Arrays:
        """Returns this rank's part of the state. The rest is zero, or equal on all ranks."""

    def import_state(self, state: Arrays) -> None:
        """Takes the whole state, which any number of ranks may have exported."""


class ProcessGroup:
    """The ranks that share a task. This one is a single rank; `parallel.communicator` has the MPI form."""

    rank, size = 0, 1

    def allreduce_bits[A: NDArray[Any]](self, array: A) -> A:
        """Collective. Returns the bitwise OR of all members' arrays, in which an entry is final or zero.

        Raises RunInterrupted if another member has been interrupted.
        """
        return array

    @contextmanager
    def suspend_task(self) -> Iterator[None]:
        """Collective, after a RunInterrupted on any member. Within it, reductions are not interrupted."""
        yield
