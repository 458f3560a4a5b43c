"""Reads text tables as the data of a fit. docs/analysis.md lists the layouts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import fields

from csrlm.config.grid import match_grid_value, round_grid_value
from csrlm.config.schema import Model
from csrlm.errors import InputError
from csrlm_analysis.data.equilibration import EquilibrationStatus
from csrlm_analysis.data.selection import AxisSelector, select_values
from csrlm_analysis.data.text_columns import NO_COLUMN, ColumnOptions
from csrlm_analysis.data.text_layout import TableLayout, find_layout, validate_single_data_set
from csrlm_analysis.data.text_parser import ParsedTable, parse_number, parse_text_table
from csrlm_analysis.stats.estimate import Array
from csrlm_analysis.stats.resampled import MAX_POINT_COUNT, FitData

logger = logging.getLogger(__name__)

MODEL_COLUMNS = [*(field.name for field in fields(Model)), "ensemble"]


@dataclass(frozen=True)
class TextTables:
    """The points of each quantity, and how they were read.

    Attributes
    ----------
    data
        By quantity, sorted by N and T. The resamples add independent Gaussian noise of the errors.
    description
        A row for each file and quantity. `file`, `size`, `control`, `quantity`, `value` and `error` name
        the sources; `rows` counts the points, and `excluded` the selected rows that are unusable.
    has_errors
        If it is false, every error is 1.
    """

    data: dict[str, FitData]
    description: list[dict[str, Any]]
    has_errors: bool


def read_text_tables(
    paths: Sequence[Path],
    quantities: Sequence[str] = (),
    *,
    columns: ColumnOptions | None = None,
    sizes: Sequence[float] | None = None,
    q: AxisSelector = None,
    T: AxisSelector = None,
    N: AxisSelector = None,
) -> TextTables:
    """Reads the selected rows of one or more files. Raises InputError for invalid or ambiguous input.

    Parameters
    ----------
    paths
        The files, which together hold one data set.
    quantities
        Names from the header, or column numbers from 1. The default is `chi_tilde` for a table of csrlm,
        and otherwise the only candidate.
    columns
        The columns that the header does not identify.
    sizes
        The size of each file, in place of that in its name.
    q, T, N
        Select a value of the column `q`, of the control parameter, and of the size.
    """
    columns = columns or ColumnOptions()
    if sizes is not None:
        if len(sizes) != len(paths) or not all(0 < size < np.inf for size in sizes):
            raise InputError(f"--sizes: expected {len(paths)} numbers above zero, one for each file")
        columns = replace(columns, size=columns.size or NO_COLUMN)
    names = [name for name in (*quantities, columns.size, columns.control, *(columns.errors or ())) if name]
    tables = _select_q([parse_text_table(path, names) for path in paths], q)
    _validate_single_model(tables)
    if sum(len(table.rows) for table in tables) > MAX_POINT_COUNT:
        raise InputError(f"{_describe_files(paths)} has more than {MAX_POINT_COUNT} rows, which is the limit")

    size_by_path = dict(zip(paths, sizes, strict=True)) if sizes else None
    layouts = [find_layout(table, paths, size_by_path, quantities, columns) for table in tables]
    validate_single_data_set(layouts)
    all_N, all_T = np.concatenate([x.sizes.values for x in layouts]), np.concatenate([x.T for x in layouts])
    selected_N = select_values("N", np.unique(all_N).tolist(), N)
    selected_T = select_values("T", np.unique(all_T).tolist(), T)
    masks = [np.isin(x.sizes.values, selected_N) & np.isin(x.T, selected_T) for x in layouts]

    data, description = {}, []
    for name in layouts[0].quantities:
        parts = [_read_values(layout, name, mask) for layout, mask in zip(layouts, masks, strict=True)]
        y, error, is_used = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((error, y, all_T, all_N))
        used = order[is_used[order]]
        data[name] = FitData(all_N[used], all_T[used], y[None, used], error[used])
        for layout, mask, (*_, is_file_row_used) in zip(layouts, masks, parts, strict=True):
            description.append(_describe_layout(layout, name, int(mask.sum()), int(is_file_row_used.sum())))
    return TextTables(data, description, all(x.error is not None for x in layouts[0].quantities.values()))


def _describe_files(paths: Sequence[Path]) -> str:
    return str(paths[0]) if len(paths) == 1 else f"the input of {len(paths)} files"


def _get_cells(table: ParsedTable, name: str) -> list[str]:
    index = (table.header or []).index(name)
    return [row.cells[index] for row in table.rows]


def _select_q(tables: list[ParsedTable], selector: AxisSelector) -> list[ParsedTable]:
    """Keeps the rows at one q. In another program's table, q may be a quantity, so it needs `selector`."""
    q_columns = [
        table.columns[table.header.index("q")]
        for table in tables
        if table.header and "q" in table.header and (table.is_from_csrlm or selector is not None)
    ]
    if len(q_columns) < len(tables):
        if selector is not None:
            logger.warning("--q is ignored, because not every table has a column q")
        return tables
    for table, values in zip(tables, q_columns, strict=True):
        table.validate_column((table.header or []).index("q"), "q", np.isfinite(values))
    q_columns = [np.array([round_grid_value(x) for x in values.tolist()]) for values in q_columns]
    choices = select_values("q", np.unique(np.concatenate(q_columns)).tolist(), selector)
    try:
        q = match_grid_value("q", choices, None)
    except InputError as error:
        raise InputError(f"{_describe_files([x.path for x in tables])}: {error}, with --q") from None
    return [
        replace(table, rows=[table.rows[index] for index in np.flatnonzero(values == q)])
        for table, values in zip(tables, q_columns, strict=True)
        if q in values
    ]


