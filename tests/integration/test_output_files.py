"""The analysis replaces only files that the user named, or that it wrote."""

from pathlib import Path

import pytest
from matplotlib.figure import Figure

from support.commands import call_analyze, run_job
from support.jobs import make_job_toml


@pytest.fixture(autouse=True)
def create_result(use_temporary_directory, monkeypatch):
    run_job(make_job_toml([0.5, 1.0], 0.01, [32, 64], 64))
    monkeypatch.setattr("csrlm_analysis.reports.html.SECTIONS", {})  # figures are the slow part of a report


def write_user_file(path):
    path.parent.mkdir(exist_ok=True)
    if path.suffix in (".csv", ".html"):
        path.write_text("my own data\n")
    else:
        Figure().savefig(path)


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "derived_name"),
    [
        ("plot --kind M-T --output fig.pdf --csv", "fig.csv"),
        ("plot --kind U-T M-T", "run-figures/M-T.pdf"),
        ("plot --kind M-T --output out --format svg", "out/M-T.svg"),
        ("plot --kind M-T --output out --format png", "out/M-T.png"),
        ("report", "run.html"),
    ],
)
def test_a_derived_name_replaces_only_earlier_output(command, derived_name):
    name, *options = command.split()
    write_user_file(path := Path(derived_name))
    before = read_files()
    status, _, err = call_analyze(name, "run.h5", *options)
    assert status == 2 and derived_name in err and read_files() == before

    path.unlink()
    for _ in range(2):
        status, out, _ = call_analyze(name, "run.h5", *options)
        assert status == 0 and derived_name in out.split()


@pytest.mark.parametrize(
    ("command", "derived_name"),
    [("diagnose --figures out", "out/U-T.csv"), ("paper --output out", "out/figure-3.pdf")],
)
def test_a_set_of_figures_replaces_no_user_file(command, derived_name):
    name, *options = command.split()
    write_user_file(Path(derived_name))
    before = read_files()
    status, _, err = call_analyze(name, "run.h5", *options)
    assert status == 2 and derived_name in err and read_files() == before


@pytest.mark.parametrize("command", ["plot --kind M-T --output fig.pdf", "report --output page.html"])
def test_a_named_file_is_replaced(command):
    name, *options = command.split()
    write_user_file(path := Path(options[-1]))
    before = path.read_bytes()
    assert call_analyze(name, "run.h5", *options).status == 0 and path.read_bytes() != before
