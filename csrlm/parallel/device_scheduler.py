"""Collects tasks into assignments that fill a device. All durations are in seconds."""

import math
from collections.abc import Iterator

from csrlm.kernels.base import DeviceProfile, ProfileFunction
from csrlm.parallel.scheduler import MAX_TASK_DURATION, Scheduler
from csrlm.sampling.task import Task
from csrlm.storage.layout import GroupLayout

MAX_ASSIGNMENT_BYTES = 2**28  # of results, unless a device needs more sentences to be busy


class DeviceScheduler:
    """Shares `scheduler.device_queue` between the devices and the cores."""

    def __init__(self, scheduler: Scheduler, rank_count: int, device_count: int) -> None:
        self._scheduler, self._rank_count, self._device_count = scheduler, rank_count, device_count
        self._quotas: dict[int, float] = {}  # the device time still allotted to each rank

    def pop_tasks(
        self, rank: int, estimate_profile: ProfileFunction, remaining_time: float = math.inf
    ) -> list[Task]:
        """Returns the next assignment for the device of `rank`, or no tasks if its core would help more."""
        scheduler, queue = self._scheduler, self._scheduler.device_queue
        if not queue:
            return []
        first = group = scheduler.get_group(queue[0])
        profile = estimate_profile(group.model, group.max_length)
        latency = estimate_latency(group, profile)
        if latency > remaining_time or profile.capacity < group.range_size:
            return []
        if self._quotas.get(rank, 0) <= 0:
            cpu_time = sum(map(scheduler.estimate_current_duration, queue))
            if rank in self._quotas and cpu_time / self._rank_count < latency:
                return []  # the cores finish the rest sooner
            self._quotas[rank] = self._compute_quota(cpu_time, self.estimate_busy_time(estimate_profile))

        # Equal assignments, because a small last one would take almost as long as a full one.
        quota, fill_time = self._quotas[rank], profile.lane_count * estimate_sentence_time(group, profile)
        duration = quota / max(1, quota // max(MAX_TASK_DURATION, 2 * fill_time))
        duration = min(duration, max(remaining_time / 3, latency / 2))
        sentence_bytes = group.count_bytes(group.range_indices) / len(
            group.get_row_indices(group.range_indices)
        )
        free_count = min(
            profile.capacity, max(profile.lane_count, int(MAX_ASSIGNMENT_BYTES / sentence_bytes))
        )
        tasks: list[Task] = []
        while queue and duration > 0 and free_count >= (group := scheduler.get_group(queue[0])).range_size:
            if (group.model, group.lengths) != (first.model, first.lengths):
                break
            sentence_time = estimate_sentence_time(group, profile)
            size = min(math.ceil(duration / sentence_time / group.range_size), free_count // group.range_size)
            tasks.append(scheduler.pop_device_task(size))
            sentence_count = self._count_sentences(tasks[-1])
            free_count -= sentence_count
            duration -= sentence_count * sentence_time
            self._quotas[rank] -= sentence_count * sentence_time
        return tasks

    def estimate_busy_time(self, estimate_profile: ProfileFunction) -> float:
        """Returns the time that one device needs for the queue, if the queue fills it."""
        return sum(count * estimate_sentence_time(*x) for count, x in self._list_work(estimate_profile))

    def estimate_total_time(self, estimate_profile: ProfileFunction) -> float:
        latencies = (estimate_latency(*x) for _, x in self._list_work(estimate_profile))
        return max([self.estimate_busy_time(estimate_profile), *latencies])

    def _list_work(
        self, estimate_profile: ProfileFunction
    ) -> Iterator[tuple[int, tuple[GroupLayout, DeviceProfile]]]:
        for task in self._scheduler.device_queue:
            group = self._scheduler.get_group(task)
            yield self._count_sentences(task), (group, estimate_profile(group.model, group.max_length))

    def _compute_quota(self, cpu_time: float, device_time: float) -> float:
        """Returns one device's part of the queue, such that all devices and cores finish together."""
        speedup, core_count = cpu_time / device_time, self._rank_count - self._device_count
        # Devices that have just taken their part no longer compete for the rest.
        device_count = max(1, self._device_count - len(self._quotas))
        device_time -= sum(quota for quota in self._quotas.values() if quota > 0)
        cpu_only_time = self._scheduler.pending_duration - cpu_time
        finish_time = (cpu_only_time + device_time * speedup) / (device_count * speedup + core_count)
        return max(min(finish_time, device_time / device_count) * (1 + 1e-9), 1e-9)

    def _count_sentences(self, task: Task) -> int:
        return len(task.temperature_indices) * len(
            self._scheduler.get_group(task).get_row_indices(task.ranges)
        )


def estimate_sentence_time(group: GroupLayout, profile: DeviceProfile) -> float:
    """Returns the time that one more sentence of `group` takes on a busy device."""
    return 1e-9 * group.max_length * (profile.rewrite_time * (1 / group.q - 1) + profile.growth_time)


def estimate_latency(group: GroupLayout, profile: DeviceProfile) -> float:
    """Returns the time that a device needs for sentences of `group`, however few they are."""
    return 1e-9 * group.max_length / group.q * profile.min_latency
