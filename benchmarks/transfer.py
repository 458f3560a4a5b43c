"""python benchmarks/transfer.py: a job with megabyte results, with and without single-copy transfer."""

import statistics
from collections.abc import Iterator

from timing import build_run_command, measure_commands, print_table

# Tasks reach the scheduler's limit of 2 MB in a fraction of a second.
KEYS = {"replicas": 32_000, "model.K": 10, "grid.q": 0.1, "grid.lengths": [16, 32, 64, 128, 256, 512]}
REPEAT_COUNT = 3


def time_job(rank_count: int, single_copy: bool) -> float:
    command = build_run_command(KEYS, "--writer", "rank0", rank_count=rank_count)
    return measure_commands(["env", f"MPIR_CVAR_CH4_CMA_ENABLE={single_copy:d}", *command]).seconds


def compare_transfers() -> Iterator[list[object]]:
    for rank_count in (2, 4):
        times = [(time_job(rank_count, True), time_job(rank_count, False)) for _ in range(REPEAT_COUNT)]
        enabled, disabled = map(statistics.median, zip(*times, strict=True))
        yield [rank_count, enabled, disabled, disabled / enabled, 1.2]


if __name__ == "__main__":
    print_table(["Ranks", "Single copy on, s", "Off, s", "Ratio", "Goal: at most"], compare_transfers())
