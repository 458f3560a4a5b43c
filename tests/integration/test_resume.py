"""Extending and repairing a result file."""

import errno
import os
from pathlib import Path

import h5py
import pytest

from csrlm.parallel.coordinator import Coordinator
from csrlm_analysis import open_result

from support.commands import (
    call_analyze,
    call_run,
    read_table,
    read_table_lines,
    run_job,
)
from support.jobs import make_job_toml, write_job
from support.result_files import read_datasets

T, Q, N = [0.7, 1.0, 1.3], [0, 0.1], [8, 40]


@pytest.mark.parametrize(
    "jobs",
    [
        [(T, Q, N, 70), (T, Q, N, 200)],
        [(T, 0.1, N, 200), (T, 0, N, 200)],
        [(T[:2], 0.1, N, 200), (T, 0, N, 10), (T, Q, N, 200)],
    ],
    ids=["replicas", "q", "temperature"],
)
def test_an_extended_run_equals_a_single_run(jobs):
    for job in jobs:
        run_job(make_job_toml(*job))
    assert read_datasets("run.h5") == read_datasets(run_job(make_job_toml(T, Q, N, 200), "expected.h5"))


def read_counts(path):
    return {(row["q"], row["T"], row["N"]): row["replicas"] for row in read_table(path)}


def test_a_run_adds_only_its_own_points_and_names_them():
    before = read_counts(run_job(make_job_toml(T, Q, N, 64)))
    _, out, err = call_run(*write_job(make_job_toml(2.0, 0.5, 8, 32), "run.h5"))
    assert ", 32 new samples, 32 of 32" in out
    assert "32 samples, for about" in err and "q = 0.5, T = 2.0, N = 8: replicas 0 to 31" in err
    assert ", 192 new samples" in call_run(*write_job(make_job_toml(1.0, 0.1, N, 256), "run.h5")).out
    assert ", 0 new samples" in call_run(*write_job(make_job_toml(T[:2], Q, 8, 50), "run.h5")).out
    assert read_counts("run.h5") == before | {(0.5, 2.0, 8): 32, (0.1, 1.0, 8): 256, (0.1, 1.0, 40): 256}


@pytest.mark.parametrize("model", [{}, {"t": 0.3}], ids=str)
@pytest.mark.parametrize("change", ["grid.lengths=1000000", "grid.q=1e-9", "replicas=2000000"])
def test_a_mistaken_override_changes_nothing_for_good(change, model, monkeypatch):
    job = make_job_toml(T, 0.1 if model else Q, N, 70, **model)
    datasets, table = read_datasets(run_job(job)), read_table_lines("run.h5")
    with monkeypatch.context() as patch:
        patch.setattr(Coordinator, "run_tasks", lambda *_: None)
        assert call_run("run.toml", "--output", "run.h5", "--set", change).status == 75
    assert read_table_lines("run.h5") == table and call_analyze("report", "run.h5").status == 0
    status, out, _ = call_run("run.toml", "--output", "run.h5")
    assert status == 0 and ", 0 new samples" in out and read_datasets("run.h5") == datasets


def test_a_new_ladder_keeps_the_rows_of_the_earlier_one():
    earlier = read_table_lines(run_job(make_job_toml(T, 0, 8, 256)))
    later = read_table_lines(run_job(make_job_toml([0.9, 1.0], 0, 8, 512), "alone.h5"))
    expected = [*earlier[:2], *later[1:], earlier[-1]]
    assert read_table_lines(run_job(make_job_toml([0.9, 1.0], 0, 8, 512))) == expected
    assert "N=8,part=2" in call_analyze("status", "run.h5").out


