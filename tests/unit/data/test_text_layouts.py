"""Text tables in the layouts that people save."""

import re
from pathlib import Path

import numpy as np
import pytest

from csrlm.errors import InputError
from csrlm_analysis.data.text_columns import ColumnOptions
from csrlm_analysis.data.text_table import read_text_tables

SIZES, TEMPERATURES = (8, 16, 128), (2.0, 2.25, 2.5, 2.75)


def get_values(L, T):
    return {"L": L, "T": T, "U": T / L, "dU": 1 / L, "chi": L * T + 0.5, "dchi": T / 8, "beta": 1 / T}


def format_rows(row_format, sizes=SIZES):
    return "".join(row_format.format(**get_values(L, T)) + "\n" for L in sizes for T in TEMPERATURES)


def write_files(name_format, header, row_format):
    """Writes a file for each size if the name has {L}, and otherwise one with `header` above each size."""
    texts = {}
    for L in SIZES:
        path = Path(name_format.format(L=L, N=L * L))
        texts[path] = texts.get(path, "") + header.format(L=L) + "\n" + format_rows(row_format, [L])
    for path, text in texts.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    return sorted(texts)


def assert_values(data, name="U", has_errors=True):
    expected = [get_values(L, T) for L in SIZES for T in TEMPERATURES]
    assert np.transpose([data.N, data.T, data.y[0], data.error]).tolist() == [
        [x["L"], x["T"], x[name], x[f"d{name}"] if has_errors else 1] for x in expected
    ]


@pytest.mark.parametrize(
    "name_format",
    [
        "L={L}.txt",
        "data_L{L}.dat",
        "obs_nlat{L}.dat",
        "ising2dL{L}_N10000_T2.0-2.75.csv",
        "N{N}_L{L}.dat",
        "l3_N{L}.dat",
        "L{L}/data.txt",
        "data{L}.dat",
        "{L}x{L}.txt",
    ],
)
@pytest.mark.parametrize("header", ["", "# T U dU"])
def test_the_size_is_read_from_the_file_name(name_format, header):
    tables = read_text_tables(write_files(name_format, header, "{T} {U} {dU}"))
    assert tables.has_errors and len(tables.data) == 1
    assert_values(*tables.data.values())


@pytest.mark.parametrize(
    "comment",
    ["# L = {L}", "#L={L}, N = 1000", "% size: {L}\n% T U err", "\n\n# Lattice size {L}", "L = {L}\nT U dU"],
)
def test_the_size_is_read_from_the_comment_above_a_block(comment):
    assert_values(*read_text_tables(write_files("L8-128.dat", comment, "{T} {U} {dU}")).data.values())


@pytest.mark.parametrize(
    ("header", "row_format"),
    [
        ("L T U U_err chi chi_err", "{L} {T} {U} {dU} {chi} {dchi}"),
        ("# T beta chi U N dchi dU", "{T} {beta} {chi} {U} {L} {dchi} {dU}"),
        ("# 1:size 2:Temp 3:U 4:err 5:chi 6:err", "{L} {T} {U} {dU} {chi} {dchi}"),
        ("# columns: L, T, <U>, err(U), chi, sigma_chi", "{L} {T} {U} {dU} {chi} {dchi}"),
        ("L  T [K]  U_mean  U_std  U_sem  chi  Δchi", "{L} {T} {U} 9 {dU} {chi} {dchi}"),
        (",note,L,N,h,T,U,U error,chi,chiErr", "0,a b,{L},999,,{T},{U},{dU},{chi},{dchi}"),
        ("run\tL\tnote\tT\tU\te_U\tchi\tchi.sd", "a\t{L}\t\t{T}\t{U}\t{dU}\t{chi}\t{dchi}"),
        ("L h p U dU chi dchi", "{L} 0 {T} {U} {dU} {chi} {dchi}"),
    ],
)
def test_a_header_names_the_columns(header, row_format):
    tables = read_text_tables(write_files("table.dat", header, row_format), ["chi", "U"])
    assert list(tables.data) == ["chi", "U"]
    for name, data in tables.data.items():
        assert_values(data, name)


@pytest.mark.parametrize("header", ["T L U dU", "error U T L", "L U T error"])
def test_four_named_columns_may_have_any_order(header):
    row_format = re.sub(r"\w+", r"{\g<0>}", header.replace("error", "dU"))
    assert_values(read_text_tables(write_files("table.dat", header, row_format)).data["U"])


def test_case_separates_a_probability_from_its_parameter():
    tables = read_text_tables(write_files("L{L}.dat", "p P dP", "{T} {U} {dU}"))
    assert_values(tables.data["P"])


