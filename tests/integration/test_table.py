"""`csrlm-analyze table`, and the input errors that all subcommands share."""

from pathlib import Path

import h5py
import numpy as np
import pytest

from support.commands import call_analyze, read_table, run_job
from support.jobs import make_job_toml


@pytest.mark.parametrize("q", [0, 0.02])
def test_the_table_holds_the_delete_one_jackknife(small_file, q):
    [row] = read_table(small_file, "--q", q, "--T", 1, "--N", 256)
    with h5py.File(small_file) as file:
        counts = file["growth/q=0.02" if q else "equilibrium/N=256"]["counts"][6, :, -1].astype(float)
    M = (abs(counts[:, 0] - counts[:, 1]) / 256).reshape(-1, 1 if q else 64)
    delete_one = [256 * np.delete(M, k, axis=0).var() for k in range(len(M))]
    expected = 256 * M.var(), np.std(delete_one) * np.sqrt(len(M) - 1)
    if not q:  # with few runs, the error is at least that over segments of eight samples
        delete_one = [256 * np.delete(M.reshape(-1, 8), k, axis=0).var() for k in range(M.size // 8)]
        expected = expected[0], max(expected[1], np.std(delete_one) * np.sqrt(len(delete_one) - 1))
    assert (row["chi"], row["chi_err"]) == pytest.approx(expected)


def test_a_single_unit_has_nan_errors():
    rows = read_table(run_job(make_job_toml([1, 2], [0, 0.5], 16, 1)))
    assert len(rows) == 4 and all(np.isnan(row["M_err"]) and row["M"] >= 0 for row in rows)


def test_invalid_files_and_selections_name_their_cause(small_file):
    Path("truncated.h5").write_bytes(small_file.read_bytes()[:100_000])
    h5py.File("other.h5", "w").close()
    for arguments, expected_message in {
        ("table", "truncated.h5"): "is truncated",
        ("collapse", "truncated.h5"): "is truncated",
        ("status", "other.h5"): "not a csrlm result file",
        ("report", "absent.h5"): "no file absent.h5",
        ("table", small_file, "--T", 0.77): "T = 0.77 is not among 0.3, 0.6",
        ("plot", small_file, "--N", "500:"): "no N lies in",
        ("plot", small_file, "--kind", "XYZ"): "no kind of figure",
        ("plot", small_file, "--kind", "RANK", "--T", 2, "--M", "0.99:1"): "no sentence has",
        ("collapse", small_file): "choose one q",
        ("collapse", small_file, "--q", 0, "--N", 64): "only one size",
        ("report", small_file, "--output", small_file): "ending in .html",
    }.items():
        status, out, err = call_analyze(*arguments)
        assert (status, out) == (2, "") and expected_message in err, arguments
