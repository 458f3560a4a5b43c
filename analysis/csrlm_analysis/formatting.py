"""Formats rows of values as aligned text, CSV and JSON."""

import csv
import json
import math
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

import numpy as np

from csrlm_analysis.stats.estimate import Estimate

MAX_ARRAY_TEXT = 40  # characters of a model's array in a table; a longer one ends in its checksum
LATEX_ESCAPES = str.maketrans(
    {x: "\\" + x for x in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\^{}",
        "~": r"\~{}",
        "<": "$<$",
        ">": "$>$",
        "|": "$|$",
        "…": r"\dots{}",
    }
)

Row = dict[str, Any]  # the keys are CSV columns and JSON keys


def flatten_row(row: Mapping[str, Any]) -> Row:
    """Gives each Estimate two keys, of which the second ends in _err."""
    flat: Row = {}
    for key, value in row.items():
        flat |= {key: value.value, f"{key}_err": value.error} if isinstance(value, Estimate) else {key: value}
    return flat


def to_json_value(value: Any) -> Any:
    """Converts recursively to JSON's types, with None for NaN and infinity."""
    if isinstance(value, Mapping):
        return {key: to_json_value(x) for key, x in flatten_row(value).items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [to_json_value(x) for x in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def format_json(row: Row) -> str:
    return json.dumps(to_json_value(row), indent=1)


def list_keys(rows: Iterable[Row]) -> list[str]:
    """Returns the keys of all rows. One that only some have follows its predecessor there."""
    keys: list[str] = []
    for row_keys in dict.fromkeys(map(tuple, rows)):
        position = 0
        for key in row_keys:
            if key not in keys:
                keys.insert(position, key)
            position = keys.index(key) + 1
    return keys


def write_csv(rows: Iterable[Row], file: TextIO) -> None:
    """Writes a header, and every number with all its digits."""
    flat_rows, writer = list(map(flatten_row, rows)), csv.writer(file, lineterminator="\n")
    keys = list_keys(flat_rows)
    writer.writerows([keys] * bool(keys))
    writer.writerows((_escape_formula(row.get(key)) for key in keys) for row in flat_rows)


def _escape_formula(value: object) -> object:
    """A spreadsheet would evaluate text that starts like a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def format_cell(value: object) -> str:
    if value is None or (math.isnan(value.value) if isinstance(value, Estimate) else value == ""):
        return "-"
    if type(value) is tuple:  # an Estimate is one too
        return ", ".join(map(format_cell, value)) or "-"
    if isinstance(value, str) and value.startswith("[") and len(value) > MAX_ARRAY_TEXT:
        return f"{value[: MAX_ARRAY_TEXT - 12]}… #{zlib.crc32(value.encode()):08x}"
    return f"{value:g}" if isinstance(value, float) else str(value)


def format_cells(rows: Sequence[Row]) -> tuple[str, list[list[str]]]:
    """Returns a heading of the job's keys that all rows share, and the other nonempty columns as lines."""
    columns = {key: [format_cell(row.get(key)) for row in rows] for key in list_keys(rows)}
    keys = list(columns)
    job_keys = keys[: keys.index("ensemble")] if "ensemble" in keys else []
    shared = [key for key in job_keys if len(set(columns[key])) == 1]
    heading = ", ".join(f"{key} = {columns[key][0]}" for key in shared if columns[key][0] != "-")
    visible = [[key, *cells] for key, cells in columns.items() if key not in shared and set(cells) != {"-"}]
    return heading, [list(line) for line in zip(*visible, strict=True)]


def format_table(rows: Sequence[Row]) -> str:
    """Returns the rows as text in aligned columns."""
    heading, lines = format_cells(rows)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    body = ["  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines]
    return "\n".join([heading, *body] if heading else body)


def format_latex(rows: Sequence[Row]) -> str:
    """Returns a tabular environment, which needs no package. The job's shared keys are a comment."""
    heading, lines = format_cells(rows)
    header, *body = [" & ".join(map(_escape_latex, line)) + r" \\" for line in lines] or [""]
    comment = [f"% {' '.join(heading.split())}"] * bool(heading)
    columns = "l" * len(lines[0] if lines else "l")
    return "\n".join(
        [*comment, rf"\begin{{tabular}}{{{columns}}}", header, r"\hline", *body, r"\end{tabular}"]
    )


def _escape_latex(text: str) -> str:
    if re.fullmatch(r"-?[\d.]+(e[+-]\d+)?(\([\d.]+\))?", text):
        return "$" + re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text) + "$"
    escaped = " ".join(text.split()).translate(LATEX_ESCAPES)
    return "--" if text == "-" else "{}" * escaped.startswith(("[", "*")) + escaped
