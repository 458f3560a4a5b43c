"""Checkpoints inside a sentence and inside a parallel-tempering run."""

import itertools
import re
import time
from pathlib import Path

import pytest

from csrlm.config.job_file import read_job_file
from csrlm.errors import RunInterrupted
from csrlm.kernels.registry import create_kernel
from csrlm.sampling.ensembles import TaskRun
from csrlm.sampling.task import ProcessGroup, Task
from csrlm.storage.grouping import build_groups

from support.commands import call_run, run_job
from support.jobs import make_job_toml, write_job
from support.processes import kill_process_tree, start_run, wait_for_exit, wait_until, write_entry_script
from support.result_files import read_datasets

LADDER = [0.8, 0.9, 1.0, 1.1, 1.2]
SLOW_SENTENCE = make_job_toml(1.0, 3e-5, [100, 1000], 2)


@pytest.mark.parametrize(
    "job",
    [
        make_job_toml([0.5, 1.0], 0.01, [30, 200, 700], 40),
        make_job_toml(1.0, 0.01, [30, 700], 40, K=4, t=0.2),
        make_job_toml(LADDER, 0, 300, 10, K=3),
        make_job_toml(LADDER, 0.02, [17, 300], 40, tempering={"during_growth": True}),
    ],
    ids=["growth", "terminals", "equilibrium", "tempered-growth"],
)
def test_a_task_resumes_from_any_poll_with_any_kernel(job):
    [group] = build_groups(read_job_file(Path(write_job(job, "run.h5")[0])).jobs[0])
    task, poll_numbers = Task(0, range(len(group.temperatures)), group.range_indices), itertools.count(1)

    def poll():
        if next(poll_numbers) % 7 == 0:
            raise RunInterrupted

    expected, checkpoint = (
        TaskRun(group, task, create_kernel("tuned", group.model), ProcessGroup()).compute_arrays(),
        None,
    )
    for name in itertools.cycle(["direct", "tuned", "portable"]):
        kernel = create_kernel(name, group.model, poll)
        kernel.batch_bytes = 20_000  # several batches
        run = TaskRun(group, task, kernel, ProcessGroup(), checkpoint)
        try:
            actual = run.compute_arrays()
            break
        except RunInterrupted:
            checkpoint = run.export_checkpoint()
    assert next(poll_numbers) > 21
    assert [x for x in expected if actual[x].tobytes() != expected[x].tobytes()] == ["seconds"]


@pytest.mark.parametrize(
    "job",
    [
        SLOW_SENTENCE,
        make_job_toml(LADDER, 0, 2**13, 20),
        make_job_toml(LADDER, 1e-4, [100, 1000], 1, tempering={"during_growth": True}),
    ],
    ids=["growth", "equilibrium", "tempered-growth"],
)
def test_a_long_task_finishes_over_many_runs_on_changing_rank_counts(job):
    # The wall time counts from the end of the start-up, whose duration varies.
    entry = write_entry_script(
        "from threading import Timer",
        "from csrlm.parallel.coordinator import Coordinator",
        "def run_briefly(self, tasks, run_tasks=Coordinator.run_tasks):",
        "    Timer(0.15, self.token.request_stop, ['a test']).start()",
        "    run_tasks(self, tasks)",
        "Coordinator.run_tasks = run_briefly",
    )
    for run_count, rank_count in enumerate(itertools.islice(itertools.cycle([2, 3, 1]), 100), 1):  # noqa: B007
        status, out, err = wait_for_exit(start_run(rank_count, job, "run.h5", entry=entry))
        if status != 75:
            break
        assert re.search(r" [1-9]\d* new", out), err
    assert status == 0 and run_count > 1 and "resuming" in err, err
    assert read_datasets("run.h5") == read_datasets(run_job(job, "unbroken.h5"))
    assert not Path("run.h5.checkpoints").exists()


@pytest.mark.parametrize(
    "job", [SLOW_SENTENCE, make_job_toml(LADDER, 0, 2**14, 20)], ids=["growth", "equilibrium"]
)
def test_a_kill_loses_only_the_work_since_the_last_periodic_checkpoint(job):
    entry = write_entry_script("from csrlm.parallel import executor", "executor.CHECKPOINT_INTERVAL = 0.1")
    process = start_run(2, job, "run.h5", entry=entry)
    wait_until(lambda: list(Path().glob("*/*.checkpoint")))
    kill_process_tree(process)
    status, _, err = wait_for_exit(start_run(3, job, "run.h5", entry=entry))
    assert status == 0 and "resuming 1 checkpoint" in err
    assert read_datasets("run.h5") == read_datasets(run_job(job, "unbroken.h5"))


def stop_early(job, *options):
    start_time = time.monotonic()
    status, out, _ = call_run(*write_job(job, "run.h5"), "--walltime", "0.3s", *options)
    assert status == 75 and "1 new checkpoint" in out and time.monotonic() - start_time < 5
    return out


@pytest.mark.parametrize(
    "damage",
    [lambda x: x[:-1], lambda x: x[:99] + bytes([x[99] ^ 1]) + x[100:], lambda x: b""],
    ids=["truncated", "one bit", "empty"],
)
def test_a_damaged_checkpoint_is_named_and_recomputed(damage):
    stop_early(SLOW_SENTENCE)
    [path] = Path().glob("*/*.checkpoint")
    path.write_bytes(damage(path.read_bytes()))
    status, _, err = call_run("run.toml", "--output", "run.h5")
    assert status == 0 and f"{path.name} is damaged" in err and "resuming" not in err
    assert read_datasets("run.h5") == read_datasets(run_job(SLOW_SENTENCE, "unbroken.h5"))


def test_a_checkpoint_serves_only_its_own_samples_and_outlives_other_jobs():
    stop_early(SLOW_SENTENCE)
    Path("run.h5").unlink()
    assert (
        "resuming"
        not in call_run("run.toml", "--output", "run.h5", "--set", "seed=2", "--walltime", "0.1s").err
    )
    Path("run.h5").unlink()
    run_job(make_job_toml(1.0, 0.1, 16, 8))
    assert "resuming 1 checkpoint" in call_run(*write_job(SLOW_SENTENCE, "run.h5")).err


def test_cheap_rows_finish_beside_one_that_never_will():
    assert "64 new samples" in stop_early(make_job_toml([0.5, 1.0], [1e-8, 0.1], [16, 64], 32))
