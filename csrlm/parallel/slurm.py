"""The time that remains in a Slurm allocation."""

import os
import re
import subprocess
import time
from contextlib import suppress

MIN_MARGIN, MAX_MARGIN = 10.0, 600.0  # seconds


def parse_duration(text: str) -> float:
    """Returns the seconds in a Slurm duration with a colon or a dash, or in a number with s, m or h."""
    if match := re.fullmatch(r"(\d+\.?\d*)([smh])", text):
        return float(match[1]) * {"s": 1, "m": 60, "h": 3600}[match[2]]
    if match := re.fullmatch(r"(\d+)-(\d+)(?::(\d+))?(?::(\d+))?", text):
        parts = match.groups("0")
    elif match := re.fullmatch(r"(?:(\d+):)?(\d+):(\d+\.?\d*)", text):
        parts = ("0", *match.groups("0"))
    else:
        raise ValueError(f"{text!r}: expected HH:MM:SS, MM:SS, D-HH:MM:SS, or a number with s, m or h")
    return sum(float(part) * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=True))


def compute_slurm_margin(remaining_time: float, rank_count: int) -> float:
    """Returns the seconds needed to flush the file, for the ranks to exit, and for the script to requeue."""
    margin = MIN_MARGIN + remaining_time / 200 + rank_count / 20
    return max(MIN_MARGIN, min(margin, remaining_time / 4, MAX_MARGIN))


def query_remaining_time() -> float | None:
    """Returns seconds, or None outside Slurm and for an allocation without a limit."""
    if (job_id := os.environ.get("SLURM_JOB_ID")) is None:
        return None
    # squeue reports a limit that changed after the start. The variable exists from Slurm 23.02.
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        command = ["squeue", "--noheader", "--format=%A %L", f"--jobs={job_id}"]
        listing = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout
        # The id of an array's last task also selects its other tasks.
        return parse_duration(dict(line.split() for line in listing.splitlines()).get(job_id, ""))
    end_time = os.environ.get("SLURM_JOB_END_TIME", "")
    return int(end_time) - time.time() if end_time.isdigit() and int(end_time) > time.time() else None
