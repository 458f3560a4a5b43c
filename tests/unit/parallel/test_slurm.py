"""The deadline under Slurm, with a stand-in for squeue."""

import time
from pathlib import Path

import pytest

from csrlm.parallel.cancellation import CancellationToken, RunInterrupted
from csrlm.parallel.slurm import compute_slurm_margin, parse_duration, query_remaining_time


@pytest.fixture
def set_squeue_script(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.delenv("SLURM_JOB_END_TIME", raising=False)
    monkeypatch.setenv("PATH", str(Path.cwd()))

    def write_script(code):
        Path("squeue").write_text(f"#!/bin/sh\n{code}\n")
        Path("squeue").chmod(0o755)

    return write_script


@pytest.mark.parametrize(
    ("text", "expected"),
    [("4:05", 245), ("1:02:03", 3723), ("2-03", 183_600), ("1-00:30", 88_200), ("1-00:00:01", 86_401),
     ("90s", 90), ("1.5m", 90), ("2h", 7200)],
)  # fmt: skip
def test_durations_are_parsed_as_slurm_does(text, expected):
    assert parse_duration(text) == expected


@pytest.mark.parametrize("text", ["", "5", "UNLIMITED", "1:2:3:4", "-5s"])
def test_an_ambiguous_duration_is_refused(text):
    with pytest.raises(ValueError, match="HH:MM:SS"):
        parse_duration(text)


def test_the_margin_grows_with_the_allocation():
    assert compute_slurm_margin(30, 1) == 10
    assert compute_slurm_margin(4 * 3600, 256) == pytest.approx(94.8)
    assert compute_slurm_margin(60, 4096) == 15
    assert compute_slurm_margin(7 * 86400, 4096) == 600


@pytest.mark.parametrize(
    ("script", "expected"), [("echo 8 9:00; echo 7 1:40", 100), ("echo 7 UNLIMITED", None), ("exit 1", None)]
)
def test_the_remaining_time_comes_from_squeue(set_squeue_script, script, expected):
    set_squeue_script(script)
    assert query_remaining_time() == expected


def test_the_end_time_variable_replaces_a_missing_squeue(set_squeue_script, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_END_TIME", str(int(time.time()) + 500))
    assert query_remaining_time() == pytest.approx(500, abs=5)


@pytest.mark.parametrize(("walltime", "expected"), [(None, 3600 - 28.05), (100, 99), (10_000, 3600 - 28.05)])
def test_the_earlier_deadline_applies(set_squeue_script, walltime, expected):
    set_squeue_script("echo 7 1:00:00")
    token = CancellationToken()
    token.set_deadline(walltime, 1)
    assert (token.remaining_time, token.reason) == (pytest.approx(expected, abs=5), "")


def test_a_run_within_the_margin_is_cancelled(set_squeue_script):
    set_squeue_script("echo 7 0:09")
    token = CancellationToken()
    token.set_deadline(None, 1)
    assert token.reason == "the end of the Slurm allocation"
    with pytest.raises(RunInterrupted):
        token.raise_if_cancelled()
