"""Text tables as input to `collapse`."""

from pathlib import Path

import numpy as np
import pytest

from csrlm_analysis.data.text_table import read_text_tables

from support.commands import call_analyze, read_analysis_json
from support.synthetic_data import make_collapse_data


def make_table_lines():
    data, _ = make_collapse_data(np.random.default_rng(4), "rising")
    rows = zip(data.N, data.T, data.y[0], data.error, strict=True)
    return [f"{N:g} {T:.5f} {y:.5f} {error:.5f}" for N, T, y, error in rows]


def parse_table(text):
    Path("table.txt").write_bytes(text.encode())
    [data] = read_text_tables([Path("table.txt")]).data.values()
    return [x.tolist() for x in (data.N, data.T, data.y, data.error)]


@pytest.mark.parametrize(
    "reformat",
    [
        lambda text: text.replace(" ", "\t"),
        lambda text: "L,T,value,error\n" + text.replace(" ", ","),
        lambda text: '"L", "T", "my value", "error"\n' + text.replace(" ", ", "),
        lambda text: "\ufeffL;T;y;dy\r\n" + text.replace(" ", ";").replace(".", ",").replace("\n", ";\r\n"),
        lambda text: "# from my run\n\n" + text.replace("\n", "  # note\n\n").replace(" ", "   "),
        lambda text: "\n".join(reversed(text.splitlines())),
    ],
    ids=["tabs", "csv", "quoted header", "spreadsheet", "comments", "reversed"],
)
def test_each_dialect_gives_the_same_data(reformat):
    text = "\n".join(make_table_lines()) + "\n"
    assert parse_table(reformat(text)) == parse_table(text)


@pytest.mark.parametrize(
    "preamble",
    [
        "# Ising model temperature scan",
        "# Temperature scan Ising model",
        "# finite size scaling data",
        "# Binder cumulant vs T",
        "# L = 16, 32, 64",
        "# N = 10000 sweeps",
        "Sizes used 12 20",
        "# L T y dy\n# L = 12",
        "N x y z",
        "L T y e",
        "M beta B dB",
        "size U chi dchi",
    ],
)
def test_four_columns_keep_their_order_below_any_title(preamble):
    text = "\n".join(make_table_lines())
    assert parse_table(f"{preamble}\n{text}") == parse_table(text)


def test_the_command_fits_a_text_table():
    Path("table.txt").write_text("\n".join(make_table_lines()))
    fit = read_analysis_json("collapse", "table.txt", "--N", "20:", "--exponent", 0, "--plot", "fit.svg")
    assert abs(fit["Tc"] - 2.3) < 4 * fit["Tc_err"] and abs(fit["nu"] - 1) < 4 * fit["nu_err"]
    assert (fit["sizes"], fit["exponent"], fit["exponent_err"]) == ("20 30 50", 0, 0)
    assert Path("fit.svg").stat().st_size
    assert "does not fit" in call_analyze("collapse", "table.txt", "--Tc", 2, "--nu", 1).out


@pytest.mark.parametrize(
    ("edit_lines", "expected_message"),
    [
        (lambda lines: [*lines, "12 2.0 nan 0.1"], "line 77: the value is 'nan'"),
        (lambda lines: ["12 2.0 1.0 0", *lines], "line 1: the error is 0"),
        (lambda lines: ["12 #DIV/0! 1.0 0.1", *lines], "line 1: the control parameter is '#DIV/0!'"),
        (lambda lines: ["12", *lines], "line 1 has one column"),
        (lambda lines: [*lines, "12 2.0 1.0"], "3 columns"),
        (lambda lines: lines[::4], "only one size, 12"),
        (lambda lines: [], "no rows"),
    ],
)
def test_an_invalid_table_is_rejected_with_the_cause(edit_lines, expected_message):
    Path("table.txt").write_text("\n".join(edit_lines(make_table_lines())))
    status, _, err = call_analyze("collapse", "table.txt")
    assert status == 2 and expected_message in err
