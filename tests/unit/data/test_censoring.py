"""Estimates from an unfinished run at t > 0, where short sentences finish first."""

from pathlib import Path

import h5py
import numpy as np
import pytest

from csrlm.config.schema import Model, Tempering
from csrlm.errors import InsufficientDataError
from csrlm.storage.layout import BASE_LAYER, GroupLayout
from csrlm.storage.reader import RangeData
from csrlm_analysis import open_result
from csrlm_analysis.data.censoring import select_uncensored_ranges

from support.commands import call_analyze, parse_csv, read_table, run_job
from support.jobs import make_job_toml

GROUP_NAME = "growth/q=0.3"


def run_terminal_job(replica_count, output="run.h5"):
    return run_job(make_job_toml([0.8, 1.0], 0.3, [16, 64], replica_count, t=0.4), output)


def cancel_slow_ranges(path, first_index=0):
    """At T = 1, clears the done flags of the ranges with the most long sentences."""
    with h5py.File(path, "r+") as file:
        group = file[GROUP_NAME]
        long_counts = (group["last_length"][1].reshape(-1, 32) == 64).sum(axis=1)
        is_done = (long_counts <= np.median(long_counts)) | (np.arange(len(long_counts)) < first_index)
        group["done"][1] = is_done
    return is_done


def test_a_censored_row_gives_no_estimate():
    path = run_terminal_job(2048)
    expected_tables = [call_analyze("table", path, "--T", 0.8, *x).out for x in ([], ["--finished"])]
    is_done = cancel_slow_ranges(path)

    for options, expected in zip(([], ["--finished"]), expected_tables, strict=True):
        status, out, err = call_analyze("table", path, *options)
        assert (status, out) == (0, expected) and f"{32 * is_done.sum()} finished samples" in err
    for kind in ("REACHED", "LENGTHS", "HIST", "G-D", "MEMORY"):
        assert call_analyze("plot", path, "--kind", kind, "--output", "a.png", "--csv").status == 0
        assert {row["curve"] for row in parse_csv(Path("a.csv").read_text())} - {"Catalan law"} == {"T = 0.8"}
    with open_result(path) as result:
        resamples = result.series().resamples.values["reached"]
        assert np.isfinite(resamples[:, 0]).all() and np.isnan(resamples[:, 1]).all()
        with pytest.raises(InsufficientDataError, match="unbiased"):
            result.samples(T=1.0)
    assert f"{2048 + 32 * is_done.sum()} of 4096 samples" in call_analyze("status", path).out


def test_a_long_prefix_gives_the_numbers_of_a_smaller_job():
    path = run_terminal_job(8192)
    prefix_length = int(np.argmin(cancel_slow_ranges(path, first_index=120)))
    expected_path = run_terminal_job(32 * prefix_length, "expected.h5")
    for options in (["--T", 1], ["--T", 1, "--finished"]):
        actual, expected = (call_analyze("table", x, *options).out for x in (path, expected_path))
        assert actual.splitlines()[1:] == expected.splitlines()[1:] != []


def test_damage_in_a_finished_row_excludes_only_its_range():
    with h5py.File(path := run_terminal_job(256), "r+") as file:
        file[GROUP_NAME]["checksum"][1, 0] ^= 1
    assert [row["replicas"] for row in read_table(path, "--N", 64)] == [256, 224]


def simulate_stopped_run(rng, probability, rank_count, walltime):
    """Returns the data of ranges of one sentence. A long one takes about unit time, and others none."""
    group = GroupLayout(1, Model(t=0.4), Tempering(), "growth", 0.1, (2**20,), (1.0,), *[range(8000)] * 2)
    is_long, is_done = rng.random(8000) < probability, np.zeros(8000, bool)
    clocks, start = np.zeros(rank_count), 0
    for index in np.flatnonzero(is_long):
        if clocks[rank := clocks.argmin()] > walltime:
            break
        clocks[rank] += rng.uniform(0.5, 1.5)
        is_done[start:index], is_done[index], start = True, clocks[rank] <= walltime, index + 1
    arrays = {"last_length": np.where(is_long, group.max_length, 1)}
    return (
        group,
        RangeData(group.range_indices, arrays, {BASE_LAYER: is_done}, {BASE_LAYER: np.zeros(8000, bool)}),
        is_long,
    )


@pytest.mark.parametrize(("rank_count", "walltime"), [(1, 100), (8, 14), (64, 3)])
def test_the_selected_ranges_are_unbiased_at_the_threshold(rank_count, walltime):
    rng, p, deviations = np.random.default_rng(0), 0.077, {"selected": [], "finished": []}
    for _ in range(300):
        group, data, is_long = simulate_stopped_run(rng, p, rank_count, walltime)
        for name, mask in {
            "selected": select_uncensored_ranges(group, 0, data),
            "finished": data.is_valid,
        }.items():
            if mask.any():
                deviations[name].append((is_long[mask].mean() - p) / np.sqrt(p * (1 - p) / mask.sum()))
    selected = deviations["selected"]
    assert len(selected) > 100 and abs(np.mean(selected)) < 0.1 + 3 / np.sqrt(len(selected))
    assert rank_count < 64 or np.mean(deviations["finished"]) < -2
