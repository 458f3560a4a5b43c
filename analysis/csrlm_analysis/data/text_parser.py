"""Splits a text table into a header, rows of cells, and the sizes that comments give to blocks of rows."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from csrlm.errors import InputError
from csrlm_analysis.data import text_names
from csrlm_analysis.stats.estimate import Array

DELIMITERS = "\t", ";", ","
CSRLM_COLUMNS = {"ensemble", "q", "T", "N"}  # they identify the output of `table --csv`
PROSE_WORDS = {"vs", "versus", "against", "of", "for", "the", "and", "at", "with", "from", "in", "per", "="}
COMMENT_MARKER = r"#|%|//|!"
_SPREADSHEET_ERROR = r"#N/A|#NAME\?|#(?:DIV/0|VALUE|NUM|REF|NULL)!"
_COMMENT = re.compile(rf'"[^"]*"|{_SPREADSHEET_ERROR}|({COMMENT_MARKER})')
_GROUPED_NUMBER = re.compile(r"[-+]?\d{1,3}((,\d{3})+(\.\d*)?|(\.\d{3})+,\d*)")


class TextRow(NamedTuple):
    line_number: int
    cells: list[str]
    block_sizes: dict[str, float]  # from the comments above it, by label


@dataclass(frozen=True)
class ParsedTable:
    """At least one row. All rows and the header have the same number of cells."""

    path: Path
    header: list[str] | None
    rows: list[TextRow]

    @cached_property
    def columns(self) -> Array:
        """[column, row], with NaN for a cell that is not a number."""
        return np.array([[parse_number(cell) for cell in row.cells] for row in self.rows], float).T

    @property
    def is_from_csrlm(self) -> bool:
        return CSRLM_COLUMNS <= set(self.header or ())

    @property
    def has_default_shape(self) -> bool:
        """Whether it has four columns, of which the first repeats its values as sizes do."""
        return len(self.columns) == 4 and has_repeated_values(self.columns[0])

    def describe_column(self, index: int) -> str:
        return f"column {index + 1}" + (f" ({self.header[index]})" if self.header else "")

    def validate_column(self, index: int, role: str, is_valid: Array, remedy: str = "") -> None:
        """Raises InputError about the first row where `is_valid[row]` is false."""
        if is_valid.all():
            return
        row, value = self.rows[is_valid.argmin()], self.columns[index, is_valid.argmin()]
        cell, expected = row.cells[index][:40], "a number above zero"
        if not np.isfinite(value):
            cell, expected = repr(cell), "a finite number"
        raise InputError(
            f"{self.path}, line {row.line_number}: {role} is {cell} in column {index + 1}; "
            f"expected {expected}{remedy}"
        )


def has_repeated_values(values: Array) -> bool:
    return len(np.unique(values)) <= max(1, len(values) / 2)


def parse_number(cell: str) -> float | None:
    try:
        return float(
            re.sub(r"(?<=[\d.])[dD](?=[-+\d])", "e", cell.replace("−", "-"))
        )  # Fortran writes 1.0D-3
    except ValueError:
        return None


def parse_text_table(path: Path, column_names: Collection[str] = ()) -> ParsedTable:
    """Reads one file. `column_names`, which the user gave, help to tell its header from other comments."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is neither a result file nor UTF-8 text") from None
    try:
        if table := _parse_csrlm_table(path, lines):
            return table
        # Empty cells and cells with spaces need the one delimiter; alignment and mixed delimiters do not.
        splitters: list[Callable[[str], list[str]]] = [
            _split_at_any_delimiter,
            *(partial(_split_at, delimiter) for delimiter in DELIMITERS),
        ]
        tables, errors = [], []
        for split in splitters:
            try:
                tables.append(_parse_lines(path, lines, split, column_names))
            except InputError as error:
                errors.append(error)
            if tables and tables[-1].header:
                return tables[-1]
    except csv.Error as error:
        raise InputError(f"{path} is not a text table: {error}") from None
    if not tables:
        raise errors[0]
    return tables[0]