def _validate_single_model(tables: Sequence[ParsedTable]) -> None:
    for key in MODEL_COLUMNS:
        sources = [table for table in tables if table.is_from_csrlm and key in (table.header or ())]
        cells = {cell for table in sources for cell in _get_cells(table, key)}
        if len({parse_number(cell) if parse_number(cell) is not None else cell for cell in cells}) > 1:
            raise InputError(
                f"{_describe_files([x.path for x in sources])} holds several models, with {key} = "
                f"{' and '.join(sorted(cell or 'none' for cell in cells))}; write a table of one result file"
            )


def _read_values(layout: TableLayout, name: str, is_selected: Array) -> tuple[Array, Array, Array]:
    """Returns the values, the errors and whether a fit may use them, each as [row]."""
    table, (value_column, error_column) = layout.table, layout.quantities[name]
    y = table.columns[value_column]
    error = np.ones(len(y)) if error_column is None else table.columns[error_column]
    has_error = np.isfinite(error) & (error > 0)
    if table.is_from_csrlm:  # it has rows that fits exclude, as a result file does
        is_used = is_selected & np.isfinite(y) & has_error & (error > 1e-12 * np.abs(y))
        if "equilibrated" in (table.header or ()):
            is_used &= np.array(_get_cells(table, "equilibrated")) != EquilibrationStatus.NO
        return y, error, is_used
    remedy = "; --T or --N can exclude the row"
    table.validate_column(value_column, "the value", np.isfinite(y) | ~is_selected, remedy)
    if error_column is not None:
        table.validate_column(error_column, "the error", has_error | ~is_selected, remedy)
    return y, error, is_selected


def _describe_layout(layout: TableLayout, name: str, selected_count: int, used_count: int) -> dict[str, Any]:
    table, (value_column, error_column) = layout.table, layout.quantities[name]
    sizes = " ".join(f"{size:.12g}" for size in np.unique(layout.sizes.values))
    return {
        "file": str(table.path),
        "size": f"{layout.sizes.source}: {sizes}",
        "control": table.describe_column(layout.control_column),
        "quantity": name,
        "value": table.describe_column(value_column),
        "error": NO_COLUMN if error_column is None else table.describe_column(error_column),
        "rows": used_count,
        "excluded": selected_count - used_count,
    }
