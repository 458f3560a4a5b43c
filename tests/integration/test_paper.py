"""`csrlm-analyze paper`."""

from pathlib import Path

from csrlm_analysis.figures.paper import FIRST_FIGURE_NUMBERS, list_figures

from support.commands import call_analyze, run_job
from support.jobs import make_job_toml


def test_each_figure_number_occurs_once():
    numbers = [number for case in FIRST_FIGURE_NUMBERS for number in list_figures(case)]
    assert sorted(numbers) == sorted([*"2345", *(f"D{k}" for k in range(6, 69))])
    assert [kind for kind, _ in list_figures((10, "XX"))["D64"]] == ["PHASE"]
    assert [kind for kind, _ in list_figures((2, "XX"))["D27"]] == ["HIST"]


def test_the_figures_that_the_data_allow_are_written_and_listed():
    path = run_job(make_job_toml([0.001, 0.44], 0.01, [32, 64], 64, K=10, rule="XX"))
    status, out, err = call_analyze("paper", path, "--output", "paper", "--format", "svg")
    assert status == 0 and "figure D65" in err
    assert set(out.split()) == set(map(str, Path("paper").iterdir()))
    assert {"paper/figure-D54.svg", "paper/figure-D67.svg", "paper/figure-D54.csv"} <= set(out.split())
