"""The inputs of `csrlm-analyze collapse`, and the headings of several result files."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest

from csrlm_analysis.data.text_table import read_text_tables

from support.commands import call_analyze, read_analysis_json, read_table, run_job
from support.jobs import make_job_toml
from support.synthetic_data import make_collapse_data


def test_a_file_for_each_size_is_fitted_and_described():
    data, expected = make_collapse_data(np.random.default_rng(4), "rising")
    paths = [f"results_L{N:g}.txt" for N in np.unique(data.N)]
    for path, N in zip(paths, np.unique(data.N), strict=True):
        rows = np.transpose([data.T, -data.T, data.error, data.y[0], data.error])[data.N == N]
        np.savetxt(path, rows, header="T E E_err U U_err")
    fit = read_analysis_json("collapse", *paths, "--quantity", "U", "--exponent", 0)
    assert all(abs(fit[name] - expected[name]) < 4 * fit[f"{name}_err"] for name in ("Tc", "nu"))
    assert fit["has_errors"] and [x["file"] for x in fit["input"]] == paths
    out = call_analyze("collapse", "--exponent", 0, "--quantity", 4, *paths).out
    assert re.search(r"results_L12.txt +the file name: 12 +column 1 \(T\) +4 +column 4 \(U\) +column 5", out)


@pytest.mark.parametrize("name", ["small", '#50% "a", b; //'])
def test_the_csv_of_table_is_read_without_its_unusable_rows(small_file, name):
    rows = [row | {"name": name} for row in read_table(small_file)]
    rows[-1] |= {"equilibrated": "no"}
    rows[-2] |= {"binder_err": np.nan}
    rows[-3] |= {"binder_err": 0}
    with open("table.csv", "w", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    for quantities, q, unusable_count in (([], 0.02, 0), (["binder"], 0.7, 3)):
        tables = read_text_tables([Path("table.csv")], quantities, q=q)
        [(key, data)] = tables.data.items()
        usable = [row for row in rows[: len(rows) - unusable_count] if row["q"] == q]
        assert [key] == (quantities or ["chi_tilde"]) and tables.description[0]["excluded"] == unusable_count
        assert np.transpose([data.N, data.T, data.y[0], data.error]).tolist() == sorted(
            [row["N"], row["T"], row[key], row[f"{key}_err"]] for row in usable
        )


@pytest.fixture(scope="module")
def model_files(tmp_path_factory):
    """Two files with one job name, which differ only in s."""
    T = [0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3]
    return {
        s: run_job(make_job_toml(T, 0.05, [16, 32, 64], 256, s=s), tmp_path_factory.mktemp("s") / "run.h5")
        for s in (0.7, 0.9)
    }


def test_invalid_combinations_are_refused_by_name(small_file, model_files):
    Path("q.csv").write_text(call_analyze("table", small_file, "--csv").out)
    Path("s.csv").write_text(call_analyze("table", *model_files.values(), "--csv").out)
    for arguments, expected_message in {
        ("q.csv",): "choose one q from 0, 0.02, 0.7, with --q",
        ("s.csv",): "several models, with s = 0.7 and 0.9",
        ("q.csv", "--q", 0, "--quantity", "binder", "U"): "--quantity U",
        (small_file, "--q", 0, "--quantity", "binder", "U"): "quantity = 'U'",
        (small_file, "--error-column", 3): "--error-column is for text tables",
        (small_file, "q.csv"): "give one kind",
        ("--quantity", "M"): "FILE is missing",
    }.items():
        status, out, err = call_analyze("collapse", *arguments)
        assert (status, out) == (2, "") and expected_message in err, arguments


@pytest.mark.parametrize("command", [["critical"], ["diagnose"], ["collapse", "--nu", 2, "--exponent", 0.8]])
def test_each_summary_names_its_file_and_the_differing_keys(model_files, command):
    name, *options = command
    lines = call_analyze(name, *model_files.values(), *options).out.splitlines()
    all_series = read_analysis_json(name, *model_files.values(), *options)["series"]
    for (s, path), series in zip(model_files.items(), all_series, strict=True):
        assert f"run ({path}, s = {s}), q = 0.05" in lines
        single = read_analysis_json(name, path, *options)
        assert series == single.get("series", [single])[0] | {"model_differences": {"s": s}}
        assert (series["name"], series["file"]) == ("run", str(path))


def test_the_phase_list_and_the_report_name_each_file(model_files, monkeypatch):
    readings = read_analysis_json("diagnose", *model_files.values())["readings"]
    assert {x["model_differences"]["s"]: Path(x["file"]) for x in readings} == model_files
    monkeypatch.setattr("csrlm_analysis.reports.html.SECTIONS", {})  # figures are the slow part of a report
    assert call_analyze("report", *model_files.values(), "--output", "page.html").status == 0
    for s, path in model_files.items():
        assert Path("page.html").read_text().count(f">run ({path}, s = {s}), q = 0.05<") == 4
