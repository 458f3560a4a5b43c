"""Assigns the roles of size, control parameter, value and error to the columns of a text table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from csrlm.errors import InputError
from csrlm_analysis.data import text_names
from csrlm_analysis.data.quantities import QUANTITIES
from csrlm_analysis.data.text_names import normalize_name
from csrlm_analysis.data.text_parser import ParsedTable, has_repeated_values
from csrlm_analysis.stats.estimate import Array

NO_COLUMN = "none"
DEFAULT_QUANTITY = "chi_tilde"  # of csrlm's own files


@dataclass(frozen=True)
class ColumnOptions:
    """Each column is a name from the header or a number from 1. None leaves the choice to the reader."""

    size: str | None = None  # or NO_COLUMN
    control: str | None = None
    errors: Sequence[str] | None = None  # one for each quantity, or only NO_COLUMN


class ValueColumns(NamedTuple):
    value: int
    error: int | None


def _list_columns(table: ParsedTable, indices: Sequence[int]) -> str:
    return ", ".join(table.header[k] or str(k + 1) if table.header else str(k + 1) for k in indices) or "none"


def _get_numeric_columns(table: ParsedTable) -> list[int]:
    """Includes a column of malformed numbers, which is reported; skipping it would shift the others."""
    return [
        index
        for index in range(len(table.columns))
        if any(re.match(r"(?i)[-+−]?(\.?\d|nan$|inf$)", row.cells[index]) for row in table.rows)
    ]


def _match_column(table: ParsedTable, option: str, name: str) -> int | None:
    header = table.header or []
    matches = [index for index, x in enumerate(header) if x == name]
    if not matches and name.isdecimal():
        return int(name) - 1 if len(name) < 9 and 1 <= int(name) <= len(table.columns) else None
    matches = matches or [
        index for index, x in enumerate(header) if normalize_name(x) == normalize_name(name)
    ]
    if len(matches) > 1:
        numbers = " and ".join(str(index + 1) for index in matches)
        raise InputError(f"{option} {name} matches the columns {numbers} of {table.path}; give its number")
    return matches[0] if matches else None


def _find_column(table: ParsedTable, option: str, name: str) -> int:
    if (index := _match_column(table, option, name)) is None:
        choices = f"one of {', '.join(table.header)}, or " if table.header else ""
        reason = "has no such column" if table.header or name.isdecimal() else "has no header"
        raise InputError(
            f"{option} {name}: {table.path} {reason}; "
            f"expected {choices}a number from 1 to {len(table.columns)}"
        )
    return index


def _is_constant_within(values: Array, sizes: Array) -> bool:
    return len(np.unique([sizes, values], axis=1).T) == len(np.unique(sizes))


def find_size_column(
    table: ParsedTable, option: str | None, stated_sizes: Array | None, is_only_file: bool
) -> int | None:
    """Returns None if no column holds the size. `stated_sizes[row]` are from comments or the file name."""
    if option is not None:
        return None if option == NO_COLUMN else _find_column(table, "--size-column", option)
    keys = [normalize_name(name) for name in table.header or ()]
    named = next((keys.index(name) for name in text_names.SIZE_NAMES if name in keys), None)
    if named is not None and keys[named] in text_names.LINEAR_SIZE_NAMES:
        return named
    if is_only_file and not named and _has_size_first(table, stated_sizes):
        return 0
    index = _infer_size_column(table, stated_sizes) if named is None else named
    if index is None or stated_sizes is None or np.array_equal(table.columns[index], stated_sizes):
        return index
    if is_only_file and not np.ptp(stated_sizes):  # one stated size cannot describe a whole data set
        return index
    raise InputError(
        f"{table.path}: {table.describe_column(index)} differs from the size {stated_sizes[0]:g} in a "
        f"comment or the file name; give --size-column {index + 1}, or --size-column {NO_COLUMN}"
    )


def _has_size_first(table: ParsedTable, stated_sizes: Array | None) -> bool:
    """Whether the table has four columns, and nothing contradicts their default order."""
    first, is_parameter = table.columns[0], [text_names.is_parameter_name(x) for x in table.header or ()]
    if len(table.columns) != 4 or is_parameter[:2] == [True, False]:
        return False
    if stated_sizes is not None and np.ptp(stated_sizes):
        is_size_like = (first == first.round()).all() or _is_constant_within(first, stated_sizes)
        return table.has_default_shape and bool(is_size_like and np.ptp(first))
    return table.has_default_shape or (stated_sizes is None and not table.header)


def _infer_size_column(table: ParsedTable, stated_sizes: Array | None) -> int | None:
    """Judges by the values: sizes are repeated integers, and a constant is one only in the first column."""
    numeric = _get_numeric_columns(table)
    for index in numeric:
        if stated_sizes is not None and np.array_equal(table.columns[index], stated_sizes):
            return index
    for index in numeric if stated_sizes is None else numeric[:1]:
        values = table.columns[index]
        is_size_like = has_repeated_values(values) and ((values == values.round()) & (values > 1)).all()
        if is_size_like and (index == numeric[0] or np.ptp(values)) and not _has_other_role(table, index):
            return index
    return None


def _has_other_role(table: ParsedTable, index: int) -> bool:
    if not table.header:
        return False
    name = table.header[index]
    is_known = normalize_name(name) in (*text_names.COUNTER_NAMES, *text_names.OBSERVABLE_NAMES)
    return is_known or text_names.get_temperature_priority(name) is not None


def find_control_column(table: ParsedTable, option: str | None, size_column: int | None, sizes: Array) -> int:
    """Prefers a temperature that varies, and otherwise takes the first column that can be a parameter."""
    if option is not None:
        return _find_column(table, "--control-column", option)
    candidates = [index for index in _get_numeric_columns(table) if index != size_column]
    if size_column == 0 and len(table.columns) == 4 and not table.header:
        return 1
    if header := table.header:
        if table.is_from_csrlm:
            return header.index("T")
        errors = text_names.find_error_columns(header)
        excluded = {index for indices in errors.values() for index in indices}
        priorities = {k: text_names.get_temperature_priority(header[k]) for k in candidates}
        temperatures = sorted((x, k) for k, x in priorities.items() if x is not None)
        candidates = [index for _, index in temperatures] + [
            index
            for index in candidates
            if index not in excluded
            and not text_names.is_size_name(header[index])
            and (index not in errors or index == candidates[0])
            and (not _has_other_role(table, index) or (table.has_default_shape and index == 1))
        ]
    if candidates:  # in a file for each temperature, none varies within a size
        return next(
            (k for k in candidates if not _is_constant_within(table.columns[k], sizes)), candidates[0]
        )
    raise InputError(f"{table.path}: no column is recognized as the control parameter; give --control-column")


def find_value_columns(
    table: ParsedTable,
    quantities: Sequence[str],
    error_options: Sequence[str] | None,
    size_column: int | None,
    control_column: int,
) -> dict[str, ValueColumns]:
    """Returns the columns of each quantity. Without `quantities`, it takes the only candidate."""
    header, axes = table.header, (size_column, control_column)
    unused = [index for index in _get_numeric_columns(table) if index not in axes]
    if len(table.columns) == 4 and axes == (0, 1) and not header:
        unused = [2, 3]  # so that a cell that is not a number is reported
    given_errors = [_find_column(table, "--error-column", x) for x in error_options or () if x != NO_COLUMN]
    errors = text_names.find_error_columns(header) if header else {}
    requested = [_match_column(table, "--quantity", name) for name in quantities]
    if len(unused) == 2 and not errors:
        # A column named "error" is the error of the other, wherever it is.
        value, error = sorted(unused, key=lambda k: bool(header and _is_named_error(header[k])))
        if error not in requested and _can_be_error(table, error, axes):
            errors = {value: [error]}
    excluded = {*given_errors, *(index for indices in errors.values() for index in indices)}
    candidates = [k for k in unused if k not in excluded and (k in errors or not _is_metadata(table, k))]

    if table.is_from_csrlm and not quantities:
        quantities = [DEFAULT_QUANTITY]
    if not quantities:
        if len(candidates) != 1:
            raise InputError(
                f"{table.path}: choose a column with --quantity; the candidates are "
                f"{_list_columns(table, candidates)}"
            )
        values = {header[candidates[0]] if header else "y": candidates[0]}
    elif requested == [None] and len(candidates) == 1 and _can_rename(table, candidates[0], quantities[0]):
        values = {quantities[0]: candidates[0]}
    else:
        values = {name: _find_column(table, "--quantity", name) for name in quantities}

    if given_errors and len(given_errors) != len(values):
        raise InputError(
            f"--error-column: expected {len(values)} columns, one for each quantity, or {NO_COLUMN}"
        )
    used = [index for index in (*axes, *values.values(), *given_errors) if index is not None]
    if repeated := [index for index in used if used.count(index) > 1]:
        raise InputError(f"{table.path}: {table.describe_column(repeated[0])} cannot have two roles")
    if error_options is not None:
        errors = {value: [error] for value, error in zip(values.values(), given_errors, strict=False)}
    return {name: ValueColumns(k, errors[k][0] if k in errors else None) for name, k in values.items()}


def _is_metadata(table: ParsedTable, index: int) -> bool:
    """Whether a column counts, repeats the size or the temperature, or holds a constant parameter."""
    if not table.header:
        return False
    name = table.header[index]
    return (
        normalize_name(name) in text_names.COUNTER_NAMES
        or text_names.is_size_name(name)
        or text_names.get_temperature_priority(name) is not None
        or (text_names.is_parameter_name(name) and len(np.unique(table.columns[index])) == 1)
    )


def _is_named_error(name: str) -> bool:
    return normalize_name(name) in ("err", "error")


def _can_be_error(table: ParsedTable, index: int, axes: tuple[int | None, int]) -> bool:
    """Whether one of the two remaining columns is the error of the other."""
    if not table.header or _is_named_error(table.header[index]):
        return True
    if len(table.columns) != 4 or axes != (0, 1):
        return False
    is_other_quantity = _has_other_role(table, index) or _is_metadata(table, index)
    return not is_other_quantity or normalize_name(table.header[2]) in ("y", "value")


def _can_rename(table: ParsedTable, index: int, name: str) -> bool:
    """Whether `name`, which is not in the header, can denote the only candidate."""
    if not table.header:
        return not name.isdecimal()
    return name in QUANTITIES and table.header[index] not in QUANTITIES
