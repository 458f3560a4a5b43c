"""The observables of `[measure]`: the built-in ones, and functions of the user's."""

import itertools
import sys
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest

import csrlm
from csrlm.config.schema import Model
from csrlm.observables import get_ngram_length, is_reserved_name, list_ngram_ranks
from csrlm.sampling.language import BUILT_IN_OBSERVABLES
from csrlm_analysis import open_result
from csrlm_analysis.data.quantities import list_observables

from support.commands import call_analyze, call_csrlm, call_run, read_table, run_job
from support.jobs import make_job_toml, write_job
from support.processes import run_job_with_mpi, start_run, wait_for_exit
from support.result_files import read_datasets

MODULE = """import numpy as np
OFFSET = 1

def compare(letters, distance):
    return letters[:, distance:] != letters[:, :-distance]

def walls(letters):
    return compare(letters, OFFSET).mean(axis=1)

def ends(letters):
    return letters[:, [0, -1]] == 0
"""
T, Q, N = [0.7, 1.3], [0, 0.1], [8, 40]
PLAIN_JOB = make_job_toml(T, Q, N, 300, K=3)
MEASURE = f"[measure]\nobservables = {['mine:walls', 'mine:ends', *BUILT_IN_OBSERVABLES]}\n"
JOB = PLAIN_JOB + MEASURE


