"""What the benchmarks share. Each prints a Markdown table, and needs the cores to itself."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parent.parent
_temporary_directory = tempfile.TemporaryDirectory()
TEMPORARY_DIRECTORY, _output_numbers = Path(_temporary_directory.name), count()


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def measure_commands(*commands: Sequence[object]) -> Usage:
    """Runs the commands concurrently, and returns the wall time and the largest peak memory."""
    start_time = time.perf_counter()
    processes = [subprocess.Popen(list(map(str, c)), stdout=subprocess.DEVNULL) for c in commands]
    exits = [os.wait4(process.pid, 0) for process in processes]
    if any(status for _, status, _ in exits):
        sys.exit(f"failed: {commands}")
    return Usage(time.perf_counter() - start_time, max(usage.ru_maxrss for *_, usage in exits) / 1000)


def build_run_command(
    keys: dict[str, object], *options: object, rank_count: int = 1, job: str = "quick"
) -> list[object]:
    """A shipped job with these keys set. Its last argument is a new output file."""
    launcher: list[object] = [BIN / "mpirun", "-n", rank_count] if rank_count > 1 else []
    settings = [
        argument for key, value in keys.items() for argument in ("--set", f"{key}={json.dumps(value)}")
    ]
    command = [sys.executable, "-m", "csrlm.mpi_run", ROOT / "jobs" / f"{job}.toml", "--quiet"]
    output = TEMPORARY_DIRECTORY / f"{next(_output_numbers)}.h5"
    return [*launcher, *command, *settings, *options, "--output", output]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print(
            "| " + " | ".join(f"{x:.3g}" if isinstance(x, float) else str(x) for x in row) + " |", flush=True
        )
    print()