def _split_at(delimiter: str, line: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _split_outside_quotes(separator: str, line: str) -> list[str]:
    if '"' in line:
        separator = f'(?:{separator})(?=(?:[^"]*"[^"]*")*[^"]*$)'
    return [cell.strip('"') for cell in re.split(separator, line)]


def _split_at_any_delimiter(line: str) -> list[str]:
    """A comma is a delimiter unless it can be part of a number between other delimiters."""
    cells = _split_outside_quotes(r"\s*;\s*|\s+", line.strip().rstrip("; \t"))
    if len(cells) == 1 or any(
        ("," in cell and parse_number(cell.replace(",", ".")) is None and not _GROUPED_NUMBER.fullmatch(cell))
        or cell.startswith(",")
        or cell.endswith(",")
        for cell in cells
    ):
        return _split_outside_quotes(r"\s*[;,]\s*|\s+", line.strip().rstrip(";, \t"))
    return cells


def _replace_decimal_commas(cells: list[str]) -> list[str]:
    """Beside a decimal point, a comma may separate thousands, so it stays."""
    if not any("," in cell for cell in cells) or any(
        "." in cell and parse_number(cell.replace(",", "")) is not None for cell in cells
    ):
        return cells
    return [x if parse_number(x.replace(",", ".")) is None else x.replace(",", ".") for x in cells]


def _parse_csrlm_table(path: Path, lines: Sequence[str]) -> ParsedTable | None:
    """A job's name may hold any character, so here a comment is only a line that is not a row."""
    for start, header_line in enumerate(lines):
        for delimiter in DELIMITERS if "ensemble" in header_line else ():
            if CSRLM_COLUMNS <= set(header := _split_at(delimiter, header_line)):
                rows = [
                    TextRow(line_number, _replace_decimal_commas(cells), {})
                    for line_number, line in enumerate(lines[start + 1 :], start + 2)
                    if any(cells := _split_at(delimiter, line))
                    and cells != header
                    and (len(cells) == len(header) or not re.match(COMMENT_MARKER, cells[0]))
                ]
                _validate_rows(path, rows, len(header))
                return ParsedTable(path, header, rows)
    return None


def _split_comment(line: str) -> tuple[str, str]:
    match = next((match for match in _COMMENT.finditer(line) if match[1]), None)
    return (line[: match.start()], line[match.end() :].lstrip("#%/! ")) if match else (line, "")


def _starts_with_number(cells: Sequence[str]) -> bool:
    return any(parse_number(cell) is not None for cell in cells[:2])


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(parse_number(cell) is not None for cell in cells)


def _parse_lines(
    path: Path, lines: Sequence[str], split: Callable[[str], list[str]], column_names: Collection[str]
) -> ParsedTable:
    parts = [_split_comment(line) for line in lines]
    all_cells = [_replace_decimal_commas(split(text)) for text, _ in parts]
    # A title may hold numbers too, so rows start with text only if the last one does.
    last_cells = next((cells for cells in reversed(all_cells) if _count_numbers(cells) > 1), [])
    has_text_prefix = not _starts_with_number(last_cells)
    rows, block_sizes = list[TextRow](), dict[str, float]()
    remarks: list[tuple[int, str, bool]] = []  # the line number, the text, and whether it is a comment
    for line_number, ((text, comment), cells) in enumerate(zip(parts, all_cells, strict=True), 1):
        is_label = text_names.find_labeled_sizes(text) and not _count_numbers(cells[:1])
        if _count_numbers(cells) > 1 and (has_text_prefix or _starts_with_number(cells)):
            is_row = True
        elif rows:  # among the rows, only a block's label or a repeated header is valid text
            is_row = any(cells) and not is_label and not any(text == x for _, x, _ in remarks)
        else:  # a malformed first row must not pass as a title
            has_row_length = len(cells) == len(last_cells)
            is_row = not is_label and _count_numbers(cells[: 1 + has_row_length]) > 0
        if is_row:
            rows.append(TextRow(line_number, cells, block_sizes))
        elif (remark := text if any(cells) else comment).strip():
            remarks.append((line_number, remark, not any(cells)))
            block_sizes = block_sizes | text_names.find_labeled_sizes(remark)
    _validate_rows(path, rows, len(rows[0].cells) if rows else 0)

    table = ParsedTable(path, None, rows)
    candidates = [
        (score, line_number, names)
        for line_number, text, is_comment in remarks
        for names in _split_header(text, len(rows[0].cells))
        if (score := _score_header(names, table, is_comment, column_names)) > 0
    ]
    leading = [candidate for candidate in candidates if candidate[1] < rows[0].line_number]
    if not leading:
        return table
    *_, header = max(leading, key=lambda candidate: candidate[:2])
    for _, line_number, names in candidates:
        if names != header and sorted(names) == sorted(header):
            raise InputError(
                f"{path}, line {line_number}: the columns change order; use one file for each order"
            )
    return ParsedTable(path, header, rows)


def _validate_rows(path: Path, rows: Sequence[TextRow], column_count: int) -> None:
    if not rows:
        raise InputError(f"{path} has no rows of numbers")
    if column_count < 2:
        raise InputError(f"{path}, line {rows[0].line_number} has one column; expected two or more")
    for row in rows:
        if len(row.cells) != column_count:
            raise InputError(
                f"{path}, line {row.line_number} has {len(row.cells)} columns; expected {column_count}, "
                "as in the first line of the table"
            )


def _split_header(text: str, column_count: int) -> Iterator[list[str]]:
    """Yields each way to read `text` as `column_count` names. Its delimiter may differ from the rows'."""
    text = re.sub(r"^\s*(columns?|cols|format|fields)\s*:", "", text, flags=re.IGNORECASE)
    text = re.sub(r"(?<![^\s,;])(\d+[:.)]|\[\d+\]|\(\d+\))\s*(?=[^\d\s])", "", text)  # as in 1:T 2:U
    splits = [_split_at(delimiter, text) for delimiter in DELIMITERS]
    # A unit in brackets belongs to the name before it.
    splits += [_split_outside_quotes(x, text.strip()) for x in (r"\s{2,}", r"\s+", r"\s+(?![\s(\[])")]
    for names in splits:
        if not any(names[column_count:]) and len(names) >= column_count and not _count_numbers(names):
            yield names[:column_count]


def _score_header(
    names: list[str], table: ParsedTable, is_comment: bool, requested: Collection[str]
) -> float:
    """Returns a number that grows with the known names, and 0 for a line that is not a header."""
    if PROSE_WORDS & {name.lower().rstrip(".") for name in names}:
        return 0
    has_size, has_parameter = (
        any(map(text_names.is_size_name, names)),
        any(map(text_names.is_parameter_name, names)),
    )
    error_count = len(text_names.find_error_columns(names))
    is_certain = error_count or (has_size and has_parameter) or set(names[2:]) & set(requested)
    if table.has_default_shape and not is_certain and not text_names.is_size_name(names[0]):
        return 0  # four words may be a title, and this shape needs no header
    observable_count = sum(text_names.normalize_name(name) in text_names.OBSERVABLE_NAMES for name in names)
    known_count = has_size + has_parameter + error_count + observable_count + len(set(names) & set(requested))
    return known_count + 0.5 * (not is_comment)