@pytest.fixture(autouse=True)
def write_module(use_temporary_directory, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(MODULE)


@pytest.mark.parametrize("K", [2, 3, 40])
@pytest.mark.parametrize("N", [2, 7, 700])
def test_the_built_in_observables_follow_their_definitions(K, N):
    letters, max_n = csrlm.sample(N, T=0.4, q=0.1, K=K, count=5), get_ngram_length(K)
    values = {name: function(letters, K) for name, function in BUILT_IN_OBSERVABLES.items()}
    for row, sentence in enumerate(letters.tolist()):
        bins = [len(list(run)).bit_length() - 1 for _, run in itertools.groupby(sentence)]
        assert values["domain_lengths"][row] == pytest.approx(np.bincount(bins, minlength=16) / N)
        for n in range(1, min(max_n, N) + 1):
            p = np.array(sorted(Counter(tuple(sentence[i : i + n]) for i in range(N - n + 1)).values())) / (
                N - n + 1
            )
            assert values["block_entropy"][row, n - 1] == pytest.approx(-p @ np.log(p), abs=1e-9)
        expected = [p[-rank] if rank <= len(p) and N >= max_n else 0 for rank in list_ngram_ranks(K)]
        assert values["rank_frequency"][row] == pytest.approx(expected)


@pytest.mark.parametrize(
    "job",
    [
        PLAIN_JOB,
        make_job_toml(T, 0.1, N, 300, t=0.3),
        make_job_toml(T, 0.1, N, 300, tempering={"during_growth": True}),
    ],
    ids=["growth and equilibrium", "terminals", "tempered-growth"],
)
def test_an_observable_is_a_column_with_the_same_errors_as_ours(job):
    run_job_with_mpi(3, job + MEASURE, "run.h5")
    for row in read_table("run.h5"):
        assert row["walls"] == pytest.approx(row["unequal"])
        assert row["walls_err"] == pytest.approx(row["unequal_err"])
    with open_result("run.h5") as result:
        for series in map(result.series, result.job.grid.q):
            wall_counts = series["unequal"].value * (series.N - 1)
            assert series["domain_lengths"].value.sum(axis=2) * series.N == pytest.approx(wall_counts + 1)
            samples = result.samples(series.q, 0.7, 40)
            assert (samples["ends"][:, 0] == (samples["end_probes"][:, 0] == 0)).all()
            assert series["ends"].error[0, -1] == pytest.approx(samples.mean(samples["ends"]).error)
    assert len(read_table("run.h5", "--observable", "ends", "--q", 0.1)) == 8
    assert (
        call_analyze("plot", "run.h5", "--kind", "OBS", "DOMAINS", "ENTROPY", "ZIPF").out.count(".pdf") == 4
    )


def test_observables_are_added_resumed_merged_and_repaired():
    expected = read_datasets(run_job(JOB, "expected.h5"))
    run_job(PLAIN_JOB)
    run_job(JOB, "run.h5", "--set", "replicas=64")
    assert [row["replicas"] for row in read_table("run.h5")] == [300] * 8
    run_job_with_mpi(2, JOB, "run.h5")
    assert read_datasets("run.h5") == expected
    assert read_datasets(run_job(PLAIN_JOB)) == expected  # a job without them keeps them
    shards = [run_job(JOB, f"{k}.h5", "--shard", f"{k}/2") for k in (1, 2)]
    assert call_csrlm("merge", "merged.h5", *shards).status == 0 and read_datasets("merged.h5") == expected
    with h5py.File("run.h5", "r+") as file:
        file["growth/q=0.1/walls"][0, 40] += 1
    assert "replicas 32 to 63, walls" in call_analyze("table", "run.h5").err
    assert read_datasets(run_job(JOB)) == expected


@pytest.mark.parametrize(
    ("original", "edit", "is_refused"),
    [
        ("mean", "sum", True),
        ("!=", "==", True),
        ("OFFSET = 1", "OFFSET = 2", True),
        ("(axis=1)", "( axis = 1 )  # a note", False),
        ("import", "def other(): pass\nimport", False),
    ],
)
def test_two_versions_of_a_function_are_never_mixed(original, edit, is_refused):
    before = run_job(JOB, "run.h5", "--set", "replicas=64").read_bytes()
    Path("mine.py").write_text(MODULE.replace(original, edit))
    status, _, err = call_run("run.toml", "--output", "run.h5", "--set", "replicas=64")
    assert (status, "walls from another version" in err) == ((2, True) if is_refused else (0, False))
    assert Path("run.h5").read_bytes() == before
    assert (
        call_csrlm("merge", "merged.h5", "run.h5", run_job(JOB, "new.h5", "--set", "replicas=64")).status
        == 2 * is_refused
    )


@pytest.mark.parametrize(
    ("body", "expected_status", "expected_text"),
    [
        ("1 / 0", 2, "line 2: ZeroDivisionError"),
        ("letters.sum()", 2, "shape ()"),
        ("['a'] * len(letters)", 2, "TypeError"),
        ("letters", 1, "same components at every length"),
        ("letters[:, 0] + (float('nan') if letters.shape[1] > 8 else 0)", 1, "nan at N = 40"),
        ("letters[:, 0] * (1 / (letters.shape[1] - 40))", 1, "ZeroDivisionError"),
    ],
)
def test_a_failure_ends_the_run_with_the_functions_name(body, expected_status, expected_text):
    Path("bad.py").write_text(f"def broken(letters):\n    return {body}\n")
    job = make_job_toml(T, 0.1, N, 64) + '[measure]\nobservables = "bad:broken"'
    status, _, err = wait_for_exit(start_run(2, job, "run.h5"))
    assert status == expected_status and "bad:broken" in err and expected_text in err
    Path("bad.py").write_text("def broken(letters):\n    return letters[:, 0]\n")
    assert read_table(run_job(job))[0]["broken"] > 0


@pytest.mark.parametrize(
    ("source", "expected_text"),
    [
        ("domain_length", "domain_lengths"),
        ("absent:f", "No module"),
        ("mine:absent", "no attribute"),
        ("mine:OFFSET", "defined with def"),
        ("numpy:correlate", "failed"),
    ],
)
def test_an_invalid_name_is_refused(source, expected_text):
    status, _, err = call_run(*write_job(PLAIN_JOB, "run.h5"), "--set", f"measure.observables={source}")
    assert status == 2 and expected_text in err and not Path("run.h5").exists()


def test_no_name_of_ours_can_be_taken():
    run_job(make_job_toml(T, [0, 0.1], N, 8, J=-1, field=[1, 0], acceptance="glauber"))
    run_job(make_job_toml(T, 0.1, N, 8, t=0.1), "terminal.h5")
    with open_result("run.h5") as result:
        names = {
            *Model.__struct_fields__,
            *read_table("run.h5")[0],
            *list_observables(result.series(0.1).groups[0]),
        }
    names |= {key.rpartition("/")[2] for path in ("run.h5", "terminal.h5") for key in read_datasets(path)}
    assert [name for name in names if not is_reserved_name(name)] == []


def test_reading_a_result_imports_nothing_that_it_names():
    run_job(JOB, "run.h5", "--set", "replicas=64", "--set", "grid.q=0.1")
    Path("mine.py").write_text("open('imported', 'w')")
    for command in ("status", "table", "critical", "report", "plan --target walls=1e-3 --output next.toml"):
        assert call_analyze(*command.split(), "run.h5").status in (0, 75)
    assert call_csrlm("merge", "merged.h5", "run.h5").status == 0
    assert csrlm.regrow("run.h5", 0, T=0.7).shape == (1, 40)
    assert "mine:walls" in Path("next.toml").read_text() and not Path("imported").exists()