def test_decimal_commas_are_read_in_any_number_of_columns():
    paths = write_files("L{L}.csv", "T;U", "{T};{U}")
    for path in paths:
        path.write_text(path.read_text().replace(".", ","))
    assert_values(read_text_tables(paths).data["U"], has_errors=False)


def test_options_give_columns_by_number():
    paths = write_files("table.dat", "", "{U} {dU} {chi} {dchi} {T} {L} 1000 0 0")
    tables = read_text_tables(paths, ["3", "1"], columns=ColumnOptions("6", "5", ["4", "2"]))
    assert_values(tables.data["3"], "chi")
    assert_values(tables.data["1"], "U")
    assert tables.description[0] == {
        "file": "table.dat",
        "size": "column 6: 8 16 128",
        "control": "column 5",
        "quantity": "3",
        "value": "column 3",
        "error": "column 4",
        "rows": 12,
        "excluded": 0,
    }


def test_an_option_gives_the_size_of_each_file():
    paths = write_files("a{N}_b{L}.dat", "", "{T} {U} {dU}")
    assert_values(read_text_tables(paths, sizes=[128, 16, 8]).data["y"])


@pytest.mark.parametrize(
    ("name_format", "header", "row_format", "quantities"),
    [
        ("table.dat", "", "{L} {T} {U}", []),
        ("table.dat", "", "{T} {L} {U}", []),
        ("table.dat", "L T chi U", "{L} {T} {chi} {U}", ["U"]),
        ("table.dat", "L T U chi", "{L} {T} {U} {chi}", ["U"]),
        ("L{L}.dat", "", "{T} {U}", ["U"]),
        ("L{L}.dat", "", "{L} {T} {U}", []),
        ("L{L}.dat", "", "{T} {chi} {U} {beta} 0", ["3"]),
    ],
)
def test_points_without_errors_are_read(name_format, header, row_format, quantities):
    tables = read_text_tables(write_files(name_format, header, row_format), quantities)
    [data] = tables.data.values()
    assert_values(data, has_errors=False)
    assert not tables.has_errors and tables.description[0]["error"] == "none"


def test_a_selection_excludes_an_invalid_row():
    Path("table.dat").write_text(format_rows("{L} {T} {U} {dU}") + "8 0.1 1 0\n")
    assert_values(read_text_tables([Path("table.dat")], T="1:").data["y"])


@pytest.mark.parametrize(
    ("name_format", "header", "row_format", "quantities", "expected_message"),
    [
        ("L{L}.dat", "T U dU chi dchi", "{T} {U} {dU} {chi} {dchi}", [], "the candidates are U, chi"),
        ("L{L}.dat", "", "{T} {U} {dU} {chi} {dchi}", [], "the candidates are 2, 3, 4, 5"),
        ("L{L}.dat", "", "{T} {U} {dU} {chi} {dchi}", ["U"], "has no header"),
        ("L{L}.dat", "T U dU", "{T} {U} {dU}", ["W"], "expected one of T, U, dU"),
        ("L{L}.dat", "T U dU", "{T} {U} {dU}", ["T"], "column 1 (T) cannot have two roles"),
        ("L{L}.dat", "T U dU chi", "{T} {U} {dU} {chi}", ["U", "chi"], "has errors, and chi in"),
        ("L{L}.dat", "T U dU N", "{T} {U} {dU} 1000", [], "column 4 (N) differs from the size 128"),
        ("L{L}.dat", "# L = 4", "{T} {U} {dU}", [], "the size 4 in a comment, and 128 in its name"),
        ("L{L}.dat", "", "{T} 1,234.5 {dU}", [], "'1,234.5'"),
        ("a{N}_b{L}.dat", "", "{T} {U} {dU}", [], "several numbers differ"),
        ("run{L}.dat", "", "{T} {U} {dU}", [], "give --size-column or --sizes"),
        ("run{L}.dat", "", "8 {T} {U} {dU}", [], "the same sizes and control parameters"),
        ("table.dat", "L T U chi", "{L} {T} {U} {chi}", [], "the candidates are U, chi"),
        ("table.dat", "L h T U dU", "8 {L} {T} {U} {dU}", ["U"], "scans, which differ in column 2 (h)"),
    ],
)
def test_ambiguous_input_is_refused_by_name(name_format, header, row_format, quantities, expected_message):
    with pytest.raises(InputError, match=re.escape(expected_message)):
        read_text_tables(write_files(name_format, header, row_format), quantities)


def test_blocks_with_another_column_order_are_refused():
    Path("table.dat").write_text("# L = 8\n# T U dU\n2 1 0.1\n# L = 16\n# T dU U\n2 0.1 1\n")
    with pytest.raises(InputError, match="line 5: the columns change order"):
        read_text_tables([Path("table.dat")])
