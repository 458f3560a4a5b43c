"""The assignment of devices to ranks, and of tasks to devices."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest

from csrlm.config.schema import Model
from csrlm.kernels.base import DeviceProfile
from csrlm.parallel.device_scheduler import DeviceScheduler
from csrlm.parallel.devices import assign_devices

from support.scheduling import create_layout, create_scheduler

PROFILE = DeviceProfile("test", 100_000, 10**7, rewrite_time=0.01, growth_time=0.1, min_latency=400)


def get_profile(model, max_length, **changes):
    return PROFILE._replace(**changes)


def count_sentences(tasks):
    return 32 * sum(task.size for task in tasks)


@pytest.mark.parametrize(
    ("visible_ids", "expected"),
    [
        ([["a", "b"]] * 4, {3: "b", 2: "a"}),
        ([["a", "b"]], {0: "b"}),
        ([["a"], ["b"], []], {0: "a", 1: "b"}),
        ([["a"], ["a"], ["b"], ["b"]], {1: "a", 3: "b"}),
    ],
    ids=["one node", "one rank", "bound to tasks", "two nodes"],
)
def test_each_device_has_one_rank(visible_ids, expected):
    assert assign_devices(visible_ids) == expected


def test_one_assignment_spans_temperatures_and_q_but_no_ladder():
    layout = create_layout([0, 0.01, 0.1, 0.5], replicas=640)
    scheduler = create_scheduler(layout)
    tasks = DeviceScheduler(scheduler, 1, 1).pop_tasks(0, get_profile)
    assert count_sentences(tasks) == 3 * 8 * 640
    assert {layout.groups[task.group_index].q for task in iter(partial(scheduler.pop_task, 1), None)} == {0}


@pytest.mark.parametrize("capacity", [10**7, 50_000])
def test_assignments_fill_the_device_within_its_memory(capacity):
    devices = DeviceScheduler(create_scheduler(create_layout([0.01], replicas=320_000)), 1, 1)
    counts = list(
        map(count_sentences, iter(partial(devices.pop_tasks, 0, partial(get_profile, capacity=capacity)), []))
    )
    assert sum(counts) == 8 * 320_000 and len(counts) > 1
    assert max(counts) <= capacity and min(counts[:-1]) >= min(capacity - 32, PROFILE.lane_count)


def test_devices_get_equal_parts_and_cores_keep_theirs():
    scheduler = create_scheduler(create_layout([0.01], replicas=12_800))
    devices = DeviceScheduler(scheduler, 4 + 400, 4)
    speedup = scheduler.total_duration / devices.estimate_busy_time(get_profile)
    counts = [count_sentences(devices.pop_tasks(rank, get_profile)) for rank in range(4)]
    assert counts == pytest.approx([8 * 12_800 * speedup / (4 * speedup + 400)] * 4, rel=0.01)
    assert devices.pop_tasks(0, get_profile) == [] and scheduler.device_queue


def test_a_device_takes_nothing_that_it_cannot_finish_in_time():
    devices = DeviceScheduler(create_scheduler(create_layout([0.01], N=2**20)), 1, 1)
    assert devices.pop_tasks(0, get_profile, remaining_time=30) == []
    assert devices.pop_tasks(0, get_profile, remaining_time=300)


def test_an_assignment_has_one_model_and_one_set_of_lengths():
    groups = [group for N in (64, 4096) for group in create_layout([0.01], 64, N).groups]
    groups += [replace(group, model=Model(K=3)) for group in groups]
    devices = DeviceScheduler(create_scheduler(SimpleNamespace(groups=groups)), 1, 1)
    assignments = iter(partial(devices.pop_tasks, 0, partial(get_profile, min_latency=0)), [])
    assert sorted(list({task.group_index for task in tasks}) for tasks in assignments) == [[0], [1], [2], [3]]
