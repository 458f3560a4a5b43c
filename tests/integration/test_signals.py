"""Signals, the wall time and kills, on real ranks."""

import os
import random
import shutil
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from support import REFERENCE
from support.commands import call_analyze, read_table, read_table_lines
from support.jobs import LONG_TASK_JOB, MANY_TASK_JOB, make_job_toml
from support.processes import (
    kill_process_tree,
    list_descendants,
    run_job_with_mpi,
    start_run,
    wait_for_exit,
    wait_until,
    write_entry_script,
)
from support.result_files import read_done_flags


def list_rank_pids(process):
    def is_rank(pid):
        return Path(f"/proc/{pid}/cmdline").read_text().startswith(sys.executable + "\0")

    return list(filter(is_rank, list_descendants(process.pid)))


@pytest.mark.parametrize(
    ("job", "number", "target"),
    [
        (LONG_TASK_JOB, signal.SIGUSR1, "launcher"),
        (LONG_TASK_JOB, signal.SIGTERM, "ranks"),
        (LONG_TASK_JOB, signal.SIGINT, "one rank"),
        (make_job_toml([0.9, 1.0, 1.1], 0, 2**17, 64), signal.SIGUSR1, "one rank"),  # in a process group
    ],
    ids=["usr1", "term", "int", "process group"],
)
def test_a_signal_stops_the_run_in_the_middle_of_a_task(job, number, target):
    process = start_run(2, job, "run.h5")
    assert "samples to compute" in next(line for line in process.stderr if line.startswith("csrlm"))
    time.sleep(0.5)
    for pid in {
        "launcher": [process.pid],
        "ranks": list_rank_pids(process),
        "one rank": list_rank_pids(process)[-1:],
    }[target]:
        os.kill(pid, number)
    status, out, _ = wait_for_exit(process, 30)
    assert status == 75 and "stopped, 0 new samples" in out


def test_the_wall_time_stops_a_run_that_can_be_read_meanwhile():
    process = start_run(2, MANY_TASK_JOB, "run.h5", "--walltime", "8s")
    wait_until(lambda: any(read_done_flags("run.h5")))
    second = wait_for_exit(start_run(None, MANY_TASK_JOB, "run.h5"))
    assert second.status == 2 and "another run" in second.err
    assert "unfinished" in call_analyze("status", "run.h5").out
    table = call_analyze("table", "run.h5")
    assert table.status == 0 and "unfinished" in table.err and "damaged" not in table.err
    status, out, err = wait_for_exit(process, 60)
    assert status == 75 and "wall time" in err
    assert f" {32 * sum(read_done_flags('run.h5'))} new samples" in out


def count_samples(path):
    return {(row["q"], row["T"], row["N"]): row["replicas"] for row in read_table(path)}


@pytest.mark.parametrize("kill_count", [6, pytest.param(100, marks=pytest.mark.slow)])
def test_kills_lose_nothing_that_was_finished(kill_count):
    """Every third run migrates a file of format 1. The others extend one, and write frequent checkpoints."""
    entry = write_entry_script("from csrlm.parallel import executor", "executor.CHECKPOINT_INTERVAL = 0.05")
    job, rng, hits = (REFERENCE / "format-1-ladders.toml").read_text(), random.Random(1), Counter()
    counts = original_counts = count_samples(shutil.copy(REFERENCE / "format-1-ladders.h5", "run.h5"))

    def get_options(replicas):
        return "--set", f"replicas={replicas}", "--set", "grid.q=0,0.2,0.0001"

    for number in range(kill_count):
        is_migration = number % 3 == 0
        path = shutil.copy(REFERENCE / "format-1-ladders.h5", "old.h5") if is_migration else "run.h5"
        Path(f"{path}.tmp").unlink(missing_ok=True)
        replicas = 300_000 if is_migration else 300 * kill_count + 10 * (number // 10)
        process = start_run(rng.choice([1, 2, 3, 4]), job, path, *get_options(replicas), entry=entry)
        if is_migration:
            wait_until(lambda: Path("old.h5.tmp").exists() or Path("old.h5").stat().st_size > 1e6)
        else:
            next(line for line in process.stderr if "samples to compute" in line)
        time.sleep(rng.uniform(0, 0.02 if is_migration else 0.4))
        kill_process_tree(process)
        earlier, actual = original_counts if is_migration else counts, count_samples(path)
        assert all(actual[row] >= count for row, count in earlier.items())
        assert "damaged" not in call_analyze("status", path).out
        events = {
            "during a migration": is_migration and Path("old.h5.tmp").exists(),
            "after new samples": actual != earlier,
            "with a checkpoint": any(Path(f"{path}.checkpoints").glob("*")),
        }
        hits.update(name for name, is_hit in (events | {"any": any(events.values())}).items() if is_hit)
        counts = counts if is_migration else actual
    print(hits)
    assert hits["after new samples"]
    options = get_options(300 * kill_count + 10 * (kill_count // 10))
    assert "damaged" not in run_job_with_mpi(2, job, "run.h5", *options).err
    run_job_with_mpi(2, job, "unbroken.h5", *options)
    assert read_table_lines("run.h5") == read_table_lines("unbroken.h5")
    assert sorted(path.name for path in Path().glob("run.h5*")) == ["run.h5"]
