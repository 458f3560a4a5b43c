"""Splits the unfinished ranges into tasks: replica exchange first, then by descending cost.

All durations are in seconds on one rank.
"""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from csrlm.kernels.registry import create_kernel
from csrlm.parallel.cost_model import estimate_range_duration
from csrlm.sampling.ensembles import can_run_on_device
from csrlm.sampling.task import Task
from csrlm.storage.layout import GroupLayout, find_true_runs

MIN_TASK_DURATION, MAX_TASK_DURATION = 0.02, 2.0
COORDINATOR_TIME_PER_TASK = 0.001
MAX_TASK_BYTES = 2**21
MAX_CHEAP_FRACTION = (
    0.01  # groups that add up to less of the work go first, so that any stop leaves them done
)


@dataclass
class CostEstimate:
    """The duration of one range of a group at one temperature."""

    predicted: float  # by the cost model
    current: float  # from finished tasks, once there are any
    is_measured: bool = False
    pending_count: int = 0  # ranges × temperatures that are not yet assigned


class Scheduler:
    """Assigns each of the `pending` ranges exactly once."""

    def __init__(
        self,
        groups: Sequence[GroupLayout],
        pending: Sequence[NDArray[np.bool_]],
        kernel_name: str,
        resumed_tasks: Iterable[Task] = (),
        available_time: float = math.inf,
    ) -> None:
        """`resumed_tasks` are pending, and stay whole. `available_time` is that of all ranks together."""
        self._groups, self._resumed_tasks = groups, set(resumed_tasks)
        self._kernels = {x.model: create_kernel(kernel_name, x.model) for x in groups}
        durations = [estimate_range_duration(group, self._kernels[group.model]) for group in groups]
        self._costs = [CostEstimate(duration, duration) for duration in durations]
        tasks, masks = sorted(self._resumed_tasks, key=lambda x: x.ranges.start), [x.copy() for x in pending]
        for index, temperatures, ranges in tasks:
            masks[index][temperatures, groups[index].get_range_slice(ranges)] = False
        tasks += [x for index, group in enumerate(groups) for x in cover_ranges(index, group, masks[index])]
        for task in tasks:
            self._costs[task.group_index].pending_count += task.size
        self.pending_duration = self.total_duration = sum(map(self.estimate_duration, tasks))

        # Descending costs let all ranks end together. A run that cannot finish does the cheap groups first.
        self._can_finish = self.total_duration < available_time
        totals = np.array([cost.predicted * cost.pending_count for cost in self._costs])
        order = np.argsort(totals, kind="stable")
        is_cheap = np.cumsum(totals[order]) < (
            MAX_CHEAP_FRACTION * totals.sum() if self._can_finish else math.inf
        )
        ranks = {index: rank for rank, index in enumerate(order[is_cheap].tolist())}
        self._priorities = [
            (ranks.get(k, len(ranks)), not x.has_replica_exchange, -durations[k])
            for k, x in enumerate(groups)
        ]
        tasks.sort(key=lambda task: self._priorities[task.group_index])
        # These tasks have any size, and are split on demand. A device takes only those of the second queue.
        self._cpu_queue = deque(task for task in tasks if not self._is_for_device(task))
        self.device_queue = deque(filter(self._is_for_device, tasks))

    def estimate_duration(self, task: Task) -> float:
        """Returns the task's part of `total_duration`."""
        return self._costs[task.group_index].predicted * task.size

    def record_duration(self, task: Task, duration: float) -> None:
        cost, measured = self._costs[task.group_index], duration / task.size
        # The cost changes with T, so recent tasks have the largest weight.
        updated = (cost.current + measured) / 2 if cost.is_measured else measured
        self.pending_duration += (updated - cost.current) * cost.pending_count
        cost.current, cost.is_measured = updated, True

    def pop_shared_tasks(self, rank_count: int) -> tuple[list[Task], int]:
        """Removes the ladders that would delay the job on one rank. Returns them and the ranks for each."""
        max_duration = self.pending_duration / rank_count / 2
        ladders = [
            (self.estimate_duration(single), single, task)
            for task in self._cpu_queue
            if self.get_group(task).has_replica_exchange
            for single in self._list_first_ladders(task, rank_count + 1)
            if self.estimate_duration(single) > max_duration
        ]
        if not self._can_finish and sum(x[0] for x in ladders) < 0.999999 * self.pending_duration:
            rank_count -= 1  # one rank finishes the cheaper groups
        # If there are too many for two ranks each, only the costliest are shared.
        while ladders and rank_count // len(ladders) < 2:
            cheapest = min(x[0] for x in ladders)
            ladders = [x for x in ladders if x[0] > cheapest]
        if not ladders:
            return [], 1
        temperature_count = min(len(x[1].temperature_indices) for x in ladders)
        size = min(
            rank_count // len(ladders),
            math.ceil(max(x[0] for x in ladders) / max_duration),
            temperature_count,
        )
        if size < 2:
            return [], 1
        for task in dict.fromkeys(x[2] for x in ladders):  # each is shared in full
            self._cpu_queue.remove(task)
            self._mark_assigned(task)
        return [x[1] for x in ladders], size

    def pop_task(self, rank_count: int, remaining_time: float = math.inf) -> Task | None:
        """Returns None when all is assigned."""
        if not (queues := [queue for queue in (self._cpu_queue, self.device_queue) if queue]):
            return None
        # Of the other work, the cores take what no device can.
        queue = min(queues, key=lambda x: self._priorities[x[0].group_index][0])
        group, cost = self.get_group(queue[0]), self._costs[queue[0].group_index]
        # Tasks shrink as the work runs out, but not so far that the ranks would queue for rank 0.
        balanced = max(self.pending_duration / rank_count / 2, rank_count * COORDINATOR_TIME_PER_TASK)
        duration = min(MAX_TASK_DURATION / (1 if cost.is_measured else 8), balanced)
        if group.ensemble == "growth":  # a longer task is cheaper than lanes that are empty
            lane_count = self._kernels[group.model].count_lanes(group.q, group.max_length)
            duration = max(duration, min(1.001 * cost.current * lane_count / group.range_size, balanced))
        duration = max(min(duration, remaining_time / 3), MIN_TASK_DURATION)
        return self._split_next_task(queue, int(duration / cost.current))

    def pop_device_task(self, max_size: int) -> Task:
        """Splits off a task of up to `max_size` ranges × temperatures from the front of `device_queue`."""
        return self._split_next_task(self.device_queue, max_size)

    def estimate_current_duration(self, task: Task) -> float:
        """Unlike `estimate_duration`, it uses the recorded durations."""
        return self._costs[task.group_index].current * task.size

    def get_group(self, task: Task) -> GroupLayout:
        return self._groups[task.group_index]

    def _is_for_device(self, task: Task) -> bool:
        return can_run_on_device(self.get_group(task)) and task not in self._resumed_tasks

    def _list_first_ladders(self, task: Task, max_count: int) -> list[Task]:
        if task in self._resumed_tasks:
            return [task]
        return [task._replace(ranges=range(index, index + 1)) for index in task.ranges[:max_count]]

    def _mark_assigned(self, task: Task) -> Task:
        cost = self._costs[task.group_index]
        cost.pending_count -= task.size
        self.pending_duration -= task.size * cost.current
        return task

    def _split_next_task(self, queue: deque[Task], max_size: int) -> Task:
        if (pending := queue.popleft()) in self._resumed_tasks:
            return self._mark_assigned(pending)
        group_index, temperatures, ranges = pending
        group = self._groups[group_index]
        size = max(1, min(max_size, MAX_TASK_BYTES // group.count_bytes(ranges[:1])))
        if group.ensemble == "equilibrium":
            temperature_count, range_count = len(temperatures), 1
        elif group.has_replica_exchange:
            temperature_count, range_count = len(temperatures), max(1, size // len(temperatures))
        elif (replica_count := len(group.get_row_indices(ranges))) < group.range_size:
            # Partial ranges of several temperatures go together, to fill the kernel's lanes.
            temperature_count = size * (group.range_size // replica_count)
            range_count = 1
        else:
            temperature_count, range_count = max(1, size // len(ranges)), size
        task = Task(group_index, temperatures[:temperature_count], ranges[:range_count])
        remainders = (
            pending._replace(temperature_indices=temperatures[temperature_count:]),
            task._replace(ranges=ranges[range_count:]),
        )
        queue.extendleft(remainder for remainder in remainders if remainder.size)
        return self._mark_assigned(task)


def cover_ranges(group_index: int, group: GroupLayout, is_missing: NDArray[np.bool_]) -> list[Task]:
    """Covers `is_missing[temperature, range]` with rectangles. A ladder is redone at all its temperatures."""
    if group.has_replica_exchange:
        is_missing = np.broadcast_to(is_missing.any(axis=0), is_missing.shape)
    changes = np.flatnonzero((is_missing[1:] != is_missing[:-1]).any(axis=1)) + 1
    edges = [0, *changes.tolist(), len(is_missing)]
    return [
        Task(group_index, temperatures, ranges)
        for temperatures in map(range, edges, edges[1:])
        for ranges in find_true_runs(is_missing[temperatures.start], group.range_indices.start)
    ]