@pytest.mark.parametrize("model", [{}, {"t": 0.2, "K": 3}], ids=str)
@pytest.mark.parametrize("is_one_job", [False, True], ids=["two runs", "two blocks"])
def test_lengths_of_different_blocks_are_one_history(is_one_job, model):
    short, long = (make_job_toml(T, 0.1, *x, **model) for x in [(N, 320), (200, 96)])
    if is_one_job:
        run_job(
            short.replace("[grid]", "[[grid]]")
            + f"[[grid]]\ntemperatures = {T}\nq = 0.1\nlengths = 200\nreplicas = 96"
        )
    else:
        run_job(short), run_job(long)
    expected = read_table(run_job(short, "short.h5")) + read_table(
        run_job(make_job_toml(T, 0.1, [40, 200], 96, **model), "long.h5"), "--N", 200
    )
    for row, expected_row in zip(
        read_table("run.h5"), sorted(expected, key=lambda x: (x["T"], x["N"])), strict=True
    ):
        # At N = 200, a compares with all 320 replicas of the shorter length.
        keys = [
            key
            for key, x in row.items()
            if isinstance(x, float) and (row["N"] < 200 or "effective" not in key)
        ]
        for key in keys:
            assert row[key] == pytest.approx(
                expected_row[key], rel=0.01 if "_err" in key else 1e-9, nan_ok=True
            ), key
    with open_result("run.h5") as result:
        assert result.samples(T=1.0)["sentences"].shape[1] == 200
    assert call_analyze("report", "run.h5").status == 0


def test_only_what_is_new_is_computed():
    run_job(make_job_toml(T, 0.1, N, 64))
    assert ", 0 new samples" in call_run("run.toml", "--output", "run.h5").out
    assert ", 64 new samples" in call_run(*write_job(make_job_toml(2.0, 0.1, N, 64), "run.h5")).out


def test_a_row_does_not_depend_on_the_rest_of_the_grid():
    [alone] = read_table(run_job(make_job_toml(1.0, 0.1, 40, 300), "alone.h5"))
    [row] = read_table(
        run_job(make_job_toml(T, [0.05, 0.1], [8, 40, 90], 300)), "--T", 1, "--q", 0.1, "--N", 40
    )
    keys = [key for key in row if key != "name" and "_exponent" not in key]  # those compare two lengths
    assert [str(row[key]) for key in keys] == [str(alone[key]) for key in keys]


@pytest.mark.parametrize(
    ("change", "expected_text"), [("seed=2", "seed is 2 against 1"), ("model.s=0.7", "model.s")]
)
def test_another_model_or_seed_is_refused(change, expected_text):
    before = run_job(make_job_toml(T, 0.1, N, 10)).read_bytes()
    status, _, err = call_run("run.toml", "--output", "run.h5", "--set", change)
    assert status == 2 and expected_text in err
    assert Path("run.h5").read_bytes() == before


@pytest.mark.parametrize("dataset", ["growth/q=0.1/counts", "equilibrium/N=8/energy", "growth/q=0.1/moments"])
def test_damage_is_reported_excluded_and_repaired(dataset):
    intact = read_datasets(run_job(make_job_toml(T, Q, N, 200)))
    with h5py.File("run.h5", "r+") as file:
        file[dataset][1, 2] += 1
    assert f"{dataset.rpartition('/')[0]}, T=1.0, replicas" in call_analyze("status", "run.h5").out
    assert min(row["replicas"] for row in read_table("run.h5")) < 200
    assert "damaged" in call_run("run.toml", "--output", "run.h5").err
    assert read_datasets("run.h5") == intact


def test_a_full_disk_is_refused_with_the_file_intact(monkeypatch):
    def raise_no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = run_job(make_job_toml(T, 0.1, N, 10)).read_bytes()
    monkeypatch.setattr(os, "posix_fallocate", raise_no_space)
    status, _, err = call_run("run.toml", "--output", "run.h5", "--set", "replicas=500")
    assert status == 2 and "No space left" in err
    assert Path("run.h5").read_bytes() == before
    assert sorted(path.name for path in Path().iterdir()) == ["run.h5", "run.toml"]
