"""python benchmarks/analysis.py [FILE...]: the analysis commands' time and memory.

Without files, it times a job of the main job's grid on short sentences, at 6400 and 64,000 replicas.
"""

import sys
from pathlib import Path

from timing import BIN, TEMPORARY_DIRECTORY, build_run_command, measure_commands, print_table

COMMAND_OPTIONS = {
    "status": [],
    "table": ["--csv"],
    "critical": [],
    "collapse": ["--q", "0.01"],
    "diagnose": [],
    "plot": ["--kind", "M-T", "--output", TEMPORARY_DIRECTORY / "M.pdf"],
    "report": ["--output", TEMPORARY_DIRECTORY / "report.html"],
}


def create_result_file(replica_count: int) -> Path:
    lengths = [4, 6, 8, 12, 16, 24, 32, 48, 64]
    keys = {"replicas": replica_count, "grid.q": [0.01, 0.1], "grid.lengths": lengths}
    measure_commands(command := build_run_command(keys, job="k2_yz", rank_count=2))
    return Path(str(command[-1])).rename(TEMPORARY_DIRECTORY / f"{replica_count}.h5")


if __name__ == "__main__":
    paths = [Path(name) for name in sys.argv[1:]] or [create_result_file(6400), create_result_file(64_000)]
    rows = (
        [path.name, name, usage.seconds, round(usage.megabytes)]
        for path in paths
        for name, options in COMMAND_OPTIONS.items()
        for usage in [measure_commands([BIN / "csrlm-analyze", name, path, *options])]
    )
    print_table(["File", "Command", "Seconds", "MB"], rows)
