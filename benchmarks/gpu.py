"""python benchmarks/gpu.py [CASE ...]: the run command on one GPU, against one core on the tuned kernel."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from timing import build_run_command, measure_commands, print_table

from csrlm.storage.reader import ResultFile


class Case(NamedTuple):
    job: str
    keys: dict[str, object]
    replicas: int
    cpu_replicas: int  # the core's time is scaled up from these, without its start-up
    goal: int


CASES = {
    "k2_yz": Case("k2_yz", {"grid.q": [0.01, 0.05, 0.1, 0.15, 0.2, 0.316227766017]}, 6400, 128, 100),
    "k10_yz": Case("k10_yz", {"grid.q": [0.01, 0.018, 0.025, 0.1, 0.316227766017]}, 6400, 64, 50),
    "long": Case("long", {"grid.lengths": [4**k for k in range(2, 10)]}, 2912, 4, 200),
}


def time_run(case: Case, replicas: int, kernel: str, **keys: object) -> tuple[float, float]:
    """Returns the seconds and the expected number of steps."""
    command = build_run_command(case.keys | {"replicas": replicas} | keys, "--kernel", kernel, job=case.job)
    seconds = measure_commands(command).seconds
    with ResultFile(path := Path(str(command[-1]))) as result:
        grid = result.job.grid
    path.unlink()
    return seconds, replicas * len(grid.temperatures) * (grid.lengths[-1] - 1) * sum(1 / q for q in grid.q)


def compare_with_core(names: list[str]) -> Iterator[list[object]]:
    for name in names:
        case = CASES[name]
        time_run(case, 1, "cuda", **{"grid.q": 1})  # fills the cache of compiled code
        gpu_time, step_count = time_run(case, case.replicas, "cuda")
        startup_time, _ = time_run(case, 1, "tuned", **{"grid.lengths": 2})
        cpu_time, cpu_step_count = time_run(case, case.cpu_replicas, "tuned")
        step_time = (cpu_time - startup_time) / cpu_step_count
        ratio = step_time * step_count / gpu_time
        yield [name, gpu_time, 1e-9 * step_count / gpu_time, 1e9 * step_time, ratio, case.goal]


if __name__ == "__main__":
    header = ["Case", "GPU, s", "GPU, steps a ns", "Core, ns a step", "Ratio", "Goal: at least"]
    print_table(header, compare_with_core(sys.argv[1:] or list(CASES)))
