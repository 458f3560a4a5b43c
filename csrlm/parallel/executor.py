"""What every rank does: it computes tasks, and processes messages whenever its kernel polls."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from csrlm.errors import InputError, RunInterrupted
from csrlm.kernels.base import Device, ProfileFunction
from csrlm.kernels.registry import ACCELERATORS, create_kernel
from csrlm.parallel.cancellation import CancellationToken
from csrlm.parallel.communicator import Communicator, MpiProcessGroup
from csrlm.parallel.messages import Assignment, Checkpoint, RunPlan, TaskResult
from csrlm.sampling.ensembles import TaskRun, can_run_on_device, run_device_tasks
from csrlm.sampling.functions import load_functions
from csrlm.sampling.task import ProcessGroup
from csrlm.storage.layout import GroupLayout

CHECKPOINT_INTERVAL = 180.0  # seconds
# At a stop, less work than this is not worth rank 0's time to store every rank's checkpoint.
MIN_SAVED_SECONDS_PER_RANK, MAX_UNSAVED_SECONDS = 0.02, 5.0


class TaskExecutor(ABC):
    def __init__(self, communicator: Communicator, plan: RunPlan, token: CancellationToken) -> None:
        self.communicator, self.plan, self.token = communicator, plan, token
        self.estimate_profile: ProfileFunction | None = None  # if this rank drives a device
        self._devices: dict[object, Device] = {}  # the latest one, by its model and longest length
        self._checkpoint_time, specs = math.inf, plan.groups[0].observables
        self._functions, digests = load_functions((x.source for x in specs), plan.job_directory)
        if changed := [x.source for x in specs if digests.get(x.source, x.digest) != x.digest]:
            raise InputError(
                f"the observable {changed[0]} differs between the ranks, or has just been edited"
            )

    @abstractmethod
    def process_messages(self) -> bool:
        """Handles the messages that have arrived, and returns whether there were any."""

    @abstractmethod
    def report_progress(self, fraction: float) -> None:
        """Reports that a further `fraction` of the device's assignment is done."""

    @abstractmethod
    def save_checkpoint(self, checkpoint: Checkpoint) -> None: ...

    def poll(self) -> None:
        self.process_messages()
        self.token.raise_if_cancelled()
        if time.monotonic() > self._checkpoint_time:
            raise RunInterrupted

    def compute_task(self, assignment: Assignment, processes: ProcessGroup) -> TaskResult:
        """Saves a checkpoint at intervals, and before it raises RunInterrupted for a stop."""
        [task] = assignment.tasks
        group, start_time = self.plan.groups[task.group_index], time.monotonic()
        kernel = create_kernel(self.plan.kernel_name, group.model, self.poll)
        run = TaskRun(group, task, kernel, processes, assignment.checkpoint, self._functions)
        min_duration = min(MIN_SAVED_SECONDS_PER_RANK * self.communicator.size, MAX_UNSAVED_SECONDS)
        while True:
            self._checkpoint_time = time.monotonic() + CHECKPOINT_INTERVAL
            try:
                return TaskResult(task, run.compute_arrays())
            except RunInterrupted:
                with processes.suspend_task():
                    flags = np.array([bool(self.token.reason), time.monotonic() - start_time > min_duration])
                    is_stop, is_worth_saving = processes.allreduce_bits(flags)
                    state = run.export_checkpoint() if is_worth_saving else None
                if state:
                    self.save_checkpoint(Checkpoint(task, state))
                if is_stop:
                    raise
            finally:
                self._checkpoint_time = math.inf

    def open_device(self) -> None:
        if self.communicator.rank in self.plan.device_ids:
            self.estimate_profile = self._get_device(
                next(filter(can_run_on_device, self.plan.groups))
            ).estimate_profile

    def compute_assignment(self, assignment: Assignment) -> Iterator[TaskResult]:
        if not assignment.is_for_device:
            return iter([self.compute_task(assignment, ProcessGroup())])
        tasks, groups = assignment.tasks, self.plan.groups
        group = groups[tasks[0].group_index]
        kernel = create_kernel(self.plan.kernel_name, group.model, self.poll)
        results = run_device_tasks(
            groups, tasks, kernel, self._get_device(group), self.report_progress, self._functions
        )
        return (TaskResult(task, arrays, True) for task, arrays in zip(tasks, results, strict=True))

    def compute_shared_task(self, assignment: Assignment | None) -> list[TaskResult]:
        """Collective. Returns the result on the first rank of each process group, and nothing elsewhere."""
        if not (process_groups := self.plan.process_groups):
            return []
        rank = self.communicator.rank
        comm = self.communicator.split(next((k for k, x in enumerate(process_groups) if rank in x), None))
        if comm is None or assignment is None:
            return []
        result = self.compute_task(assignment, MpiProcessGroup(comm, self.process_messages))
        return [result] if comm.rank == 0 else []

    def _get_device(self, group: GroupLayout) -> Device:
        if (key := (group.model, group.max_length)) not in self._devices:
            device_id = self.plan.device_ids[self.communicator.rank]
            self._devices = {key: ACCELERATORS[self.plan.kernel_name].open_device(device_id, *key, self.poll)}
        return self._devices[key]
