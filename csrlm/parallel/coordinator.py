"""Rank 0: it assigns tasks on demand, passes on their results, and computes tasks itself."""

from collections.abc import Callable, Sequence
from typing import Protocol

from csrlm.errors import RunInterrupted
from csrlm.kernels.base import ProfileFunction
from csrlm.parallel.cancellation import CancellationToken
from csrlm.parallel.communicator import MAX_ACTIVE_SLEEP, Communicator, wait_until
from csrlm.parallel.device_scheduler import DeviceScheduler
from csrlm.parallel.executor import TaskExecutor
from csrlm.parallel.messages import SHUTDOWN, Assignment, Checkpoint, RunPlan, TaskResult, WorkerMessage
from csrlm.parallel.scheduler import Scheduler
from csrlm.sampling.task import Task


class TaskStore(Protocol):
    def write_result(self, result: TaskResult) -> None: ...

    def write_checkpoint(self, checkpoint: Checkpoint) -> None: ...

    def read_checkpoint(self, task: Task) -> bytes | None: ...


class Coordinator(TaskExecutor):
    def __init__(
        self,
        communicator: Communicator,
        plan: RunPlan,
        token: CancellationToken,
        scheduler: Scheduler,
        store: TaskStore,
        on_progress: Callable[[float], None] = lambda work: None,
    ) -> None:
        """`on_progress` receives increments that add up to `scheduler.total_duration`."""
        super().__init__(communicator, plan, token)
        self._scheduler, self._store, self._on_progress = scheduler, store, on_progress
        self._device_scheduler = DeviceScheduler(scheduler, communicator.size, len(plan.device_ids))
        self._device_work: dict[int, float] = {}  # of each device's assignment, by rank
        self._running_workers = set(range(1, communicator.size))  # not yet sent SHUTDOWN
        self.active_worker_count = communicator.size - 1  # not yet exited

    def process_messages(self) -> bool:
        has_messages = False
        while True:
            while self._running_workers and self.token.reason:
                self.communicator.send(SHUTDOWN, self._running_workers.pop())
            if (message := self.communicator.receive()) is None:
                return has_messages
            self._handle_message(message)
            has_messages = True

    def report_progress(self, fraction: float) -> None:
        self._on_progress(fraction * self._device_work[0])

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._store.write_checkpoint(checkpoint)

    def run_tasks(self, shared_tasks: Sequence[Task] = ()) -> None:
        """Returns when all tasks are finished or cancelled, and every worker has exited.

        There is one of `shared_tasks` for each process group of the plan.
        """
        own_assignment = None
        for task, members in zip(shared_tasks, self.plan.process_groups, strict=True):
            shared = Assignment([task], checkpoint=self._store.read_checkpoint(task))
            own_assignment = shared if 0 in members else own_assignment
            for rank in filter(None, members):
                self.communicator.send(shared, rank)
        try:
            for result in self.compute_shared_task(own_assignment):
                self._handle_result(result)
            self.open_device()
            while assignment := self._pop_assignment(0, self.estimate_profile):
                self.poll()
                for result in self.compute_assignment(assignment):
                    self._handle_result(result)
        except RunInterrupted:
            pass  # if another member of the process group was cancelled, it sends its reason
        # A new wait after each message keeps the sleeps short while messages keep arriving.
        while self.active_worker_count:
            wait_until(self.process_messages, max_sleep=MAX_ACTIVE_SLEEP)

    def _handle_message(self, message: WorkerMessage) -> None:
        self.active_worker_count -= message.is_exiting
        if message.stop_reason:
            self.token.request_stop(message.stop_reason)
        elif message.result:
            self._handle_result(message.result)
        elif message.checkpoint:
            self.save_checkpoint(message.checkpoint)
        elif message.progress:
            self._on_progress(message.progress * self._device_work[message.rank])
        elif message.rank in self._running_workers:
            assignment = self._pop_assignment(message.rank, message.estimate_profile)
            self.communicator.send(assignment or SHUTDOWN, message.rank)
            if not assignment:
                self._running_workers.remove(message.rank)

    def _pop_assignment(self, rank: int, estimate_profile: ProfileFunction | None) -> Assignment | None:
        if estimate_profile and (
            tasks := self._device_scheduler.pop_tasks(rank, estimate_profile, self.token.remaining_time)
        ):
            self._device_work[rank] = sum(map(self._scheduler.estimate_duration, tasks))
            return Assignment(tasks, is_for_device=True)
        task = self._scheduler.pop_task(self.communicator.size, self.token.remaining_time)
        return Assignment([task], checkpoint=self._store.read_checkpoint(task)) if task else None

    def _handle_result(self, result: TaskResult) -> None:
        self._store.write_result(result)
        if not result.is_from_device:
            self._scheduler.record_duration(result.task, float(result.arrays["seconds"].sum()))
            self._on_progress(self._scheduler.estimate_duration(result.task))
