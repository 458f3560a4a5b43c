"""`csrlm-analyze plot`, checked through the CSV beside each figure."""

import io
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import csrlm
from csrlm_analysis import Estimate, open_result
from csrlm_analysis.cli.main import main
from csrlm_analysis.data.selection import Selection
from csrlm_analysis.figures import rendering
from csrlm_analysis.figures.composition import build_panels
from csrlm_analysis.figures.options import Options
from csrlm_analysis.figures.panel import Curve, Panel
from csrlm_analysis.figures.registry import KINDS, Kind
from csrlm_analysis.fitting.collapse_model import FixedParameters

from support.commands import call_analyze, parse_csv, read_table, run_job
from support.jobs import make_job_toml


def read_plot_rows(*arguments):
    result = call_analyze("plot", *arguments, "--output", "figure.png", "--csv")
    assert (result.status, result.out.split()) == (0, ["figure.png", "figure.csv"]), result
    assert Path("figure.png").read_bytes().startswith(b"\x89PNG")
    return parse_csv(Path("figure.csv").read_text())


def test_a_registered_kind_is_in_the_help_and_is_drawn(small_file, monkeypatch, capsys):
    def build_last_row_panels(series, options):
        value, error = series["M4"]
        yield Panel("$N$", "M4", [Curve("last", series.N, Estimate(value[-1], error[-1]))])

    monkeypatch.setitem(KINDS, "NEWKIND", Kind("A new kind", build_last_row_panels))
    with pytest.raises(SystemExit):
        main(["plot", "--help"])
    assert "NEWKIND" in capsys.readouterr().out
    assert len(read_plot_rows(small_file, "--kind", "newkind", "--q", 0.7)) == 5


# These need another model or more observables, and are tested with those.
SPECIAL_KINDS = [
    "U-MIN",
    "LENGTHS",
    "REACHED",
    "FREQ-T",
    "CONNECTED-T",
    "STAGGERED-T",
    "DOMAINS",
    "ENTROPY",
    "ZIPF",
    "OBS",
]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in SPECIAL_KINDS])
def test_each_kind_draws_numbers(small_file, kind):
    rows = read_plot_rows(small_file, "--kind", kind, "--q", 0 if kind == "ENERGY" else 0.02, "--Tc", 0.92)
    assert len({row["y"] for row in rows}) > 1


def test_figures_hold_the_numbers_of_the_table_and_of_the_sentences(small_file):
    def read_y_values(kind, *options):
        return {row["x"]: row["y"] for row in read_plot_rows(*point, "--kind", kind, *options)}

    point = small_file, "--q", 0.02, "--T", 0.76
    assert [(row["x"], row["y"], row["y_err"]) for row in read_plot_rows(*point, "--kind", "U-N")] == [
        (row["N"], row["binder"], row["binder_err"]) for row in read_table(*point)
    ]
    letters = csrlm.regrow(small_file, 0, q=0.02, T=0.76, count=1024)
    distances = [1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64, 91]
    assert read_y_values("G-D") == pytest.approx(
        {d: 2 * (letters[:, 128] == letters[:, 128 + d]).mean() - 1 for d in distances}
    )
    assert read_y_values("G-AVG") == pytest.approx(
        {d: 2 * (letters[:, 64 : 192 - d] == letters[:, 64 + d : 192]).mean() - 1 for d in distances}
    )
    joint = np.histogram2d(letters[:, 128], letters[:, 129], 2)[0] / 1024
    information = (joint * np.log(joint / np.outer(joint.sum(1), joint.sum(0)))).sum()
    assert read_y_values("MI")[1] == pytest.approx(information)
    assert read_y_values("MI", "--corrected")[1] == pytest.approx(information - 1 / 2048)
    M = abs(2 * letters.mean(axis=1) - 1)
    assert list(read_y_values("HIST").values()) == np.histogram(M, 50, (0, 1))[0].tolist()
    expected_frequency = (1 + M[(M >= 0.8) & (M <= 0.9)].mean()) / 2
    assert read_y_values("RANK", "--M", "0.8:0.9")[1] == pytest.approx(expected_frequency)


def test_a_power_law_fit_finds_the_slope_of_independent_letters():
    path = run_job(make_job_toml(1, 0.5, [16, 64, 256], 4000, J=0))
    rows = read_plot_rows(path, "--kind", "M-N", "--fit", "10:300")
    slope, error = re.search(r"slope (\S+)\((\d+)\)", rows[-1]["curve"]).groups()
    assert abs(float(slope) + 0.5) < 4 * int(error) * 10.0 ** -len(slope.split(".")[1])


def test_files_are_compared_and_drawn_against_a_key():
    paths = [run_job(make_job_toml([0.5, 1], 0.1, [16, 32], 64, s=s), f"{s}.h5") for s in (0.5, 1.5)]
    assert {row["curve"] for row in read_plot_rows(*paths, "--kind", "M-T")} == {"N = 32, 0.5", "N = 32, 1.5"}
    rows = read_plot_rows(*paths, "--kind", "M-T", "--against", "s", "--T", 1, "--N", 16)
    assert [(row["x"], row["y"]) for row in rows] == [
        (row["s"], row["M"]) for row in read_table(*paths, "--T", 1, "--N", 16)
    ]
    assert "model.s is 1.5 against 0.5" in call_analyze("plot", *paths, "--kind", "M-T", "--against", "J").err


@pytest.mark.parametrize("kind", ["M-T", "G-D", "U-N", "FSS", "CONF"])
def test_a_saved_figure_has_the_pixels_of_a_plain_savefig(small_file, kind):
    with open_result(small_file) as result:
        panels, _ = build_panels(
            kind, [result], Options(Selection(q=(0.02,)), fixed=FixedParameters(Tc=0.92))
        )
    rendering.save_figure(panels, actual := io.BytesIO(), "png", dpi=96)
    rendering.create_figure(panels).savefig(expected := io.BytesIO(), format="png", dpi=96)
    np.testing.assert_allclose(*(imread(io.BytesIO(x.getvalue())) for x in (actual, expected)), atol=0.02)


def test_a_saved_figure_keeps_the_factor_of_a_small_axis():
    curve = Curve("small", np.arange(3), Estimate(1e-9 * np.arange(3), np.zeros(3)))
    rendering.save_figure([Panel("x", "y", [curve])], svg := io.BytesIO(), "svg")
    assert "1e−9" in svg.getvalue().decode()
