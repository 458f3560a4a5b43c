"""mpirun -n 2 python benchmarks/scheduling.py results/k2_yz.h5: projections to many ranks.

It measures the time that rank 0 spends on a task, and replays the file's durations through the scheduler.
"""

import heapq
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
from mpi4py import MPI
from timing import TEMPORARY_DIRECTORY, print_table

from csrlm.kernels.registry import DEFAULT_KERNEL
from csrlm.parallel.cancellation import CancellationToken
from csrlm.parallel.communicator import Communicator
from csrlm.parallel.coordinator import Coordinator
from csrlm.parallel.messages import Assignment, RunPlan, TaskResult
from csrlm.parallel.scheduler import MAX_TASK_DURATION, Scheduler
from csrlm.parallel.worker import Worker
from csrlm.sampling.task import ProcessGroup, Task
from csrlm.storage.parallel_io import has_parallel_hdf5
from csrlm.storage.reader import ResultFile
from csrlm.storage.writer import Writer, create_result_file

PROCESS_GROUP_EFFICIENCY = 0.8  # assumed


class ReplayWorker(Worker):
    """Returns stored rows at once, with their recorded durations."""

    source: ResultFile

    def compute_task(self, assignment: Assignment, processes: ProcessGroup) -> TaskResult:
        [task] = assignment.tasks
        group = self.plan.groups[task.group_index]
        rows = [self.source.read_ranges(group, k, task.ranges).arrays for k in task.temperature_indices]
        return TaskResult(task, {name: np.stack([row[name] for row in rows]) for name in rows[0]})


def create_scheduler(source: ResultFile, q: float | None = None) -> Scheduler:
    """Schedules the file's whole job, or its part at `q`."""
    pending = [np.full(group.status_shape, q in (None, group.q)) for group in source.layout.groups]
    return Scheduler(source.layout.groups, pending, DEFAULT_KERNEL)


def read_durations(source: ResultFile) -> list[np.ndarray]:
    with h5py.File(source.path, locking=False) as file:
        return [file[group.name]["seconds"][:].astype(float) for group in source.layout.groups]


def measure_coordinator_time(communicator: Communicator, source: ResultFile, q: float) -> float:
    """Returns rank 0's busy seconds for each MAX_TASK_DURATION of computation."""
    output, is_parallel = communicator.broadcast(TEMPORARY_DIRECTORY / "replay.h5"), has_parallel_hdf5()
    layout, busy_time = source.layout, 0.0
    plan = RunPlan(layout.groups, [output] * len(layout.groups), DEFAULT_KERNEL, is_parallel, [], {})
    if communicator.rank == 0:
        with create_result_file(output, layout, "replay", []):
            pass
    communicator.broadcast(None)
    has_writer = is_parallel or communicator.rank == 0
    writer = Writer(output, communicator.comm if is_parallel else None) if has_writer else None

    def store_result(result: TaskResult) -> None:
        writer.write_ranges(layout.groups[result.task.group_index], *result.task[1:], result.arrays)

    with writer or nullcontext():
        if communicator.rank:
            ReplayWorker.source = source
            ReplayWorker(communicator, plan, CancellationToken()).run_tasks(
                {output: writer} if writer else {}
            )
            return busy_time
        store = SimpleNamespace(write_result=store_result, read_checkpoint=lambda task: None)
        coordinator = Coordinator(communicator, plan, CancellationToken(), create_scheduler(source, q), store)
        while coordinator.active_worker_count:
            if communicator.comm.iprobe():
                start_time = time.perf_counter()
                coordinator.process_messages()
                busy_time += time.perf_counter() - start_time
    [durations] = (x for x, group in zip(read_durations(source), layout.groups, strict=True) if group.q == q)
    return busy_time * MAX_TASK_DURATION / float(durations.sum())


def simulate_run(source: ResultFile, rank_count: int, coordinator_time: float) -> list[object]:
    """Requests queue at rank 0, which computes no task here."""
    durations, scheduler = read_durations(source), create_scheduler(source)

    def get_duration(task: Task) -> float:
        return float(durations[task.group_index][np.ix_(task.temperature_indices, task.ranges)].sum())

    shared_tasks, size = scheduler.pop_shared_tasks(rank_count)
    end_times = [get_duration(x) / size / PROCESS_GROUP_EFFICIENCY for x in shared_tasks for _ in range(size)]
    events = [
        (end, rank, None) for rank, end in enumerate([*end_times, *[0.0] * rank_count][: rank_count - 1])
    ]
    heapq.heapify(events)
    clock, task_count = 0.0, len(shared_tasks)
    while events:
        end_time, rank, finished_task = heapq.heappop(events)
        clock = max(clock, end_time) + coordinator_time * bool(finished_task)
        if finished_task:
            scheduler.record_duration(finished_task, get_duration(finished_task))
        if task := scheduler.pop_task(rank_count):
            heapq.heappush(events, (clock + get_duration(task), rank, task))
            task_count += 1
    return [rank_count, task_count, clock, float(sum(x.sum() for x in durations) / rank_count / clock)]


if __name__ == "__main__":
    communicator = Communicator(MPI.COMM_WORLD)
    with ResultFile(Path(sys.argv[1])) as source:
        times = {q: measure_coordinator_time(communicator, source, q) for q in (0.01, 0.1)}
        if communicator.rank == 0:
            rows = ([q, 1e3 * seconds, round(MAX_TASK_DURATION / seconds)] for q, seconds in times.items())
            print_table(["q", "Rank 0, ms a 2 s task", "Ranks that it can serve (projection)"], rows)
            rows = (simulate_run(source, rank_count, times[0.01]) for rank_count in (64, 256))
            print_table(["Ranks", "Tasks", "Seconds", "Efficiency (projection)"], rows)
