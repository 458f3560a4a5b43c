"""The scheduler, without any computation."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from csrlm.parallel.scheduler import MAX_TASK_BYTES, MAX_TASK_DURATION, Scheduler
from csrlm.sampling.task import Task
from csrlm.storage.layout import Shard

from support.scheduling import create_layout, create_scheduler


@given(
    st.sets(st.sampled_from([0.0, 0.01, 0.5]), min_size=1),
    st.integers(1, 700),
    st.sampled_from([16, 4096, 100_000]),
    st.booleans(),
    st.sampled_from([Shard(), Shard(2, 3)]),
    st.sampled_from([1, 3, 256]),
    st.sampled_from([0.0, 0.5, 1.0]),
)
def test_each_missing_range_is_assigned_once(q, replicas, N, during_growth, shard, rank_count, done_fraction):
    layout, rng = create_layout(q, replicas, N, 5, during_growth, shard), np.random.default_rng(replicas)
    pending = [rng.random(group.status_shape) >= done_fraction for group in layout.groups]
    scheduler = Scheduler(layout.groups, pending, "tuned")
    tasks, _ = scheduler.pop_shared_tasks(rank_count)
    while task := scheduler.pop_task(rank_count):
        scheduler.record_duration(task, scheduler.estimate_duration(task) * rng.uniform(0.2, 5))
        tasks.append(task)
    counts = [np.zeros(mask.shape, int) for mask in pending]
    for group_index, temperatures, ranges in tasks:
        group = layout.groups[group_index]
        counts[group_index][temperatures, group.get_row_slice(ranges, "range", group.range_indices)] += 1
        assert len(temperatures) == 5 or not group.has_replica_exchange
        assert len(ranges) == 1 or group.ensemble != "equilibrium"
    for group, mask, count in zip(layout.groups, pending, counts, strict=True):
        expected = mask.any(axis=0) if group.has_replica_exchange else mask
        assert (count == expected).all()
    assert sum(map(scheduler.estimate_duration, tasks)) == pytest.approx(scheduler.total_duration)


@pytest.mark.parametrize(
    ("q", "available_time", "expected"),
    [
        ([0, 0.002, 0.004, 0.01], np.inf, [0, 0.002, 0.004, 0.01]),
        ([1e-8, 0.1], np.inf, [0.1, 1e-8]),
        ([0.002, 0.004, 0.01], 1, [0.01, 0.004, 0.002]),
    ],
    ids=["ladders and then the costliest", "a negligible group", "too little time"],
)
def test_the_order_of_the_groups(q, available_time, expected):
    layout = create_layout(q, replicas=256)
    tasks = iter(partial(create_scheduler(layout, available_time=available_time).pop_task, 4), None)
    assert list(dict.fromkeys(layout.groups[task.group_index].q for task in tasks)) == expected


def test_a_task_with_a_checkpoint_stays_whole_and_on_a_core():
    resumed = Task(0, range(2, 3), range(5, 150))
    scheduler = create_scheduler(create_layout([0.01]), resumed_tasks=[resumed])
    assert resumed not in scheduler.device_queue and scheduler.pop_task(64) == resumed
    assert sum(task.size for task in iter(partial(scheduler.pop_task, 64), None)) == 8 * 200 - resumed.size


def test_long_sentences_fill_the_lanes():
    layout = create_layout([0.01], N=2**18)
    assert create_scheduler(layout).pop_task(2).size * layout.groups[0].range_size == 64


def test_tasks_follow_measured_durations_and_shrink_at_the_end():
    scheduler, range_duration, durations = create_scheduler(create_layout([0.01])), 0.1, []
    while task := scheduler.pop_task(4):
        durations.append(task.size * range_duration)
        scheduler.record_duration(task, durations[-1])
    assert max(durations[1:]) == pytest.approx(MAX_TASK_DURATION, abs=range_duration)
    assert durations[-4:] == [range_duration] * 4


def test_tasks_shrink_before_a_deadline():
    scheduler = create_scheduler(create_layout([0.01]))
    task = scheduler.pop_task(1)
    scheduler.record_duration(task, 0.01 * task.size)
    assert 20 <= scheduler.pop_task(1, remaining_time=0.9).size <= 30


def test_a_result_has_a_bounded_size():
    layout = create_layout([1.0], replicas=10**6, N=4)
    scheduler = create_scheduler(layout)
    scheduler.record_duration(scheduler.pop_task(1), 1e-6)
    task = scheduler.pop_task(1)
    size = len(task.temperature_indices) * layout.groups[0].count_bytes(task.ranges)
    assert MAX_TASK_BYTES / 2 < size <= MAX_TASK_BYTES


@pytest.mark.parametrize(
    ("run_count", "rank_count", "expected"),
    [(1, 6, (1, 6)), (2, 6, (2, 3)), (1, 100, (1, 8)), (100, 6, (0, 1))],
)
def test_few_ladders_are_shared_by_several_ranks(run_count, rank_count, expected):
    tasks, size = create_scheduler(create_layout([0.0], 64 * run_count)).pop_shared_tasks(rank_count)
    assert (len(tasks), size) == expected
