"""A rank other than 0: it requests tasks until the coordinator shuts it down."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from csrlm.errors import RunInterrupted
from csrlm.parallel.cancellation import CancellationToken
from csrlm.parallel.communicator import Communicator, wait_until
from csrlm.parallel.devices import discover_devices
from csrlm.parallel.executor import TaskExecutor
from csrlm.parallel.messages import (
    SHUTDOWN,
    Assignment,
    Checkpoint,
    DeviceQuery,
    RunPlan,
    TaskResult,
    WorkerMessage,
)

if TYPE_CHECKING:
    from csrlm.storage.writer import Writer


def run_worker(communicator: Communicator, token: CancellationToken) -> int:
    """Returns the exit status that rank 0 broadcasts, in place of a plan or after the work."""
    plan = communicator.broadcast(None)
    if isinstance(plan, DeviceQuery):
        discover_devices(communicator, plan.kernel_name)
        plan = communicator.broadcast(None)
    if not isinstance(plan, RunPlan):
        return int(plan)
    with ExitStack() as stack:
        writers: dict[Path, Writer] = {}
        if plan.has_parallel_writes and communicator.comm:
            from csrlm.storage.parallel_io import open_parallel_writers  # other workers do not load h5py

            writers, _ = open_parallel_writers(communicator.comm, plan.paths, stack)
        Worker(communicator, plan, token).run_tasks(writers)
    return int(communicator.broadcast(None))


class Worker(TaskExecutor):
    _is_shut_down = False
    _assignment: Assignment | None = None

    def process_messages(self) -> bool:
        if (message := self.communicator.receive()) == SHUTDOWN:
            self._is_shut_down = True
            self.token.request_stop("rank 0")
        elif message is not None:
            self._assignment = message
        return message is not None

    def report_progress(self, fraction: float) -> None:
        if fraction:
            self.communicator.send(WorkerMessage(self.communicator.rank, progress=fraction), 0)

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.communicator.send(WorkerMessage(self.communicator.rank, checkpoint=checkpoint), 0)

    def run_tasks(self, writers: Mapping[Path, "Writer"]) -> None:
        """With `writers`, this rank writes its per-replica data itself."""
        rank, send = self.communicator.rank, self.communicator.send
        try:
            is_member = any(rank in members for members in self.plan.process_groups)
            results = self.compute_shared_task(wait_until(self.communicator.receive) if is_member else None)
            self.open_device()
            while True:
                if writers:
                    results = [self._write_replica_data(writers, result) for result in results]
                send(WorkerMessage(rank, estimate_profile=self.estimate_profile), 0)
                wait_until(lambda: self._assignment or self._is_shut_down, self.process_messages)
                while results:
                    send(WorkerMessage(rank, results.pop()), 0)
                self.token.raise_if_cancelled()
                assignment, self._assignment = self._assignment, None
                assert assignment is not None
                results = list(self.compute_assignment(assignment))
        except RunInterrupted:
            if not self._is_shut_down:
                send(WorkerMessage(rank, stop_reason=self.token.reason or "a signal"), 0)
                wait_until(lambda: self._is_shut_down, self.process_messages)
        send(WorkerMessage(rank, is_exiting=True), 0)

    def _write_replica_data(self, writers: Mapping[Path, "Writer"], result: TaskResult) -> TaskResult:
        """Returns the per-range data, which rank 0 writes."""
        task, group = result.task, self.plan.groups[result.task.group_index]
        written = {name: x for name, x in result.arrays.items() if group.datasets[name].row_kind != "range"}
        writers[self.plan.paths[task.group_index]].write_ranges(
            group, task.temperature_indices, task.ranges, written
        )
        return result._replace(arrays={name: x for name, x in result.arrays.items() if name not in written})
