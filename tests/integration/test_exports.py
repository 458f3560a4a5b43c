"""Data frames, LaTeX and CSV tables, resamples and figure styles."""

from pathlib import Path

import matplotlib.image
import numpy as np
import pytest

import csrlm_analysis

from support.commands import call_analyze, parse_csv, read_analysis_json, read_table, run_job
from support.jobs import make_job_toml


def test_the_data_frame_and_the_dataset_hold_the_table(small_file):
    result, rows = csrlm_analysis.open_result(small_file), read_table(small_file)
    frame, dataset = result.to_dataframe(), result.to_xarray()
    assert frame["binder"].tolist() == pytest.approx([row["binder"] for row in rows], rel=1e-5)
    row = rows[100]
    point = dataset.sel(q=row["q"], T=row["T"], N=row["N"]).squeeze()
    assert (float(point["M"]), float(point["M_err"])) == pytest.approx((row["M"], row["M_err"]), rel=1e-5)


def test_latex_keeps_a_name_as_text():
    path = run_job(make_job_toml(1.0, 0.3, 16, 64), r"a_b%$&\input.h5")
    other = run_job(make_job_toml(1.0, 0.3, 16, 64))
    out = call_analyze("table", path, other, "--latex", "--columns", "M").out
    assert r"\begin{tabular}" in out and r"a\_b\%\$\&" in out and r"\input" not in out


@pytest.mark.parametrize("command", [["critical"], ["diagnose"], ["collapse", "--gamma", 2.05]])
def test_each_fit_has_tables_and_resamples(small_file, command):
    q = 0.02 if command == ["diagnose"] else 0
    arguments = command[0], small_file, "--q", q, *command[1:]
    assert parse_csv(call_analyze(*arguments, "--csv", "--resamples", "r.npz").out)[0]["q"] == q
    assert r"\end{tabular}" in call_analyze(*arguments, "--latex").out
    with np.load("r.npz") as arrays:
        assert any(np.nanstd(x) > 0 for x in arrays.values())


def test_the_resamples_give_the_stated_temperature(small_file):
    [series] = read_analysis_json("critical", small_file, "--q", 0, "--resamples", "r.npz")["series"]
    binder = next(x for x in series["estimates"] if x["quantity"] == "binder")
    with np.load("r.npz") as arrays:
        values = arrays["binder at N=64,256"]
    assert values[0] == pytest.approx(binder["T"]) and 0.3 < np.nanstd(values[1:]) / binder["T_err"] < 1.5


def test_a_style_is_honoured(small_file):
    Path("mine.mplstyle").write_text("axes.facecolor: red\n")
    arguments = "plot", small_file, "--kind", "M-T", "--q", 0, "--output", "M.png", "--style"
    assert call_analyze(*arguments, "mine.mplstyle").status == 0
    assert (matplotlib.image.imread("M.png")[..., :3] == [1, 0, 0]).all(axis=-1).mean() > 0.3
    status, _, err = call_analyze(*arguments, "missing")
    assert status == 2 and "missing" in err


def test_the_report_begins_with_the_findings(small_file):
    assert call_analyze("report", small_file, "--output", "page.html").status == 0
    page = Path("page.html").read_text()
    indices = [page.index(text) for text in ("There is a transition", "<table", "<img", 'id="B-T"')]
    assert indices == sorted(indices) and page.count("<figure") == page.count("<figcaption")
    assert 'id="RANK"' not in page and 'id="MI"' not in page
